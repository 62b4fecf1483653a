//! One watched session, with its latest snapshot.

mod control_client;
mod evaluate;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, watch};

use self::control_client::ControlClient;
use super::Snapshot;
use super::dialog::DialogTracker;
use super::limit::LimitTracker;
use crate::agent::Profile;
use crate::agent::transcript::{Format, Transcript};
use crate::model::{AgentRun, Location, Reachability, Reason, Result, SessionId, SessionState};
use crate::process::{self, Liveness};
use crate::runtime::Context;
use crate::tmux::{InnerReader, PaneListing, PaneState, Tmux, TmuxError};

const NEXT_FRAME: Duration = Duration::from_millis(10);

pub struct LiveSession {
    pub id: SessionId,
    pub run: AgentRun,
    /// When this daemon began to watch the session.
    pub since: Timestamp,
    transcript: Option<Transcript>,
    context: Arc<Context>,
    latest: watch::Sender<Arc<Snapshot>>,
    watch_state: Mutex<WatchState>,
    fast_poll: AtomicUsize,
    holds: AtomicUsize,
    wake_loop: Arc<Notify>,
}

/// The state that is carried from one capture to the next.
struct WatchState {
    profile: Arc<Profile>,
    /// When the latest accepted capture began.
    latest_began: Option<Instant>,
    /// The latest capture includes all output from before this Unix second.
    captured: i64,
    liveness: Liveness,
    /// The session's name in the store. Empty until `rename` has stored a name.
    name: String,
    /// The arguments of the latest `set_location` that reached the store.
    location: Option<(Location, bool)>,
    same_since: Instant,
    /// Set while captures are ignored because they look half drawn.
    half_drawn_since: Option<Instant>,
    /// When the pane of the idle agent was last resized.
    resized: Option<Instant>,
    status_seen: Option<Instant>,
    /// The agent has finished starting, or `timing.start_up` has passed.
    up: bool,
    control: ControlClient,
    dialog: DialogTracker,
    limit: LimitTracker,
    /// The state and the dialog id that were last written to the store.
    stored: Option<(SessionState, Option<String>)>,
}

/// When a capture began, as an instant and in Unix seconds. Captures can finish out of order, so a
/// capture that began before the latest accepted capture is dropped.
#[derive(Clone, Copy)]
pub struct CaptureTime(Instant, i64);

impl CaptureTime {
    pub fn now() -> Self {
        Self(Instant::now(), Timestamp::now().as_second())
    }
}

/// While this guard exists, the watcher polls the session more often.
pub struct FastPoll(Arc<LiveSession>);

impl Drop for FastPoll {
    fn drop(&mut self) {
        self.0.fast_poll.fetch_sub(1, Ordering::Relaxed);
    }
}

/// While this guard exists, no queued message of the session is pasted.
pub struct QueueHold(Arc<LiveSession>);

impl Drop for QueueHold {
    fn drop(&mut self) {
        self.0.holds.fetch_sub(1, Ordering::SeqCst);
        self.0.latest.send_modify(|_| {});
    }
}

impl LiveSession {
    pub(super) fn new(
        context: Arc<Context>,
        id: SessionId,
        session: AgentRun,
        profile: Arc<Profile>,
        wake_loop: Arc<Notify>,
    ) -> Self {
        let unseen =
            Snapshot::without_screen(Reachability::Reachable, "the pane has not been captured yet");
        Self {
            id,
            transcript: profile.transcript.open(&session),
            run: session,
            since: Timestamp::now(),
            context,
            latest: watch::Sender::new(Arc::new(unseen)),
            watch_state: Mutex::new(WatchState {
                profile,
                latest_began: None,
                captured: 0,
                liveness: Liveness::Foreground,
                name: String::new(),
                location: None,
                same_since: Instant::now(),
                half_drawn_since: None,
                resized: None,
                status_seen: None,
                up: false,
                control: ControlClient::default(),
                dialog: DialogTracker::default(),
                limit: LimitTracker::default(),
                stored: None,
            }),
            fast_poll: AtomicUsize::new(0),
            holds: AtomicUsize::new(0),
            wake_loop,
        }
    }

    /// Marks the session as exited without telling the store, which may hold a later run under the
    /// same id.
    pub(super) fn ended(self) -> Self {
        self.latest.send_replace(Arc::new(Snapshot::without_screen(
            Reachability::Gone,
            "the agent has exited",
        )));
        self
    }

    fn watch_state(&self) -> MutexGuard<'_, WatchState> {
        self.watch_state.lock()
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn tmux(&self) -> Tmux {
        self.context.tmux(&self.run.pane.socket)
    }

    /// The profile as last reloaded. If the user has removed the profile, returns its last known
    /// version.
    pub fn profile(&self) -> Arc<Profile> {
        let reloaded = self.context.settings().profiles.get(&self.run.profile);
        reloaded.unwrap_or_else(|_| Arc::clone(&self.watch_state().profile))
    }

    /// The agent's transcript. `None` if ackmux cannot reach the records, or if the agent or its
    /// profile has turned them off.
    pub fn transcript(&self) -> Option<&Transcript> {
        let is_on = |records: &&Transcript| {
            self.profile().transcript != Format::None && records.is_recording()
        };
        self.transcript.as_ref().filter(is_on)
    }

    /// The latest snapshot, without a new capture.
    pub fn latest(&self) -> Arc<Snapshot> {
        Arc::clone(&self.latest.borrow())
    }

