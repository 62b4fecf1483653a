use super::Ctx;
use super::exit::Exit;
use super::output::{age, aside, folder, note, table};
use crate::api::{List, SessionInfo, route};
use crate::model::{Course, Result, SessionState};

/// Any more are left to `ackmux queue`.
const NOTICES_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// Also list the agents that ackmux knows on other tmux servers
    #[arg(short, long)]
    all: bool,
}

pub async fn run(ctx: &Ctx, Args { all }: Args) -> Result<Exit> {
    let socket = ctx.socket.clone();
    let sessions: Vec<SessionInfo> = ctx.client.call(route::LIST, &List { socket, all }).await?;
    ctx.out.show(&sessions, || {
        if sessions.is_empty() {
            return aside(&format!("no agents are running in tmux on {}", ctx.socket.display()));
        }
        let row = |session: &SessionInfo| {
            let pane = match session.socket == ctx.socket {
                _ if session.attach.is_none() && session.state == SessionState::Exited => {
                    "-".to_owned()
                }
                true => session.pane.to_string(),
                false => format!("{} on {}", session.pane, session.socket.display()),
            };
            [
                session.name.clone(),
                session.agent.clone(),
                state(session),
                age(session.since),
                session.queued.to_string(),
                pane,
                folder(&session.folder),
            ]
        };
        table(
            ["NAME", "AGENT", "STATE", "FOR", "QUEUED", "PANE", "FOLDER"],
            sessions.iter().map(row),
        );
        let mut notices = sessions.iter().flat_map(|session| &session.notices);
        notices.by_ref().take(NOTICES_SHOWN).for_each(|notice| note(&notice.summary()));
        if let more @ 1.. = notices.count() {
            note(&format!("and {more} more (`ackmux queue`)"));
        }
    });
    Ok(Exit::Done)
}

fn state(session: &SessionInfo) -> String {
    match session.course {
        Some(course @ (Course::Stopped | Course::Reaped))
            if session.state == SessionState::Exited =>
        {
            format!("exited ({course})")
        }
        _ => session.state.to_string(),
    }
}
