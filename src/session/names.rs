//! Who holds a name, and who is at work on it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::OwnedMutexGuard;

use super::Sessions;
use crate::model::text::quoted;
use crate::model::{
    AgentRun, Error, ErrorKind, LifecycleState, MARK_VARIABLE, MAX_NAME_BYTES, NamedSession,
    Result, SessionId,
};
use crate::process::{self, Liveness, Process};
use crate::tmux::{self, PaneListing, TmuxError};
use crate::watch::LiveSession;

/// Held through a spawn, a resume, a stop or a removal, so that they come one after another.
pub type NameLock = OwnedMutexGuard<()>;

#[derive(Default)]
pub struct Names {
    turns: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    /// The marks of agents that have been started, and have no session yet.
    expected: Mutex<HashSet<String>>,
    /// When `--agent` last named the profile of a session, for a message that was yet to be stored.
    declared: Mutex<HashMap<SessionId, Timestamp>>,
}

/// While one is held, an agent with that mark is not taken for one that a person has started.
pub struct Expectation<'a>(&'a Names, String);

impl Drop for Expectation<'_> {
    fn drop(&mut self) {
        self.0.expected.lock().expect("no panic holds this lock").remove(&self.1);
    }
}

impl Names {
    fn lock(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = self.turns.lock().expect("no panic holds this lock");
        turns.retain(|_, lock| lock.strong_count() > 0);
        let lock = turns.get(name).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(name.to_owned(), Arc::downgrade(&lock));
        lock
    }

    pub async fn lock_name(&self, name: &str) -> NameLock {
        self.lock(name).lock_owned().await
    }

    pub fn try_lock_name(&self, name: &str) -> Option<NameLock> {
        self.lock(name).try_lock_owned().ok()
    }

    pub fn expect(&self, mark: String) -> Expectation<'_> {
        self.expected.lock().expect("no panic holds this lock").insert(mark.clone());
        Expectation(self, mark)
    }

    pub fn note_declared(&self, id: SessionId) {
        let mut declared = self.declared.lock().expect("no panic holds this lock");
        declared.retain(|_, at| is_recent(*at));
        declared.insert(id, Timestamp::now());
    }

    pub fn declared_lately(&self, id: SessionId) -> Option<Timestamp> {
        let declared = self.declared.lock().expect("no panic holds this lock");
        declared.get(&id).copied().filter(|at| is_recent(*at))
    }

    pub fn is_expected(&self, session: &AgentRun) -> bool {
        let expected = self.expected.lock().expect("no panic holds this lock");
        let mark = || Process::of(session.process)?.variable(MARK_VARIABLE)?.into_string().ok();
        !expected.is_empty() && mark().is_some_and(|mark| expected.contains(&mark))
    }
}

/// A `send` that has stored no message after this long has failed.
fn is_recent(declared: Timestamp) -> bool {
    Timestamp::now().duration_since(declared) < SignedDuration::from_secs(5)
}

pub fn check(name: &str) -> Result<()> {
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(()),
        _ => Err(ErrorKind::Usage.because(format!("a name is 1 to {MAX_NAME_BYTES} bytes"))),
    }
}

/// Ends a session whose agent or tmux server has died, and returns whether it has. A daemon that has
/// just started watches every stored session, and has looked at none.
pub fn retire_if_dead(live: &LiveSession) -> bool {
    if process::liveness(live.session.process) == Liveness::Dead {
        live.mark_exited("its process has ended");
    } else if !process::exists(live.session.pane.server_pid) {
        live.mark_exited("its tmux server has ended");
    }
    live.has_exited()
}

pub fn taken(name: &str, holder: &str) -> Error {
    ErrorKind::Refused
        .because(format!("the name {name:?} is taken by {holder}, which is left as it is"))
        .hint("choose another name")
}

