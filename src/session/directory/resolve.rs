//! Resolves a TARGET to a session. Every command comes through here, so all commands fail in the
//! same way.

use std::path::Path;
use std::sync::Arc;

use super::Directory;
use crate::agent::{self, Profile};
use crate::model::text::quoted;
use crate::model::{AgentRun, Error, ErrorKind, PaneId, Result, Sender, SessionId};
use crate::process::Process;
use crate::tmux::{self, PaneListing, TmuxError};
use crate::watch::LiveSession;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To type into the pane. A program that was not detected then needs `--agent` every time.
    Send,
    Other,
}

impl Directory {
    /// Resolves one target. If tmux does not answer, falls back to a known session of that name.
    /// The fallback is safe: the session's state shows that tmux is unreachable, and the write
    /// guard refuses every write.
    pub async fn find(
        &self,
        socket: &Path,
        target: &str,
        agent: Option<&str>,
    ) -> Result<Arc<LiveSession>> {
        match self.panes(socket).await {
            Ok(panes) => self.resolve(&panes, target, agent, Purpose::Other),
            Err(failure) => {
                if let Some(live) = self.named_among(&[], target, agent)? {
                    return Ok(live);
                }
                let known = self.stored_sessions_named(socket, target)?;
                known
                    .into_iter()
                    .rev()
                    .find_map(|id| self.watcher.get(id))
                    .ok_or_else(|| failure.into())
            }
        }
    }

    /// Returns the sessions that `target` means as a filter: the live session, and earlier sessions
    /// of that name.
    pub async fn find_all(&self, socket: &Path, target: &str) -> Result<Vec<SessionId>> {
        let mut ids = self.stored_sessions_named(socket, target)?;
        match self.find(socket, target, None).await {
            Ok(live) => ids.push(live.id),
            Err(error) if ids.is_empty() => return Err(error),
            Err(_) => {}
        }
        Ok(ids)
    }

    /// Returns the stored sessions whose last name or pane id was `target`, oldest first.
    pub fn stored_sessions_named(&self, socket: &Path, target: &str) -> Result<Vec<SessionId>> {
        let target = self.resolve_alias(target)?;
        let rows =
            self.context.store.sessions()?.into_iter().filter(|row| row.run.pane.socket == socket);
        let named = rows.filter(|row| row.name == target || row.run.pane.id.to_string() == target);
        Ok(named.map(|row| row.id).collect())
    }

    /// Starts to capture the pane that `target` probably means, so that the capture runs while tmux
    /// lists its panes. A wrong guess costs only that capture.
    pub fn capture_likely_recipient(&self, socket: &Path, target: &str) {
        let by_tmux_name =
            || self.watcher.on_server(socket).into_iter().find(|live| live.is_called(target));
        if let Some(live) = self.named(target).ok().flatten().or_else(by_tmux_name) {
            live.prefetch_capture();
        }
    }

    /// Resolves the recipient of a message. A named session takes messages even with no tmux
    /// server, as after a reboot.
    pub fn resolve_recipient(
        &self,
        panes: &Result<Vec<PaneListing>>,
        target: &str,
        agent: Option<&str>,
    ) -> Result<Arc<LiveSession>> {
        match panes {
            Ok(panes) => self.resolve(panes, target, agent, Purpose::Send),
            Err(error) => self.named_among(&[], target, agent)?.ok_or_else(|| error.clone()),
        }
    }

    /// Whether `target` matches a named session or a pane on this host, with or without an agent.
    pub async fn is_local_target(&self, socket: &Path, target: &str) -> Result<bool> {
        let named = self.context.store.named_session(&self.resolve_alias(target)?)?.is_some();
        if named || !socket.exists() {
            return Ok(named);
        }
        match self.panes(socket).await {
            Err(TmuxError::NoServer(_)) => Ok(false),
            panes => Ok(!tmux::matching(&panes?, target).is_empty()),
        }
    }

    pub fn resolve(
        &self,
        panes: &[PaneListing],
        target: &str,
        agent: Option<&str>,
        purpose: Purpose,
    ) -> Result<Arc<LiveSession>> {
        match self.named_among(panes, target, agent)? {
            Some(live) => Ok(live),
            None => self.resolve_in_tmux(panes, target, agent, purpose),
        }
    }

