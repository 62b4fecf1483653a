//! Counts the lines that each session has changed, in the background, so that `list` never waits
//! for git.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::{DiffStat, MergedWork, NamedSession, Result, SessionId, Worktree};
use crate::runtime::{Commits, Context};
use crate::session::{Lifecycle, SessionParts};

/// The pause after a commit to the store. One delivery commits many times in quick succession.
const AFTER_COMMIT: Duration = Duration::from_millis(200);
/// How old a count must be before a `list` has it repeated.
const MIN_AGE: Duration = Duration::from_secs(1);
/// The same as a multiple of the time that the count took. A dashboard asks all the time, and git
/// must not keep a core busy in a large repository.
const MIN_AGE_FACTOR: u32 = 20;

struct Count {
    /// `None` if git has failed.
    stat: Option<DiffStat>,
    /// The time of the session's last change of state, and its last merge, when it was counted.
    seen: (Timestamp, Option<MergedWork>),
    fresh_until: Instant,
    /// Someone has asked for the count after `fresh_until`.
    is_wanted: bool,
}

/// A session is counted when its state changes, as at the end of a turn, and after someone has
/// asked for a count that is old. So sessions that nobody works in or looks at cost nothing.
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

    pub async fn run(self: Arc<Self>) {
        let mut commits = Commits::new(&self.context.store, AFTER_COMMIT);
        loop {
            if let Err(error) = self.count_where_due().await {
                tracing::warn!("cannot count the changed lines: {error}");
            }
            tokio::select! {
                () = commits.wait(None) => {}
                // The pause keeps git from slowing the `list` that has asked.
                () = self.wanted.notified() => tokio::time::sleep(AFTER_COMMIT).await,
            }
        }
    }

    async fn count_where_due(&self) -> Result<()> {
        let sessions = self.context.store.named_sessions()?;
        self.counts.lock().retain(|id, _| sessions.iter().any(|named| named.session == Some(*id)));
        for named_session in &sessions {
            let (Some(id), Some(worktree)) = (named_session.session, named_session.worktree())
            else {
                continue;
            };
            let seen = (self.context.store.require_session(id)?.since, worktree.last_merge.clone());
            if self.counts.lock().get(&id).is_none_or(|count| count.is_wanted || count.seen != seen)
            {
                let began = Instant::now();
                let stat = self.count(named_session, worktree).await.ok();
                let fresh_until = Instant::now() + MIN_AGE.max(began.elapsed() * MIN_AGE_FACTOR);
                self.counts.lock().insert(id, Count { stat, seen, fresh_until, is_wanted: false });
            }
        }
        Ok(())
    }

    async fn count(&self, named_session: &NamedSession, worktree: &Worktree) -> Result<DiffStat> {
        let diff = self.lifecycle.git(named_session).diff(worktree).await?;
        Ok(DiffStat::of(&diff.files(&[]).await?))
    }
}
