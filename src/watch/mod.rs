//! Keeps the state of each session current.
//!
//! Each tmux server has its own two loops, so a stopped server does not delay the others. `output`
//! captures a pane when the kernel reports its output, and `poll` asks tmux for the changes that
//! the kernel does not report. A delivery that cannot wait for the loops captures its pane
//! directly. All three publish their [`Snapshot`] in the same [`LiveSession`].

mod blocked_timer;
mod classify;
mod dialog;
mod limit;
mod live_session;
mod output;
mod poll;
mod snapshot;
pub mod stall_timer;
mod terminal_events;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use blocked_timer::BlockedTimer;
pub use live_session::{Awaited, CaptureTime, LiveSession, QueueHold};
pub use snapshot::Snapshot;

use self::terminal_events::TerminalEvents;
use crate::model::{AgentRun, PaneAddress, Result, SessionId};
use crate::runtime::Context;
use crate::tmux::{PaneListing, TmuxError};

pub struct Watcher {
    pub context: Arc<Context>,
    registry: Mutex<Registry>,
    terminal_events: Arc<TerminalEvents>,
}

#[derive(Default)]
struct Registry {
    sessions: BTreeMap<SessionId, Arc<LiveSession>>,
    /// The tmux servers whose loops are running, by socket.
    loops: HashMap<PathBuf, LoopWakers>,
}

/// The signals that wake the two loops of one tmux server.
#[derive(Clone, Default)]
struct LoopWakers {
    poll: Arc<Notify>,
    output: Arc<Notify>,
}

impl Watcher {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        Arc::new(Self { context, registry: Mutex::default(), terminal_events: Arc::default() })
    }

    fn registry(&self) -> parking_lot::MutexGuard<'_, Registry> {
        self.registry.lock()
    }

    /// Watches a stored session until its agent exits.
    pub fn watch(self: &Arc<Self>, id: SessionId, session: AgentRun) -> Result<Arc<LiveSession>> {
        let profile = self.context.settings().profiles.get(&session.profile)?;
        let mut registry = self.registry();
        let socket = session.pane.socket.clone();
        let wakers = registry.loops.entry(socket.clone()).or_insert_with(|| {
            let wakers = LoopWakers::default();
            tokio::spawn(Arc::clone(self).run_loops(socket, wakers.clone()));
            wakers
        });
        let (context, events) = (Arc::clone(&self.context), Arc::clone(&self.terminal_events));
        let live =
            Arc::new(LiveSession::new(context, id, session, profile, events, wakers.clone()));
        registry.sessions.insert(id, Arc::clone(&live));
        Ok(live)
    }

    async fn run_loops(self: Arc<Self>, socket: PathBuf, wakers: LoopWakers) {
        tokio::select! {
            () = poll::run(&self, &socket, &wakers.poll) => {}
            () = output::run(&self, &socket, &wakers.output) => {}
        }
    }

    /// Builds a session for an agent that has exited, to give access to its profile and transcript.
    /// The session is not watched.
    pub fn exited_session(&self, id: SessionId, session: AgentRun) -> Result<Arc<LiveSession>> {
        let profile = self.context.settings().profiles.get(&session.profile)?;
        let (context, events) = (Arc::clone(&self.context), Arc::clone(&self.terminal_events));
        let live = LiveSession::new(context, id, session, profile, events, LoopWakers::default());
        Ok(Arc::new(live.ended()))
    }

    /// Returns the sessions that have not exited.
    pub fn all(&self) -> Vec<Arc<LiveSession>> {
        self.registry().sessions.values().filter(|live| !live.has_exited()).cloned().collect()
    }

    /// Returns the session with this id, unless it has exited.
    pub fn get(&self, id: SessionId) -> Option<Arc<LiveSession>> {
        let live = self.registry().sessions.get(&id).cloned();
        live.filter(|live| !live.has_exited())
    }

    /// Returns the sessions on one tmux server that have not exited.
    pub fn on_server(&self, socket: &Path) -> Vec<Arc<LiveSession>> {
        let registry = self.registry();
        let here = |live: &&Arc<LiveSession>| live.run.pane.socket == socket && !live.has_exited();
        registry.sessions.values().filter(here).cloned().collect()
    }

    /// Returns the sessions in one pane that have not exited. If there are several, all but one are
    /// suspended.
    pub fn in_pane(&self, pane: &PaneAddress) -> Vec<Arc<LiveSession>> {
        let registry = self.registry();
        // Compare the pane id first, which cheaply rules out nearly every session.
        let here = |live: &&Arc<LiveSession>| {
            live.run.pane.id == pane.id && live.run.pane == *pane && !live.has_exited()
        };
        registry.sessions.values().filter(here).cloned().collect()
    }

    /// Updates the sessions on one tmux server from a listing of panes that was requested at
    /// `began`.
    pub async fn refresh_server(
        &self,
        socket: &Path,
        began: CaptureTime,
        listings: &[PaneListing],
    ) {
        let (tmux, sessions) = (self.context.tmux(socket), self.on_server(socket));
        poll::update(&tmux, &sessions, began, listings).await;
        // One capture cannot show whether a screen is still changing, so wait and capture again.
        let unsettled = sessions.iter().filter_map(|live| live.time_to_settle());
        if let Some(time) = unsettled.max() {
            tokio::time::sleep(time).await;
            poll::poll_once(&tmux, &sessions).await;
        }
    }

    /// Updates every session.
    pub async fn refresh_all(&self) {
        let sockets: Vec<_> = self.registry().loops.keys().cloned().collect();
        let poll_server = async |socket: &PathBuf| {
            poll::poll_once(&self.context.tmux(socket), &self.on_server(socket)).await
        };
        join_all(sockets.iter().map(poll_server)).await;
    }

    /// Updates the sessions of a tmux server that has not answered.
    pub fn on_tmux_failure(&self, socket: &Path, failure: &TmuxError) {
        poll::on_failure(&self.on_server(socket), CaptureTime::now(), failure);
    }

    /// Removes exited sessions, and returns whether this server still has a session. If not, also
    /// forgets the server's loops, which must then end.
    fn prune(&self, socket: &Path) -> bool {
        // `is_finished` may write to the store, and the store is never entered while the registry
        // is locked.
        let mut finished: Vec<_> =
            self.registry().sessions.values().filter(|live| live.has_exited()).cloned().collect();
        finished.retain(|live| live.is_finished());
        let mut registry = self.registry();
        registry.sessions.retain(|_, live| !finished.iter().any(|other| Arc::ptr_eq(other, live)));
        let any = registry.sessions.values().any(|live| live.run.pane.socket == socket);
        if !any {
            registry.loops.remove(socket);
        }
        any
    }
}
