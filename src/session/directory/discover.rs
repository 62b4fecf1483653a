//! Detects which agent is in a pane.

use std::path::Path;

use super::Directory;
use crate::agent::{self, Profile};
use crate::model::{AgentRun, ErrorKind, Result};
use crate::process::{self, Liveness};
use crate::store::RecentRow;
use crate::tmux::PaneListing;
use crate::watch::LiveSession;

impl Directory {
    /// Finds every agent in one server's panes, and starts watching those that are new.
    pub fn discover(&self, panes: &[PaneListing]) -> Result<()> {
        let agents = self.agents(panes);
        for (pane, session) in &agents {
            match self.register_with_location(session.clone(), pane, &agents, panes) {
                Err(error) if error.kind != ErrorKind::Refused => return Err(error),
                // A refusal means that the agent is already known under another profile, or by
                // another of its processes.
                _ => {}
            }
        }
        Ok(())
    }

    /// Runs `discover` on every known tmux server that answers.
    pub async fn discover_everywhere(&self) {
        let sockets = self.sockets.lock().clone();
        for socket in sockets.iter().filter(|socket| socket.exists()) {
            let panes = self.panes(socket).await.unwrap_or_default();
            let unknown = |pane: &PaneListing| {
                self.watcher.in_pane(&pane.address).iter().all(|live| !live.run.detected)
                    && self.agent_in(pane).is_some_and(|session| session.detected)
            };
            if panes.iter().any(unknown)
                && let Err(error) = self.discover(&panes)
            {
                tracing::warn!("cannot register the agents on {}: {error}", socket.display());
            }
        }
    }

    /// Marks sessions on all servers but `socket` as exited if their agent has died. Makes no tmux
    /// call.
    pub fn mark_exited_on_other_servers(&self, socket: &Path) {
        for live in self.watcher.all() {
            if live.run.pane.socket != socket {
                mark_exited_if_dead(&live);
            }
        }
    }

    /// Returns each pane that holds an agent once, with its agent.
    pub(super) fn agents<'a>(
        &self,
        panes: impl IntoIterator<Item = &'a PaneListing>,
    ) -> Vec<(&'a PaneListing, AgentRun)> {
        let mut panes: Vec<_> = panes.into_iter().collect();
        panes.sort_by_key(|pane| pane.address.id);
        panes.dedup_by_key(|pane| pane.address.id);
        let occupied = |pane| Some((pane, self.agent_in(pane)?));
        panes.into_iter().filter_map(occupied).collect()
    }

    /// Returns the agent that is known or can be detected in a pane. A suspended agent counts too.
    pub(in crate::session) fn agent_in(&self, pane: &PaneListing) -> Option<AgentRun> {
        let here = self.watcher.in_pane(&pane.address);
        let known = |liveness| here.iter().find(|live| liveness_of(&live.run) == liveness);
        let detect = || {
            agent::detect(&self.context.settings().profiles, &pane.address)
                .filter(|session| !self.pending.is_expected(session))
        };
        match known(Liveness::Foreground) {
            _ if pane.dead => None,
            Some(live) if live.run.detected => Some(live.run.clone()),
            Some(declared) => detect()
                .filter(|_| !self.needs_declared_profile(declared).unwrap_or(true))
                .or_else(|| Some(declared.run.clone())),
            None => detect().or_else(|| Some(known(Liveness::Background)?.run.clone())),
        }
    }

    /// Whether the profile that `--agent` declared is still in use. Where an agent can be detected,
    /// a declared profile holds only for the messages that declared it.
    fn needs_declared_profile(&self, live: &LiveSession) -> Result<bool> {
        let (store, id) = (&self.context.store, live.id);
        // `send` resolves its session first, and stores its message a moment later.
        if let Some(declared) = self.pending.recently_declared(id)
            && store.recent(id, 1)?.first().is_none_or(|RecentRow { receipt: latest, .. }| {
                latest.created_at.as_millisecond() < declared.as_millisecond()
            })
        {
            return Ok(true);
        }
        let row = self.context.store.require_session(id)?;
        Ok(row.named_session.is_some()
            || row.pending > 0
            || row.running
            || store.has_anything_scheduled(id)?
            || store.jobs(0)?.iter().any(|(job, _)| job.session_id == Some(id)))
    }

    /// Returns the program in a pane as an agent of `profile`, whether or not it is detected as
    /// one.
    pub(super) fn agent_in_as(&self, pane: &PaneListing, profile: &Profile) -> Option<AgentRun> {
        let detect = || agent::detect(&self.context.settings().profiles, &pane.address);
        let fits = |session: &AgentRun| session.profile == profile.name;
        let found = self.agent_in(pane).filter(fits).or_else(|| detect().filter(fits));
        found
            .or_else(|| agent::assume_foreground_is_agent(profile, &pane.address))
            .filter(|_| !pane.dead)
    }
}

pub(super) fn liveness_of(session: &AgentRun) -> Liveness {
    process::liveness_in_pane(session.process, session.pane.pid)
}

/// Marks a session as exited if its agent or tmux server has died, and returns whether the session
/// has exited. A daemon that has just started watches every stored session, but has not yet checked
/// any.
pub fn mark_exited_if_dead(live: &LiveSession) -> bool {
    if process::liveness(live.run.process) == Liveness::Dead {
        live.mark_exited("the agent's process has ended");
    } else if !process::exists(live.run.pane.server_pid) {
        live.mark_exited("the tmux server has ended");
    }
    live.has_exited()
}
