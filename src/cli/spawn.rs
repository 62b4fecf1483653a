//! `ackmux spawn`: starts an agent in a new tmux session, window or split.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::exit::Exit;
use super::follow::duration;
use super::output::{answer_hint, folder, hint, limit, line, note};
use super::{Ctx, absolute_folder, input, receipt, tmux_env};
use crate::api::fleet::ShowFleet;
use crate::api::{MarkSeen, SessionInfo, Spawn, Spawned, WaitFor};
use crate::model::text::quoted;
use crate::model::{
    Environment, Error, ErrorKind, HostName, PaneId, PlacementKind, Readiness, RequestId, Result,
    SpawnRequest, StartOptions,
};

#[derive(clap::Args)]
pub struct Args {
    /// The name for the new session
    #[arg(allow_hyphen_values = true)]
    name: String,
    /// The agent to start: a profile such as claude, codex, gemini or opencode, or the NAME of an
    /// [agents.NAME] table in the settings [default: `agent` in the project's .ackmux.toml, or in the
    /// settings]
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
    /// The agent's folder, or with --worktree the repository [default: the current folder]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// A first message, as one quoted argument
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Read the first message from this file; `-` is standard input. If --prompt is given too, the
    /// file is appended to the prompt
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Give the agent its own git worktree, on this branch
    #[arg(long, value_name = "BRANCH")]
    worktree: Option<String>,
    /// The branch, tag or commit at which a new branch starts, and into which `merge` brings its
    /// work [default: the project's base, or else the branch that is checked out]
    #[arg(long, value_name = "REF", requires = "worktree")]
    base: Option<String>,
    /// A shell command to run first in the new worktree, instead of the project's or the settings'
    #[arg(long, value_name = "COMMAND", requires = "worktree")]
    setup: Option<String>,
    /// Open the agent in a new window of your tmux session
    #[arg(long)]
    window: bool,
    /// Open the agent beside your pane, in your tmux window
    #[arg(long, conflicts_with = "window")]
    split: bool,
    /// Never let the health checks stop, interrupt or restart this session
    #[arg(long)]
    protect: bool,
    /// Give the session this tag, for commands with --tag; repeat the flag for several
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    #[command(flatten)]
    starting: Starting,
    /// Arguments to pass to the agent
    #[arg(last = true)]
    args: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Starting {
    /// Answer the agent's folder-trust dialog, if it appears
    #[arg(long)]
    trust: bool,
    /// How long the agent may take to show its input box [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
}

impl Starting {
    pub fn start(&self) -> StartOptions {
        StartOptions { env: Some(Environment::current()), trust: self.trust, timeout: self.timeout }
    }
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let cwd = absolute_folder(args.cwd.as_deref())?;
    let place =
        args.window.then_some(PlacementKind::Window).or(args.split.then_some(PlacementKind::Split));
    let beside = place.map(|kind| Ok::<_, Error>((kind, caller_pane(ctx, kind)?))).transpose()?;
    let spawn_request = SpawnRequest {
        start: args.starting.start(),
        args: args.args,
        worktree: args.worktree,
        base: args.base,
        setup: args.setup,
        beside,
        protect: args.protect,
        tags: args.tags,
        ..SpawnRequest::new(RequestId::generate(), args.name, ctx.socket.clone(), args.agent, cwd)
    };
    let has_prompt = args.prompt.is_some() || args.file.is_some();
    let prompt =
        Some(input::text_and_file(args.prompt, args.file.as_deref())?).filter(|_| has_prompt);
    let activity = format!("spawning {}", spawn_request.name);
    let request = Spawn { session: spawn_request, prompt, caller_pane: tmux_env::caller() };
    let spawned: Spawned = ctx.call_with_spinner(&request, &activity).await?;

    let Spawned { session, readiness, prompt, previous_conversation, warnings } = &spawned;
    warnings.iter().for_each(|warning| note(warning));
    if let Some((host, _)) = HostName::split(&session.name).filter(|_| session.host.is_none())
        && ctx.client.call(&ShowFleet { fresh: false }).await.is_ok_and(|view| view.host.is_some())
    {
        note(&format!("the agent runs on this machine, and not on a host named {host}"));
    }
    ctx.out.show(&spawned, || {
        let tmux = session.tmux_session.as_deref().unwrap_or_default();
        line(&format!(
            "spawned {}: {} in {} (tmux session {tmux}, pane {})",
            session.name,
            session.agent,
            folder(&session.folder),
            session.pane
        ));
        if let Some(earlier) = previous_conversation {
            let host = session.host.as_ref().map(|host| format!("on {}, ", host.name));
            note(&format!("{}{earlier}", host.unwrap_or_default()));
        }
        match prompt {
            Some(prompt) if *readiness == Readiness::Ready => {
                receipt::print(prompt, WaitFor::Verdict, false)
            }
            Some(prompt) => line(&format!(
                "the prompt is queued as {}, and is delivered when the agent is ready",
                prompt.id
            )),
            None => {}
        }
        print_readiness(session, *readiness);
    });
    let exit = prompt.as_ref().map_or(Exit::Done, |prompt| Exit::of(prompt, WaitFor::Verdict));
    if let Some(prompt) = prompt.as_ref().filter(|_| exit == Exit::Unknown) {
        let _ = ctx.client.call(&MarkSeen::message(&prompt.id)).await;
    }
    Ok(if *readiness == Readiness::Blocked { Exit::Pending } else { exit })
}

fn caller_pane(ctx: &Ctx, kind: PlacementKind) -> Result<PaneId> {
    let caller = tmux_env::caller().filter(|caller| caller.socket == ctx.socket);
    caller.map(|caller| caller.pane).ok_or_else(|| {
        ErrorKind::Usage
            .because(format!(
                "--{kind} works only in a pane of the tmux server that gets the agent"
            ))
            .hint(format!("run this command inside tmux, or leave out --{kind}"))
    })
}

pub fn print_readiness(session: &SessionInfo, readiness: Readiness) {
    let name = &session.name;
    if readiness == Readiness::Blocked {
        note(&match (&session.dialog, session.limit) {
            (_, Some(active_limit)) => format!("{name} is {}", limit(active_limit)),
            (Some(dialog), None) => format!("{name} is asking {:?}", dialog.question),
            (None, None) => format!("{name} needs a person"),
        });
        session.dialog.iter().for_each(|dialog| hint(&answer_hint(name, dialog)));
    }
    if let Some(attach) = &session.attach {
        hint(&format!("`ackmux attach {}` shows it, as does `{attach}`", quoted(name)));
    }
}
