//! `ackmux drift`: asks a model whether a spec still matches its files.

use std::path::PathBuf;

use super::Ctx;
use super::exit::Exit;
use super::output::{age, line, note};
use crate::api::jobs::{CheckDrift, DriftPaths, ShowSpend};
use crate::model::{DriftReport, DriftVerdict, ErrorKind, NoVerdictReason, Result, Spend};

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 no-drift or minor-drift, 1 premise-violated, 4 manual-review-required"
)]
pub struct Args {
    /// The spec file, relative to --root; or the word `spend`, to show what model calls have cost
    /// today
    spec: String,
    /// The files that the spec depends on [default: the `files` list in the spec's front matter]
    #[arg(value_name = "FILE")]
    files: Vec<String>,
    /// The folder that paths are relative to; no path may lead outside this folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    root: PathBuf,
}

pub async fn run(ctx: &Ctx, Args { spec, files, root }: Args) -> Result<Exit> {
    if spec == "spend" && files.is_empty() {
        let spend: Spend = ctx.client.call(&ShowSpend).await?;
        let Spend { day, calls, spent_usd, reserved_usd, budget_usd, .. } = spend;
        ctx.out.show(&spend, || {
            line(&format!("{day} (UTC): ${spent_usd:.4} of ${budget_usd:.2} in {calls} call(s)"));
            if reserved_usd > 0.0 {
                line(&format!(
                    "${reserved_usd:.4} of that is reserved for calls that reported no usage"
                ));
            }
        });
        return Ok(Exit::Done);
    }
    let root = std::path::absolute(root).map_err(|error| {
        ErrorKind::Usage.because(format!("cannot resolve the root folder: {error}"))
    })?;
    let (activity, request) = (
        format!("checking {spec}"),
        CheckDrift { root, paths: DriftPaths { spec, files: Some(files) } },
    );
    // Exit code 1 means `premise-violated` here, so a failure of ackmux must not exit with 1.
    let report = ctx.call_with_spinner(&request, &activity).await;
    let report = report
        .unwrap_or_else(|error| DriftReport::without_verdict(NoVerdictReason::Unavailable, error));
    ctx.out.show(&report, || print(&report, ""));
    Ok(match report.verdict {
        DriftVerdict::NoDrift | DriftVerdict::MinorDrift => Exit::Done,
        DriftVerdict::PremiseViolated => Exit::Failed,
        DriftVerdict::ManualReviewRequired => Exit::Unknown,
    })
}

pub fn print(report: &DriftReport, indent: &str) {
    let cached = if report.cached {
        format!(" (cached, from {} ago)", age(report.checked_at))
    } else {
        String::new()
    };
    line(&format!("{indent}{}{cached}", report.headline()));
    report.rationale.lines().for_each(|row| line(&format!("{indent}  {row}")));
    for citation in &report.citations {
        for (row, number) in citation.excerpt.lines().zip(citation.line..) {
            line(&format!("{indent}{}:{number}: {row}", citation.file));
        }
    }
    let gone = report.files.iter().filter(|file| file.sha256.is_none() && report.reason.is_none());
    gone.for_each(|file| {
        note(&format!("{} does not exist, and the model was told that the file is gone", file.file))
    });
    if report.dropped_citations > 0 {
        note(&format!(
            "{} more quote(s) are not in their file, and were dropped",
            report.dropped_citations
        ));
    }
}
