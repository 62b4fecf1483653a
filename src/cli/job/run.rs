//! `ackmux job run`: creates a job.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::api::jobs::{JobShown, RunJob};
use crate::cli::deadline::Deadline;
use crate::cli::exit::Exit;
use crate::cli::follow::duration;
use crate::cli::output::{line, stderr_line};
use crate::cli::{Ctx, absolute_folder, input, tmux_env};
use crate::model::{Environment, Error, ErrorKind, Job, JobId, JobSpawn, Result, Spec};

#[derive(clap::Args)]
pub struct Args {
    /// The agent that does the job: a name from `ackmux list`, a pane id, or HOST/TARGET. With
    /// --spawn, the name of the new session
    target: String,
    /// The brief, which describes the work, as one quoted argument [default: -f, or standard input]
    #[arg(allow_hyphen_values = true)]
    pub text: Option<OsString>,
    /// Read the brief from this file; `-` is standard input. If TEXT is given too, the file is
    /// appended to TEXT
    #[arg(short, long, value_name = "BRIEF")]
    file: Option<PathBuf>,
    /// Wait until the job ends, and exit with a code that tells how it ended
    #[arg(long)]
    wait: bool,
    /// How long this command waits; the job continues afterwards [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "wait")]
    timeout: Option<Duration>,
    /// A shell command that must succeed in the agent's folder after the agent's turn has ended
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// How many times a failed check is sent back to the agent to fix [default: 2]
    #[arg(long, value_name = "N", requires = "check")]
    retries: Option<u32>,
    /// Start only after the job with this id has completed
    #[arg(long, value_name = "JOB")]
    after: Option<JobId>,
    /// Start only if this spec passes the drift check; otherwise halt the job
    #[arg(long, value_name = "SPEC")]
    spec: Option<PathBuf>,
    /// The folder that --spec and its files are relative to [default: the current folder for the
    /// spec, the agent's checkout for its files]
    #[arg(long, value_name = "DIR", requires = "spec")]
    root: Option<PathBuf>,
    /// Fail the job if it takes longer than this, counted from when it may start [default: 4h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_time: Option<Duration>,
    /// Fail the job if the agent shows no progress for this long [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_quiet: Option<Duration>,
    /// Interrupt the agent and fail the job once it has cost more than this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Spawn a new session for the job; the session is removed if the job never starts
    #[arg(long)]
    spawn: bool,
    /// With --spawn, the agent to start, as for `spawn`. Without --spawn, use this profile instead of detecting the agent
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
    /// The new agent's folder, or with --worktree the repository [default: the current folder]
    #[arg(long, value_name = "DIR", requires = "spawn")]
    cwd: Option<PathBuf>,
    /// Give the new agent a git worktree of its own, on this branch
    #[arg(long, value_name = "BRANCH", requires = "spawn")]
    worktree: Option<String>,
    /// The branch, tag or commit at which the worktree's new branch starts, as for `spawn`
    #[arg(long, value_name = "REF", requires = "worktree")]
    base: Option<String>,
    /// Answer the new agent's folder-trust dialog, if it appears
    #[arg(long, requires = "spawn")]
    trust: bool,
    /// Pass this argument to the new agent; repeat the flag for several
    #[arg(long = "arg", value_name = "ARG", requires = "spawn", allow_hyphen_values = true)]
    args: Vec<OsString>,
}

fn dollars(text: &str) -> Result<f64, String> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount.filter(|amount: &f64| amount.is_finite()).ok_or("give an amount such as 2.50".to_owned())
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let (cwd, root) =
        (absolute_folder(args.cwd.as_deref())?, absolute_folder(args.root.as_deref())?);
    let spec = args.spec.map(|path| Spec {
        path: path.strip_prefix(&root).unwrap_or(&path).to_string_lossy().into_owned(),
        root,
        follows_agent: args.root.is_none(),
    });
    let spawn = args.spawn.then(|| JobSpawn {
        socket: ctx.socket.clone(),
        agent: args.agent.clone(),
        base: args.base,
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
        max_cost_usd: args.max_cost,
        env: Some(Environment::current()),
        caller_pane: tmux_env::caller(),
    };
    let hint_if_unconfirmed = |error: Error| match error.kind {
        ErrorKind::Unconfirmed => {
            error.hint(format!("`ackmux job show {}` tells whether the job was stored", request.id))
        }
        _ => error,
    };
    let deadline = Deadline::start(ctx, args.timeout).await?;
    let job: Job =
        deadline.await_write(ctx.client.call(&request)).await.map_err(hint_if_unconfirmed)?;
    if !args.wait {
        ctx.out.show(&job, || line(job.id.as_str()));
        return Ok(Exit::Done);
    } else if !ctx.out.json {
        stderr_line(&format!("job {}", job.id));
    }
    Ok(super::wait(ctx, JobShown { job, events: Vec::new(), earlier_rounds: Vec::new() }, deadline)
        .await)
}
