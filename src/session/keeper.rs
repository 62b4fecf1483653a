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
use crate::store::{Happening, SessionRow};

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
    for charter in sessions.store().charters()? {
        let live = charter.session.is_some_and(|id| sessions.watcher.get(id).is_some());
        if charter.session.is_none() {
            let turn = sessions.names.try_turn(&charter.name);
            let expected = Arc::clone(sessions);
            tokio::spawn(async move { expected.recover_spawn(&charter, turn).await });
        } else if charter.course == Course::Spawning || (live && charter.course == Course::Died) {
            sessions.store().amend_charter(&charter.name, |charter| {
                (charter.course, charter.miscarried) = (Course::Running, false)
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
        let panes =
            self.context().tmux(&site.socket).marked(&charter.mark()).await.unwrap_or_default();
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
            let spoils =
                if self.read_recipe(charter).is_ok() { Spoils::IfClean } else { Spoils::All };
            let error = self.undo(charter, &spoils, error).await;
            error
                .hints
                .iter()
                .for_each(|hint| tracing::warn!("of a spawn that was undone: {hint}"));
        }
    }
}
