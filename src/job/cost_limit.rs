//! Enforces a job's `max_cost_usd`.

use super::{JobRunner, fail};
use crate::model::{
    Job, JobControl, JobFailure, JobReason, Receipt, Result, SessionState, dollars,
};

impl JobRunner {
    /// Fails the job if it has cost more than its limit, or if its cost cannot be known. Returns
    /// true in that case.
    pub(super) async fn fail_if_too_costly(&self, job: &Job, control: &JobControl) -> Result<bool> {
        let Some(limit) = job.max_cost_usd else {
            return Ok(false);
        };
        let usage = self.jobs.history.usage_of_job(job, control).await?;
        let why = match usage.cost_usd {
            Some(cost) if cost <= limit => return Ok(false),
            Some(cost) => {
                format!("the job has cost {}, and its limit is {}", dollars(cost), dollars(limit))
            }
            None => format!(
                "the job's cost limit cannot be kept, because {} has no price; {}",
                usage.unpriced_models.join(" and "),
                usage.pricing_advice()
            ),
        };
        self.update_unless_ending(|tx| fail(tx, JobFailure::CostLimit, why)).map(|()| true)
    }

    /// Lets a job run on if it was to end at its cost limit, but a dialog has opened before its turn
    /// could be interrupted. The watchdog ends the job again once the dialog is answered. Returns
    /// true in that case.
    pub(super) fn postpone_cost_limit(&self, job: &Job, receipt: &Receipt) -> Result<bool> {
        let live = self.jobs.watcher.get(receipt.session_id);
        if job.reason != Some(JobReason::Own(JobFailure::CostLimit))
            || live.is_none_or(|live| live.latest().state != SessionState::Blocked)
        {
            return Ok(false);
        }
        self.jobs.store().update_job(&self.id, |tx| {
            (tx.control.ending, tx.job.reason, tx.job.detail) = (None, None, None);
            Ok(true)
        })
    }
}
