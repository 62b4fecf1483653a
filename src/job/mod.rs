//! Jobs: work that is handed to an agent and always ends in an outcome, whatever the agent does.

mod announce;
mod copy;
mod cost_limit;
mod ending;
mod requests;
mod screen;
mod spec_check;
mod steps;
mod watchdog;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::config::Home;
use crate::delivery::Delivery;
use crate::drift::Checker;
use crate::history::History;
use crate::model::{
    Environment, ErrorKind, Job, JobControl, JobFailure, JobId, JobReason, JobState, MessageId,
    Receipt, Result,
};
use crate::process;
use crate::runtime::{Commits, Context};
use crate::session::{Dispatcher, Lifecycle, Processes, SessionParts};
use crate::store::{JobTx, Store, Topic};
use crate::watch::Watcher;

/// The pause after a commit to the store. One delivery commits many times in quick succession.
const AFTER_COMMIT: Duration = Duration::from_millis(30);
/// How often a job reads a receipt again, because a change of the session does not wake the job.
const RECEIPT_RECHECK: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(2);

/// Accepts jobs, and runs each open job in its own task.
pub struct Jobs {
    context: Arc<Context>,
    home: Home,
    watcher: Arc<Watcher>,
    delivery: Arc<Delivery>,
    dispatcher: Dispatcher,
    lifecycle: Arc<Lifecycle>,
    processes: Processes,
    checker: Arc<Checker>,
    history: Arc<History>,
    /// When this daemon started.
    started_at: Instant,
}

/// Takes one job through its states. Each step starts from the stored job, so that a new daemon can
/// continue where the last one stopped.
struct JobRunner {
    jobs: Arc<Jobs>,
    id: JobId,
    /// When this task last read the clock. A large jump since then means that the machine slept.
    awake_at: Mutex<Timestamp>,
}

impl Jobs {
    pub fn new(parts: &SessionParts, checker: Arc<Checker>, history: Arc<History>) -> Arc<Self> {
        Arc::new(Self {
            context: parts.context.clone(),
            home: parts.home.clone(),
            watcher: parts.watcher.clone(),
            delivery: parts.delivery.clone(),
            dispatcher: parts.dispatcher.clone(),
            lifecycle: parts.lifecycle.clone(),
            processes: Processes::new(parts.context.clone()),
            checker,
            history,
            started_at: Instant::now(),
        })
    }

    fn store(&self) -> &Store {
        &self.context.store
    }

    pub async fn run(self: Arc<Self>) {
        let mut commits = Commits::for_topic(self.store(), Topic::Jobs, AFTER_COMMIT);
        let mut runners = HashMap::new();
        loop {
            match self.schedule(&mut runners) {
                Ok(()) => commits.wait(None).await,
                Err(error) => {
                    tracing::error!("cannot schedule the jobs: {error}");
                    tokio::time::sleep(AFTER_FAILURE).await;
                }
            }
        }
    }

    /// Starts every waiting job that may start, and makes sure that each started job has a runner.
    /// A session runs one job at a time, so that no job's check sees another job's work.
    fn schedule(self: &Arc<Self>, runners: &mut HashMap<JobId, JoinHandle<()>>) -> Result<()> {
        runners.retain(|_, runner| !runner.is_finished());
        let mut open: Vec<_> = self.store().jobs(0)?;
        open.retain(|(_, control)| control.host.is_none());
        for at in 0..open.len() {
            let (job, control) = &open[at];
            let id = job.id.clone();
            if job.state == JobState::Waiting && control.ending.is_none() {
                let shares = |other: &Job| {
                    other.session == job.session
                        || (job.session_id.is_some() && other.session_id == job.session_id)
                };
                // An earlier job has yet to spawn this job's session.
                let awaited = |(other, control): &(Job, JobControl)| {
                    shares(other) && control.spawn.is_some() && other.session_id.is_none()
                };
                let free = !open.iter().any(|(other, _)| other.state.is_active() && shares(other))
                    && !open[..at].iter().any(awaited);
                let earlier =
                    job.after.as_ref().map(|after| self.store().job(after).map(|(job, _)| job));
                open[at] = match earlier.transpose() {
                    Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
                    Ok(Some(earlier)) if !earlier.state.is_over() => continue,
                    Ok(Some(Job { state: JobState::Completed, .. }) | None) if !free => continue,
                    Ok(Some(Job { state: JobState::Completed, .. }) | None) => self
                        .update_unless_ending(&id, |tx| {
                            (tx.job.state, tx.control.began_at) =
                                (JobState::Preparing, Some(Timestamp::now()));
                            Ok(())
                        })?,
                    _ => self.update_unless_ending(&id, |tx| {
                        let why = format!(
                            "this job was to run after job {}, which ended without completing",
                            tx.job.after.as_ref().unwrap_or(&id)
                        );
                        fail(tx, JobFailure::EarlierRoundFailed, why)
                    })?,
                };
            }
            if (open[at].0.state != JobState::Waiting || open[at].1.ending.is_some())
                && !runners.contains_key(&id)
            {
                let (jobs, awake_at) = (Arc::clone(self), Mutex::new(Timestamp::now()));
                runners.insert(id.clone(), tokio::spawn(JobRunner { jobs, id, awake_at }.run()));
            }
        }
        Ok(())
    }

