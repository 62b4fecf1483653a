//! One watched session, with its latest snapshot.

mod capture;
mod control_client;
mod evaluate;
mod redraw;
mod schedule;
mod transcript;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

pub use self::capture::CaptureTime;
use self::control_client::ControlClient;
use self::redraw::RedrawTimer;
use self::schedule::Schedule;
use self::transcript::SessionTranscript;
use super::dialog::DialogTracker;
use super::limit::LimitTracker;
use super::terminal_events::{TerminalEvents, TerminalWatch};
use super::{LoopWakers, Snapshot};
use crate::agent::Profile;
use crate::agent::transcript::{Status, Transcript};
use crate::model::{AgentRun, Location, Reachability, Result, SessionId, SessionState};
use crate::process::Liveness;
use crate::runtime::Context;
use crate::tmux::Tmux;

pub struct LiveSession {
    pub id: SessionId,
    pub run: AgentRun,
    /// When this daemon began to watch the session.
    pub since: Timestamp,
    transcript: SessionTranscript,
    context: Arc<Context>,
    latest: watch::Sender<Arc<Snapshot>>,
    watch_state: Mutex<WatchState>,
    terminal: TerminalWatch,
    /// How many `Awaited` guards exist.
    waiters: AtomicUsize,
    holds: AtomicUsize,
    wakers: LoopWakers,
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
    /// What the agent's status file said at the latest evaluation.
    status: Option<Status>,
    status_seen: Option<Instant>,
    /// The agent has finished starting, or `timing.start_up` has passed.
    up: bool,
    control: ControlClient,
    dialog: DialogTracker,
    limit: LimitTracker,
    redraw: RedrawTimer,
    schedule: Schedule,
    /// The state and the dialog id that were last written to the store.
    stored: Option<(SessionState, Option<String>)>,
}

/// While this guard exists, something is waiting for the session to change, so the watcher looks at
/// the session more often.
pub struct Awaited(Arc<LiveSession>);

impl Drop for Awaited {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, Ordering::Relaxed);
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
        terminal_events: Arc<TerminalEvents>,
        wakers: LoopWakers,
    ) -> Self {
        let unseen =
            Snapshot::without_screen(Reachability::Reachable, "the pane has not been captured yet");
        Self {
            id,
            transcript: SessionTranscript::open(&profile, &session),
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
                status: None,
                status_seen: None,
                up: false,
                control: ControlClient::default(),
                dialog: DialogTracker::default(),
                limit: LimitTracker::default(),
                redraw: RedrawTimer::default(),
                schedule: Schedule::default(),
                stored: None,
            }),
            terminal: TerminalWatch::new(terminal_events, Arc::clone(&wakers.output)),
            waiters: AtomicUsize::new(0),
            holds: AtomicUsize::new(0),
            wakers,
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
        self.transcript_under(&self.profile())
    }

    fn transcript_under(&self, profile: &Profile) -> Option<&Transcript> {
        if let Some(root) = self.transcript.follow(profile, &self.run) {
            // A resume needs the root after the process has gone.
            if let Err(error) =
                self.context.store.set_records_root(self.id, self.run.process, &root)
            {
                tracing::warn!(session = self.id.0, "cannot store the transcript's place: {error}");
            }
        }
        self.transcript
            .get()
            .filter(|records| !profile.transcript.is_none() && records.is_recording())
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

    pub fn mark_awaited(self: &Arc<Self>) -> Awaited {
        if self.waiters.fetch_add(1, Ordering::Relaxed) == 0 {
            self.wakers.poll.notify_one();
            self.wakers.output.notify_one();
        }
        Awaited(Arc::clone(self))
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.waiters.load(Ordering::Relaxed) > 0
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

    /// Whether `target` is the session's pane id, or the name that `rename` last gave the session.
    pub fn is_called(&self, target: &str) -> bool {
        self.watch_state().name == target || target.parse().is_ok_and(|id| self.run.pane.id == id)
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
        if let Some(dialog) = dialog.filter(|_| watch_state.stored.is_none()) {
            // If this fails, the dialog only counts as having opened now.
            let _ = self.context.store.update_dialog_id(self.id, dialog);
        }
        if watch_state.stored != state
            && self.context.store.set_session_state(self.id, snapshot.state, dialog).is_ok()
        {
            watch_state.stored.clone_from(&state);
        }
        watch_state.stored == state
    }
}
