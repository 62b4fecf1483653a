//! `ackmux stop`: stops an agent and the processes that it started.

use super::exit::Exit;
use super::output::{line, note};
use super::{Ctx, TargetArgs};
use crate::api::Stop;
use crate::model::{Result, StopMethod, Stopped};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Dismiss one dialog if it blocks the agent's exit command, as `answer --dismiss` does
    #[arg(long)]
    dismiss_dialog: bool,
}

pub async fn run(ctx: &Ctx, Args { target, dismiss_dialog }: Args) -> Result<Exit> {
    let activity = format!("stopping {}", target.target);
    let stopped: Stopped = ctx
        .call_with_spinner(&Stop { target: target.on(ctx).into(), dismiss_dialog }, &activity)
        .await?;
    ctx.out.show(&stopped, || {
        let name = &stopped.session;
        let why = stopped.why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        line(&match stopped.how {
            StopMethod::AlreadyExited => format!("{name} had exited already{why}"),
            StopMethod::ExitCommand => format!("stopped {name}"),
            StopMethod::Sigterm => format!("stopped {name} with SIGTERM{why}"),
            StopMethod::Sigkill => format!("stopped {name} with SIGKILL{why}"),
        });
        if stopped.leftovers > 0 {
            note(&format!("{} other process(es) of the session were ended too", stopped.leftovers));
        }
    });
    Ok(Exit::Done)
}
