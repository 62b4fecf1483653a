//! Looking after named sessions whose agent has exited: reporting that, and resuming them for
//! their messages.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Semaphore;

use super::names::Turn;
use super::spawn::undo::Spoils;
use super::{Resumption, Sessions};
use crate::model::{Charter, Course, ErrorKind, EventKind, Reason, Result, Resumes, Start};
use crate::process::{self, Liveness};
use crate::store::{Happening, SessionRow};
use crate::tmux::Failure;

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
    for charter in sessions.store().charters()? {
        let (sessions, turn) = (Arc::clone(sessions), sessions.names.try_turn(&charter.name));
        let watched = charter.session.and_then(|id| sessions.watcher.get(id));
        let live = watched
            .is_some_and(|watched| process::liveness(watched.session.process) != Liveness::Dead);
        let resumed = unchecked.iter().position(|(watched, _)| Some(watched.id) == charter.session);
        if charter.session.is_none() {
            tokio::spawn(async move { sessions.recover_spawn(&charter, turn).await });
        } else if let Some((watched, hold)) = resumed.map(|at| unchecked.swap_remove(at)) {
            tokio::spawn(async move {
                let _held = (turn, hold);
                sessions.recover_resume(&charter, &watched).await;
            });
        } else if charter.course == Course::Spawning || live {
            sessions
                .store()
                .amend_charter(&charter.name, |charter| charter.course = Course::Running)?;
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
    let Some(turn) = sessions.names.try_turn(&row.name) else {
        return Ok(());
    };
    // Whoever had the turn may have changed it.
    let Some(charter) = store.charter(&row.name)?.filter(|charter| {
        charter.session == Some(row.id) && sessions.watcher.get(row.id).is_none()
    }) else {
        return Ok(());
    };
    if charter.course == Course::Running {
        store.mourn(&charter.name, row.id)?;
    }
    store.fail_queued(row.id, now, Reason::Expired)?;
    let Some(head) = store.head(row.id, false)?.filter(|head| head.queued) else {
        return Ok(());
    };
    let config = &sessions.context().settings().config;
    if !charter.resumes_by_itself() {
        let since = row.since.max(store.receipt(&head.id)?.created_at);
        if now.duration_since(since).unsigned_abs() >= config.stuck_after {
            store.raise_stuck(&head.id, charter.awaits())?;
        }
        return Ok(());
    }

    let ago = |resumes: &Resumes| now.duration_since(resumes.latest).unsigned_abs();
    let count = match &charter.resumes {
        Some(resumes)
            if ago(resumes) < AMNESTY && !store.has_delivered_since(row.id, resumes.latest)? =>
        {
            resumes.count
        }
        _ => 0,
    };
    if count >= config.health.max_resumes {
        let why = format!("{count} resume(s) in a row have delivered nothing");
        sessions.log(row.id, &Happening::action(EventKind::Resume, "kept", "given_up", why));
        return store.fail_queued(row.id, Timestamp::MAX, Reason::ResumeFailed);
    }
    let backoff = (config.health.resume_backoff * (1 << count.saturating_sub(1).min(16)))
        .min(LONGEST_BACKOFF);
    if count == 0 || charter.resumes.is_none_or(|resumes| ago(&resumes) >= backoff) {
        // Counted first, so that a resume which brings the daemon down is capped too.
        let count_it = move |charter: &mut Charter| {
            charter.resumes = Some(Resumes { count: count + 1, latest: Timestamp::now() })
        };
        store.amend_charter(&charter.name, count_it)?;
        let (sessions, id) = (Arc::clone(sessions), row.id);
        tokio::spawn(async move {
            let (_turn, _start) = (turn, STARTS.acquire().await);
            if sessions.resume_in_turn(id, Resumption::default()).await.is_err() {
                // The back-off counts from the failure, of which an event tells.
                let _ = sessions.store().amend_charter(&charter.name, count_it);
            }
        });
    }
    Ok(())
}

impl Sessions {
    /// A spawn whose agent is running is finished, and any other is undone.
    async fn recover_spawn(&self, charter: &Charter, _turn: Option<Turn>) {
        let Some(site) = &charter.site else {
            return;
        };
        let _expected = self.names.expect(charter.mark());
        let panes = loop {
            match self.context().tmux(&site.socket).marked(&charter.mark()).await {
                // That says nothing of its agent.
                Err(Failure::Timeout) => tokio::time::sleep(TICK).await,
                panes => break panes.unwrap_or_default(),
            }
        };
        let adopted = async {
            let pane = panes.iter().find(|pane| !pane.dead);
            let pane = pane
                .ok_or_else(|| ErrorKind::Start.because("the daemon ended in the middle of it"))?;
            self.take_up(charter, site, pane, self.deadline(&Start::default())).await?;
            self.store().amend_charter(&charter.name, |charter| charter.course = Course::Running)
        };
        if let Err(error) = adopted.await {
            self.log_named(
                &charter.name,
                &Happening::action(EventKind::Spawn, "ready", "failed", &error),
            );
            // Anyone may have worked in its worktree while no daemon ran.
            let error = self.undo(charter, &Spoils::IfClean, error).await;
            error
                .hints
                .iter()
                .for_each(|hint| tracing::warn!("of a spawn that was undone: {hint}"));
        }
    }
}
