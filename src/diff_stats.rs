//! Counts the lines that each session has changed, in the background, so that `list` never waits
//! for git.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::{DiffStat, MergedWork, NamedSession, Result, SessionId, SessionState, Worktree};
use crate::runtime::{Commits, Context};
use crate::session::{Lifecycle, SessionParts};

/// The pause after a commit to the store. One delivery commits many times in quick succession.
const AFTER_COMMIT: Duration = Duration::from_millis(200);
/// How long a count stays fresh, at the least.
const MIN_FRESH: Duration = Duration::from_millis(500);
/// Counting uses at most 1/`TIME_SHARE` of a core. A dashboard asks for the counts all the time,
/// and git must not keep a core busy in a large repository.
const TIME_SHARE: u32 = 10;
/// How often the lines are counted while an agent is working.
const WHILE_WORKING: Duration = Duration::from_secs(5);

struct Count {
    /// `None` if git has failed.
    stat: Option<DiffStat>,
    /// The time of the session's last change of state, and its last merge, when it was counted.
    seen: (Timestamp, Option<MergedWork>),
    made_at: Instant,
    fresh_until: Instant,
    /// Someone has asked for a new count.
    is_wanted: bool,
}

/// A session is counted when its state changes, as at the end of a turn, now and then during a turn,
/// and after someone has asked for a count that is old. So sessions that nobody works in or looks at cost nothing.
pub struct DiffStats {
    context: Arc<Context>,
    lifecycle: Arc<Lifecycle>,
    counts: Mutex<HashMap<SessionId, Count>>,
    wanted: Notify,
}

impl DiffStats {
    pub fn new(parts: &SessionParts) -> Arc<Self> {
        Arc::new(Self {
            context: parts.context.clone(),
            lifecycle: parts.lifecycle.clone(),
            counts: Mutex::default(),
            wanted: Notify::new(),
        })
    }

    /// Returns the latest count at once. If that count is old, the next call gets a newer one.
    pub fn latest(&self, session: SessionId) -> Option<DiffStat> {
        let mut counts = self.counts.lock();
        let count = counts.get_mut(&session)?;
        if Instant::now() >= count.fresh_until {
            count.is_wanted = true;
            self.wanted.notify_one();
        }
        count.stat
    }

    /// Stores a count that `diff` has just made, so that `list` agrees with it.
    pub fn record(&self, session: SessionId, stat: DiffStat) {
        if let Some(count) = self.counts.lock().get_mut(&session) {
            count.stat = Some(stat);
        }
    }

    /// Has the session counted again, because `diff` is about to show its work.
    pub fn request(&self, session: SessionId) {
        if let Some(count) = self.counts.lock().get_mut(&session) {
            count.is_wanted = true;
            self.wanted.notify_one();
        }
    }

    pub async fn run(self: Arc<Self>) {
        let mut commits = Commits::new(&self.context.store, AFTER_COMMIT);
        loop {
            let is_any_working = self.count_where_due().await.unwrap_or_else(|error| {
                tracing::warn!("cannot count the changed lines: {error}");
                false
            });
            tokio::select! {
                () = commits.wait(is_any_working.then_some(WHILE_WORKING)) => {}
                // The pause keeps git from slowing the command that has asked.
                () = self.wanted.notified() => tokio::time::sleep(AFTER_COMMIT).await,
            }
        }
    }

    /// Returns whether any session with a worktree is working.
    async fn count_where_due(&self) -> Result<bool> {
        let mut sessions = self.context.store.named_sessions()?;
        sessions.retain(|named_session| named_session.worktree().is_some());
        self.counts.lock().retain(|id, _| sessions.iter().any(|named| named.session == Some(*id)));
        let mut is_any_working = false;
        for named_session in &sessions {
            let (Some(id), Some(worktree)) = (named_session.session, named_session.worktree())
            else {
                continue;
            };
            let row = self.context.store.require_session(id)?;
            let (seen, is_working) =
                ((row.since, worktree.last_merge.clone()), row.state == SessionState::Working);
            is_any_working |= is_working;
            let is_due = |count: &Count| {
                let may_have_changed = is_working
                    && Instant::now() >= count.fresh_until.max(count.made_at + WHILE_WORKING);
                count.is_wanted || count.seen != seen || may_have_changed
            };
            if self.counts.lock().get(&id).is_none_or(is_due) {
                let began = Instant::now();
                let stat = self.count(named_session, worktree).await.ok();
                let (made_at, share) =
                    (Instant::now(), TIME_SHARE.saturating_mul(sessions.len() as u32));
                let fresh_until = made_at + MIN_FRESH.max((made_at - began) * share);
                self.counts
                    .lock()
                    .insert(id, Count { stat, seen, made_at, fresh_until, is_wanted: false });
            }
        }
        Ok(is_any_working)
    }

    async fn count(&self, named_session: &NamedSession, worktree: &Worktree) -> Result<DiffStat> {
        let diff = self.lifecycle.git(named_session).diff(worktree).await?;
        Ok(DiffStat::of(&diff.files(&[]).await?))
    }
}
