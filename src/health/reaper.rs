//! Stops spawned sessions that have been idle for `reap_after`. When in doubt, the session keeps
//! running.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Health;
use crate::model::{
    EventKind, EventOutcome, LifecycleState, ProcessId, Reachability, Result, SessionState,
};
use crate::session::{ChildProcess, StopReason, pane};
use crate::store::{NewEvent, SessionRow};
use crate::watch::stall_timer::StallTimer;
use crate::watch::{LiveSession, Snapshot};

/// How many rounds in a row must confirm that the session is idle, once `reap_after` has passed.
const CONFIRMATIONS: u32 = 3;
/// A helper process that uses more than 1/50 of a core is busy.
const IDLE_CPU_DIVISOR: u32 = 50;

#[derive(Default)]
pub struct ReaperState {
    confirmations: u32,
    /// The stall timer's quiet time when the session was last found not to be idle. `reap_after`
    /// counts from there.
    busy_at: Duration,
    /// When the child processes were last listed, and the CPU time that each had used by then.
    cpu_times: Option<(Instant, HashMap<ProcessId, Duration>)>,
}

pub async fn check(
    health: &Health,
    live: &Arc<LiveSession>,
    row: &SessionRow,
    progress: &StallTimer,
    state: &mut ReaperState,
) -> Result<()> {
    let Some(after) = health.context.settings().config.health.reap_after else {
        return Ok(());
    };
    if progress.quiet < state.busy_at || progress.quiet.is_zero() {
        *state = ReaperState::default();
    }
    let due = progress.quiet - state.busy_at >= after;
    let idle = is_idle(row, &live.latest())
        && (!due || confirm_idle(health, live, state).await.unwrap_or(false));
    if !idle {
        *state = ReaperState { busy_at: progress.quiet, ..ReaperState::default() };
    }
    state.confirmations += u32::from(idle && due);
    if state.confirmations < CONFIRMATIONS {
        return Ok(());
    }
    *state = ReaperState { busy_at: progress.quiet, ..ReaperState::default() };
    let (outcome, why) = match health
        .lifecycle
        .stop(row.id, StopReason::Reaping, "the `reap_after` setting")
        .await
    {
        Ok(_) => (
            EventOutcome::Reaped,
            format!("the session had been idle for {}", humantime::format_duration(after)),
        ),
        Err(error) => (EventOutcome::Spared, error.message),
    };
    health
        .context
        .log(row.id, &NewEvent::action(EventKind::Reap, EventOutcome::Reaped, outcome, why));
    Ok(())
}

fn is_idle(row: &SessionRow, snapshot: &Snapshot) -> bool {
    let is_reapable = row.named_session.as_ref().is_some_and(|named_session| {
        named_session.site.is_some()
            && named_session.lifecycle == LifecycleState::Running
            && !named_session.protected
    });
    let empty = snapshot.parsed.has_empty_box();
    is_reapable
        && empty
        && row.pending == 0
        && !row.running
        && snapshot.state == SessionState::Idle
        && snapshot.reachability == Reachability::Reachable
}

/// Confirms that no child process is working, no client is attached, and a new snapshot is idle
/// too.
async fn confirm_idle(
    health: &Health,
    live: &LiveSession,
    state: &mut ReaperState,
) -> Result<bool> {
    let children = health.processes.children(live)?;
    let now = children.iter().map(|child| (child.id, child.cpu)).collect();
    let before = state.cpu_times.replace((Instant::now(), now));
    let is_resting = |child: &ChildProcess| {
        let used_little = |(at, cpu): &(Instant, HashMap<_, _>)| {
            cpu.get(&child.id).is_some_and(|then: &Duration| {
                child.cpu.saturating_sub(*then) <= at.elapsed() / IDLE_CPU_DIVISOR
            })
        };
        child.helper && before.as_ref().is_none_or(used_little)
    };
    Ok(children.iter().all(is_resting)
        && !pane::is_attended(live).await?
        && is_idle(&health.context.store.require_session(live.id)?, &*live.refresh().await))
}
