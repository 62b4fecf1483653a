//! Sends a problem back to the agent as a job, and waits for that job.

use std::time::Duration;

use super::problem::Problem;
use super::runner::{MergeRunner, fail};
use crate::hooks;
use crate::model::{
    Conflict, ErrorKind, EventKind, Job, JobControl, JobFailure, JobId, JobReason, JobState, Merge,
    MergeControl, MergeFailure, MergeState, Result,
};
use crate::store::NewEvent;

/// How long a cancelled merge waits for its job to end.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(25);

impl MergeRunner {
    /// Stores the job's id and brief, or fails the merge if no retry is left.
    pub(super) fn return_to_agent(&self, problem: &Problem) -> Result<()> {
        let session = self.merges.store().require_session(self.load()?.0.session_id)?;
        let profile = self.merges.context.settings().profiles.get(&session.run.profile)?;
        self.update_unless_ending(|tx| {
            let (reason, summary) = (problem.reason(), problem.summary(&tx.merge.into));
            let uses_no_retry =
                matches!(problem, Problem::Conflict { follows_resolved_conflict: true, .. });
            tx.merge.output = Some(problem.output());
            if !uses_no_retry && tx.control.retries_used >= tx.merge.retries {
                let jobs = tx.merge.jobs.len();
                let after = if jobs > 0 {
                    format!(", after {jobs} job(s) for the agent")
                } else {
                    String::new()
                };
                fail(tx, reason, format!("{summary}{after}"));
                return Ok(());
            } else if profile.transcript.is_none() {
                fail(
                    tx,
                    reason,
                    format!(
                        "{summary}, and an agent with the {} profile cannot take a job",
                        profile.name
                    ),
                );
                return Ok(());
            }
            if let Problem::Conflict { base, files, .. } = problem {
                tx.control.last_conflict =
                    Some(Conflict { base: base.clone(), files: files.clone() });
            }
            let job = JobId::generate();
            tx.control.retries_used += u32::from(!uses_no_retry);
            tx.control.brief = Some(problem.brief(&tx.merge, tx.control.rebase_from.as_deref()));
            let why = format!("{summary}; that went back to the agent as job {job}");
            tx.log(&NewEvent::action(EventKind::MergeReturned, MergeState::Merged, reason, &why))?;
            (tx.merge.state, tx.merge.reason, tx.merge.detail) =
                (MergeState::Fixing, Some(reason), Some(why));
            tx.merge.jobs.push(job);
            Ok(())
        })
        .map(drop)
    }

    /// Creates the latest job unless it exists, and waits for its end.
    pub(super) async fn wait_for_fix(&self, merge: &Merge, control: &MergeControl) -> Result<()> {
        let (store, id) = (
            self.merges.store(),
            merge.jobs.last().expect("a merge that is being fixed has a job"),
        );
        if store.job(id).is_err_and(|error| error.kind == ErrorKind::NotFound) {
            hooks::at("merge_before_job").await;
            let limits = &self.merges.context.settings().config.jobs;
            let name = store.require_session(merge.session_id)?.name;
            self.merges.jobs.submit(
                &Job::waiting(id.clone(), name, Some(merge.session_id)),
                &JobControl::new(control.origin.clone(), limits.max_time, limits.max_quiet),
                control.brief.as_deref().unwrap_or_default(),
                self.git(&self.process_tag())?.env(),
            )?;
            hooks::at("merge_after_job").await;
        }
        let job = self.wait_for_job(id).await?;
        hooks::at("merge_job_ended").await;
        self.update_unless_ending(|tx| {
            if job.state == JobState::Completed {
                tx.merge.state = MergeState::Waiting;
                (tx.merge.reason, tx.merge.detail, tx.merge.output) = (None, None, None);
                return Ok(());
            }
            let why = match (job.reason, &job.detail) {
                // The detail reaches the requester in a notice, and so must not quote the agent.
                (Some(JobReason::Own(JobFailure::Reported)), _) => {
                    "the agent reports that it cannot do that"
                }
                (_, Some(detail)) => detail,
                (_, None) => "it was cancelled",
            };
            let problem = merge.detail.as_deref().unwrap_or_default();
            tx.merge.unknown = job.unknown;
            fail(
                tx,
                merge.reason.unwrap_or(MergeFailure::Other),
                format!("{problem}, but that job did not complete: {why}"),
            );
            Ok(())
        })
        .map(drop)
    }

    /// Waits for the job to end, and copies the agent's open question to the merge meanwhile.
    /// Dismisses the notice of the job's end, since the merge has a notice of its own.
    async fn wait_for_job(&self, id: &JobId) -> Result<Job> {
        let store = self.merges.store();
        let over = || {
            let (job, _) = store.job(id)?;
            if self.load()?.0.asking != job.asking {
                self.update(|tx| {
                    tx.merge.asking.clone_from(&job.asking);
                    Ok(())
                })?;
            }
            Ok(job.state.is_over().then_some(job))
        };
        let job = self.until(over).await?;
        store.update_job(id, |tx| tx.dismiss_notices()).map(|()| job)
    }

    /// Cancels the merge's latest job, if that job is still open.
    pub(super) async fn cancel_job(&self, merge: &Merge) -> Result<()> {
        let is_open =
            |id: &&JobId| self.merges.store().job(id).is_ok_and(|(job, _)| !job.state.is_over());
        let Some(id) = merge.jobs.last().filter(is_open) else {
            return Ok(());
        };
        self.warn(
            self.merges
                .jobs
                .cancel(id)
                .await
                .err()
                .map(|error| format!("job {id} could not be cancelled: {error}")),
        )?;
        tokio::time::timeout(CANCEL_TIMEOUT, self.wait_for_job(id)).await.ok().transpose().map(drop)
    }
}
