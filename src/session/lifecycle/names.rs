//! Who holds a name, and who is at work on it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::OwnedMutexGuard;

use super::Lifecycle;
use crate::model::text::quoted;
use crate::model::{
    AgentRun, Error, ErrorKind, LifecycleState, MAX_NAME_BYTES, NamedSession, Result,
};
use crate::session::directory::retire_if_dead;

/// Held through a spawn, a resume, a stop or a removal, so that they come one after another.
pub type NameLock = OwnedMutexGuard<()>;

#[derive(Default)]
pub struct NameLocks {
    turns: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl NameLocks {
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
}

pub fn check(name: &str) -> Result<()> {
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(()),
        _ => Err(ErrorKind::Usage.because(format!("a name is 1 to {MAX_NAME_BYTES} bytes"))),
    }
}

pub fn taken(name: &str, holder: &str) -> Error {
    ErrorKind::Refused
        .because(format!("the name {name:?} is taken by {holder}, which is left as it is"))
        .hint("choose another name")
}

impl Lifecycle {
    /// Whether a spawn could take that name now.
    pub fn check_free(&self, name: &str) -> Result<()> {
        check(name).and_then(|()| self.dead_holder(name).map(drop))
    }

    /// Brings the state of the name's holder up to date, which the watcher does only every two seconds.
    pub(super) async fn look_at_holder(&self, name: &str) -> Result<()> {
        let session =
            self.context.store.named_session(name)?.and_then(|named_session| named_session.session);
        if let Some(live) = session.and_then(|id| self.watcher.get(id)) {
            live.refresh().await;
        }
        Ok(())
    }

    /// The earlier holder of a name, if there is one. It is an error if that one is alive.
    pub(super) fn dead_holder(&self, name: &str) -> Result<Option<NamedSession>> {
        let Some(named_session) = self.context.store.named_session(name)? else {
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
        let panes = self.context.tmux(&site.socket).marked(&named_session.tag()).await?;
        let occupied =
            panes.iter().find(|pane| !pane.dead && self.directory.agent_in(pane).is_some());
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
}
