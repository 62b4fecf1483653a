//! `ackmux attach`: shows an agent's pane in this terminal.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::exit::Exit;
use super::{Ctx, tmux_env};
use crate::api::{Explain, ListSessions, MarkRead, ReadTurn, SessionInfo};
use crate::config::{Config, Home};
use crate::dashboard::{self, AfterAttach};
use crate::model::text::quoted;
use crate::model::{ErrorKind, Result};
use crate::tmux::{Tmux, TmuxError};

#[derive(clap::Args)]
pub struct Args {
    /// A name from `ackmux list`, a pane id such as %3, or session[:window[.pane]]
    #[arg(required_unless_present = "next")]
    target: Option<String>,
    /// Go to the agent that has been waiting longest for a person, and after those to the agents
    /// that have finished unseen
    #[arg(long, conflicts_with = "target")]
    next: bool,
    /// Only watch: your keys do not reach the agent
    #[arg(short, long)]
    read_only: bool,
}

pub async fn run(ctx: &Ctx, home: &Home, args: Args) -> Result<Exit> {
    let session = match args.target {
        Some(target) => ctx.client.call(&Explain(ctx.target(target, None).into())).await?.session,
        None => next(ctx).await?,
    };
    match show(ctx, home, &session, args.read_only).await? {
        Some(mut client) => Err(TmuxError::Spawn(client.exec()).into()),
        None => Ok(Exit::Done),
    }
}

/// Runs `ackmux top`, which attaches in the same way.
pub async fn run_dashboard(ctx: &Ctx, home: &Home) -> Result<Exit> {
    let attach = async |session: &SessionInfo| {
        if let Some(client) = show(ctx, home, session, false).await? {
            tokio::process::Command::from(client).status().await.map_err(TmuxError::Spawn)?;
        } else if ctx.out.json || tmux_env::caller().is_none() {
            // The dashboard runs in no pane, so it is in a popup, which would hide the agent.
            return Ok(AfterAttach::Quit);
        }
        Ok(AfterAttach::ComeBack)
    };
    dashboard::run(&ctx.client, &ctx.socket, attach).await.map(|()| Exit::Done)
}

/// Switches the caller's tmux client to the session. If the caller has none, returns the command
/// that starts a client.
async fn show(
    ctx: &Ctx,
    home: &Home,
    session: &SessionInfo,
    read_only: bool,
) -> Result<Option<Command>> {
    let name = quoted(&session.name);
    if let Some(host) = &session.host {
        return Err(ErrorKind::Refused
            .because(format!("{} is on another host", session.name))
            .hint(format!(
                "attach on {}; `ackmux read {name} --screen` shows its screen here",
                host.name
            )));
    } else if session.attach.is_none() {
        return Err(ErrorKind::NoAgent
            .because(format!("{} has no running agent to show", session.name))
            .hint(format!(
                "`ackmux resume {name}` starts it again; `ackmux read {name}` prints its last reply"
            )));
    } else if ctx.out.json {
        ctx.out.show(&session, || ());
        return Ok(None);
    }

    let tmux = Tmux::new(&Config::load(home)?.tmux, &session.socket);
    let from = tmux_env::caller()
        .filter(|caller| caller.socket == session.socket)
        .map(|caller| caller.pane);
    // A tmux client that is switched to read-only stays read-only, so `-r` starts a new client.
    if tmux_env::is_inside(&session.socket) && !read_only {
        tmux.switch(from, session.pane).await?;
        mark_read(ctx, session).await;
        return Ok(None);
    }
    let panes = tmux.panes().await?;
    if panes.iter().any(|pane| {
        Some(pane.address.id) == from && Some(&pane.session) == session.tmux_session.as_ref()
    }) {
        return Err(ErrorKind::Refused
            .because(
                "this pane is in the agent's tmux session, and a tmux session cannot show itself",
            )
            .hint("leave out -r, or run this command outside that tmux session"));
    } else if !std::io::stdin().is_terminal() {
        return Err(ErrorKind::Refused
            .because("attaching needs a terminal")
            .hint(format!("`ackmux read {name} --screen` prints its screen")));
    }
    mark_read(ctx, session).await;
    Ok(Some(tmux.attach_command(session.pane, read_only)))
}

async fn mark_read(ctx: &Ctx, session: &SessionInfo) {
    // Whoever runs the command, a person now sees the pane. An error only leaves the mark in place.
    let turn = ReadTurn::LastOf(session.id.into());
    let _ = ctx.client.call(&MarkRead { turn, caller: None }).await;
}

/// Returns the session that has waited longest for a person, or else the one that has finished
/// first. From the pane of such a session, it returns the next in line, so that repeating `--next`
/// visits them all.
async fn next(ctx: &Ctx) -> Result<SessionInfo> {
    let mut sessions: Vec<SessionInfo> =
        ctx.client.call(&ListSessions { socket: ctx.socket.clone(), all: true }).await?;
    sessions
        .retain(|session| session.attach.is_some() && (session.needs_person() || session.unread));
    sessions.sort_by_key(|session| (!session.needs_person(), session.last_change()));
    let here = tmux_env::caller().and_then(|me| {
        sessions.iter().position(|session| (&session.socket, session.pane) == (&me.socket, me.pane))
    });
    let index = here.map_or(0, |here| (here + 1) % sessions.len());
    sessions.into_iter().nth(index).ok_or_else(|| {
        ErrorKind::NotFound.because("no agent needs a person, and none has finished unseen")
    })
}