impl Sessions {
    pub fn named_session(&self, name: &str) -> Result<NamedSession> {
        self.store().named_session(name)?.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("no session has been spawned or adopted as {name:?}"))
                .hint("`ackmux list` shows the sessions; `ackmux adopt` names one that was started by hand")
        })
    }

    /// Whether a spawn could take that name now.
    pub fn check_free(&self, name: &str) -> Result<()> {
        check(name).and_then(|()| self.dead_holder(name).map(drop))
    }

    /// Brings the state of the name's holder up to date, which the watcher does only every two seconds.
    pub(super) async fn look_at_holder(&self, name: &str) -> Result<()> {
        let session =
            self.store().named_session(name)?.and_then(|named_session| named_session.session);
        if let Some(live) = session.and_then(|id| self.watcher.get(id)) {
            live.refresh().await;
        }
        Ok(())
    }

    /// The earlier holder of a name, if there is one. It is an error if that one is alive.
    pub(super) fn dead_holder(&self, name: &str) -> Result<Option<NamedSession>> {
        let Some(named_session) = self.store().named_session(name)? else {
            return Ok(None);
        };
        let live = named_session.session.and_then(|id| self.watcher.get(id));
        match live.filter(|live| !retire_if_dead(live)) {
            Some(live) => {
                let AgentRun { profile, pane, .. } = &live.session;
                let error = taken(name, &format!("the {profile} in {}", pane.id));
                Err(error.hint(format!(
                    "`ackmux attach {0}` shows it, `ackmux stop {0}` ends it",
                    quoted(name)
                )))
            }
            None if named_session.course == LifecycleState::Spawning => {
                Err(taken(name, "a spawn that is under way"))
            }
            None => Ok(Some(named_session)),
        }
    }

    /// A wrapper may have started its agent again, which is then no run that we know.
    pub(super) async fn check_vacant(&self, named_session: &NamedSession) -> Result<()> {
        let Some(site) = &named_session.site else {
            return Ok(());
        };
        let panes = self.context().tmux(&site.socket).marked(&named_session.tag()).await?;
        let occupied = panes.iter().find(|pane| !pane.dead && self.agent_in(pane).is_some());
        occupied.map_or(Ok(()), |pane| {
            Err(ErrorKind::Refused
                .because(format!(
                    "an agent is running in the pane of {}, {}",
                    named_session.name, pane.address.id
                ))
                .hint(format!(
                    "`ackmux resume {0}` takes it up, `ackmux stop {0}` ends it",
                    quoted(&named_session.name)
                )))
        })
    }

    /// The live panes that a name would mean as a tmux target, but for those of named sessions.
    pub(super) fn panes_named<'a>(
        &self,
        panes: &'a [PaneListing],
        name: &str,
    ) -> Result<Vec<&'a PaneListing>> {
        let mut namesakes = Vec::new();
        for pane in tmux::matching(panes, name).into_iter().filter(|pane| !pane.dead) {
            let known = self.watcher.in_pane(&pane.address);
            if !known.first().map_or(Ok(false), |live| self.store().is_named(live.id))? {
                namesakes.push(pane);
            }
        }
        Ok(namesakes)
    }

    /// The panes of a server that may have yet to be started.
    pub(super) async fn panes_if_any(&self, socket: &Path) -> Result<Vec<PaneListing>> {
        match self.panes(socket).await {
            Err(failure @ TmuxError::NoServer(_)) => {
                self.watcher.lost(socket, &failure);
                // A new server would take the socket's path, and this one could never be reached again.
                match self.watcher.on(socket).first() {
                    Some(live) => Err(ErrorKind::Tmux
                        .because(format!(
                            "the tmux server of {} is running, but has lost its socket",
                            socket.display()
                        ))
                        .hint(format!(
                            "`kill -USR1 {}` has it make a new one",
                            live.session.pane.server_pid
                        ))),
                    None => Ok(Vec::new()),
                }
            }
            Err(failure) if failure.is_exit() => Ok(Vec::new()),
            other => Ok(other?),
        }
    }
}
