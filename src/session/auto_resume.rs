//! Looking after named sessions whose agent has exited: reporting that, and resuming them for
//! their messages.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Semaphore;

use super::names::NameLock;
use super::spawn::undo::WorktreeCleanup;
use super::{ResumeOptions, Sessions};
use crate::model::{
    ErrorKind, EventKind, LifecycleState, NamedSession, Reason, Result, ResumeAttempts,
    StartOptions,
};
use crate::process::{self, Liveness};
use crate::retry::Backoff;
use crate::store::{NewEvent, SessionRow};
use crate::tmux::TmuxError;

/// A delivery commits many times.
const AFTER_COMMIT: Duration = Duration::from_millis(50);
const TICK: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_mins(5);
/// Failed resumes are forgotten after this long.
const AMNESTY: Duration = Duration::from_mins(10);

/// More agents than this, starting at once, would make each other late.
pub static STARTS: Semaphore = Semaphore::const_new(4);

/// Finishes or undoes what the last daemon was in the middle of. It must run before any request.
pub fn recover(sessions: &Arc<Sessions>) -> Result<()> {
    let mut unchecked =
        std::mem::take(&mut *sessions.unchecked.lock().expect("no panic holds this lock"));
    for named_session in sessions.store().named_sessions()? {
        let (sessions, turn) =
            (Arc::clone(sessions), sessions.names.try_lock_name(&named_session.name));
        let live = named_session.session.and_then(|id| sessions.watcher.get(id));
        let live =
            live.is_some_and(|live| process::liveness(live.session.process) != Liveness::Dead);
        let resumed = unchecked.iter().position(|(live, _)| Some(live.id) == named_session.session);
        if named_session.session.is_none() {
            tokio::spawn(async move { sessions.recover_spawn(&named_session, turn).await });
        } else if let Some((live, hold)) = resumed.map(|at| unchecked.swap_remove(at)) {
            tokio::spawn(async move {
                let _held = (turn, hold);
                sessions.recover_resume(&named_session, &live).await;
            });
        } else if named_session.course == LifecycleState::Spawning || live {
            sessions.store().update_named_session(&named_session.name, |named_session| {
                named_session.course = LifecycleState::Running
            })?;
        }
    }
    Ok(())
}

pub async fn run(sessions: Arc<Sessions>) {
    let mut commits = sessions.store().commits();
    loop {
        let rows = sessions.store().orphaned_sessions().unwrap_or_default();
        for row in &rows {
            if let Err(error) = tend(&sessions, row) {
                tracing::error!(session = row.id.0, "cannot look after it: {error}");
            }
        }
        tokio::select! {
            _ = commits.changed() => tokio::time::sleep(AFTER_COMMIT).await,
            () = tokio::time::sleep(TICK), if !rows.is_empty() => {}
        }
    }
}

fn tend(sessions: &Arc<Sessions>, row: &SessionRow) -> Result<()> {
    let (store, now) = (sessions.store(), Timestamp::now());
    let Some(turn) = sessions.names.try_lock_name(&row.name) else {
        return Ok(());
    };
    // Whoever had the turn may have changed it.
    let Some(named_session) = store.named_session(&row.name)?.filter(|named_session| {
        named_session.session == Some(row.id) && sessions.watcher.get(row.id).is_none()
    }) else {
        return Ok(());
    };
    if named_session.course == LifecycleState::Running {
        store.mark_died(&named_session.name, row.id)?;
    }
    store.fail_queued(row.id, now, Reason::Expired)?;
    let Some(head) = store.next_message(row.id, false)?.filter(|head| head.queued) else {
        return Ok(());
    };
    let config = &sessions.context().settings().config;
    if !named_session.resumes_by_itself() {
        let since = row.since.max(store.receipt(&head.id)?.created_at);
        if now.duration_since(since).unsigned_abs() >= config.stuck_after {
            store.raise_stuck(&head.id, named_session.wait_reason())?;
        }
        return Ok(());
    }

    let ago = |resumes: &ResumeAttempts| now.duration_since(resumes.latest).unsigned_abs();
    let count = match &named_session.resumes {
        Some(resumes)
            if ago(resumes) < AMNESTY && !store.has_delivered_since(row.id, resumes.latest)? =>
        {
            resumes.count
        }
        _ => 0,
    };
    if count >= config.health.max_resumes {
        let why = format!("{count} resume(s) in a row have delivered nothing");
        sessions.log(row.id, &NewEvent::action(EventKind::Resume, "kept", "given_up", why));
        return store.fail_queued(row.id, Timestamp::MAX, Reason::ResumeFailed);
    }
    let backoff =
        Backoff { first: config.health.resume_backoff, max: LONGEST_BACKOFF }.delay(count);
    if count == 0 || named_session.resumes.is_none_or(|resumes| ago(&resumes) >= backoff) {
        // Counted first, so that a resume which brings the daemon down is capped too.
        let count_it = move |named_session: &mut NamedSession| {
            named_session.resumes =
                Some(ResumeAttempts { count: count + 1, latest: Timestamp::now() })
        };
        store.update_named_session(&named_session.name, count_it)?;
        let (sessions, id) = (Arc::clone(sessions), row.id);
        tokio::spawn(async move {
            let (_turn, _start) = (turn, STARTS.acquire().await);
            if sessions.resume_in_turn(id, ResumeOptions::default()).await.is_err() {
                // The back-off counts from the failure, of which an event tells.
                let _ = sessions.store().update_named_session(&named_session.name, count_it);
            }
        });
    }
    Ok(())
}

impl Sessions {
    /// A spawn whose agent is running is finished, and any other is undone.
    async fn recover_spawn(&self, named_session: &NamedSession, _turn: Option<NameLock>) {
        let Some(site) = &named_session.site else {
            return;
        };
        let _expected = self.names.expect(named_session.tag());
        let panes = loop {
            match self.context().tmux(&site.socket).marked(&named_session.tag()).await {
                // That says nothing of its agent.
                Err(TmuxError::Timeout) => tokio::time::sleep(TICK).await,
                panes => break panes.unwrap_or_default(),
            }
        };
        let adopted = async {
            let pane = panes.iter().find(|pane| !pane.dead);
            let pane = pane
                .ok_or_else(|| ErrorKind::Start.because("the daemon ended in the middle of it"))?;
            self.attach_agent(named_session, site, pane, self.deadline(&StartOptions::default()))
                .await?;
            self.store().update_named_session(&named_session.name, |named_session| {
                named_session.course = LifecycleState::Running
            })
        };
        if let Err(error) = adopted.await {
            self.log_named(
                &named_session.name,
                &NewEvent::action(EventKind::Spawn, "ready", "failed", &error),
            );
            // Anyone may have worked in its worktree while no daemon ran.
            let error = self.undo(named_session, &WorktreeCleanup::IfClean, error).await;
            error
                .hints
                .iter()
                .for_each(|hint| tracing::warn!("of a spawn that was undone: {hint}"));
        }
    }
}
