//! `ackmux triage`: finds out why an agent shows no progress.

use super::exit::Exit;
use super::output::{line, note};
use super::{Ctx, TargetArgs};
use crate::api::RunTriage;
use crate::model::{Diagnosis, Remedy, Result, Triage};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// If the agent hangs, interrupt its turn
    #[arg(long)]
    interrupt: bool,
    /// If the agent hangs, and --interrupt did not help, stop and resume the agent
    #[arg(long)]
    restart: bool,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let asked = [(args.interrupt, Remedy::Interrupt), (args.restart, Remedy::Restart)];
    let steps: Vec<_> =
        asked.into_iter().filter_map(|(wanted, step)| wanted.then_some(step)).collect();
    let (activity, has_steps) = (format!("examining {}", args.target.target), !steps.is_empty());
    let triage: Triage =
        ctx.call_with_spinner(&RunTriage { target: args.target.on(ctx), steps }, &activity).await?;
    ctx.out.show(&triage, || {
        line(&format!(
            "{}: {} ({})",
            triage.session,
            triage.diagnosis.describe(),
            triage.diagnosis
        ));
        triage.evidence.iter().for_each(|fact| line(&format!("  - {fact}")));
        triage.advice.iter().for_each(|advice| line(&format!("a model advises: {advice}")));
        for step in &triage.steps {
            line(&step.why.as_ref().map_or(format!("{}: done", step.step), |why| {
                format!("{} failed: {why}", step.step)
            }));
        }
        if has_steps && triage.diagnosis != Diagnosis::Hung {
            note("the agent does not hang, so nothing was done");
        }
    });
    Ok(if triage.steps.last().is_some_and(|step| !step.worked) { Exit::Failed } else { Exit::Done })
}
