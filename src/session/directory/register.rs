//! Stores an agent as a session, names that session and starts watching it.

use std::sync::Arc;

use parking_lot::MutexGuard;

use super::Directory;
use super::discover::liveness_of;
use super::pending::ExpectedAgent;
use crate::model::{AgentRun, ErrorKind, Location, Result};
use crate::process::Liveness;
use crate::tmux::{self, PaneListing};
use crate::watch::LiveSession;

impl Directory {
    /// Keeps every other task from registering a session while the guard lives.
    pub(in crate::session) fn lock_registration(&self) -> MutexGuard<'_, ()> {
        self.registration.lock()
    }

    /// Hides the agent with this tag from discovery while the guard lives, because a spawn or a
    /// resume is about to register that agent under its name.
    pub(in crate::session) fn expect_agent(&self, tag: String) -> ExpectedAgent<'_> {
        self.pending.expect(tag)
    }

    /// Registers and watches the agent in `pane`. `panes` is the whole listing of its server.
    pub(super) fn register_in_pane(
        &self,
        session: AgentRun,
        pane: &PaneListing,
        panes: &[PaneListing],
    ) -> Result<Arc<LiveSession>> {
        let neighbours = panes.iter().filter(|other| other.session == pane.session);
        self.register_with_location(session, pane, &self.agents(neighbours), panes)
    }

    /// `agents` must include all agents in the pane's tmux session.
    pub(super) fn register_with_location(
        &self,
        session: AgentRun,
        pane: &PaneListing,
        agents: &[(&PaneListing, AgentRun)],
        panes: &[PaneListing],
    ) -> Result<Arc<LiveSession>> {
        let name = shortest_target(pane, agents);
        let live = self.register(session, &name)?;
        let target = match name == pane.target() {
            true => self.stable_target(pane, agents, panes)?,
            false => name,
        };
        let (window, folder) = (pane.window_name.clone(), live.run.folder.clone());
        let alone = !panes.iter().any(|other| other.session == pane.session && other != pane);
        live.set_location(Location { target, window, folder }, alone)?;
        Ok(live)
    }

    /// Returns `session:window` if a person has given the window a name that means only this agent,
    /// and otherwise the pane's id. A position would pass to another pane when windows or panes are
    /// renumbered.
    fn stable_target(
        &self,
        pane: &PaneListing,
        agents: &[(&PaneListing, AgentRun)],
        panes: &[PaneListing],
    ) -> Result<String> {
        let (window, target) =
            (&pane.window_name, format!("{}:{}", pane.session, pane.window_name));
        let is_word = window.contains(char::is_alphabetic)
            && window.chars().all(|c| c.is_alphanumeric() || "-_./@".contains(c));
        let is_rival = |other: &&PaneListing| {
            other.window_index != pane.window_index
                || (other.address != pane.address
                    && agents.iter().any(|(agent, _)| agent.address == other.address))
        };
        let usable = is_word
            && !pane.renames_itself
            && !tmux::matching(panes, &target).iter().any(is_rival)
            && self.context.store.named_session(&target)?.is_none();
        Ok(if usable { target } else { pane.address.id.to_string() })
    }

    fn register(&self, session: AgentRun, name: &str) -> Result<Arc<LiveSession>> {
        let _registration = self.lock_registration();
        let is_foreground =
            |live: &Arc<LiveSession>| liveness_of(&live.run) == Liveness::Foreground;
        let known = self.watcher.in_pane(&session.pane);
        let same = |w: &&Arc<LiveSession>| {
            w.run.process == session.process && w.run.profile == session.profile
        };
        if let Some(live) = known.iter().find(same) {
            live.rename(name)?;
            return Ok(Arc::clone(live));
        }
        // The same program is known under another profile. A pane has only one writer, so the old
        // session must end.
        if let Some(rival) = known.iter().find(|live| is_foreground(live)) {
            let (row, profile) =
                (self.context.store.require_session(rival.id)?, &rival.run.profile);
            if row.named_session.is_some() {
                return Err(ErrorKind::Refused
                    .because(format!("{} was spawned or adopted with the {profile} profile, and cannot use another", row.name))
                    .hint("leave out --agent"));
            } else if row.pending > 0
                || row.running
                || self.context.store.has_anything_scheduled(row.id)?
            {
                return Err(ErrorKind::Refused
                    .because(format!("{name} still has unfinished messages that use the {profile} profile"))
                    .hint(format!(
                        "use --agent {profile}, or wait for those messages; `ackmux queue` lists them"
                    )));
            }
            rival.mark_exited("the pane was given another profile");
        }
        let id = self.context.store.add_session(name, &session)?;
        self.watcher.watch(id, session)
    }
}

/// Returns the shortest target that means only this pane.
fn shortest_target(pane: &PaneListing, agents: &[(&PaneListing, AgentRun)]) -> String {
    let shares = |(other, _): &(&PaneListing, _)| {
        other.session == pane.session && other.address != pane.address
    };
    if pane.session.contains([',', ':']) || pane.session.starts_with(['%', '-']) {
        pane.address.id.to_string()
    } else if agents.iter().any(shares) {
        pane.target()
    } else {
        pane.session.clone()
    }
}
