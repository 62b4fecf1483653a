//! Which agent is in a pane, and what it is called.

use std::path::Path;
use std::sync::Arc;

use super::Sessions;
use super::names::retire_if_dead;
use crate::agent::{self, Profile};
use crate::model::{AgentRun, ErrorKind, Location, Result};
use crate::process::{self, Liveness};
use crate::tmux::{self, PaneListing};
use crate::watch::LiveSession;

impl Sessions {
    /// Finds every agent in a server's panes, and watches it from now on.
    pub fn discover(&self, panes: &[PaneListing]) -> Result<()> {
        let agents = self.agents(panes);
        for (pane, session) in &agents {
            match self.register_with_location(session.clone(), pane, &agents, panes) {
                Err(error) if error.kind != ErrorKind::Refused => return Err(error),
                // It is known under another profile, or by another of its processes.
                _ => {}
            }
        }
        Ok(())
    }

    /// The same on every server that has been asked about, and answers.
    pub async fn discover_everywhere(&self) {
        let sockets = self.sockets.lock().expect("no panic holds this lock").clone();
        for socket in sockets.iter().filter(|socket| socket.exists()) {
            let panes = self.panes(socket).await.unwrap_or_default();
            let unknown = |pane: &PaneListing| {
                self.watcher.in_pane(&pane.address).iter().all(|live| !live.session.detected)
                    && self.agent_in(pane).is_some_and(|session| session.detected)
            };
            if panes.iter().any(unknown)
                && let Err(error) = self.discover(&panes)
            {
                tracing::warn!("cannot take in the agents on {}: {error}", socket.display());
            }
        }
    }

    /// Ends the sessions on the other servers whose agents have died, without asking those servers.
    pub fn mark_exited_on_other_servers(&self, socket: &Path) {
        for live in self.watcher.all() {
            if live.session.pane.socket != socket {
                retire_if_dead(&live);
            }
        }
    }

    pub(super) fn note_socket(&self, socket: &Path) {
        self.sockets.lock().expect("no panic holds this lock").insert(socket.to_owned());
    }

