//! Enforces a job's `max_cost_usd`.

use super::{JobRunner, fail};
use crate::model::{Job, JobControl, JobFailure, Result, dollars};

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
}
