//! `ackmux list`: lists the agents, as a table or as a status line.

use std::path::Path;

use super::Ctx;
use super::exit::Exit;
use super::output::{age, folder, line, note, stderr_line, table_without_empty_columns};
use crate::api::fleet::{FleetView, ShowFleet};
use crate::api::{ListSessions, SessionInfo, account_limits};
use crate::model::text::one_line;
use crate::model::{ErrorKind, LifecycleState, Result, SessionState, SessionUsage};

/// How many notices `list` prints. `ackmux queue` shows the rest.
const NOTICES_SHOWN: usize = 5;
const NOTE_CHARS: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    /// Also list the agents that ackmux knows of on other tmux servers
    #[arg(short, long)]
    all: bool,
    /// Also list the agents on the other hosts of the fleet
    #[arg(long)]
    fleet: bool,
    /// Print one short line for tmux's status bar, such as `1 blocked, 2 working`
    #[arg(long)]
    status_line: bool,
}

pub async fn run(ctx: &Ctx, Args { all, fleet, status_line }: Args) -> Result<Exit> {
    let socket = ctx.socket.clone();
    let mut sessions: Vec<SessionInfo> = ctx.client.call(&ListSessions { socket, all }).await?;
    if fleet {
        // A status bar runs this every few seconds, and must not wait for another host.
        let view: FleetView = ctx.client.call(&ShowFleet { fresh: !status_line }).await?;
        if view.host.is_none() {
            return Err(ErrorKind::Config
                .because("there is no [fleet] table in the settings")
                .hint("add one to config.toml"));
        } else if !status_line {
            super::fleet::notes(&view).iter().for_each(|text| note(text));
        }
        sessions.extend(view.sessions);
    }
    ctx.out.show(&sessions, || {
        if status_line {
            return line(&summary(&sessions));
        } else if sessions.is_empty() {
            return stderr_line(&format!(
                "no agents are running in tmux on {}",
                ctx.socket.display()
            ));
        }
        let header = [
            "NAME", "AGENT", "STATE", "FOR", "QUEUED", "PANE", "BRANCH", "LINES", "COST",
            "CONTEXT", "TAGS", "FOLDER", "NOTE",
        ];
        table_without_empty_columns(
            header,
            sessions.iter().map(|session| row(session, &ctx.socket)),
        );
        account_limits(&sessions).iter().for_each(|limits| stderr_line(limits));
        let mut notices = sessions.iter().flat_map(|session| &session.notices);
        notices.by_ref().take(NOTICES_SHOWN).for_each(|notice| note(&notice.summary()));
        if let more @ 1.. = notices.count() {
            note(&format!("and {more} more (`ackmux queue`)"));
        }
    });
    Ok(Exit::Done)
}

fn row(session: &SessionInfo, socket: &Path) -> [String; 13] {
    let pane = match session.host.is_some() || session.socket == socket {
        _ if session.attach.is_none() && session.state == SessionState::Exited => "-".to_owned(),
        true => session.pane.to_string(),
        false => format!("{} on {}", session.pane, session.socket.display()),
    };
    [
        session.shown_name(),
        session.agent.clone(),
        state(session),
        age(session.last_change()),
        session.queued.to_string(),
        pane,
        session.branch.clone().unwrap_or_default(),
        session
            .changes
            .map(|stat| format!("+{} -{}", stat.added, stat.deleted))
            .unwrap_or_default(),
        session.usage.as_ref().map(|usage| usage.usage.short_cost()).unwrap_or_default(),
        session.usage.as_ref().map(SessionUsage::short_context).unwrap_or_default(),
        session.tags.join(","),
        match session.host {
            Some(_) => session.folder.display().to_string(),
            None => folder(&session.folder),
        },
        one_line(&session.note().unwrap_or_default(), NOTE_CHARS),
    ]
}

fn state(session: &SessionInfo) -> String {
    match session.lifecycle {
        _ if let Some(stale) = session.staleness() => format!("{} ({stale})", session.state),
        Some(course @ (LifecycleState::Stopped | LifecycleState::Reaped))
            if session.state == SessionState::Exited =>
        {
            format!("exited ({course})")
        }
        _ if session.unread => format!("{} (finished)", session.state),
        _ => session.state.to_string(),
    }
}

/// Returns the status line. It contains no names, since tmux would read a `#` in a name as a
/// format.
fn summary(sessions: &[SessionInfo]) -> String {
    use SessionState::{Blocked, Idle, Limited, Starting, Unknown, Working};
    let finished =
        sessions.iter().filter(|session| session.unread && !session.is_out_of_reach()).count();
    let count = |state| {
        (
            sessions
                .iter()
                .filter(|session| session.state == state && !session.is_out_of_reach())
                .count(),
            match finished {
                1.. if state == Idle => format!("{state} ({finished} finished)"),
                _ => state.to_string(),
            },
        )
    };
    let queued =
        (sessions.iter().map(|session| session.queued as usize).sum(), "queued".to_owned());
    let notices = (sessions.iter().map(|session| session.notices.len()).sum(), "unseen".to_owned());
    let counts = [Blocked, Limited, Unknown, Starting, Working, Idle]
        .map(count)
        .into_iter()
        .chain([queued, notices]);
    counts
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect::<Vec<_>>()
        .join(", ")
}
