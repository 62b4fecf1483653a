//! A job with a spec begins only on a passing verdict on the files as they are then.

use jiff::Timestamp;

use super::Driver;
use crate::drift::Subject;
use crate::model::{
    Distrust, DriftReport, EventKind, Gate, Job, JobState, NoticeKind, Result, SessionId,
    SessionState, Spec,
};
use crate::store::Happening;

/// How often files that change under a check are checked.
const TRIES: usize = 3;

impl Driver {
    /// Returns false, and halts the job, unless its brief may go now.
    pub(super) async fn is_cleared(&self, job: &Job, session: SessionId) -> Result<bool> {
        let Some(spec) = &job.spec else {
            return Ok(true);
        };
        let (root, checker) = (self.root(spec, session)?, &self.jobs.checker);
        let subject = Subject { root: &root, spec: &spec.path, files: &[] };
        let mut report = DriftReport::untrusted(
            Distrust::FilesChanging,
            "the files kept changing while they were checked",
        );
        for _ in 0..TRIES {
            // Behind a running turn, the brief would meet other files than those that were checked.
            self.until(|| Ok(self.is_free(session)?.then_some(()))).await?;
            let settings = self.sessions().context().settings();
            let now = || checker.hashes(&settings.config, &subject);
            report.files = now();
            if job
                .verdicts
                .last()
                .is_some_and(|last| last.approved_at.is_some() && last.report.files == report.files)
            {
                return Ok(true);
            }
            let checked = checker.check(self.jobs.store(), &settings.config, &subject).await;
            if checked.files == now() && self.is_free(session)? {
                report = checked;
                break;
            }
        }
        let passes = report.verdict.passes();
        self.amend(|file| {
            let why = format!("its spec has the verdict {}", report.headline());
            file.job.spec = Some(Spec { root, ..spec.clone() });
            file.job.verdicts.push(Gate { at: Timestamp::now(), report, approved_at: None });
            if passes {
                return Ok(());
            }
            (file.job.state, file.job.detail) = (JobState::Halted, Some(why.clone()));
            file.tell(NoticeKind::JobHalted, Some(&why))?;
            file.log(&Happening::action(EventKind::JobHalted, "started", "halted", why))
        })?;
        Ok(passes)
    }

    fn root(&self, spec: &Spec, session: SessionId) -> Result<std::path::PathBuf> {
        let site = self.sessions().row(session)?.charter.and_then(|charter| charter.site);
        let worktree = site.filter(|site| site.worktree.is_some() && spec.follows_worktree);
        Ok(worktree.map_or_else(|| spec.root.clone(), |site| site.folder))
    }

    /// One that has exited changes no file, and its message tells what becomes of it.
    fn is_free(&self, session: SessionId) -> Result<bool> {
        let row = self.sessions().row(session)?;
        Ok(row.pending == 0
            && !row.running
            && matches!(row.state, SessionState::Idle | SessionState::Exited))
    }
}
