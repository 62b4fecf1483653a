//! The spec check before a job. A job with a spec starts only if the check passes on the current
//! files.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::{JobRunner, announce};
use crate::drift::Subject;
use crate::model::{
    DriftReport, Job, JobState, NoVerdictReason, Result, SessionId, SessionState, Spec, SpecCheck,
};
use crate::store::Topic;

/// How many times to run the check while the files keep changing during it.
const MAX_CHECKS: usize = 3;
const RECHECK: Duration = Duration::from_millis(100);

impl JobRunner {
    /// Returns true if the brief may be sent now. Otherwise halts the job and returns false.
    pub(super) async fn passes_spec_check(&self, job: &Job, session: SessionId) -> Result<bool> {
        let Some(spec) = &job.spec else {
            return Ok(true);
        };
        let (root, checker) = (self.root(spec, session)?, &self.jobs.checker);
        let subject = Subject { root: &root, spec_root: &spec.root, spec: &spec.path, files: &[] };
        let mut report = DriftReport::without_verdict(
            NoVerdictReason::FilesChanging,
            "the files kept changing while they were checked",
        );
        for _ in 0..MAX_CHECKS {
            // Wait for the session to be free. A running turn could change the files between the
            // check and the brief.
            self.until(Topic::Everything, || Ok(self.is_free(session)?.then_some(()))).await?;
            let settings = self.jobs.context.settings();
            let now = || checker.hashes(&settings.config, &subject);
            report.files = now();
            let approved = job
                .verdicts
                .last()
                .filter(|last| last.approved_at.is_some() && last.report.files == report.files);
            if approved.is_some() && !report.files.is_empty() {
                return Ok(true);
            }
            let checked = checker.check(self.jobs.store(), &settings.config, &subject).await;
            // Unreadable files have no hashes to compare. The approval then holds only if the check
            // fails in the same way, and only the rationale says which file was at fault.
            if approved.is_some_and(|last| last.report.rationale == checked.rationale) {
                return Ok(true);
            }
            if checked.files == now() && self.is_free(session)? {
                report = checked;
                break;
            }
        }
        let passes = report.verdict.passes();
        self.update_unless_ending(|tx| {
            let why = format!("the spec check gave the verdict {}", report.headline());
            tx.job.verdicts.push(SpecCheck {
                at: Timestamp::now(),
                report,
                root,
                approved_at: None,
            });
            if passes {
                return Ok(());
            }
            (tx.job.state, tx.job.detail) = (JobState::Halted, Some(why));
            announce::halt(tx)
        })?;
        Ok(passes)
    }

    /// Watches the checked files while the brief is queued. If the files change, cancels the brief,
    /// moves the job back to `Preparing` and returns. Otherwise this function never returns.
    pub(super) async fn withdraw_if_stale(&self, job: &Job) -> Result<()> {
        let Some((spec, spec_check)) =
            job.spec.as_ref().zip(job.verdicts.last()).filter(|_| job.started_at.is_none())
        else {
            return std::future::pending().await;
        };
        let subject =
            Subject { root: &spec_check.root, spec_root: &spec.root, spec: &spec.path, files: &[] };
        loop {
            let settings = self.jobs.context.settings();
            if self.jobs.checker.hashes(&settings.config, &subject) != spec_check.report.files {
                let (job, _) = self.jobs.update_unless_ending(&self.id, |tx| {
                    if tx.withdraw()? {
                        tx.job.state = JobState::Preparing;
                    }
                    Ok(())
                })?;
                if job.state == JobState::Preparing {
                    return Ok(());
                }
            }
            tokio::time::sleep(RECHECK).await;
        }
    }

    /// Returns the folder whose files are checked: the agent's checkout if the spec follows the
    /// agent.
    fn root(&self, spec: &Spec, session: SessionId) -> Result<PathBuf> {
        let row = self.jobs.store().require_session(session)?;
        let folder = row.run.folder;
        let checkout =
            row.named_session.is_some_and(|named_session| named_session.worktree().is_some())
                || folder.join(".git").exists();
        Ok(if spec.follows_agent && checkout { folder } else { spec.root.clone() })
    }

    /// Whether the session has no message or turn that could still change files. A session that has
    /// exited counts as free; the brief's receipt will report the exit.
    fn is_free(&self, session: SessionId) -> Result<bool> {
        let row = self.jobs.store().require_session(session)?;
        Ok(row.pending == 0
            && !row.running
            && matches!(row.state, SessionState::Idle | SessionState::Exited))
    }
}
