use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::exit::Exit;
use super::follow::duration;
use super::output::{answer_hint, folder, hint, limit, line, note};
use super::{Ctx, input, place, receipt};
use crate::api::fleet::ShowFleet;
use crate::api::{MarkSeen, SessionInfo, Spawn, Spawned, WaitFor};
use crate::model::text::quoted;
use crate::model::{
    Environment, ErrorKind, HostName, Readiness, RequestId, Result, SpawnRequest, StartOptions,
};

#[derive(clap::Args)]
pub struct Args {
    /// Any name
    #[arg(allow_hyphen_values = true)]
    name: String,
    /// A profile, such as claude, codex, gemini or opencode, or a NAME of [agents.NAME]
    #[arg(long, value_name = "PROFILE")]
    agent: String,
    /// The agent's folder, or with --worktree the repository [default: the current folder]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// A first message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// Read the first message from a file, or from standard input for `-`. If --prompt is given too, the file is appended to it
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Give it a git worktree of its own, on this branch
    #[arg(long, value_name = "BRANCH")]
    worktree: Option<String>,
    /// A line for sh to run in the new worktree first, instead of the one in the settings
    #[arg(long, value_name = "COMMAND", requires = "worktree")]
    setup: Option<String>,
    /// Never reap or restart it
    #[arg(long)]
    protect: bool,
    #[command(flatten)]
    starting: Starting,
    /// Arguments for the agent
    #[arg(last = true)]
    args: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Starting {
    /// Answer the folder-trust dialog, if it shows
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
    let cwd = std::path::absolute(args.cwd.as_deref().unwrap_or(".".as_ref()));
    let order = SpawnRequest {
        token: RequestId::generate(),
        socket: ctx.socket.clone(),
        folder: cwd.map_err(|error| {
            ErrorKind::Usage.because(format!("cannot tell the folder: {error}"))
        })?,
        start: args.starting.start(),
        name: args.name,
        agent: args.agent,
        args: args.args,
        worktree: args.worktree,
        setup: args.setup,
        upstream: false,
        protect: args.protect,
    };
    let has_prompt = args.prompt.is_some() || args.file.is_some();
    let prompt =
        Some(input::text_and_file(args.prompt, args.file.as_deref())?).filter(|_| has_prompt);
    let words = format!("spawning {}", order.name);
    let request = Spawn { session: order, prompt, caller: place::caller() };
    let spawned: Spawned = ctx.call_with_spinner(&request, &words).await?;

    let Spawned { session, readiness, prompt, previous_conversation } = &spawned;
    if let Some((host, _)) = HostName::split(&session.name).filter(|_| session.host.is_none())
        && ctx.client.call(&ShowFleet { fresh: false }).await.is_ok_and(|view| view.host.is_some())
    {
        note(&format!("it runs on this machine, and not on a host {host}"));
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
            Some(prompt) => {
                line(&format!("its prompt is queued as {}, and follows by itself", prompt.id))
            }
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

pub fn print_readiness(session: &SessionInfo, readiness: Readiness) {
    let name = &session.name;
    if readiness == Readiness::Blocked {
        note(&match (&session.dialog, session.limit) {
            (_, Some(held)) => format!("{name} is {}", limit(held)),
            (Some(dialog), None) => format!("{name} is asking {:?}", dialog.question),
            (None, None) => format!("{name} needs a person"),
        });
        session.dialog.iter().for_each(|dialog| hint(&answer_hint(name, dialog)));
    }
    if let Some(attach) = &session.attach {
        hint(&format!("`ackmux attach {}` shows it, as does `{attach}`", quoted(name)));
    }
}
