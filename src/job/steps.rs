//! The work that a job does in each of its states.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::screen::is_only_on_screen;
use super::{JobRunner, fail, fail_for};
use crate::hooks;
use crate::model::text::{as_data, clean};
use crate::model::{
    EventKind, EventOutcome, Job, JobFailure, JobReason, JobSpawn, JobState, Message, NextStep,
    Outcome, Reason, Receipt, Result, SessionId, SpawnRequest, StartOptions, TAG_VARIABLE, Turn,
};
use crate::session::check::{CheckResult, run_check};
use crate::store::{JobTx, NewEvent, Topic};

/// The expiry of a job's messages and the deadline of its check. The watchdog ends the job long
/// before.
const NEVER: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);

impl JobRunner {
    pub(super) async fn spawn(&self, job: &Job, spawn: &JobSpawn) -> Result<()> {
        let JobSpawn { socket, agent, folder, worktree, base, trust, args } = spawn.clone();
        let start = StartOptions { env: Some(self.environment()?), trust, timeout: None };
        let (token, name) = (self.id.spawn_id(), job.session.clone());
        let request = SpawnRequest {
            args,
            worktree,
            base,
            start,
            ..SpawnRequest::new(token, name, socket, agent, folder)
        };
        let spawned = self.jobs.lifecycle.spawn(request, |_| None, &self.requester()).await;
        hooks::at("staffed").await;
        self.update_unless_ending(|tx| match spawned {
            Ok(spawned) => {
                tx.job.session_id = Some(spawned.session);
                Ok(())
            }
            Err(error) => {
                tx.job.screen = error.screen.clone();
                fail(tx, JobFailure::SpawnFailed, error)
            }
        })
    }

    /// Does the work of the job's current state, and returns once the state has changed.
    pub(super) async fn step(&self, job: &Job) -> Result<()> {
        match (job.state, job.session_id, &job.message) {
            (JobState::Preparing, None, _) => {
                let named_session = self.jobs.store().named_session(&job.session)?;
                self.update_unless_ending(|tx| {
                    let own = named_session.filter(|named_session| {
                        tx.control
                            .spawner
                            .as_ref()
                            .is_some_and(|job| job.spawn_id() == named_session.token)
                    });
                    tx.job.session_id = own.and_then(|named_session| named_session.session);
                    match tx.job.session_id {
                        Some(_) => Ok(()),
                        None => fail(
                            tx,
                            JobFailure::SpawnFailed,
                            "an earlier job was to spawn the session, but did not",
                        ),
                    }
                })
            }
            (JobState::Preparing, Some(session), _) => {
                if self.passes_spec_check(job, session).await? {
                    let brief = self.jobs.store().brief(&self.id)?;
                    self.update_unless_ending(|tx| send(tx, session, brief))?;
                    hooks::at("enqueued").await;
                }
                Ok(())
            }
            (JobState::Queued, Some(session), Some(message)) => {
                self.jobs.dispatcher.wake(session);
                // The agent has exited, and ackmux will not resume it automatically.
                let parked = |receipt: &Receipt| receipt.next_step() == Some(NextStep::Resume);
                tokio::select! {
                    receipt = self.wait_for_receipt(message, |receipt| !receipt.state.is_pending() || parked(receipt)) => {
                        let receipt = receipt?;
                        self.update_unless_ending(|tx| apply_delivery_result(tx, &receipt))
                    }
                    withdrawn = self.withdraw_if_stale(job) => withdrawn,
                }
            }
            (JobState::Running, _, Some(message)) => {
                let mut receipt = self
                    .wait_for_receipt(message, |receipt| receipt.turn != Some(Turn::Running))
                    .await?;
                if is_only_on_screen(&receipt) {
                    receipt.turn = Some(self.follow_on_screen(&receipt).await?);
                }
                // A short turn can pass the limit between two checks of the watchdog.
                let (job, control) = self.load()?;
                if self.fail_if_too_costly(&job, &control).await? {
                    return Ok(());
                }
                self.update_unless_ending(|tx| end_turn(tx, receipt))
            }
            (JobState::Checking, Some(session), _) => self.run_check(job, session).await,
            _ => {
                self.until(Topic::Job(&self.id), || {
                    Ok((self.load()?.0.state != job.state).then_some(()))
                })
                .await
            }
        }
    }

    fn mark(&self) -> String {
        format!("job-{}", self.id)
    }

