//! A job with a spec begins only on a passing verdict on the files as they are then.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::JobRunner;
use crate::drift::Subject;
use crate::model::{
    DriftReport, EventKind, Job, JobState, NoVerdictReason, NoticeKind, Result, SessionId,
    SessionState, Spec, SpecCheck,
};
use crate::store::NewEvent;

/// How often files that change under a check are checked.
const TRIES: usize = 3;
const RECHECK: Duration = Duration::from_millis(100);

impl JobRunner {
    /// Returns false, and halts the job, unless its brief may go now.
    pub(super) async fn is_cleared(&self, job: &Job, session: SessionId) -> Result<bool> {
        let Some(spec) = &job.spec else {
            return Ok(true);
        };
        let (root, checker) = (self.root(spec, session)?, &self.jobs.checker);
        let subject = Subject { root: &root, spec_root: &spec.root, spec: &spec.path, files: &[] };
        let mut report = DriftReport::untrusted(
            NoVerdictReason::FilesChanging,
            "the files kept changing while they were checked",
        );
        for _ in 0..TRIES {
            // Behind a running turn, the brief would meet other files than those that were checked.
            self.until(|| Ok(self.is_free(session)?.then_some(()))).await?;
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
            // Files that cannot be read have no hashes, so the approval is for that very trouble.
            if approved.is_some_and(|last| last.report.rationale == checked.rationale) {
                return Ok(true);
            }
            if checked.files == now() && self.is_free(session)? {
                report = checked;
                break;
            }
        }
        let passes = report.verdict.passes();
        self.amend(|file| {
            let why = format!("its spec has the verdict {}", report.headline());
            file.job.verdicts.push(SpecCheck {
                at: Timestamp::now(),
                report,
                root,
                approved_at: None,
            });
            if passes {
                return Ok(());
            }
            (file.job.state, file.job.detail) = (JobState::Halted, Some(why.clone()));
            file.raise_notice(NoticeKind::JobHalted, Some(&why))?;
            file.log(&NewEvent::action(EventKind::JobHalted, "started", "halted", why))
        })?;
        Ok(passes)
    }

    /// Returns once the brief has been taken back, because its files have changed while it waited.
    pub(super) async fn withdraw_if_stale(&self, job: &Job) -> Result<()> {
        let Some((spec, gate)) =
            job.spec.as_ref().zip(job.verdicts.last()).filter(|_| job.started_at.is_none())
        else {
            return std::future::pending().await;
        };
        let subject =
            Subject { root: &gate.root, spec_root: &spec.root, spec: &spec.path, files: &[] };
        loop {
            let settings = self.jobs.context.settings();
            if self.jobs.checker.hashes(&settings.config, &subject) != gate.report.files {
                let (job, _) = self.jobs.amend(&self.id, |file| {
                    if file.withdraw()? {
                        file.job.state = JobState::Preparing;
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

    fn root(&self, spec: &Spec, session: SessionId) -> Result<PathBuf> {
        let row = self.jobs.store().require_session(session)?;
        let folder = row.session.folder;
        let checkout =
            row.named_session.is_some_and(|named_session| named_session.worktree().is_some())
                || folder.join(".git").exists();
        Ok(if spec.follows_agent && checkout { folder } else { spec.root.clone() })
    }

    /// One that has exited changes no file, and its message tells what becomes of it.
    fn is_free(&self, session: SessionId) -> Result<bool> {
        let row = self.jobs.store().require_session(session)?;
        Ok(row.pending == 0
            && !row.running
            && matches!(row.state, SessionState::Idle | SessionState::Exited))
    }
}
