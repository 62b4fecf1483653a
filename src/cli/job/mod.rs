//! `ackmux job`: delegates work to agents, and follows that work.

mod run;
mod show;

use std::path::PathBuf;
use std::time::Duration;

use super::deadline::Deadline;
use super::exit::Exit;
use super::follow::{self, REFRESH, as_unknown, duration};
use super::output::{age, line, note, stderr_line, table};
use super::{Ctx, input};
use crate::api::ReadTurn;
use crate::api::jobs::{
    ApproveJob, CancelJob, JobShown, ListJobs, MarkJobSeen, ReportOnJob, ShowJob,
};
use crate::model::{Job, JobId, JobState, Result};

const EXIT_CODES: &str = "Exit codes when waiting: 0 completed, 1 error or cancelled, 3 halted or still \
    open, 4 error or cancelled, and it is unknown whether the brief arrived";

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Delegate a piece of work, and print the job's id
    #[command(after_help = EXIT_CODES)]
    Run(Box<run::Args>),
    /// List the open jobs, and the most recent finished jobs
    List {
        /// List every finished job too
        #[arg(short, long)]
        all: bool,
    },
    /// Show a job, its events, and the results of its spec checks
    Show {
        /// The job's id
        id: JobId,
    },
    /// Wait until a job has finished, or is halted by its spec check
    #[command(after_help = EXIT_CODES)]
    Wait {
        /// The job's id
        id: JobId,
        /// How long this command waits; the job continues afterwards [default: no limit]
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        timeout: Option<Duration>,
    },
    /// Cancel a job: take back its brief, or interrupt the agent's turn
    Cancel {
        /// The job's id
        id: JobId,
    },
    /// Let a halted job continue, whatever its spec check found
    Approve {
        /// The job's id
        id: JobId,
    },
    /// For the agent that does a job: report progress, or that the job cannot be done
    Report {
        /// The job's id
        id: JobId,
        /// The report, as one quoted argument
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Append this file to the text; `-` is standard input
        #[arg(short, long, value_name = "FILE")]
        file: Option<PathBuf>,
        /// Report that the job cannot be done, which ends it in an error
        #[arg(long)]
        error: bool,
    },
}

pub async fn run(ctx: &Ctx, verb: Verb) -> Result<Exit> {
    match verb {
        Verb::Run(args) => return run::run(ctx, *args).await,
        Verb::Wait { id, timeout } => {
            let deadline = Deadline::start(ctx, timeout).await.map_err(as_unknown)?;
            let shown =
                deadline.await_read(fetch(ctx, &id, Duration::ZERO)).await.map_err(as_unknown)?;
            return Ok(wait(ctx, shown, deadline).await);
        }
        Verb::List { all } => {
            let jobs: Vec<Job> =
                ctx.client.call(&ListJobs(if all { u32::MAX } else { 20 })).await?;
            ctx.out.show(&jobs, || list(&jobs));
        }
        Verb::Show { id } => {
            let shown = fetch(ctx, &id, Duration::ZERO).await?;
            ctx.out.show(&shown, || show::print(&shown));
            mark_seen(ctx, &shown.job, false).await;
        }
        Verb::Cancel { id } => {
            let job: Job = ctx.client.call(&CancelJob(id.clone())).await?;
            ctx.out.show(&job, || {
                line(&show::headline(&job));
                show::hint_at_work_done(&job);
                if matches!(job.state, JobState::Completed | JobState::Error) {
                    note(
                        "the job was over already; any turn that the job had left running has been interrupted",
                    );
                }
            });
            mark_seen(ctx, &job, true).await;
            return Ok(match job.state {
                JobState::Cancelled => Exit::Done,
                state if state.is_over() => Exit::Failed,
                _ => Exit::Pending,
            });
        }
        Verb::Approve { id } => {
            let job: Job = ctx.client.call(&ApproveJob(id.clone())).await?;
            ctx.out.show(&job, || {
                line(&format!("approved job {id}, for the files as they were checked"))
            });
        }
        Verb::Report { id, text, file, error } => {
            let text = input::text_and_file(Some(text), file.as_deref())?;
            let job: Job = ctx.client.call(&ReportOnJob { id, text, error }).await?;
            ctx.out.show(&job, || {
                line(if error { "reported; the job ends in an error" } else { "reported" })
            });
        }
    }
    Ok(Exit::Done)
}

async fn fetch(ctx: &Ctx, id: &JobId, hold: Duration) -> Result<JobShown> {
    ctx.client.call(&ShowJob { id: id.clone(), hold }).await
}

async fn mark_seen(ctx: &Ctx, job: &Job, waited: bool) {
    let request = MarkJobSeen {
        id: job.id.clone(),
        state: job.state,
        waited,
        caller_pane: super::tmux_env::caller(),
    };
    // If this call fails, the job's owner is told twice, which is better than not being told.
    let _ = ctx.client.call(&request).await;
}

/// Waits until the job is over or halted. `shown` is the job's last known state, which is printed
/// if the daemon stops answering.
async fn wait(ctx: &Ctx, mut shown: JobShown, deadline: Deadline) -> Exit {
    let (mut interrupts, spinner) = (follow::interrupts(), ctx.out.spinner());
    let id = shown.job.id.clone();
    let follow = async {
        let mut asking = None;
        while !shown.job.state.is_over() && show::halted(&shown).is_none() {
            if std::mem::replace(&mut asking, shown.job.asking.clone()) != asking
                && asking.is_some()
                && !ctx.out.json
            {
                note(&show::headline(&shown.job));
            }
            spinner.say(&show::headline(&shown.job));
            shown = fetch(ctx, &id, REFRESH).await?;
        }
        Ok::<_, crate::model::Error>(())
    };
    let result = tokio::select! {
        result = follow => result,
        () = tokio::time::sleep(deadline.left().unwrap_or(Duration::MAX)) => Ok(()),
        _ = interrupts.recv() => Ok(()),
    };
    drop(spinner);
    match result {
        Err(error) if error.means_store_loss() => {
            let lost = format!("ackmux no longer has a usable record of job {id}: {error}");
            let error = crate::model::ErrorKind::Unconfirmed.because(lost);
            return ctx.out.error(
                error.hint(
                    "the agent may have the brief, so look before you delegate the work again",
                ),
            );
        }
        // The job continues without this command, so the error is not the job's outcome.
        Err(error) => note(&format!("this is the job's last known state, since {error}")),
        Ok(()) => {}
    }
    let job = &shown.job;
    ctx.out.show(&shown, || show::outcome(&shown));
    if job.state.is_over() || job.state == JobState::Halted {
        mark_seen(ctx, job, true).await;
    }
    if let Some(message) = job.message.clone().filter(|_| job.reply.is_some()) {
        ctx.mark_read(ReadTurn::ReplyTo(message)).await;
    }
    match job.state {
        JobState::Completed => Exit::Done,
        JobState::Error | JobState::Cancelled if job.unknown => Exit::Unknown,
        JobState::Error | JobState::Cancelled => Exit::Failed,
        _ => Exit::Pending,
    }
}

fn list(jobs: &[Job]) {
    if jobs.is_empty() {
        return stderr_line("there are no jobs");
    }
    let row = |job: &Job| {
        [
            job.id.to_string(),
            job.session.clone(),
            job.state.to_string(),
            age(job.created_at),
            show::why(job).unwrap_or_default(),
        ]
    };
    table(["ID", "SESSION", "STATE", "AGE", "NOTE"], jobs.iter().map(row));
}