    /// Ends any process of this job's check. A check can outlive the daemon that started it.
    pub(super) async fn kill_check_processes(&self, job: &Job) -> Result<()> {
        self.jobs
            .processes
            .end_marked(&job.session, self.mark(), "left running by a job's check")
            .await
    }

    async fn run_check(&self, job: &Job, session: SessionId) -> Result<()> {
        let line = job.check.clone().unwrap_or_default();
        let (folder, mut env) =
            (self.jobs.store().require_session(session)?.run.folder, self.environment()?);
        // Give the check the job's own tag. With the tag of the agent that submitted the job,
        // stopping that agent would kill the check.
        env.set(TAG_VARIABLE, self.mark());
        self.kill_check_processes(job).await?;
        let deadline = Duration::from_secs(NEVER.as_secs().cast_unsigned());
        let result = run_check(&line, &folder, &env, deadline).await;
        hooks::at("checked").await;
        self.update_unless_ending(|tx| {
            let CheckResult { failure, output } = match result {
                Ok(result) => result,
                Err(error) => return fail(tx, JobFailure::CheckFailed, format!("the check cannot run in {}: {error}", folder.display())),
            };
            tx.job.check_output = Some(output.clone());
            let Some(failure) = failure else {
                tx.control.ending = Some(JobState::Completed);
                return Ok(());
            };
            tx.job.failed_checks += 1;
            let (count, most) = (tx.job.failed_checks, tx.job.retries.saturating_add(1));
            let why = format!("the check has failed on try {count} of {most} ({failure})");
            if count >= most {
                return fail(tx, JobFailure::CheckFailed, why);
            }
            tx.log(&NewEvent::action(EventKind::JobProgress, EventOutcome::Passed, EventOutcome::CheckFailed, why))?;
            let text = format!(
                "[ackmux] Job {} is not done. Its check has failed ({failure}). The check is: {line}\nFind the cause and fix it; the check runs again when your turn ends.\n\n{}",
                self.id,
                as_data("end of its output", &output)
            );
            send(tx, session, clean(&text)?.0)
        })
    }
}

fn send(tx: &mut JobTx, session: SessionId, text: String) -> Result<()> {
    tx.job.state = JobState::Queued;
    let origin = tx.control.origin.clone();
    tx.enqueue(&Message::new(session, text, origin, Timestamp::now() + NEVER))
}

/// Marks the job as started when its first message is delivered.
pub(super) fn record_start(tx: &mut JobTx, receipt: &Receipt) -> Result<()> {
    if !matches!(receipt.outcome(), Outcome::Delivered(..)) || tx.job.started_at.is_some() {
        return Ok(());
    }
    (tx.job.started_at, tx.control.pasted_at) = (receipt.settled_at, tx.pasted_at(&receipt.id)?);
    tx.log(&NewEvent::new(EventKind::JobStarted, EventOutcome::Started, None))
}

fn apply_delivery_result(tx: &mut JobTx, receipt: &Receipt) -> Result<()> {
    tx.job.unknown = receipt.next_step() == Some(NextStep::LookFirst);
    match (receipt.outcome(), receipt.reason) {
        (Outcome::Delivered(..), _) => {
            tx.job.state = JobState::Running;
            record_start(tx, receipt)
        }
        (_, Some(reason)) => {
            let remedy = if reason == Reason::Stopped {
                "; `ackmux resume NAME` starts the agent again"
            } else {
                ""
            };
            let what = if tx.job.unknown { "may not have arrived" } else { "was not delivered" };
            fail_for(
                tx,
                JobReason::Delivery(reason),
                format!("its message {what}: {}{remedy}", reason.describe()),
            )
        }
        (_, None) => fail(tx, JobFailure::MessageCancelled, "its message was cancelled"),
    }
}

fn end_turn(tx: &mut JobTx, receipt: Receipt) -> Result<()> {
    tx.job.reply = receipt.reply;
    match receipt.turn {
        Some(Turn::Completed) if tx.job.check.is_some() => tx.job.state = JobState::Checking,
        Some(Turn::Completed) => tx.control.ending = Some(JobState::Completed),
        Some(Turn::Interrupted) => {
            return fail(tx, JobFailure::TurnInterrupted, "its turn was interrupted");
        }
        Some(Turn::Error) => {
            return fail(
                tx,
                JobFailure::TurnError,
                "the agent's turn ended in an error; `ackmux read NAME --screen` shows the error",
            );
        }
        _ => {
            return fail(
                tx,
                JobFailure::TurnUnknown,
                "ackmux cannot tell how the agent's turn ended",
            );
        }
    }
    Ok(())
}
