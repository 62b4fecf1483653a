//! Periodic checks of every session: stuck input, usage limits, stalls and long idleness.
//!
//! The checks never write to a pane or signal a process themselves. To act, they ask the pane's
//! delivery task or `Lifecycle`.

mod advice;
mod limits;
pub mod read_marks;
mod reaper;
mod stuck_input;
mod triage;
pub mod turns;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

pub use stuck_input::submit_event;

use parking_lot::Mutex;

use crate::delivery::Delivery;
use crate::model::{ProcessId, Remedy, Result, SessionId, Triage};
use crate::runtime::Context;
use crate::session::{Directory, Lifecycle, Processes, SessionParts};
use crate::store::SessionRow;
use crate::watch::stall_timer::StallTimer;
use crate::watch::{LiveSession, Watcher};

/// Identifies one run of a session's agent. A resume starts a new run, with fresh check state.
type Run = (SessionId, ProcessId);

fn run_of(live: &LiveSession) -> Run {
    (live.id, live.run.process)
}

/// Runs the checks on every open session, once for each `interval`.
pub struct Health {
    context: Arc<Context>,
    watcher: Arc<Watcher>,
    delivery: Arc<Delivery>,
    directory: Arc<Directory>,
    lifecycle: Arc<Lifecycle>,
    processes: Processes,
    /// A check holds its run's lock while it acts, so later rounds skip that session until then.
    checks: Mutex<HashMap<Run, Arc<tokio::sync::Mutex<CheckState>>>>,
}

/// What the checks of one run remember from round to round.
#[derive(Default)]
struct CheckState {
    checked: Option<Instant>,
    progress: StallTimer,
    stuck_input: stuck_input::StuckInputState,
    stall: triage::StallState,
    limit: limits::LimitState,
    reaper: reaper::ReaperState,
}

impl Health {
    pub fn new(parts: &SessionParts) -> Arc<Self> {
        Arc::new(Self {
            processes: Processes::new(parts.context.clone()),
            context: parts.context.clone(),
            watcher: parts.watcher.clone(),
            delivery: parts.delivery.clone(),
            directory: parts.directory.clone(),
            lifecycle: parts.lifecycle.clone(),
            checks: Mutex::default(),
        })
    }

    pub async fn run(self: Arc<Self>) {
        let mut settings = self.context.settings_changes();
        // After a restart of the daemon, no session has a snapshot yet.
        self.watcher.refresh_all().await;
        loop {
            if let Err(error) = self.round() {
                tracing::error!("cannot check the sessions: {error}");
            }
            let config = &self.context.settings().config;
            if !config.notify_on.is_empty() {
                let directory = Arc::clone(&self.directory);
                tokio::spawn(async move { directory.discover_everywhere().await });
            }
            // Sleep after each round instead of keeping a schedule, so that missed rounds do not
            // pile up.
            tokio::select! {
                () = tokio::time::sleep(config.health.interval) => {}
                _ = settings.changed() => {}
            }
        }
    }

    fn round(self: &Arc<Self>) -> Result<()> {
        let rows = self.context.store.open_sessions()?;
        let live: Vec<_> =
            rows.into_iter().filter_map(|row| Some((self.watcher.get(row.id)?, row))).collect();
        let mut known = self.checks.lock();
        *known = live
            .iter()
            .map(|(live, _)| (run_of(live), known.remove(&run_of(live)).unwrap_or_default()))
            .collect();
        for (live, row) in live {
            let Ok(mut checks) = Arc::clone(&known[&run_of(&live)]).try_lock_owned() else {
                continue;
            };
            let health = Arc::clone(self);
            tokio::spawn(async move {
                if let Err(error) = check(&health, &live, &row, &mut checks).await {
                    tracing::warn!(session = row.id.0, "a health check has failed: {error}");
                }
            });
        }
        Ok(())
    }

    /// Diagnoses a session now, and applies the remedies in `steps` if the agent hangs.
    pub async fn triage(&self, live: &Arc<LiveSession>, steps: &[Remedy]) -> Result<Triage> {
        let checks = Arc::clone(self.checks.lock().entry(run_of(live)).or_default());
        let mut checks = checks.lock().await;
        triage::diagnose_now(self, live, &mut checks.progress, steps).await
    }
}

async fn check(
    health: &Health,
    live: &Arc<LiveSession>,
    row: &SessionRow,
    checks: &mut CheckState,
) -> Result<()> {
    // Count at most two intervals, so that a sleep of the machine does not look like a stall.
    let longest = health.context.settings().config.health.interval * 2;
    let passed = checks.checked.replace(Instant::now()).map(|at| at.elapsed().min(longest));
    checks.progress.update(live, row, passed.unwrap_or_default());
    stuck_input::check(health, live, row, &mut checks.stuck_input).await?;
    limits::check(health, live, &mut checks.limit).await;
    triage::check(health, live, row, &mut checks.progress, &mut checks.stall).await?;
    reaper::check(health, live, row, &checks.progress, &mut checks.reaper).await
}
