//! Gives a session another name.

use std::sync::Arc;

use super::{Lifecycle, names, requested_by};
use crate::model::text::quoted;
use crate::model::{
    ErrorKind, EventKind, EventOutcome, LifecycleState, NamedSession, PaneAddress, Result,
    random_word, slug,
};
use crate::store::NewEvent;
use crate::tmux::{self, PaneListing};
use crate::watch::LiveSession;

impl Lifecycle {
    /// Renames a session, whether or not its agent runs. The session keeps its id, and so its
    /// queue, its conversation and its jobs. An agent that has no name of its own is adopted.
    pub async fn rename(&self, live: &Arc<LiveSession>, name: &str, requester: &str) -> Result<()> {
        names::check(name)?;
        let store = &self.context.store;
        if let Some(ticket) = store.aliased(name)? {
            return Err(names::taken(name, &format!("the ticket {ticket}")));
        }
        self.check_no_other_pane_named(name, &live.run.pane).await?;
        let Some(old) = store.require_session(live.id)?.named_session.map(|old| old.name) else {
            return self.adopt(live, name, false).await;
        };
        if old == name {
            return Ok(());
        }
        let _name_locks = self.names.lock_both(&old, name).await;
        let named_session = store.require_named_session(&old)?;
        if named_session.session != Some(live.id) {
            return Err(ErrorKind::Refused
                .because(format!("another session has just taken the name {old:?}")));
        }
        self.check_renamable(&named_session, name).await?;

        // Rename the tmux session before the stored session. If the daemon crashes between the two
        // steps, the store still has the old name, so the command can be repeated.
        self.rename_tmux_session(&named_session, name).await?;
        store.rename_named_session(&named_session, name)?;
        live.forget_name_and_location();
        if !live.has_exited() {
            live.refresh().await;
        }
        let why = requested_by(format!("the session was called {old} before"), requester);
        let renamed = EventOutcome::Renamed;
        self.context.log(live.id, &NewEvent::action(EventKind::Rename, renamed, renamed, why));
        Ok(())
    }

    /// Fails if `name` is a tmux target for a pane outside the session's own tmux session. A pane
    /// of a session that has this name is left to `check_renamable`, which gives a better hint.
    async fn check_no_other_pane_named(&self, name: &str, own: &PaneAddress) -> Result<()> {
        if self.context.store.named_session(name)?.is_some() {
            return Ok(());
        }
        let panes = self.directory.panes_if_any(&own.socket).await?;
        let matched = tmux::matching(&panes, name);
        match matched.iter().find(|pane| !pane.dead) {
            Some(pane) if matched.iter().all(|pane| pane.address != *own) => {
                let holder = format!("the tmux pane {} ({})", pane.address.id, pane.target());
                Err(names::taken(name, &holder))
            }
            _ => self.check_no_agent_named(name, own).await,
        }
    }

    async fn check_renamable(&self, named_session: &NamedSession, name: &str) -> Result<()> {
        let (old, store) = (&named_session.name, &self.context.store);
        if store.aliased(old)?.is_some_and(|ticket| ticket == *old) {
            return Err(ErrorKind::Refused.because(format!(
                "{old} works on a ticket, which finds the session by that name; nothing was changed"
            )));
        }
        if named_session.lifecycle == LifecycleState::Spawning {
            return Err(ErrorKind::Refused
                .because(format!("{old} is still being spawned"))
                .hint("try again when `ackmux spawn` has finished"));
        }
        self.refresh_name_holder(name).await?;
        match self.exited_name_holder(name)? {
            None => Ok(()),
            Some(_) => Err(names::taken(name, "a session that has exited").hint(format!(
                "`ackmux rm {}` removes that session and frees the name",
                quoted(name)
            ))),
        }
    }

    /// Renames the tmux session that `spawn` has opened, unless a person has renamed it since. The
    /// tmux session around a window or a split is the user's own, and keeps its name.
    async fn rename_tmux_session(&self, named_session: &NamedSession, name: &str) -> Result<()> {
        let Some(site) = named_session.site.as_ref().filter(|site| site.placement.is_none()) else {
            return Ok(());
        };
        let tmux = self.context.tmux(&site.socket);
        let panes = tmux.panes_with_tag(&named_session.process_tag()).await?;
        // If tmux had a session of that name already, ackmux has added `-` and four characters.
        let old = slug(&named_session.name);
        let has_old_name = |pane: &&PaneListing| {
            let rest = pane.session.strip_prefix(&old);
            rest.is_some_and(|rest| rest.is_empty() || (rest.starts_with('-') && rest.len() == 5))
        };
        let Some(pane) = panes.iter().find(has_old_name) else {
            return Ok(());
        };
        match tmux.rename_session(&pane.address, &slug(name)).await {
            Err(failure) if failure.is_duplicate_session() => {
                let unique = format!("{}-{}", slug(name), random_word(4));
                Ok(tmux.rename_session(&pane.address, &unique).await?)
            }
            other => Ok(other?),
        }
    }
}
