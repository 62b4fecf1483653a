//! The copy of a job that runs on another host. No runner works on a copy. Its changes come from
//! that host, and cause the same events and notices as those of a local job.

use jiff::Timestamp;

use super::{Jobs, announce};
use crate::model::{
    EventKind, EventOutcome, HostName, Job, JobId, JobReason, JobState, Reason, Result,
};
use crate::store::{JobTx, NewEvent};

impl Jobs {
    /// Replaces a copy with the job as its host now reports it, and returns the copy. A copy that
    /// is over stays as it is.
    pub fn update_copy(&self, job: Job) -> Result<Job> {
        self.store().update_job(&job.id.clone(), |tx| {
            if !tx.job.state.is_over() {
                let before = std::mem::replace(&mut tx.job, job);
                announce_changes(tx, &before)?;
            }
            Ok(tx.job.clone())
        })
    }

    /// Ends a copy whose host has no such job. The job may never have arrived there, or the host
    /// may have run the job and lost the record, so the outcome is unknown.
    pub fn end_forgotten_copy(&self, id: &JobId, host: &HostName) -> Result<()> {
        let (job, _) = self.store().job(id)?;
        self.update_copy(Job {
            state: JobState::Error,
            reason: Some(JobReason::Delivery(Reason::Forgotten)),
            detail: Some(format!("the host {host} has no record of this job")),
            unknown: true,
            asking: None,
            ended_at: Some(Timestamp::now()),
            ..job
        })
        .map(drop)
    }
}

fn announce_changes(tx: &mut JobTx, before: &Job) -> Result<()> {
    let job = tx.job.clone();
    if job.started_at.is_some() && before.started_at.is_none() {
        tx.log(&NewEvent::new(EventKind::JobStarted, EventOutcome::Started, None))?;
    }
    if let Some(report) =
        job.report.as_ref().filter(|_| job.report != before.report && !job.state.is_over())
    {
        tx.log(&NewEvent::action(
            EventKind::JobProgress,
            EventOutcome::Reported,
            EventOutcome::Reported,
            report,
        ))?;
    }
    if job.state.is_over() {
        // The store treats a job with no `ended_at` as open, so set the time if the other host gave
        // none.
        tx.job.ended_at.get_or_insert_with(Timestamp::now);
        return announce::end(tx);
    }
    let is_halted = |job: &Job| job.state == JobState::Halted;
    let has_new_question =
        job.asking != before.asking && !announce::is_late_question(before, job.asking.as_deref());
    if is_halted(&job) && (!is_halted(before) || job.verdicts != before.verdicts) {
        announce::halt(tx)
    } else if has_new_question || is_halted(before) != is_halted(&job) {
        announce::question(tx)
    } else {
        Ok(())
    }
}
