//! One session under watch.

mod control_client;
mod evaluate;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::{Notify, watch};

use self::control_client::ControlClient;
use super::dialog::DialogTracker;
use super::limit::LimitTracker;
use super::{Reachability, Snapshot};
use crate::agent::Profile;
use crate::agent::transcript::{Format, Transcript};
use crate::model::{AgentRun, Location, Reason, Result, SessionId, SessionState};
use crate::process::{self, Liveness};
use crate::runtime::Context;
use crate::tmux::{InnerReader, PaneListing, PaneState, Tmux, TmuxError};

const NEXT_FRAME: Duration = Duration::from_millis(10);

pub struct LiveSession {
    pub id: SessionId,
    pub session: AgentRun,
    /// When this daemon began to watch it.
    pub since: Timestamp,
    transcript: Option<Transcript>,
    context: Arc<Context>,
    latest: watch::Sender<Arc<Snapshot>>,
    memory: Mutex<Memory>,
    fast_poll: AtomicUsize,
    holds: AtomicUsize,
    wake_loop: Arc<Notify>,
}

/// What one look leaves for the next.
struct Memory {
    profile: Arc<Profile>,
    /// When the latest published look began.
    looked: Option<Instant>,
    /// The latest capture shows all output from before this second.
    captured: i64,
    liveness: Liveness,
    /// What the store has it under, once we have told it.
    name: String,
    /// The arguments of the latest `set_location` that reached the store.
    location: Option<(Location, bool)>,
    same_since: Instant,
    /// Set while captures are held back as half drawn.
    torn_since: Option<Instant>,
    /// When the pane of the idle agent last changed its size.
    resized: Option<Instant>,
    status_seen: Option<Instant>,
    /// It has finished starting, or had its time for that.
    up: bool,
    control: ControlClient,
    dialog: DialogTracker,
    limit: LimitTracker,
    /// What the store has been told.
    stored: Option<(SessionState, Option<String>)>,
}

/// When a look began. A look that began before the latest published one is dropped.
#[derive(Clone, Copy)]
pub struct CaptureTime(Instant, i64);

impl CaptureTime {
    pub fn now() -> Self {
        Self(Instant::now(), Timestamp::now().as_second())
    }
}

/// While one is held, the session is looked at more often.
pub struct FastPoll(Arc<LiveSession>);

impl Drop for FastPoll {
    fn drop(&mut self) {
        self.0.fast_poll.fetch_sub(1, Ordering::Relaxed);
    }
}

