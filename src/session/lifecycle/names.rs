//! Locks session names, and checks whether a name is free.

use super::Lifecycle;
use crate::model::text::quoted;
use crate::model::{
    AgentRun, Error, ErrorKind, LifecycleState, MAX_NAME_BYTES, NamedSession, PaneAddress, Result,
    SessionId,
};
use crate::runtime::NameLock;
use crate::session::directory::mark_exited_if_dead;
use crate::tmux::PaneListing;

pub fn check(name: &str) -> Result<()> {
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(()),
        _ => {
            Err(ErrorKind::Usage
                .because(format!("a name must be 1 to {MAX_NAME_BYTES} bytes long")))
        }
    }
}

pub fn taken(name: &str, holder: &str) -> Error {
    ErrorKind::Refused
        .because(format!("the name {name:?} is taken by {holder}; nothing was changed"))
        .hint("choose another name")
}

impl Lifecycle {
    /// Locks a session's name and returns that name. The session may be renamed during the wait for
    /// the lock, and then its new name is locked instead.
    pub(super) async fn lock_session(&self, id: SessionId) -> Result<(String, NameLock)> {
        loop {
            let name = self.context.store.require_session(id)?.name;
            let lock = self.names.lock_name(&name).await;
            if self.context.store.require_session(id)?.name == name {
                return Ok((name, lock));
            }
        }
    }

    /// Fails if `name` is a tmux target that matches an agent in another pane than `own`.
    pub(super) async fn check_no_agent_named(&self, name: &str, own: &PaneAddress) -> Result<()> {
        let panes = self.directory.panes_if_any(&own.socket).await?;
        let is_rival =
            |pane: &&PaneListing| self.directory.agent_in(pane).is_some_and(|run| run.pane != *own);
        match self.directory.panes_named(&panes, name)?.into_iter().find(is_rival) {
            Some(other) => Err(taken(name, &format!("the agent in {}", other.address.id))),
            None => Ok(()),
        }
    }

    /// Fails unless a spawn could take this name now.
    pub fn check_name_free(&self, name: &str) -> Result<()> {
        check(name).and_then(|()| self.exited_name_holder(name).map(drop))
    }

    /// Refreshes the session that has this name. The watcher does so only every two seconds.
    pub(super) async fn refresh_name_holder(&self, name: &str) -> Result<()> {
        let session =
            self.context.store.named_session(name)?.and_then(|named_session| named_session.session);
        if let Some(live) = session.and_then(|id| self.watcher.get(id)) {
            live.refresh().await;
        }
        Ok(())
    }

    /// Returns the exited session that has this name, if any. Fails if the name belongs to a
    /// session that is running or being spawned.
    pub(super) fn exited_name_holder(&self, name: &str) -> Result<Option<NamedSession>> {
        let Some(named_session) = self.context.store.named_session(name)? else {
            return Ok(None);
        };
        let live = named_session.session.and_then(|id| self.watcher.get(id));
        match live.filter(|live| !mark_exited_if_dead(live)) {
            Some(live) => {
                let AgentRun { profile, pane, .. } = &live.run;
                let error = taken(name, &format!("the {profile} in {}", pane.id));
                Err(error.hint(format!(
                    "`ackmux attach {0}` shows that session, and `ackmux stop {0}` ends it",
                    quoted(name)
                )))
            }
            None if named_session.lifecycle == LifecycleState::Spawning => {
                Err(taken(name, "a spawn that is under way"))
            }
            None => Ok(Some(named_session)),
        }
    }

    /// Fails if an agent is running in the pane of an exited session. A wrapper script may have
    /// restarted the agent without ackmux knowing.
    pub(super) async fn check_vacant(&self, named_session: &NamedSession) -> Result<()> {
        let Some(site) = &named_session.site else {
            return Ok(());
        };
        let panes =
            self.context.tmux(&site.socket).panes_with_tag(&named_session.process_tag()).await?;
        let occupied =
            panes.iter().find(|pane| !pane.dead && self.directory.agent_in(pane).is_some());
        occupied.map_or(Ok(()), |pane| {
            Err(ErrorKind::Refused
                .because(format!(
                    "an agent is running in the pane of {}, {}",
                    named_session.name, pane.address.id
                ))
                .hint(format!(
                    "`ackmux resume {0}` links that agent to the session again, and `ackmux stop {0}` ends it",
                    quoted(&named_session.name)
                )))
        })
    }
}