    pub fn resolve_in_tmux(
        &self,
        panes: &[PaneListing],
        target: &str,
        agent: Option<&str>,
        purpose: Purpose,
    ) -> Result<Arc<LiveSession>> {
        let profiles = &self.context.settings().profiles;
        let profile: Option<Arc<Profile>> = agent.map(|name| profiles.get(name)).transpose()?;
        let agent_of = |pane: &PaneListing| match &profile {
            // Only sending a message may replace the session that a pane already has.
            Some(profile) if purpose == Purpose::Other => {
                self.agent_in(pane).or_else(|| self.agent_in_as(pane, profile))
            }
            Some(profile) => self.agent_in_as(pane, profile),
            None => match self.agent_in(pane)? {
                session if session.detected || purpose == Purpose::Other => Some(session),
                _ => agent::detect(profiles, &pane.address),
            },
        };
        let matched = tmux::matching(panes, target);
        let mut found: Vec<(&PaneListing, AgentRun)> =
            matched.iter().filter_map(|&pane| Some((pane, agent_of(pane)?))).collect();
        match (found.len(), &matched[..]) {
            (1, _) => {
                let (pane, session) = found.remove(0);
                let live = self.register_in_pane(session, pane, panes)?;
                if purpose == Purpose::Send && !live.run.detected {
                    self.pending.note_declared(live.id);
                }
                Ok(live)
            }
            (0, []) => {
                let elsewhere =
                    self.context.settings().config.fleet.is_some() && target.contains('/');
                Err(ErrorKind::NotFound
                    .because(format!("no session or pane is named {target:?}"))
                    .hint(match elsewhere {
                        true => "`ackmux list --fleet` shows the known hosts and their agents",
                        false if target.contains(',') => "this command takes only one target",
                        false => "`ackmux list` shows the agents; a name must be given in full",
                    }))
            }
            (0, _) => Err(no_agent(target, &matched)),
            _ => {
                let describe = |(pane, session): &(&PaneListing, AgentRun)| {
                    format!("{} ({}, {})", pane.address.id, pane.target(), session.profile)
                };
                let panes: Vec<_> = found.iter().map(describe).collect();
                Err(ErrorKind::Ambiguous
                    .because(format!("{target:?} could mean several panes: {}", panes.join(", ")))
                    .hint("use one of those pane ids as the target"))
            }
        }
    }

    /// Identifies the pane in which a command ran, and the agent in that pane, if any.
    pub fn sender(&self, panes: &[PaneListing], server_pid: i32, id: PaneId) -> Option<Sender> {
        let pane = panes
            .iter()
            .find(|pane| pane.address.id == id && pane.address.server_pid == server_pid)?;
        let agent = self.agent_in(pane).filter(|session| session.detected);
        let session = agent.and_then(|session| self.register_in_pane(session, pane, panes).ok());
        Some(Sender { pane: pane.address.clone(), session: session.map(|live| live.id) })
    }
}

pub fn exited_error(name: &str) -> Error {
    ErrorKind::NoAgent
        .because(format!("{name} has exited"))
        .hint(format!("`ackmux resume {}` starts the agent again", quoted(name)))
}

fn no_agent(target: &str, panes: &[&PaneListing]) -> Error {
    let program = |pane: &&PaneListing| {
        let job = Process::innermost_job(pane.address.pid);
        job.into_iter().find(|process| !process.is_shell())
    };
    match panes.iter().find_map(program) {
        Some(process) => ErrorKind::NoAgent
            .because(format!(
                "{target} runs {}, which is not an agent that ackmux detects",
                process.name
            ))
            .hint(format!(
                "for an agent behind ssh or docker, name it, as in `ackmux send {} --agent claude`",
                quoted(target)
            ))
            .hint("for any other prompt, use --agent generic"),
        None if panes.iter().all(|pane| pane.dead) => ErrorKind::NoAgent
            .because(format!("the program in {target} has exited"))
            .hint("start the agent again"),
        None => ErrorKind::NoAgent
            .because(format!("{target} is at a shell, and ackmux never types into a shell"))
            .hint("start the agent there first; `ackmux list` shows the running agents"),
    }
}
