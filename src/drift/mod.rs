//! Asks a model whether a spec's premises still hold. A result that cannot be trusted never counts
//! as a pass.

mod front_matter;
mod inputs;
mod prompt;
pub mod spend;
mod verify;

use std::path::Path;

use self::inputs::{InputReader, Inputs};
use crate::config::Config;
use crate::llm::{Model, Question};
use crate::model::{DriftReport, ErrorKind, FileHash, NoVerdictReason, digest};
use crate::store::Store;

/// The reason why there is no verdict, and a message that explains the reason.
type NoVerdict = (NoVerdictReason, String);

#[derive(Default)]
pub struct Checker {
    reader: InputReader,
}

/// The spec and the files to check. `files` are relative to `root`. If `files` is empty, the files
/// in the spec's front matter are checked.
pub struct Subject<'a> {
    pub root: &'a Path,
    /// The folder that `spec` is relative to. For a job, this may differ from the agent's folder.
    pub spec_root: &'a Path,
    pub spec: &'a str,
    pub files: &'a [String],
}

impl Checker {
    /// Returns the current hashes of the spec and its files, or no hashes if any of them cannot be
    /// read.
    pub fn hashes(&self, config: &Config, subject: &Subject) -> Vec<FileHash> {
        self.gather(config, subject).map(|inputs| inputs.hashes()).unwrap_or_default()
    }

    fn gather(&self, config: &Config, subject: &Subject) -> Result<Inputs, NoVerdict> {
        tokio::task::block_in_place(|| self.reader.gather(subject, &config.drift))
    }

    pub async fn check(
        &self,
        store: &Store,
        config: &Config,
        subject: &Subject<'_>,
    ) -> DriftReport {
        let (model, inputs) = (Model::of(config, config.drift.tier), self.gather(config, subject));
        let files = inputs.as_ref().map(Inputs::hashes).unwrap_or_default();
        let report = match (&model, inputs) {
            (None, _) => {
                let why = "no model is configured: set one under [llm] in config.toml";
                Err((NoVerdictReason::NoProvider, why.to_owned()))
            }
            (_, Err(no_verdict)) => Err(no_verdict),
            (Some(model), Ok(inputs)) => judge(store, config, model, &inputs).await,
        };
        let report =
            report.unwrap_or_else(|(reason, why)| DriftReport::without_verdict(reason, why));
        DriftReport { model: model.map(|model| model.name()), files, ..report }
    }
}

async fn judge(
    store: &Store,
    config: &Config,
    model: &Model<'_>,
    inputs: &Inputs,
) -> Result<DriftReport, NoVerdict> {
    inputs.check_sufficient(&config.drift)?;
    let key =
        serde_json::json!([prompt::VERSION, model.name(), model.settings.url, inputs.hashes()]);
    let key = digest(key.to_string(), 32);
    let unavailable = |error: crate::model::Error| (NoVerdictReason::Unavailable, error.message);
    if let Some(report) = store.cached_drift_report(&key).map_err(unavailable)? {
        return Ok(DriftReport { cached: true, ..report });
    }
    let question =
        Question { instructions: prompt::INSTRUCTIONS, material: &prompt::material(inputs) };
    let mut answer = spend::ask(store, config, model, &question).await;
    if answer.as_ref().is_err_and(|error| error.kind == ErrorKind::Timeout) {
        answer = spend::ask(store, config, model, &question).await;
    }
    let answer = answer.map_err(|error| match error.kind {
        ErrorKind::Timeout => {
            let time = humantime::format_duration(model.settings.timeout);
            (
                NoVerdictReason::Timeout,
                format!("the model did not answer within {time}, in two tries; a reasoning model may need minutes, which `timeout` under [llm] can allow"),
            )
        }
        ErrorKind::Limit => (NoVerdictReason::OverBudget, error.message),
        ErrorKind::Store => unavailable(error),
        _ => (NoVerdictReason::ProviderError, error.message),
    })?;
    let report = verify::report(&answer, inputs)?;
    if let Err(error) = store.cache_drift_report(&key, &report) {
        tracing::warn!("cannot cache a verdict: {error}");
    }
    Ok(report)
}
