use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::api::jobs::{JobShown, RunJob};
use crate::cli::deadline::Deadline;
use crate::cli::exit::Exit;
use crate::cli::follow::duration;
use crate::cli::output::{aside, line};
use crate::cli::{Ctx, input, place};
use crate::model::{Environment, Error, ErrorKind, Job, JobId, JobSpawn, Result, Spec};

#[derive(clap::Args)]
pub struct Args {
    /// Who is to do it; with --spawn, the name of the new session
    target: String,
    /// The brief; without it, -f or standard input
    #[arg(allow_hyphen_values = true)]
    pub text: Option<OsString>,
    /// Read the brief from a file, or from standard input for `-`. If TEXT is given too, the file is appended to it
    #[arg(short, long, value_name = "BRIEF")]
    file: Option<PathBuf>,
    /// Wait for the outcome, which is then the exit code
    #[arg(long)]
    wait: bool,
    /// How long this command waits; the job goes on after that [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "wait")]
    timeout: Option<Duration>,
    /// A line for sh that must pass in the agent's folder, once its turn has ended
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// How often a failing check goes back to the agent [default: 2]
    #[arg(long, value_name = "N", requires = "check")]
    retries: Option<u32>,
    /// Begin only once that job has completed
    #[arg(long, value_name = "JOB")]
    after: Option<JobId>,
    /// Begin only if this spec passes the drift check, and else halt
    #[arg(long, value_name = "SPEC")]
    spec: Option<PathBuf>,
    /// The root for --spec and its files [default: the current folder; for the files, the agent's checkout]
    #[arg(long, value_name = "DIR", requires = "spec")]
    root: Option<PathBuf>,
    /// It is an error to take longer, from when it may begin [default: 4h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_time: Option<Duration>,
    /// It is an error to show no progress for this long [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_quiet: Option<Duration>,
    /// Make a session for it, which is removed again if the job never starts
    #[arg(long, requires = "agent")]
    spawn: bool,
    /// The agent to spawn: a profile, or a NAME of [agents.NAME]. For a running one, this skips detection
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
    /// The new agent's folder, or with --worktree the repository [default: the current folder]
    #[arg(long, value_name = "DIR", requires = "spawn")]
    cwd: Option<PathBuf>,
    /// Give the new agent a git worktree of its own, on this branch
    #[arg(long, value_name = "BRANCH", requires = "spawn")]
    worktree: Option<String>,
    /// Answer the new agent's folder-trust dialog, if it shows
    #[arg(long, requires = "spawn")]
    trust: bool,
    /// An argument for the new agent
    #[arg(long = "arg", value_name = "ARG", requires = "spawn", allow_hyphen_values = true)]
    args: Vec<OsString>,
}

fn folder(path: Option<&Path>) -> Result<PathBuf> {
    std::path::absolute(path.unwrap_or(".".as_ref()))
        .map_err(|error| ErrorKind::Usage.because(format!("cannot tell the folder: {error}")))
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let (cwd, root) = (folder(args.cwd.as_deref())?, folder(args.root.as_deref())?);
    let spec = args.spec.map(|path| Spec {
        path: path.strip_prefix(&root).unwrap_or(&path).to_string_lossy().into_owned(),
        root,
        follows_agent: args.root.is_none(),
    });
    let spawn = args.agent.clone().filter(|_| args.spawn).map(|agent| JobSpawn {
        socket: ctx.socket.clone(),
        agent,
        folder: cwd,
        worktree: args.worktree,
        trust: args.trust,
        args: args.args,
    });
    let request = RunJob {
        id: JobId::generate(),
        target: ctx.target(args.target, args.agent),
        brief: input::text(args.text, args.file.as_deref())?,
        spawn,
        after: args.after,
        check: args.check,
        retries: args.retries,
        spec,
        max_time: args.max_time,
        max_quiet: args.max_quiet,
        env: Some(Environment::current()),
        caller: place::caller(),
    };
    let unsure = |error: Error| match error.kind {
        ErrorKind::Unconfirmed => {
            error.hint(format!("`ackmux job show {}` tells whether it was stored", request.id))
        }
        _ => error,
    };
    let deadline = Deadline::start(ctx, args.timeout).await?;
    let job: Job = deadline.await_write(ctx.client.call(&request)).await.map_err(unsure)?;
    if !args.wait {
        ctx.out.show(&job, || line(job.id.as_str()));
        return Ok(Exit::Done);
    } else if !ctx.out.json {
        aside(&format!("job {}", job.id));
    }
    Ok(super::wait(ctx, JobShown { job, events: Vec::new(), earlier_rounds: Vec::new() }, deadline)
        .await)
}
