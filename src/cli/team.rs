//! `ackmux up` and `ackmux down`: start and stop a project's team.

use std::path::PathBuf;
use std::time::Duration;

use super::exit::Exit;
use super::follow::duration;
use super::output::{Output, hint, line, note, stderr_line};
use super::{Ctx, absolute_folder, receipt, tmux_env};
use crate::api::WaitFor;
use crate::api::projects::{TeamDown, TeamUp};
use crate::model::text::quoted;
use crate::model::{
    ConversationState, Environment, Error, Readiness, Result, StartOptions, TeamAction, TeamResult,
};

pub const EXIT_CODES: &str = "Exit codes: 0 every session is ready, 1 the file is not trusted or has a mistake, or a \
    session has failed, 3 a dialog needs a person, 4 it is unknown whether a first prompt arrived";

#[derive(clap::Args)]
pub struct DownArgs {
    /// Any folder inside the project [default: the current folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct UpArgs {
    #[command(flatten)]
    project: DownArgs,
    /// How long each agent may take to show its input box [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
}

pub async fn up(ctx: &Ctx, args: UpArgs) -> Result<Exit> {
    let request = TeamUp {
        folder: absolute_folder(args.project.folder.as_deref())?,
        socket: ctx.socket.clone(),
        start: StartOptions {
            env: Some(Environment::current()),
            trust: false,
            timeout: args.timeout,
        },
        caller_pane: tmux_env::caller(),
    };
    let results = ctx.call_with_spinner(&request, "starting the team").await?;
    ctx.out
        .show(&results, || results.iter().for_each(|result| print(result, "is running already")));
    Ok(exit(&results))
}

pub async fn down(ctx: &Ctx, args: DownArgs) -> Result<Exit> {
    let request = TeamDown { folder: absolute_folder(args.folder.as_deref())? };
    let results = ctx.call_with_spinner(&request, "stopping the team").await?;
    ctx.out.show(&results, || {
        results.iter().for_each(|result| print(result, "was stopped already"));
        if results.is_empty() {
            stderr_line("this project has no session that `ackmux up` has started");
        }
    });
    Ok(exit(&results))
}

fn print(result: &TeamResult, unchanged: &str) {
    let name = &result.name;
    match (result.action, result.conversation) {
        (TeamAction::Unchanged, _) => line(&format!("{name} {unchanged}")),
        (TeamAction::Failed, _) => {}
        (TeamAction::Resumed, Some(ConversationState::Kept)) => {
            line(&format!("resumed {name} in its conversation"))
        }
        (TeamAction::Resumed, Some(ConversationState::Fresh)) => {
            line(&format!("resumed {name} in a fresh conversation"))
        }
        (action, _) => line(&format!("{action} {name}")),
    }
    if let Some(error) = result.error.clone() {
        Output { json: false }.error(Error { message: format!("{name}: {error}"), ..error });
    }
    result.warnings.iter().for_each(|warning| note(&format!("{name}: {warning}")));
    if result.readiness == Some(Readiness::Blocked) {
        note(&format!(
            "{name} shows a dialog, which needs a person; any first prompt follows by itself"
        ));
        hint(&format!(
            "`ackmux explain {0}` shows the dialog, and `ackmux answer {0} LABEL` answers it",
            quoted(name)
        ));
    } else if let Some(prompt) = &result.prompt {
        receipt::print(prompt, WaitFor::Verdict, false);
    }
}

/// Returns the code of the session that needs the most attention.
fn exit(results: &[TeamResult]) -> Exit {
    let of = |result: &TeamResult| match &result.prompt {
        _ if result.action == TeamAction::Failed => Exit::Failed,
        _ if result.readiness == Some(Readiness::Blocked) => Exit::Pending,
        prompt => prompt.as_ref().map_or(Exit::Done, |prompt| Exit::of(prompt, WaitFor::Verdict)),
    };
    let mut worst_first = [Exit::Failed, Exit::Unknown, Exit::Pending].into_iter();
    worst_first.find(|exit| results.iter().any(|result| of(result) == *exit)).unwrap_or(Exit::Done)
}