/// While one is held, no message sets out.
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
        let unseen = Snapshot::blind(Reachability::Here, "it has not been looked at yet");
        Self {
            id,
            transcript: profile.transcript.open(&session),
            session,
            since: Timestamp::now(),
            context,
            latest: watch::Sender::new(Arc::new(unseen)),
            memory: Mutex::new(Memory {
                profile,
                looked: None,
                captured: 0,
                liveness: Liveness::Foreground,
                name: String::new(),
                location: None,
                same_since: Instant::now(),
                torn_since: None,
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

    /// The store may have a later run under this id, so it is told nothing.
    pub(super) fn ended(self) -> Self {
        self.latest
            .send_replace(Arc::new(Snapshot::blind(Reachability::Gone, "its agent has exited")));
        self
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn tmux(&self) -> Tmux {
        self.context.tmux(&self.session.pane.socket)
    }

    /// The profile as last reloaded, or as it was if the user has removed it.
    pub fn profile(&self) -> Arc<Profile> {
        let reloaded = self.context.settings().profiles.get(&self.session.profile);
        reloaded.unwrap_or_else(|_| Arc::clone(&self.memory().profile))
    }

    /// `None` where the agent's records are out of reach, or it or its profile has turned them off.
    pub fn transcript(&self) -> Option<&Transcript> {
        let is_on = |records: &&Transcript| {
            self.profile().transcript != Format::None && records.is_recording()
        };
        self.transcript.as_ref().filter(is_on)
    }

    /// The latest look.
    pub fn latest(&self) -> Arc<Snapshot> {
        Arc::clone(&self.latest.borrow())
    }

    /// Wakes when a look finds something that a delivery could act on.
    pub fn changes(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.latest.subscribe()
    }

    pub fn has_exited(&self) -> bool {
        self.latest.borrow().presence == Reachability::Gone
    }

    /// Whether the store knows of its exit too.
    pub(super) fn is_finished(&self) -> bool {
        self.has_exited() && self.record(&mut self.memory(), &self.latest())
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

    /// Takes a person's word that its limit is over.
    pub fn lift_limit(&self) {
        self.memory().limit.lift(Timestamp::now());
    }

    /// Takes in that the turn of a message that was pasted then has ended in an error.
    pub fn turn_failed(&self, pasted: Timestamp) {
        let retry = self.context.settings().config.health.limit_retry;
        self.memory().limit.relapse(pasted, Timestamp::now(), retry);
    }

    /// Takes in that someone else's text has appeared beside or in the place of a message's.
    pub fn note_foreign_text(&self) {
        if self.latest().pane.as_ref().is_some_and(|pane| pane.has_control_client) {
            self.memory().control.note_key();
        }
    }

    /// Looks now.
    pub async fn refresh(&self) -> Arc<Snapshot> {
        self.capture().await;
        while self.memory().torn_since.is_some() {
            tokio::time::sleep(NEXT_FRAME).await;
            self.capture().await;
        }
        self.latest()
    }

    async fn capture(&self) {
        let began = CaptureTime::now();
        let tmux = self.tmux();
        match tmux.capture(&[self.session.pane.id]).await.map(|mut all| all.pop()) {
            Ok(Some((pane, capture))) => self.saw(began, pane, capture),
            Ok(None) | Err(TmuxError::Command(_)) => match tmux.panes().await {
                Ok(panes) if !panes.iter().any(|pane| pane.address == self.session.pane) => {
                    self.mark_exited("its pane is gone");
                }
                _ => self.missed(began, "tmux could not capture the pane"),
            },
            Err(failure) => self.missed(began, &failure.to_string()),
        }
    }

    /// Looks until the screen has had its time to settle, where the state depends on that.
    pub async fn refresh_until_settled(&self) -> Arc<Snapshot> {
        let snapshot = self.refresh().await;
        let Some(time) = self.time_to_settle() else {
            return snapshot;
        };
        tokio::time::sleep(time).await;
        self.refresh().await
    }

    /// Set where it is not ready only because its screen has not stood for long enough.
    pub(super) fn time_to_settle(&self) -> Option<Duration> {
        let snapshot = self.latest();
        let unsettled = matches!(snapshot.state, SessionState::Working | SessionState::Idle)
            && snapshot.obstacle == Some(Reason::NotSettled);
        unsettled.then(|| self.profile().timing.settle)
    }

    /// Ends the session.
    pub fn mark_exited(&self, why: &str) {
        self.publish(&mut self.memory(), Snapshot::blind(Reachability::Gone, why));
    }

    pub fn rename(&self, name: &str) -> Result<()> {
        if self.memory().name != name {
            self.context.store.rename_session(self.id, name)?;
            name.clone_into(&mut self.memory().name);
        }
        Ok(())
    }

    /// Calls [`Store::set_location`](crate::store::Store::set_location), unless the arguments are those of
    /// the last call. `list` comes here for every session, and a query for each would slow the command.
    pub fn set_location(&self, location: Location, only_update: bool) -> Result<()> {
        let call = (location, only_update);
        if self.memory().location.as_ref() != Some(&call) {
            self.context.store.set_location(self.id, &call.0, only_update)?;
            self.memory().location = Some(call);
        }
        Ok(())
    }

    /// Makes the next `rename` and `set_location` reach the store. Adopting or removing a session changes
    /// what the store holds for both, so the remembered values are out of date.
    pub fn forget_name_and_location(&self) {
        let mut memory = self.memory();
        memory.name.clear();
        memory.location = None;
    }

    /// The second from which on its pane may have had output that we have not seen.
    pub(super) fn current_until(&self) -> i64 {
        self.memory().captured
    }

    /// Whether the latest capture still holds, and if so, judges it again where time alone could
    /// change that. `place` is its pane in a listing, unless the pane has not stirred.
    pub(super) fn still_holds(&self, began: CaptureTime, place: Option<&PaneListing>) -> bool {
        let (liveness, profile) = (self.liveness(), self.profile());
        let mut memory = self.memory();
        let snapshot = self.latest();
        let same = |seen: &&PaneState| match place {
            Some(place) => {
                place.output_at < memory.captured
                    && (&place.address, &place.session, place.holds())
                        == (&seen.address, &seen.session, seen.holds())
            }
            None => seen.holds() == [false; 3],
        };
        let Some(pane) =
            snapshot.pane.as_ref().filter(same).filter(|_| liveness == memory.liveness)
        else {
            return false;
        };
        memory.captured = memory.captured.max(began.1);
        let at_rest = snapshot.state == SessionState::Idle
            && snapshot.obstacle.is_none()
            && !snapshot.typing
            && !self.needs_fast_poll();
        if !(at_rest
            && Arc::ptr_eq(&profile, &memory.profile)
            && self.record(&mut memory, &snapshot))
        {
            self.evaluate(&mut memory, profile, began, pane.clone(), Arc::clone(&snapshot.capture));
        }
        true
    }

    /// tmux gave no answer, which proves nothing unless a process is dead.
    pub(super) fn missed(&self, began: CaptureTime, why: &str) {
        if process::liveness(self.session.process) == Liveness::Dead {
            self.mark_exited("its process has ended");
        } else if !process::exists(self.session.pane.server_pid) {
            self.mark_exited("its tmux server has ended");
        } else if let Some(mut memory) = self.claim(began) {
            let snapshot = Snapshot::blind(Reachability::Held(Reason::TmuxUnreachable), why);
            self.publish(&mut memory, snapshot);
        }
    }

    /// Takes in what tmux said.
    pub(super) fn saw(&self, began: CaptureTime, mut pane: PaneState, capture: String) {
        let agent = self.session.process;
        let group = process::relayed_group(agent, self.session.pane.pid);
        pane.inner_reader = group.map(|group| InnerReader { pid: agent.pid, group });
        // After the capture, since a dead agent's last screen stays on display.
        let liveness = self.liveness();
        if pane.address != self.session.pane {
            return self.mark_exited("its pane is gone");
        } else if pane.dead || liveness == Liveness::Dead {
            return self.mark_exited("its process has ended");
        }
        let profile = self.profile();
        if let Some(mut memory) = self.claim(began) {
            (memory.captured, memory.liveness) = (began.1, liveness);
            self.evaluate(&mut memory, profile, began, pane, capture.into());
        }
    }

    fn liveness(&self) -> Liveness {
        process::liveness_in_pane(self.session.process, self.session.pane.pid)
    }

    fn claim(&self, began: CaptureTime) -> Option<MutexGuard<'_, Memory>> {
        let mut memory = self.memory();
        (memory.looked <= Some(began.0)).then(|| {
            memory.looked = Some(began.0);
            memory
        })
    }

    fn publish(&self, memory: &mut Memory, snapshot: Snapshot) {
        memory.torn_since = None;
        if self.has_exited() {
            return;
        }
        self.record(memory, &snapshot);
        self.latest.send_if_modified(|latest| {
            let differs = snapshot.differs_from(latest);
            if differs || snapshot.capture != latest.capture {
                self.context.note_screen_change();
            }
            *latest = Arc::new(snapshot);
            differs
        });
    }

    /// Tells the store of a new state. If that fails, the next look tries again.
    fn record(&self, memory: &mut Memory, snapshot: &Snapshot) -> bool {
        let dialog = snapshot.dialog.as_ref();
        let state = Some((snapshot.state, dialog.map(|dialog| dialog.id.clone())));
        if memory.stored != state
            && self.context.store.set_session_state(self.id, snapshot.state, dialog).is_ok()
        {
            memory.stored.clone_from(&state);
        }
        memory.stored == state
    }
}
