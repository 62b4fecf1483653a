//! `ackmux resume`: restarts a session's agent, or releases an agent that a limit holds.

use futures_util::{StreamExt, stream};

use super::Ctx;
use super::exit::Exit;
use super::output::{line, note, stderr_line};
use super::spawn::{Starting, print_readiness};
use super::targets::{SelectionFlags, report_each};
use crate::api::selection::{MAX_CONCURRENT, SessionFilter};
use crate::api::{ListSessions, Resume, Resumed, SessionInfo, SessionOrigin, Target};
use crate::model::text::quoted;
use crate::model::{
    ConversationState, LifecycleState, LimitCause, Readiness, Result, SessionState,
};

#[derive(clap::Args)]
pub struct Args {
    /// A session that was spawned or adopted, or HOST/NAME on another host. For any agent that is
    /// at a usage limit or logged out, `resume` lets its queued messages continue. Separate several
    /// names with commas
    #[arg(required_unless_present_any = ["all", "tags"])]
    name: Option<String>,
    /// Resume every spawned session whose agent has died, as after a reboot, and every session that
    /// is logged out
    #[arg(long, conflicts_with_all = ["name", "fresh"])]
    all: bool,
    /// Resume every named session with this tag whose agent is not running, stopped ones too
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',', conflicts_with_all = ["name", "all"])]
    tags: Vec<String>,
    /// Start a new conversation instead of continuing the old one
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    starting: Starting,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let request = |target: Target| Resume {
        target: target.into(),
        fresh: args.fresh,
        start: args.starting.start(),
    };
    if !args.all {
        let print = |resumed: &Resumed| {
            print(resumed);
            if args.fresh && resumed.conversation.is_none() {
                let name = quoted(&resumed.session.name);
                note(&format!(
                    "--fresh had no effect, because the agent is running: `ackmux stop {name}` first"
                ));
            }
        };
        let selection = SelectionFlags { all: false, tags: args.tags.clone() };
        let selected = selection.select(ctx, args.name.as_deref(), SessionFilter::Exited).await?;
        return selected
            .run_long(ctx, "resuming", |name| request(ctx.target(name, None)), print, exit)
            .await;
    }

    let sessions: Vec<SessionInfo> =
        ctx.client.call(&ListSessions { socket: ctx.socket.clone(), all: true }).await?;
    let is_dead_adopted = |session: &&SessionInfo| {
        has_died(session) && session.named_by == Some(SessionOrigin::Adopted)
    };
    let adopted: Vec<_> =
        sessions.iter().filter(is_dead_adopted).map(|session| session.name.clone()).collect();
    let due: Vec<_> = sessions.into_iter().filter(should_resume).collect();
    if due.is_empty() && adopted.is_empty() && !ctx.out.json {
        stderr_line("no session needs resuming");
    }
    let resume = async |session: SessionInfo| {
        let result = ctx.client.call(&request(session.target())).await;
        (session.name, result)
    };
    let exit =
        report_each(ctx, stream::iter(due).map(resume).buffered(MAX_CONCURRENT), print, exit).await;
    for name in adopted {
        note(&format!(
            "{name} has exited, and is not resumed: it was adopted, so its command line is not known. \
             `ackmux resume {}` starts it as `spawn` would",
            quoted(&name)
        ));
    }
    Ok(exit)
}

fn has_died(session: &SessionInfo) -> bool {
    matches!(session.lifecycle, Some(LifecycleState::Running | LifecycleState::Died))
        && session.attach.is_none()
        && session.state != SessionState::Unknown
}

fn should_resume(session: &SessionInfo) -> bool {
    let logged_out = session.limit.is_some_and(|limit| limit.cause == LimitCause::LoggedOut);
    (has_died(session) && session.named_by == Some(SessionOrigin::Spawned))
        || (logged_out && session.dialog.is_none())
}

fn exit(resumed: &Resumed) -> Exit {
    if resumed.readiness == Some(Readiness::Blocked) { Exit::Pending } else { Exit::Done }
}

fn print(resumed: &Resumed) {
    let name = &resumed.session.name;
    line(&match resumed.conversation {
        None if resumed.limit_lifted => {
            format!("{name} no longer counts as limited, and its queued messages continue")
        }
        None => format!("{name} is running already, and is {}", resumed.session.state),
        Some(ConversationState::Kept) => format!("resumed {name} in its conversation"),
        Some(ConversationState::Fresh) => {
            format!("resumed {name} in a fresh conversation, with no earlier history")
        }
        Some(ConversationState::Unconfirmed) => {
            format!("resumed {name}, but cannot confirm yet that its conversation was restored")
        }
    });
    resumed
        .readiness
        .into_iter()
        .for_each(|readiness| print_readiness(&resumed.session, readiness));
}
