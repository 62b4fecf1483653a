//! Decides when a session's pane is next captured or polled.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{LiveSession, WatchState};
use crate::agent::transcript::Transcript;
use crate::config::WatchMethod;
use crate::model::{Reachability, SessionState};
use crate::watch::Snapshot;
use crate::watch::poll::PollRate;
use crate::watch::terminal_events::TerminalState;

/// How long a pane stays in the normal poll after its last output. The agent's status file, which
/// raises no event, may change a little later than its screen.
const POLL_AFTER_OUTPUT: Duration = Duration::from_secs(3);
/// How long a pane is polled as if it had no events, after its screen has changed without an event.
const POLL_AFTER_UNREPORTED_CHANGE: Duration = Duration::from_mins(5);
/// How soon a half-drawn screen is captured again.
const HALF_DRAWN_RECHECK: Duration = Duration::from_millis(50);
const POLL_SETTING: &str = "the setting `watch` is \"poll\"";

#[derive(Default)]
pub(super) struct Schedule {
    /// The pane's terminal, which the first capture names.
    terminal: Option<PathBuf>,
    last_capture: Option<Instant>,
    /// When a capture last began after output was reported, or while the terminal was not watched.
    last_output: Option<Instant>,
    last_unreported_change: Option<Instant>,
    /// When to capture the pane again even if it has no more output. An event can come before tmux
    /// has drawn the output, and only a second capture shows that a screen has stopped changing.
    follow_up: Option<Instant>,
}

fn is_within(time: Option<Instant>, period: Duration) -> bool {
    time.is_some_and(|time| time.elapsed() < period)
}

impl Snapshot {
    /// Whether the agent is ready and nobody is typing, so that time alone cannot change the state.
    pub(super) fn is_at_rest(&self) -> bool {
        self.state == SessionState::Idle && self.obstacle.is_none() && !self.typing
    }
}

impl LiveSession {
    /// Returns why the watcher cannot count on events for this pane, or `None` if it can.
    pub fn reason_to_poll(&self) -> Option<String> {
        let unreported = self.watch_state().schedule.last_unreported_change;
        match self.terminal.state() {
            _ if self.is_polling_configured() => Some(POLL_SETTING.to_owned()),
            TerminalState::Unwatched(why) => Some(why.to_string()),
            _ if is_within(unreported, POLL_AFTER_UNREPORTED_CHANGE) => {
                Some("its screen has recently changed without an event".to_owned())
            }
            TerminalState::Silent(_) | TerminalState::Output(_) => None,
        }
    }

    fn is_polling_configured(&self) -> bool {
        self.context.settings().config.watch == WatchMethod::Poll
    }

    /// Waits until the agent has written to its terminal since the last capture began, but no
    /// longer than `limit`. Returns at once if the pane is polled.
    pub async fn wait_for_output(&self, limit: Duration) {
        if self.reason_to_poll().is_none() {
            let _ = tokio::time::timeout(limit, self.terminal.wait_for_output()).await;
        }
    }

    /// Whether the latest snapshot is from a capture that began within `age`, with no output since.
    pub(super) fn has_recent_capture(&self, age: Duration) -> bool {
        if self.reason_to_poll().is_some() || self.has_status_changed() {
            return false;
        }
        let watch_state = self.watch_state();
        let began = watch_state.schedule.last_capture;
        // A capture that is still running has renewed the watch, but has not yet given a snapshot.
        let has_finished =
            watch_state.latest_began >= began && watch_state.half_drawn_since.is_none();
        has_finished
            && is_within(began, age)
            && matches!(self.terminal.state(), TerminalState::Silent(_))
            && self.latest().is_at_rest()
    }

    pub(in crate::watch) fn poll_rate(&self) -> PollRate {
        let (has_events, snapshot) = (self.reason_to_poll().is_none(), self.latest());
        let is_reachable = snapshot.reachability == Reachability::Reachable;
        if self.is_awaited() {
            // These states can end without any output.
            let ends_silently = !is_reachable
                || snapshot.typing
                || matches!(snapshot.state, SessionState::Starting | SessionState::Unknown);
            let is_fast = !has_events || ends_silently || self.has_status_changed();
            return if is_fast { PollRate::Fast } else { PollRate::Normal };
        }
        let watch_state = self.watch_state();
        let is_quiet = !is_within(watch_state.schedule.last_output, POLL_AFTER_OUTPUT);
        let is_stored = watch_state.stored == Some((SessionState::Idle, None));
        match has_events && is_reachable && snapshot.is_at_rest() && is_quiet && is_stored {
            true => PollRate::Slow,
            false => PollRate::Normal,
        }
    }

    /// Whether the agent's status file has changed since the latest snapshot.
    pub(in crate::watch) fn has_status_changed(&self) -> bool {
        let status = self.transcript.get().and_then(Transcript::status);
        status != self.watch_state().status
    }

    /// When the pane is due for a capture because of its output. `gap` is the shortest time between
    /// two captures while the output goes on.
    pub(in crate::watch) fn next_capture(&self, gap: Duration) -> Option<Instant> {
        let schedule = &self.watch_state().schedule;
        match self.terminal.state() {
            TerminalState::Output(at) => {
                Some(schedule.last_capture.map_or(at, |last| at.max(last + gap)))
            }
            TerminalState::Silent(_) => schedule.follow_up,
            TerminalState::Unwatched(_) => None,
        }
    }

    /// Renews the watch on the pane's terminal. Every capture must begin with this call.
    pub(in crate::watch) fn before_capture(&self) {
        let (now, settle) = (Instant::now(), self.profile().timing.settle);
        let schedule = &mut self.watch_state().schedule;
        schedule.last_capture = Some(now);
        schedule.follow_up = schedule.follow_up.filter(|due| *due > now);
        // A pane that has not been watched may have had output too.
        if !matches!(self.terminal.state(), TerminalState::Silent(_)) {
            (schedule.last_output, schedule.follow_up) = (Some(now), Some(now + settle));
        }
        self.renew_terminal_watch(schedule);
    }

    fn renew_terminal_watch(&self, schedule: &Schedule) {
        match &schedule.terminal {
            _ if self.is_polling_configured() => self.terminal.stop(POLL_SETTING),
            Some(terminal) => self.terminal.renew(terminal),
            None => {}
        }
    }

    /// Plans the follow-up to a capture that has just been evaluated. `has_changed` is set if the
    /// capture shows new output.
    pub(super) fn after_capture(
        &self,
        watch_state: &mut WatchState,
        terminal: PathBuf,
        has_changed: bool,
    ) {
        let (now, schedule) = (Instant::now(), &mut watch_state.schedule);
        if schedule.terminal.is_none() {
            // The follow-up capture will show any output between this capture and the first watch.
            schedule.terminal = Some(terminal);
            self.renew_terminal_watch(schedule);
        } else if has_changed
            && matches!(self.terminal.state(), TerminalState::Silent(_))
            && !is_within(schedule.last_output, POLL_AFTER_OUTPUT)
        {
            schedule.last_unreported_change = Some(now);
        }
        let settles_at = watch_state.same_since + watch_state.profile.timing.settle;
        if watch_state.half_drawn_since.is_some() {
            schedule.follow_up = Some(now + HALF_DRAWN_RECHECK);
        } else if settles_at > now {
            schedule.follow_up = schedule.follow_up.max(Some(settles_at));
        }
        if schedule.follow_up.is_some() {
            self.wakers.output.notify_one();
        }
    }
}
