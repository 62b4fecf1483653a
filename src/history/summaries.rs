//! Keeps each listed session's cost and context current in the background, so that `list` does not
//! have to read records.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::requests::KEEP_UNUSED;
use super::scope::{ScopedArchive, owner_at};
use super::{History, Scope, blocking};
use crate::config::Config;
use crate::model::{Result, SessionId, SessionState, SessionUsage, Skipped};
use crate::store::SessionRow;

/// How long a summary stays fresh, at the least.
const MIN_FRESH: Duration = Duration::from_secs(1);
/// How much longer the summary of an exited session stays fresh.
const EXITED_FRESH: Duration = Duration::from_mins(1);
/// Summing up uses at most 1/`TIME_SHARE` of a core, however often a dashboard asks.
const TIME_SHARE: u32 = 20;
/// How long `list` waits for the summary of a session whose state has changed.
const MAX_WAIT: Duration = Duration::from_millis(150);

/// When one of these changes, a session has probably made a request.
type Activity = (Timestamp, Option<Timestamp>, Option<String>);

fn activity(row: &SessionRow) -> Activity {
    (row.since, row.finished_at, row.conversation.clone())
}

struct Summary {
    usage: Option<SessionUsage>,
    activity: Activity,
    fresh_until: Instant,
}

/// A session is summed up only after someone has asked for it, so sessions that nobody looks at
/// cost nothing.
#[derive(Default)]
pub struct Summaries {
    known: Mutex<HashMap<SessionId, Summary>>,
    wanted: Mutex<HashMap<SessionId, Activity>>,
    wake: Notify,
    /// Sent after each round of counting. True if another round is already due.
    round: watch::Sender<bool>,
}

impl History {
    /// Returns the latest summary at once. If that summary is old, a later call gets a newer one.
    pub fn summary(&self, row: &SessionRow) -> Option<SessionUsage> {
        self.want_if_old(row);
        let mut usage = self.summaries.known.lock().get(&row.id)?.usage.clone()?;
        usage.limits.retain(|window| window.resets_at.is_none_or(|at| at > Timestamp::now()));
        Some(usage)
    }

    /// Waits a moment for the summaries of the sessions that have been active since their last one.
    pub async fn await_summaries(&self, rows: &[SessionRow]) {
        let mut round = self.summaries.round.subscribe();
        if rows.iter().filter(|row| self.want_if_old(row)).count() > 0 {
            let done = async { while round.changed().await.is_ok() && *round.borrow() {} };
            let _ = tokio::time::timeout(MAX_WAIT, done).await;
        }
    }

    /// Asks for a new summary if the last is old. Returns true if the session has been active since.
    fn want_if_old(&self, row: &SessionRow) -> bool {
        let (now, summaries) = (activity(row), &self.summaries);
        let (is_active, is_old) = match summaries.known.lock().get(&row.id) {
            // The records of an exited agent do not change, but the prices may.
            Some(last) if row.state == SessionState::Exited => {
                (last.activity != now, Instant::now() >= last.fresh_until + EXITED_FRESH)
            }
            Some(last) => (last.activity != now, Instant::now() >= last.fresh_until),
            None => (row.conversation.is_some(), false),
        };
        if is_active || is_old {
            summaries.wanted.lock().insert(row.id, now);
            summaries.wake.notify_one();
        }
        is_active
    }

    pub async fn run(self: Arc<Self>) {
        loop {
            let _ = tokio::time::timeout(KEEP_UNUSED, self.summaries.wake.notified()).await;
            let wanted = std::mem::take(&mut *self.summaries.wanted.lock());
            if let Err(error) = self.sum_up_sessions(wanted).await {
                tracing::warn!("cannot sum up the sessions' usage: {error}");
            }
            self.summaries.round.send_replace(!self.summaries.wanted.lock().is_empty());
        }
    }

    async fn sum_up_sessions(&self, wanted: HashMap<SessionId, Activity>) -> Result<()> {
        let _lock = self.usage_lock.lock().await;
        let began = Instant::now();
        self.archives.lock().retain(|_, indexed| {
            Arc::strong_count(indexed) > 1 || indexed.requests.lock().forget_unused()
        });
        let archives = self.archives_in(&Scope::Sessions(wanted.keys().copied().collect()))?;
        let settings = self.context.settings();
        let mut usages = blocking(move || {
            let mut usages = HashMap::new();
            archives.iter().for_each(|archive| sum_up(archive, &settings.config, &mut usages));
            usages
        })
        .await;
        let fresh_until = Instant::now() + MIN_FRESH.max(began.elapsed() * TIME_SHARE);
        // A request that came during this round for the same activity has been answered too.
        self.summaries.wanted.lock().retain(|id, activity| wanted.get(id) != Some(activity));
        self.summaries.known.lock().extend(wanted.into_iter().map(|(id, activity)| {
            (id, Summary { usage: usages.remove(&id), activity, fresh_until })
        }));
        Ok(())
    }
}

fn sum_up(archive: &ScopedArchive, config: &Config, usages: &mut HashMap<SessionId, SessionUsage>) {
    let mut sources = archive.sources(&mut Skipped::default());
    let mut index = archive.indexed.requests.lock();
    index.update(&archive.indexed.archive, &mut sources);
    let owners: Vec<_> = sources.iter().map(|source| archive.owners_of(source)).collect();
    index.count(&sources, config, |request| {
        if let Some(owner) =
            owner_at(owners[request.source], request.at).filter(|_| !request.is_extra)
        {
            request.add_to(&mut usages.entry(owner.session).or_default().usage);
        }
    });
    for (source, owners) in sources.iter().zip(owners).filter(|(source, _)| !source.is_subagent) {
        let known = index.get(source);
        let Some((model, tokens)) = known.context() else {
            continue;
        };
        let window =
            known.reading.context_window.or_else(|| config.prices_of(model)?.context_window);
        for owner in owners.iter().filter(|owner| owner.is_current) {
            let usage = usages.entry(owner.session).or_default();
            (usage.model, usage.context_tokens) = (Some(model.to_owned()), Some(tokens));
            usage.context_percent = window
                .filter(|window| *window > 0)
                .map(|window| tokens.saturating_mul(100).div_ceil(window));
            usage.limits.clone_from(&known.reading.limits);
        }
    }
}
