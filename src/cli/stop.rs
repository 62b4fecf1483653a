//! `ackmux stop`: stops an agent and the processes that it started.

use super::Ctx;
use super::exit::Exit;
use super::output::{line, note};
use super::targets::Targets;
use crate::api::Stop;
use crate::model::{Result, StopMethod, Stopped};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Dismiss one dialog if it blocks the agent's exit command, as `answer --dismiss` does
    #[arg(long)]
    dismiss_dialog: bool,
}

pub async fn run(ctx: &Ctx, Args { targets, dismiss_dialog }: Args) -> Result<Exit> {
    let request =
        |target| Stop { target: ctx.target(target, targets.agent.clone()).into(), dismiss_dialog };
    targets.select(ctx).await?.run_long(ctx, "stopping", request, print, |_| Exit::Done).await
}

fn print(stopped: &Stopped) {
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
}