    /// A receiver that is notified when a snapshot shows a change that a delivery could act on.
    pub fn changes(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.latest.subscribe()
    }

    pub fn has_exited(&self) -> bool {
        self.latest.borrow().reachability == Reachability::Gone
    }

    /// Whether the agent has exited and the store knows that. Writes the exit to the store if
    /// necessary.
    pub(super) fn is_finished(&self) -> bool {
        self.has_exited() && self.store_state(&mut self.watch_state(), &self.latest())
    }

    pub fn fast_poll(self: &Arc<Self>) -> FastPoll {
        if self.fast_poll.fetch_add(1, Ordering::Relaxed) == 0 {
            self.wake_loop.notify_one();
        }
        FastPoll(Arc::clone(self))
    }

    pub(super) fn needs_fast_poll(&self) -> bool {
        self.fast_poll.load(Ordering::Relaxed) > 0
    }

    pub fn hold_queue(self: &Arc<Self>) -> QueueHold {
        self.holds.fetch_add(1, Ordering::SeqCst);
        QueueHold(Arc::clone(self))
    }

    pub fn is_queue_held(&self) -> bool {
        self.holds.load(Ordering::SeqCst) > 0
    }

    /// Ends the session's limit now, because a person says that it is over.
    pub fn lift_limit(&self) {
        self.watch_state().limit.lift(Timestamp::now());
    }

    /// Notes that the turn of a message that was pasted at `pasted` has ended in an error, so a
    /// limit may still apply.
    pub fn turn_failed(&self, pasted: Timestamp) {
        let retry = self.context.settings().config.health.limit_retry;
        self.watch_state().limit.reinstate(pasted, Timestamp::now(), retry);
    }

    /// Notes that a person's text has appeared beside a message's text, or in its place.
    pub fn note_foreign_text(&self) {
        if self.latest().pane.as_ref().is_some_and(|pane| pane.has_control_client) {
            self.watch_state().control.note_key();
        }
    }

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

    async fn capture(&self) {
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
    pub(super) fn time_to_settle(&self) -> Option<Duration> {
        let snapshot = self.latest();
        let unsettled = matches!(snapshot.state, SessionState::Working | SessionState::Idle)
            && snapshot.obstacle == Some(Reason::NotSettled);
        unsettled.then(|| self.profile().timing.settle)
    }

    /// Marks the agent as exited. `why` becomes the snapshot's evidence.
    pub fn mark_exited(&self, why: &str) {
        self.publish(&mut self.watch_state(), Snapshot::without_screen(Reachability::Gone, why));
    }

    pub fn rename(&self, name: &str) -> Result<()> {
        if self.watch_state().name != name {
            self.context.store.rename_session(self.id, name)?;
            name.clone_into(&mut self.watch_state().name);
        }
        Ok(())
    }

    /// Calls [`Store::set_location`](crate::store::Store::set_location), unless the arguments are
    /// the same as in the last call. `list` calls this for every session, and a query for each
    /// would slow the command.
    pub fn set_location(&self, location: Location, only_update: bool) -> Result<()> {
        let call = (location, only_update);
        if self.watch_state().location.as_ref() != Some(&call) {
            self.context.store.set_location(self.id, &call.0, only_update)?;
            self.watch_state().location = Some(call);
        }
        Ok(())
    }

    /// Makes the next `rename` and `set_location` reach the store. Adopting or removing a session
    /// changes what the store holds for both, so the remembered values are out of date.
    pub fn forget_name_and_location(&self) {
        let mut watch_state = self.watch_state();
        watch_state.name.clear();
        watch_state.location = None;
    }

    /// The Unix second from which the pane may have had output that no capture has shown.
    pub(super) fn captured_until(&self) -> i64 {
        self.watch_state().captured
    }

    /// Returns whether the latest capture is still current. If so, classifies the capture again
    /// where time alone could change the state.
    ///
    /// `listing` is the pane's entry in the list of active panes, or `None` if the pane is not in
    /// that list.
    pub(super) fn is_capture_current(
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
        let at_rest = snapshot.state == SessionState::Idle
            && snapshot.obstacle.is_none()
            && !snapshot.typing
            && !self.needs_fast_poll();
        if !(at_rest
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
    pub(super) fn on_tmux_failure(&self, began: CaptureTime, why: &str) {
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
    pub(super) fn on_capture(&self, began: CaptureTime, mut pane: PaneState, capture: String) {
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
            self.evaluate(&mut watch_state, profile, began, pane, capture.into());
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

    fn publish(&self, watch_state: &mut WatchState, snapshot: Snapshot) {
        watch_state.half_drawn_since = None;
        if self.has_exited() {
            return;
        }
        self.store_state(watch_state, &snapshot);
        self.latest.send_if_modified(|latest| {
            let differs = snapshot.differs_from(latest);
            if differs || snapshot.capture != latest.capture {
                self.context.note_screen_change();
            }
            *latest = Arc::new(snapshot);
            differs
        });
    }

    /// Writes a changed state to the store, and returns whether the store is up to date. After a
    /// failure, the next capture tries again.
    fn store_state(&self, watch_state: &mut WatchState, snapshot: &Snapshot) -> bool {
        let dialog = snapshot.dialog.as_ref();
        let state = Some((snapshot.state, dialog.map(|dialog| dialog.id.clone())));
        if watch_state.stored != state
            && self.context.store.set_session_state(self.id, snapshot.state, dialog).is_ok()
        {
            watch_state.stored.clone_from(&state);
        }
        watch_state.stored == state
    }
}
