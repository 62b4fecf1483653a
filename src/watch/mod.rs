//! Keeping each session's state current.
//!
//! Each tmux server has one loop, so a stopped server delays no other. A delivery that cannot
//! wait for the loop takes a look of its own, and both publish to the same place.

mod blocked_timer;
mod classify;
mod dialog;
mod limit;
mod live_session;
mod poll;
mod snapshot;
pub mod stall_timer;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use tokio::sync::Notify;

pub use blocked_timer::BlockedTimer;
pub use live_session::{CaptureTime, FastPoll, LiveSession, QueueHold};
pub use snapshot::{Reachability, Snapshot};

use crate::model::{AgentRun, PaneAddress, Result, SessionId};
use crate::runtime::Context;
use crate::tmux::{PaneListing, TmuxError};

pub struct Watcher {
    pub context: Arc<Context>,
    registry: Mutex<Registry>,
}

#[derive(Default)]
struct Registry {
    sessions: BTreeMap<SessionId, Arc<LiveSession>>,
    /// Wakes the loop of the server at that socket.
    loops: HashMap<PathBuf, Arc<Notify>>,
}

impl Watcher {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        let registry = Mutex::default();
        Arc::new(Self { context, registry })
    }

    fn registry(&self) -> std::sync::MutexGuard<'_, Registry> {
        self.registry.lock().expect("no panic holds this lock")
    }

    /// Watches a stored session until it exits.
    pub fn watch(self: &Arc<Self>, id: SessionId, session: AgentRun) -> Result<Arc<LiveSession>> {
        let profile = self.context.settings().profiles.get(&session.profile)?;
        let mut registry = self.registry();
        let socket = session.pane.socket.clone();
        let wake = registry.loops.entry(socket.clone()).or_insert_with(|| {
            let wake = Arc::new(Notify::new());
            tokio::spawn(poll::run(Arc::clone(self), socket, Arc::clone(&wake)));
            wake
        });
        let context = Arc::clone(&self.context);
        let live = Arc::new(LiveSession::new(context, id, session, profile, Arc::clone(wake)));
        registry.sessions.insert(id, Arc::clone(&live));
        Ok(live)
    }

    /// A session whose agent has exited, for the sake of its profile and its records.
    pub fn ended(&self, id: SessionId, session: AgentRun) -> Result<Arc<LiveSession>> {
        let profile = self.context.settings().profiles.get(&session.profile)?;
        Ok(Arc::new(
            LiveSession::new(Arc::clone(&self.context), id, session, profile, Arc::default())
                .ended(),
        ))
    }

    /// The sessions that have not exited.
    pub fn all(&self) -> Vec<Arc<LiveSession>> {
        self.registry().sessions.values().filter(|live| !live.has_exited()).cloned().collect()
    }

    /// A session that has not exited.
    pub fn get(&self, id: SessionId) -> Option<Arc<LiveSession>> {
        let live = self.registry().sessions.get(&id).cloned();
        live.filter(|live| !live.has_exited())
    }

    /// The sessions on one server that have not exited.
    pub fn on(&self, socket: &Path) -> Vec<Arc<LiveSession>> {
        let registry = self.registry();
        let here = |w: &&Arc<LiveSession>| w.session.pane.socket == socket && !w.has_exited();
        registry.sessions.values().filter(here).cloned().collect()
    }

    /// The sessions in one pane that have not exited. All but one are suspended.
    pub fn in_pane(&self, pane: &PaneAddress) -> Vec<Arc<LiveSession>> {
        let registry = self.registry();
        // The id alone rules out nearly all, at little cost.
        let here = |w: &&Arc<LiveSession>| {
            w.session.pane.id == pane.id && w.session.pane == *pane && !w.has_exited()
        };
        registry.sessions.values().filter(here).cloned().collect()
    }

    /// Brings the sessions on one server up to date, from a listing that was asked for at `began`.
    pub async fn refresh_server(&self, socket: &Path, began: CaptureTime, places: &[PaneListing]) {
        let (tmux, sessions) = (self.context.tmux(socket), self.on(socket));
        poll::update(&tmux, &sessions, began, places).await;
        // A screen that is seen for the first time cannot yet be told from one that is changing.
        let unsettled = sessions.iter().filter_map(|live| live.time_to_settle());
        if let Some(time) = unsettled.max() {
            tokio::time::sleep(time).await;
            poll::once(&tmux, &sessions).await;
        }
    }

    /// Brings every session up to date.
    pub async fn refresh_all(&self) {
        let sockets: Vec<_> = self.registry().loops.keys().cloned().collect();
        let sweep =
            async |socket: &PathBuf| poll::once(&self.context.tmux(socket), &self.on(socket)).await;
        join_all(sockets.iter().map(sweep)).await;
    }

    /// Takes in that a server has not answered.
    pub fn lost(&self, socket: &Path, failure: &TmuxError) {
        poll::lost(&self.on(socket), CaptureTime::now(), failure);
    }

    /// Forgets exited sessions. Returns false, and forgets the loop, if the server has none left.
    fn keeps(&self, socket: &Path) -> bool {
        // That may write to the store, which is never entered from under this lock.
        let mut finished: Vec<_> =
            self.registry().sessions.values().filter(|live| live.has_exited()).cloned().collect();
        finished.retain(|live| live.is_finished());
        let mut registry = self.registry();
        registry.sessions.retain(|_, live| !finished.iter().any(|other| Arc::ptr_eq(other, live)));
        let any = registry.sessions.values().any(|w| w.session.pane.socket == socket);
        if !any {
            registry.loops.remove(socket);
        }
        any
    }
}
