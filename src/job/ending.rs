//! Ends a job: withdraws its message, undoes what it had started, and notifies whoever submitted
//! it.

use std::time::Duration;

use jiff::Timestamp;

use super::screen::is_only_on_screen;
use super::steps::record_start;
use super::{JobRunner, announce};
use crate::hooks;
use crate::model::{
    ErrorKind, Job, JobControl, JobFailure, JobReason, JobState, MessageState, Outcome, Receipt,
    Result, Turn,
};

/// How long to wait for a message in the pane to be withdrawn, or for an interrupted turn to end.
const WITHDRAW_TIMEOUT: Duration = Duration::from_secs(10);

impl JobRunner {
    pub(super) async fn end(&self, job: &Job, control: &JobControl) -> Result<()> {
        let state = control.ending.expect("a job is ended only after its end has been decided");
        let mut notes = Vec::new();
        let receipt = self.withdraw_message(job).await?;
        let may_have_arrived = receipt.as_ref().is_some_and(|receipt| !receipt.is_safe_to_resend());
        if let Some(receipt) = &receipt {
            hooks::at("before_job_interrupt").await;
            let note = self.interrupt_turn_if_needed(job, state, receipt).await;
            if note.is_some() && self.postpone_cost_limit(job, receipt)? {
                return Ok(());
            }
            notes.extend(note);
        }
        let was_requested = match (job.reason, &receipt) {
            (Some(JobReason::Own(JobFailure::MessageCancelled)), _) => true,
            (Some(JobReason::Own(JobFailure::TurnInterrupted)), Some(receipt)) => {
                self.jobs.store().was_ended_on_request(&receipt.id)?
            }
            _ => false,
        };
        if control.spawn.is_some() && job.started_at.is_none() && !may_have_arrived {
            notes.extend(
                self.jobs
                    .lifecycle
                    .roll_back(&job.session, &self.id.spawn_id(), &self.requester())
                    .await?,
            );
        }
        if job.state == JobState::Checking
            && let Err(error) = self.kill_check_processes(job).await
        {
            notes.push(error.message);
        }
        hooks::at("wound_up").await;
        self.jobs.store().update_job(&self.id, |tx| {
            // The brief may have arrived after the decision to end the job, but before it could be
            // withdrawn.
            receipt.iter().try_for_each(|receipt| record_start(tx, receipt))?;
            let job = &mut tx.job;
            (job.state, job.ended_at, job.asking) = (state, Some(Timestamp::now()), None);
            job.unknown |= receipt.is_some_and(|receipt| {
                matches!(receipt.outcome(), Outcome::Pending(_) | Outcome::Unconfirmed(_))
            });
            let details: Vec<_> = job
                .detail
                .take()
                .filter(|_| state == JobState::Error)
                .into_iter()
                .chain(notes)
                .collect();
            job.detail = Some(details.join("; ")).filter(|detail| !detail.is_empty());
            announce::end(tx)?;
            if was_requested { tx.mark_end_as_requested() } else { Ok(()) }
        })?;
        // The file is gone already if an earlier daemon got this far.
        let _ = std::fs::remove_file(self.jobs.home.job_file(&self.id));
        Ok(())
    }

    /// Interrupts the job's turn if the job was cancelled or has cost too much. Returns a note about that turn for the
    /// job's detail, if there is anything to say.
    async fn interrupt_turn_if_needed(
        &self,
        job: &Job,
        state: JobState,
        receipt: &Receipt,
    ) -> Option<String> {
        use JobFailure::{CostLimit, NoProgress, Reported, TimeLimit};
        let on_screen = is_only_on_screen(receipt);
        if on_screen && state == JobState::Completed {
            return Some("ackmux could follow the turn only on the screen, so it has no reply and cannot tell whether the turn succeeded".to_owned());
        }
        let is_cut_short =
            matches!(job.reason, None | Some(JobReason::Own(TimeLimit | NoProgress)));
        let may_be_running = receipt.turn == Some(Turn::Running)
            || (on_screen && is_cut_short && job.state != JobState::Checking);
        if !may_be_running || job.reason == Some(JobReason::Own(Reported)) {
            return None;
        }
        let live = self.jobs.watcher.get(receipt.session_id)?;
        // A job that ends at a limit of time leaves the turn running. A limit of cost would mean
        // nothing if the turn went on.
        if state != JobState::Cancelled && job.reason != Some(JobReason::Own(CostLimit)) {
            let command = if on_screen { "interrupt" } else { "job cancel" };
            return Some(format!(
                "the agent's turn was left running; `ackmux {command}` interrupts the turn"
            ));
        } else if let Err(error) = self.jobs.delivery.interrupt(&live).await {
            return Some(format!(
                "the agent could not be interrupted ({error}), so its turn may still be running"
            ));
        }
        let ended = self.wait_for_receipt(&receipt.id, |now| now.turn != Some(Turn::Running));
        let _ = tokio::time::timeout(WITHDRAW_TIMEOUT, ended).await;
        None
    }

    /// Cancels the job's message if it has no verdict yet, and returns the message's latest
    /// receipt.
    async fn withdraw_message(&self, job: &Job) -> Result<Option<Receipt>> {
        let (store, Some(id)) = (self.jobs.store(), &job.message) else {
            return Ok(None);
        };
        let receipt = match store.cancel(id) {
            // The message was older than `retention`, and has been deleted.
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
            receipt => receipt?,
        };
        if receipt.state != MessageState::Sending {
            return Ok(Some(receipt));
        }
        self.jobs.dispatcher.wake(receipt.session_id);
        let settled = self.wait_for_receipt(id, |receipt| !receipt.state.is_pending());
        tokio::time::timeout(WITHDRAW_TIMEOUT, settled).await.unwrap_or(Ok(receipt)).map(Some)
    }
}
