//! The requests that people and agents make about jobs: submit, cancel, approve and report.

use jiff::Timestamp;

use super::{Jobs, fail};
use crate::model::text::clean;
use crate::model::{
    Environment, ErrorKind, EventKind, EventOutcome, Job, JobControl, JobFailure, JobId, JobState,
    Result, Turn,
};
use crate::process;
use crate::store::NewEvent;

const MAX_REPORT_CHARS: usize = 2_000;

impl Jobs {
    pub fn submit(
        &self,
        job: &Job,
        control: &JobControl,
        brief: &str,
        env: &Environment,
    ) -> Result<()> {
        let (brief, _) = clean(brief)?;
        let id = &job.id;
        let (brief, _) = clean(&format!(
            "{brief}\n\n[ackmux] This is job {id}, which is done when your turn ends. {}If it cannot be \
             done, run `ackmux job report {id} --error WHY`; without --error, that reports progress.",
            job.check
                .as_ref()
                .map_or(String::new(), |check| format!("This must then pass: {check}\n")),
        ))?;
        job.after.as_ref().map(|after| self.store().job(after)).transpose()?;
        let file = self.home.job_file(id);
        tokio::task::block_in_place(|| process::write_private_json(&file, env)).map_err(
            |error| ErrorKind::Store.because(format!("cannot write {}: {error}", file.display())),
        )?;
        self.store()
            .add_job(job, control, &brief)
            .inspect_err(|_| drop(std::fs::remove_file(&file)))
    }

    /// Returns the open job that has yet to spawn a session with this name.
    pub fn will_spawn(&self, name: &str) -> Result<Option<JobId>> {
        let spawns = |(job, control): &(Job, JobControl)| {
            job.session == name && control.spawn.is_some() && job.session_id.is_none()
        };
        Ok(self.store().jobs(0)?.into_iter().find(spawns).map(|(job, _)| job.id))
    }

    pub async fn cancel(&self, id: &JobId) -> Result<()> {
        let (job, _) = self.update_unless_ending(id, |tx| {
            tx.control.ending = Some(JobState::Cancelled);
            Ok(())
        })?;
        // A job that the watchdog has ended may have left its turn running. Cancelling the job
        // interrupts that turn.
        let last = job
            .message
            .filter(|_| job.state.is_over())
            .and_then(|message| self.store().receipt(&message).ok());
        let running = last.filter(|receipt| receipt.turn == Some(Turn::Running));
        match running.and_then(|receipt| self.watcher.get(receipt.session_id)) {
            Some(live) => self.delivery.interrupt(&live).await.map(drop),
            None => Ok(()),
        }
    }

    /// Lets a halted job continue. The approval holds only for the files as the last spec check saw
    /// them.
    pub fn approve(&self, id: &JobId) -> Result<Job> {
        self.store().update_job(id, |tx| {
            let halted = tx.job.state == JobState::Halted && tx.control.ending.is_none();
            let state = tx.job.state;
            let spec_check = tx.job.verdicts.last_mut().filter(|_| halted);
            let spec_check = spec_check.ok_or_else(|| {
                ErrorKind::Refused.because(format!(
                    "job {id} is {state}, not halted, so there is nothing to approve"
                ))
            })?;
            spec_check.approved_at = Some(Timestamp::now());
            let why = format!(
                "a person approved the job despite the verdict {}",
                spec_check.report.headline()
            );
            (tx.job.state, tx.job.detail) = (JobState::Waiting, None);
            tx.dismiss_notices()?;
            tx.log(&NewEvent::action(
                EventKind::JobApproved,
                EventOutcome::Approved,
                EventOutcome::Approved,
                why,
            ))?;
            Ok(tx.job.clone())
        })
    }

    /// Records the agent's report on a job: progress, or with `error` that the job cannot be done.
    pub fn report(&self, id: &JobId, text: &str, error: bool) -> Result<Job> {
        let text: String = clean(text)?.0.chars().take(MAX_REPORT_CHARS + 1).collect();
        if text.chars().count() > MAX_REPORT_CHARS {
            return Err(ErrorKind::Limit.because("a report is at most 2,000 characters"));
        }
        self.store().update_job(id, |tx| {
            // `Queued` counts too, because the agent may report just before its brief is proven
            // delivered.
            let under_way =
                matches!(tx.job.state, JobState::Queued | JobState::Running | JobState::Checking);
            if !under_way || tx.control.ending.is_some() {
                return Err(ErrorKind::Refused.because(format!(
                    "job {id} is {}; only a job that is under way accepts a report",
                    tx.control.ending.unwrap_or(tx.job.state)
                )));
            }
            (tx.job.report, tx.control.reports) = (Some(text.clone()), tx.control.reports + 1);
            match error {
                true => fail(tx, JobFailure::Reported, format!("its agent reports: {text}"))?,
                false => tx.log(&NewEvent::action(
                    EventKind::JobProgress,
                    EventOutcome::Reported,
                    EventOutcome::Reported,
                    &text,
                ))?,
            }
            Ok(tx.job.clone())
        })
    }
}
