//! Captures a session's pane, and takes in the results of the watcher's captures and polls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::MutexGuard;

use super::{LiveSession, WatchState};
use crate::model::{Reachability, Reason, SessionState};
use crate::process::{self, Liveness};
use crate::tmux::{InnerReader, PaneListing, PaneState, TmuxError};
use crate::watch::Snapshot;

const NEXT_FRAME: Duration = Duration::from_millis(10);
/// How old a capture may be for `refresh_unless_recent`. This covers finding a message's target and
/// storing the message.
const RECENT: Duration = Duration::from_millis(25);

/// When a capture began, as an instant and in Unix seconds. Captures can finish out of order, so a
/// capture that began before the latest accepted capture is dropped.
#[derive(Clone, Copy)]
pub struct CaptureTime(pub(super) Instant, i64);

impl CaptureTime {
    pub fn now() -> Self {
        Self(Instant::now(), Timestamp::now().as_second())
    }
}

impl LiveSession {
    /// Captures the pane now, and returns the new snapshot. Captures again while the screen looks
    /// half drawn.
    pub async fn refresh(&self) -> Arc<Snapshot> {
        self.capture().await;
        while self.watch_state().half_drawn_since.is_some() {
            tokio::time::sleep(NEXT_FRAME).await;
            self.capture().await;
        }
        self.latest()
    }

    /// Like `refresh`, but uses a capture from the last few milliseconds if the agent has written
    /// nothing since.
    pub async fn refresh_unless_recent(&self) -> Arc<Snapshot> {
        let is_recent = self.has_recent_capture(RECENT);
        if is_recent { self.latest() } else { self.refresh().await }
    }

    /// Starts a capture for a message that is about to be stored, so that the message's delivery
    /// finds the capture ready. Does nothing if the delivery could not use that capture.
    pub fn prefetch_capture(self: Arc<Self>) {
        if self.latest().is_at_rest() && !self.is_awaited() && self.reason_to_poll().is_none() {
            tokio::spawn(async move { self.capture().await });
        }
    }

    async fn capture(&self) {
        self.before_capture();
        let began = CaptureTime::now();
        let tmux = self.tmux();
        match tmux.capture(&[self.run.pane.id]).await.map(|mut all| all.pop()) {
            Ok(Some((pane, capture))) => self.on_capture(began, pane, capture),
            Ok(None) | Err(TmuxError::Command(_)) => match tmux.panes().await {
                Ok(panes) if !panes.iter().any(|pane| pane.address == self.run.pane) => {
                    self.mark_exited("the pane is gone");
                }
                _ => self.on_tmux_failure(began, "tmux could not capture the pane"),
            },
            Err(failure) => self.on_tmux_failure(began, &failure.to_string()),
        }
    }

    /// Like `refresh`, but if the state depends on whether the screen stays still, waits and
    /// captures once more.
    pub async fn refresh_until_settled(&self) -> Arc<Snapshot> {
        let snapshot = self.refresh().await;
        let Some(time) = self.time_to_settle() else {
            return snapshot;
        };
        tokio::time::sleep(time).await;
        self.refresh().await
    }

    /// How long to wait, if the agent is not ready only because its screen has not been still for
    /// long enough.
    pub(in crate::watch) fn time_to_settle(&self) -> Option<Duration> {
        let snapshot = self.latest();
        let unsettled = matches!(snapshot.state, SessionState::Working | SessionState::Idle)
            && snapshot.obstacle == Some(Reason::NotSettled);
        unsettled.then(|| self.profile().timing.settle)
    }

    /// The Unix second from which the pane may have had output that no capture has shown.
    pub(in crate::watch) fn captured_until(&self) -> i64 {
        self.watch_state().captured
    }

    /// Returns whether the latest capture is still current. If so, classifies the capture again
    /// where time alone could change the state.
    ///
    /// `listing` is the pane's entry in the list of active panes, or `None` if the pane is not in
    /// that list.
    pub(in crate::watch) fn is_capture_current(
        &self,
        began: CaptureTime,
        listing: Option<&PaneListing>,
    ) -> bool {
        let (liveness, profile) = (self.liveness(), self.profile());
        let mut watch_state = self.watch_state();
        let snapshot = self.latest();
        let same = |seen: &&PaneState| match listing {
            Some(listing) => {
                listing.output_at < watch_state.captured
                    && (&listing.address, &listing.session, listing.input_blockers())
                        == (&seen.address, &seen.session, seen.input_blockers())
            }
            None => seen.input_blockers() == [false; 3],
        };
        let Some(pane) =
            snapshot.pane.as_ref().filter(same).filter(|_| liveness == watch_state.liveness)
        else {
            return false;
        };
        watch_state.captured = watch_state.captured.max(began.1);
        if !(snapshot.is_at_rest()
            && !self.is_awaited()
            && Arc::ptr_eq(&profile, &watch_state.profile)
            && self.store_state(&mut watch_state, &snapshot))
        {
            self.evaluate(
                &mut watch_state,
                profile,
                began,
                pane.clone(),
                Arc::clone(&snapshot.capture),
            );
        }
        true
    }

    /// Handles a tmux call that failed. The failure proves nothing about the agent, so the session
    /// counts as exited only if the agent or the tmux server is dead.
    pub(in crate::watch) fn on_tmux_failure(&self, began: CaptureTime, why: &str) {
        if process::liveness(self.run.process) == Liveness::Dead {
            self.mark_exited("the agent's process has ended");
        } else if !process::exists(self.run.pane.server_pid) {
            self.mark_exited("the tmux server has ended");
        } else if let Some(mut watch_state) = self.lock_if_newest(began) {
            let snapshot =
                Snapshot::without_screen(Reachability::Held(Reason::TmuxUnreachable), why);
            self.publish(&mut watch_state, snapshot);
        }
    }

    /// Handles a capture that tmux has returned.
    pub(in crate::watch) fn on_capture(
        &self,
        began: CaptureTime,
        mut pane: PaneState,
        capture: String,
    ) {
        let agent = self.run.process;
        let group = process::relayed_group(agent, self.run.pane.pid);
        pane.inner_reader = group.map(|group| InnerReader { pid: agent.pid, group });
        // Check the process after the capture, because a dead agent's last screen stays on display.
        let liveness = self.liveness();
        if pane.address != self.run.pane {
            return self.mark_exited("the pane is gone");
        } else if pane.dead || liveness == Liveness::Dead {
            return self.mark_exited("the agent's process has ended");
        }
        let profile = self.profile();
        if let Some(mut watch_state) = self.lock_if_newest(began) {
            (watch_state.captured, watch_state.liveness) = (began.1, liveness);
            let (before, tty) = (self.latest(), pane.tty.clone());
            // tmux redraws a resized pane by itself.
            let has_changed = *before.capture != capture
                && before.pane.as_ref().is_some_and(|earlier| earlier.size() == pane.size());
            self.evaluate(&mut watch_state, profile, began, pane, capture.into());
            self.after_capture(&mut watch_state, tty, has_changed);
        }
    }

    fn liveness(&self) -> Liveness {
        process::liveness_in_pane(self.run.process, self.run.pane.pid)
    }

    /// Locks the state for a capture that began at `began`, unless a newer capture was accepted.
    fn lock_if_newest(&self, began: CaptureTime) -> Option<MutexGuard<'_, WatchState>> {
        let mut watch_state = self.watch_state();
        (watch_state.latest_began <= Some(began.0)).then(|| {
            watch_state.latest_began = Some(began.0);
            watch_state
        })
    }
}
