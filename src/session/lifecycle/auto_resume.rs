//! Looks after named sessions whose agent has exited: reports the exit, and resumes the agent when
//! a message is queued for it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Semaphore;

use super::{Lifecycle, ResumeOptions};
use crate::model::{
    EventKind, EventOutcome, LifecycleState, NamedSession, Reason, Result, ResumeAttempts,
};
use crate::retry::Backoff;
use crate::runtime::Commits;
use crate::store::{NewEvent, SessionRow};

/// The pause after a commit to the store. One delivery commits many times in quick succession.
const AFTER_COMMIT: Duration = Duration::from_millis(50);
const TICK: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);
/// The count of failed resumes is reset after this long.
const FORGET_FAILURES_AFTER: Duration = Duration::from_mins(10);

/// Limits how many agents are resumed at once. More would slow each other past their deadlines.
static RESUME_SLOTS: Semaphore = Semaphore::const_new(4);

pub async fn run(lifecycle: Arc<Lifecycle>) {
    let mut commits = Commits::new(&lifecycle.context.store, AFTER_COMMIT);
    loop {
        let rows = lifecycle.context.store.exited_named_sessions().unwrap_or_default();
        for row in &rows {
            if let Err(error) = resume_if_due(&lifecycle, row) {
                tracing::error!(
                    session = row.id.0,
                    "cannot handle a session that has exited: {error}"
                );
            }
        }
        commits.wait((!rows.is_empty()).then_some(TICK)).await;
    }
}

fn resume_if_due(lifecycle: &Arc<Lifecycle>, row: &SessionRow) -> Result<()> {
    let (store, now) = (&lifecycle.context.store, Timestamp::now());
    let Some(name_lock) = lifecycle.names.try_lock_name(&row.name) else {
        return Ok(());
    };
    // Read the session again, because the previous holder of the name lock may have changed it.
    let Some(named_session) = store.named_session(&row.name)?.filter(|named_session| {
        named_session.session == Some(row.id) && lifecycle.watcher.get(row.id).is_none()
    }) else {
        return Ok(());
    };
    if named_session.lifecycle == LifecycleState::Running {
        store.mark_died(&named_session.name, row.id)?;
    }
    store.fail_queued(row.id, now, Reason::Expired)?;
    let Some(next) = store.next_message(row.id, false)?.filter(|next| next.queued) else {
        return Ok(());
    };
    let config = &lifecycle.context.settings().config;
    if !named_session.resumes_by_itself() {
        let since = row.since.max(store.receipt(&next.id)?.queued_at());
        if now.duration_since(since).unsigned_abs() >= config.stuck_after {
            store.raise_stuck(&next.id, named_session.wait_reason())?;
        }
        return Ok(());
    }

    let ago = |resumes: &ResumeAttempts| now.duration_since(resumes.latest).unsigned_abs();
    let count = match &named_session.resumes {
        Some(resumes)
            if ago(resumes) < FORGET_FAILURES_AFTER
                && !store.has_delivered_since(row.id, resumes.latest)? =>
        {
            resumes.count
        }
        _ => 0,
    };
    if count >= config.health.max_resumes {
        let why =
            format!("the agent was resumed {count} time(s) in a row, and no message was delivered");
        lifecycle.context.log(
            row.id,
            &NewEvent::action(EventKind::Resume, EventOutcome::Kept, EventOutcome::GivenUp, why),
        );
        return store.fail_queued(row.id, Timestamp::MAX, Reason::ResumeFailed);
    }
    let backoff =
        Backoff { first: config.health.resume_backoff, max: LONGEST_BACKOFF }.delay(count);
    if count == 0 || named_session.resumes.is_none_or(|resumes| ago(&resumes) >= backoff) {
        // Count the attempt first, so that the limit also covers a resume that crashes the daemon.
        let count_attempt = move |named_session: &mut NamedSession| {
            named_session.resumes =
                Some(ResumeAttempts { count: count + 1, latest: Timestamp::now() })
        };
        store.update_named_session(&named_session.name, count_attempt)?;
        let (lifecycle, id) = (Arc::clone(lifecycle), row.id);
        tokio::spawn(async move {
            let (_name_lock, _slot) = (name_lock, RESUME_SLOTS.acquire().await);
            if lifecycle
                .resume_locked(id, ResumeOptions::default(), "a queued message")
                .await
                .is_err()
            {
                // Start the back-off at the failure. The error itself is already in the event log.
                let _ = lifecycle
                    .context
                    .store
                    .update_named_session(&named_session.name, count_attempt);
            }
        });
    }
    Ok(())
}
