//! Keeping sessions healthy. These checks only observe; to act they ask a pane's delivery task or
//! the life cycle.

mod advice;
mod limits;
mod reaper;
mod stuck_input;
mod triage;
pub mod turns;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub use stuck_input::submission;

use crate::delivery::Delivery;
use crate::model::{ProcessId, Remedy, Result, SessionId, Triage};
use crate::runtime::Context;
use crate::session::{Directory, Lifecycle, Processes};
use crate::store::SessionRow;
use crate::watch::stall_timer::StallTimer;
use crate::watch::{LiveSession, Watcher};

/// One run of a session's agent.
type Run = (SessionId, ProcessId);

fn run_of(live: &LiveSession) -> Run {
    (live.id, live.session.process)
}

pub struct Health {
    context: Arc<Context>,
    watcher: Arc<Watcher>,
    delivery: Arc<Delivery>,
    directory: Arc<Directory>,
    lifecycle: Arc<Lifecycle>,
    processes: Processes,
    /// A check holds its session's while it acts, and so the next one is left out.
    vitals: Mutex<HashMap<Run, Arc<tokio::sync::Mutex<CheckState>>>>,
}

/// What one check of a session leaves for the next.
#[derive(Default)]
struct CheckState {
    checked: Option<Instant>,
    progress: StallTimer,
    sentinel: stuck_input::StuckInputState,
    stall: triage::StallState,
    limit: limits::LimitState,
    reaper: reaper::ReaperState,
}

impl Health {
    pub fn new(
        context: Arc<Context>,
        watcher: Arc<Watcher>,
        delivery: Arc<Delivery>,
        directory: Arc<Directory>,
        lifecycle: Arc<Lifecycle>,
    ) -> Arc<Self> {
        Arc::new(Self {
            processes: Processes::new(Arc::clone(&context)),
            context,
            watcher,
            delivery,
            directory,
            lifecycle,
            vitals: Mutex::default(),
        })
    }

    pub async fn run(self: Arc<Self>) {
        let mut settings = self.context.settings_changes();
        // After a restart nothing has been looked at yet.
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
            // A rest after each round, and no schedule, so that rounds which are missed are dropped.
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
        let mut known = self.vitals.lock().expect("no panic holds this lock");
        *known = live
            .iter()
            .map(|(live, _)| (run_of(live), known.remove(&run_of(live)).unwrap_or_default()))
            .collect();
        for (live, row) in live {
            let Ok(mut vitals) = Arc::clone(&known[&run_of(&live)]).try_lock_owned() else {
                continue;
            };
            let health = Arc::clone(self);
            tokio::spawn(async move {
                if let Err(error) = check(&health, &live, &row, &mut vitals).await {
                    tracing::warn!(session = row.id.0, "a health check has failed: {error}");
                }
            });
        }
        Ok(())
    }

    /// Diagnoses a session now, and takes the steps if it hangs.
    pub async fn triage(&self, live: &Arc<LiveSession>, steps: &[Remedy]) -> Result<Triage> {
        let vitals = Arc::clone(
            self.vitals.lock().expect("no panic holds this lock").entry(run_of(live)).or_default(),
        );
        let mut vitals = vitals.lock().await;
        triage::examine(self, live, &mut vitals.progress, steps).await
    }
}

async fn check(
    health: &Health,
    live: &Arc<LiveSession>,
    row: &SessionRow,
    vitals: &mut CheckState,
) -> Result<()> {
    // Time in which nobody looked, as when the machine slept, counts for little.
    let most = health.context.settings().config.health.interval * 2;
    let passed = vitals.checked.replace(Instant::now()).map(|at| at.elapsed().min(most));
    vitals.progress.update(live, row, passed.unwrap_or_default());
    stuck_input::check(health, live, row, &mut vitals.sentinel).await?;
    limits::check(health, live, &mut vitals.limit).await;
    triage::check(health, live, row, &mut vitals.progress, &mut vitals.stall).await?;
    reaper::check(health, live, row, &vitals.progress, &mut vitals.reaper).await
}
