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

pub use stuck_input::{submission, submit_stranded};

use crate::model::{ProcessId, Remedy, Result, SessionId, Triage};
use crate::session::Sessions;
use crate::store::SessionRow;
use crate::watch::LiveSession;
use crate::watch::stall_timer::StallTimer;

/// One run of a session's agent.
type Run = (SessionId, ProcessId);

fn run_of(live: &LiveSession) -> Run {
    (live.id, live.session.process)
}

pub struct Health {
    sessions: Arc<Sessions>,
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
    pub fn new(sessions: Arc<Sessions>) -> Arc<Self> {
        Arc::new(Self { sessions, vitals: Mutex::default() })
    }

    pub async fn run(self: Arc<Self>) {
        let mut settings = self.sessions.context().settings_changes();
        // After a restart nothing has been looked at yet.
        self.sessions.watcher.refresh_all().await;
        loop {
            if let Err(error) = self.round() {
                tracing::error!("cannot check the sessions: {error}");
            }
            let config = &self.sessions.context().settings().config;
            if !config.notify_on.is_empty() {
                let sessions = Arc::clone(&self.sessions);
                tokio::spawn(async move { sessions.discover_everywhere().await });
            }
            // A rest after each round, and no schedule, so that rounds which are missed are dropped.
            tokio::select! {
                () = tokio::time::sleep(config.health.interval) => {}
                _ = settings.changed() => {}
            }
        }
    }

    fn round(self: &Arc<Self>) -> Result<()> {
        let rows = self.sessions.store().open_sessions()?;
        let live: Vec<_> = rows
            .into_iter()
            .filter_map(|row| Some((self.sessions.watcher.get(row.id)?, row)))
            .collect();
        let mut known = self.vitals.lock().expect("no panic holds this lock");
        *known = live
            .iter()
            .map(|(live, _)| (run_of(live), known.remove(&run_of(live)).unwrap_or_default()))
            .collect();
        for (live, row) in live {
            let Ok(mut vitals) = Arc::clone(&known[&run_of(&live)]).try_lock_owned() else {
                continue;
            };
            let sessions = Arc::clone(&self.sessions);
            tokio::spawn(async move {
                if let Err(error) = check(&sessions, &live, &row, &mut vitals).await {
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
        triage::examine(&self.sessions, live, &mut vitals.progress, steps).await
    }
}

async fn check(
    sessions: &Sessions,
    live: &Arc<LiveSession>,
    row: &SessionRow,
    vitals: &mut CheckState,
) -> Result<()> {
    // Time in which nobody looked, as when the machine slept, counts for little.
    let most = sessions.context().settings().config.health.interval * 2;
    let passed = vitals.checked.replace(Instant::now()).map(|at| at.elapsed().min(most));
    vitals.progress.update(live, row, passed.unwrap_or_default());
    stuck_input::check(sessions, live, row, &mut vitals.sentinel).await?;
    limits::check(sessions, live, &mut vitals.limit).await;
    triage::check(sessions, live, row, &mut vitals.progress, &mut vitals.stall).await?;
    reaper::check(sessions, live, row, &vitals.progress, &mut vitals.reaper).await
}