    /// Changes a job, unless its end has been decided. Returns the job as it is afterwards.
    fn update_unless_ending(
        &self,
        id: &JobId,
        edit: impl FnOnce(&mut JobTx) -> Result<()>,
    ) -> Result<(Job, JobControl)> {
        self.store().update_job(id, |tx| {
            if tx.control.ending.is_none() {
                edit(tx)?;
            }
            Ok((tx.job.clone(), tx.control.clone()))
        })
    }
}

fn fail(tx: &mut JobTx, failure: JobFailure, detail: impl ToString) -> Result<()> {
    fail_for(tx, JobReason::Own(failure), detail)
}

fn fail_for(tx: &mut JobTx, reason: JobReason, detail: impl ToString) -> Result<()> {
    (tx.job.reason, tx.job.detail) = (Some(reason), Some(detail.to_string()));
    tx.control.ending = Some(JobState::Error);
    Ok(())
}

impl JobRunner {
    async fn run(self) {
        tokio::select! {
            () = self.run_until_over() => {}
            never = self.watch_for_sleep() => match never {},
        }
    }

    async fn run_until_over(&self) {
        loop {
            let result = match self.load() {
                Ok((job, _)) if job.state.is_over() => return,
                Ok((job, control)) if control.ending.is_some() => self.end(&job, &control).await,
                Ok((job, control)) => self.advance(&job, &control).await,
                Err(error) => Err(error),
            };
            if let Err(error) = result {
                tracing::error!(job = %self.id, "a step of the job has failed: {error}");
                // A store error, such as a full disk, may pass, so it does not fail the job.
                if error.kind != ErrorKind::Store {
                    let _ = self.update_unless_ending(|tx| fail(tx, JobFailure::Internal, &error));
                }
                tokio::time::sleep(AFTER_FAILURE).await;
            }
        }
    }

    async fn advance(&self, job: &Job, control: &JobControl) -> Result<()> {
        // The watchdog must not cut off a spawn half way. A spawn has its own deadline.
        if let Some(spawn) = control.spawn.as_ref().filter(|_| job.session_id.is_none()) {
            return self.spawn(job, spawn).await;
        }
        tokio::select! {
            result = self.step(job) => result,
            result = self.enforce_limits() => result,
        }
    }

    /// How the events of a spawn or a removal name this job.
    fn requester(&self) -> String {
        format!("job {}", self.id)
    }

    fn load(&self) -> Result<(Job, JobControl)> {
        self.jobs.store().job(&self.id)
    }

    fn update_unless_ending(&self, edit: impl FnOnce(&mut JobTx) -> Result<()>) -> Result<()> {
        self.jobs.update_unless_ending(&self.id, edit).map(drop)
    }

    /// The environment of whoever submitted the job.
    fn environment(&self) -> Result<Environment> {
        process::read_private_json(&self.jobs.home.job_file(&self.id)).map_err(|error| {
            ErrorKind::Config.because(format!("cannot read the job's stored environment: {error}"))
        })
    }

    /// Calls `ask` now and after each commit that changes `topic`, until it returns a value.
    async fn until<T>(&self, topic: Topic<'_>, ask: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let mut commits = Commits::for_topic(self.jobs.store(), topic, AFTER_COMMIT);
        let recheck = matches!(topic, Topic::Message(_)).then_some(RECEIPT_RECHECK);
        loop {
            if let Some(answer) = ask()? {
                return Ok(answer);
            }
            commits.wait(recheck).await;
        }
    }

    /// Waits until the receipt of `message` is `done`, and returns that receipt.
    async fn wait_for_receipt(
        &self,
        message: &MessageId,
        done: impl Fn(&Receipt) -> bool,
    ) -> Result<Receipt> {
        let ask = || Ok(Some(self.jobs.store().receipt(message)?).filter(&done));
        self.until(Topic::Message(message), ask).await
    }
}
