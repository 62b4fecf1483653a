//! The notices and events by which a job's delegator learns that the job needs a person, or has
//! ended.

use crate::model::{
    EventKind, EventOutcome, Job, JobFailure, JobReason, JobState, NoticeKind, Result,
};
use crate::store::{JobTx, NewEvent};

/// Announces the question in the job's `asking`, or withdraws the notice if there is no question
/// any more.
pub fn question(tx: &JobTx) -> Result<()> {
    let why = match tx.job.asking.as_deref() {
        None => return tx.dismiss_notices(),
        Some("") => "needs a person".to_owned(),
        Some(question) => format!("is asking {question:?}"),
    };
    tx.raise_notice(NoticeKind::JobPermissionRequired, Some(&why))?;
    tx.log(&NewEvent::action(
        EventKind::JobPermissionRequired,
        EventOutcome::Running,
        EventOutcome::PermissionRequired,
        why,
    ))
}

/// Whether `asking` belongs to a dialog that was announced before its question could be read. A job
/// that is blocked by such a dialog has an empty string as its `asking`.
pub fn is_late_question(before: &Job, asking: Option<&str>) -> bool {
    before.asking.as_deref() == Some("") && asking.is_some()
}

/// Announces that the job is halted, for the reason in its `detail`.
pub fn halt(tx: &JobTx) -> Result<()> {
    let why = tx.job.detail.as_deref().unwrap_or_default();
    tx.raise_notice(NoticeKind::JobHalted, Some(why))?;
    tx.log(&NewEvent::action(
        EventKind::JobHalted,
        EventOutcome::Started,
        EventOutcome::Halted,
        why,
    ))
}

/// Announces the state in which the job has ended.
pub fn end(tx: &JobTx) -> Result<()> {
    let Job { state, reason, detail, .. } = &tx.job;
    let (kind, notice) = match state {
        JobState::Completed => (EventKind::JobCompleted, NoticeKind::JobCompleted),
        JobState::Cancelled => (EventKind::JobCancelled, NoticeKind::JobCancelled),
        _ => (EventKind::JobError, NoticeKind::JobError),
    };
    let text = match reason {
        // A notice may become another agent's prompt, so it must not quote this agent's report.
        Some(JobReason::Own(JobFailure::Reported)) => {
            Some("its agent reports that the job cannot be done")
        }
        _ => detail.as_deref(),
    };
    tx.raise_notice(notice, text)?;
    tx.log(&match (reason, detail) {
        (Some(reason), Some(why)) => NewEvent::action(kind, JobState::Completed, reason, why),
        _ => NewEvent::new(kind, state, None),
    })
}
