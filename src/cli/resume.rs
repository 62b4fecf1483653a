//! `ackmux resume`: restarts a session's agent, or releases an agent that a limit holds.

use futures_util::{StreamExt, stream};
use serde_json::json;

use super::Ctx;
use super::exit::Exit;
use super::output::{Output, line, note, stderr_line};
use super::spawn::{Starting, print_readiness};
use crate::api::{ListSessions, Resume, Resumed, SessionInfo, SessionOrigin, Target};
use crate::model::text::quoted;
use crate::model::{
    ConversationState, LifecycleState, LimitCause, Readiness, Result, SessionState,
};

/// How many agents `--all` starts at once. More would slow each other's start.
const MAX_CONCURRENT: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// A session that was spawned or adopted, or HOST/NAME on another host. For any agent that is
    /// at a usage limit or logged out, `resume` lets its queued messages continue
    #[arg(required_unless_present = "all")]
    name: Option<String>,
    /// Resume every spawned session whose agent has died, as after a reboot, and every session that
    /// is logged out
    #[arg(long, conflicts_with_all = ["name", "fresh"])]
    all: bool,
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
    if let Some(name) = &args.name {
        let resumed = ctx
            .call_with_spinner(
                &request(ctx.target(name.clone(), None)),
                &format!("resuming {name}"),
            )
            .await?;
        ctx.out.show(&resumed, || print(&resumed));
        if args.fresh && resumed.conversation.is_none() {
            note(&format!(
                "--fresh had no effect, because the agent is running: `ackmux stop {}` first",
                quoted(name)
            ));
        }
        return Ok(exit(&resumed));
    }

    let sessions: Vec<SessionInfo> =
        ctx.client.call(&ListSessions { socket: ctx.socket.clone(), all: true }).await?;
    let is_dead_adopted = |session: &&SessionInfo| {
        has_died(session) && session.named_by == Some(SessionOrigin::Adopted)
    };
    let adopted: Vec<_> =
        sessions.iter().filter(is_dead_adopted).map(|session| session.name.clone()).collect();
    let resume = async |session: SessionInfo| {
        let name_or_pane = if session.named_by.is_some() {
            session.name.clone()
        } else {
            session.pane.to_string()
        };
        let target = Target::new(session.socket, name_or_pane);
        (session.name, ctx.client.call(&request(target)).await)
    };
    let mut results = stream::iter(sessions.into_iter().filter(should_resume))
        .map(resume)
        .buffered(MAX_CONCURRENT);
    let (mut values, mut exits) = (Vec::new(), Vec::new());
    while let Some((name, result)) = results.next().await {
        exits.push(result.as_ref().map_or_else(|error| error.kind.into(), exit));
        match result {
            Ok(resumed) if ctx.out.json => values.push(json!(resumed)),
            Err(error) if ctx.out.json => values.push(json!({"name": name, "error": error})),
            Ok(resumed) => print(&resumed),
            Err(mut error) => {
                error.message = format!("{name}: {error}");
                Output { json: false }.error(error);
            }
        }
    }
    ctx.out.show(&values, || {
        if exits.is_empty() && adopted.is_empty() {
            stderr_line("no session needs resuming")
        }
    });
    for name in adopted {
        note(&format!(
            "{name} has exited, and is not resumed: it was adopted, so its command line is not known. \
             `ackmux resume {}` starts it as `spawn` would",
            quoted(&name)
        ));
    }
    Ok(Exit::common(exits))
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