    /// The panes that hold an agent, each once.
    fn agents<'a>(
        &self,
        panes: impl IntoIterator<Item = &'a PaneListing>,
    ) -> Vec<(&'a PaneListing, AgentRun)> {
        let mut panes: Vec<_> = panes.into_iter().collect();
        panes.sort_by_key(|pane| pane.address.id);
        panes.dedup_by_key(|pane| pane.address.id);
        let occupied = |pane| Some((pane, self.agent_in(pane)?));
        panes.into_iter().filter_map(occupied).collect()
    }

    /// The agent that we know in a pane, or can detect there. One that is suspended still counts.
    pub(super) fn agent_in(&self, pane: &PaneListing) -> Option<AgentRun> {
        let here = self.watcher.in_pane(&pane.address);
        let known = |liveness| here.iter().find(|live| liveness_of(&live.session) == liveness);
        let detect = || {
            agent::detect(&self.context().settings().profiles, &pane.address)
                .filter(|session| !self.names.is_expected(session))
        };
        match known(Liveness::Foreground) {
            _ if pane.dead => None,
            Some(live) if live.session.detected => Some(live.session.clone()),
            Some(declared) => detect()
                .filter(|_| !self.needs_declared_profile(declared).unwrap_or(true))
                .or_else(|| Some(declared.session.clone())),
            None => detect().or_else(|| Some(known(Liveness::Background)?.session.clone())),
        }
    }

    /// Whether the profile that `--agent` gave is still in use. Where an agent can be detected, that
    /// profile holds only for the messages that named it.
    fn needs_declared_profile(&self, live: &LiveSession) -> Result<bool> {
        let (store, id) = (self.store(), live.id);
        // A `send` finds its session first, and stores its message a moment later.
        if let Some(declared) = self.names.declared_lately(id)
            && store.recent(id, 1)?.first().is_none_or(|(latest, _)| {
                latest.created_at.as_millisecond() < declared.as_millisecond()
            })
        {
            return Ok(true);
        }
        let row = self.row(id)?;
        Ok(row.named_session.is_some()
            || row.pending > 0
            || row.running
            || store.jobs(0)?.iter().any(|(job, _)| job.session_id == Some(id)))
    }

    /// The program in a pane under the profile that the user names.
    pub(super) fn agent_in_as(&self, pane: &PaneListing, profile: &Profile) -> Option<AgentRun> {
        let detect = || agent::detect(&self.context().settings().profiles, &pane.address);
        let fits = |session: &AgentRun| session.profile == profile.name;
        let found = self.agent_in(pane).filter(fits).or_else(|| detect().filter(fits));
        found.or_else(|| agent::assume(profile, &pane.address)).filter(|_| !pane.dead)
    }

    /// Watches the agent in `pane`, which is one of `panes`.
    pub(super) fn enter_at(
        &self,
        session: AgentRun,
        pane: &PaneListing,
        panes: &[PaneListing],
    ) -> Result<Arc<LiveSession>> {
        let neighbours = panes.iter().filter(|other| other.session == pane.session);
        self.register_with_location(session, pane, &self.agents(neighbours), panes)
    }

    /// `agents` holds at least those of the pane's tmux session.
    fn register_with_location(
        &self,
        session: AgentRun,
        pane: &PaneListing,
        agents: &[(&PaneListing, AgentRun)],
        panes: &[PaneListing],
    ) -> Result<Arc<LiveSession>> {
        let name = name(pane, agents);
        let live = self.enter(session, &name)?;
        let target = match name == pane.target() {
            true => self.stable_target(pane, agents, panes)?,
            false => name,
        };
        let (window, folder) = (pane.window_name.clone(), live.session.folder.clone());
        let alone = !panes.iter().any(|other| other.session == pane.session && other != pane);
        live.set_location(Location { target, window, folder }, alone)?;
        Ok(live)
    }

    /// `session:window` where a person has given the window a name that means this agent alone, and
    /// else the pane's id. A position passes to another pane when windows or panes are renumbered.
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
            && self.store().named_session(&target)?.is_none();
        Ok(if usable { target } else { pane.address.id.to_string() })
    }

    fn enter(&self, session: AgentRun, name: &str) -> Result<Arc<LiveSession>> {
        let _entering = self.entering.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let is_foreground =
            |live: &Arc<LiveSession>| liveness_of(&live.session) == Liveness::Foreground;
        let known = self.watcher.in_pane(&session.pane);
        let same = |w: &&Arc<LiveSession>| {
            w.session.process == session.process && w.session.profile == session.profile
        };
        if let Some(live) = known.iter().find(same) {
            live.rename(name)?;
            return Ok(Arc::clone(live));
        }
        // The same program under another profile. A pane has one writer, so the old one must go.
        if let Some(rival) = known.iter().find(|live| is_foreground(live)) {
            let (row, profile) = (self.row(rival.id)?, &rival.session.profile);
            if row.named_session.is_some() {
                return Err(ErrorKind::Refused
                    .because(format!("{} was named under the {profile} profile", row.name))
                    .hint("leave out --agent"));
            } else if row.pending > 0 || row.running {
                return Err(ErrorKind::Refused
                    .because(format!("{name} has open messages under the {profile} profile"))
                    .hint(format!(
                        "use --agent {profile}, or wait for them; `ackmux queue` lists them"
                    )));
            }
            rival.mark_exited("its pane was given another profile");
        }
        let id = self.store().add_session(name, &session)?;
        self.watcher.watch(id, session)
    }
}

fn liveness_of(session: &AgentRun) -> Liveness {
    process::liveness_in_pane(session.process, session.pane.pid)
}

/// The shortest target that means this pane alone.
fn name(pane: &PaneListing, agents: &[(&PaneListing, AgentRun)]) -> String {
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
