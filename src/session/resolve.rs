//! From a TARGET to a session. Every command comes through here, so all of them fail alike.

use std::path::Path;
use std::sync::Arc;

use super::Sessions;
use crate::agent::{self, Profile};
use crate::model::text::quoted;
use crate::model::{AgentRun, Error, ErrorKind, PaneId, Result, SendOptions, Sender, SessionId};
use crate::process::Process;
use crate::tmux::{self, PaneListing, TmuxError};
use crate::watch::LiveSession;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Typing at a program that was not detected takes `--agent` each time.
    Send,
    Other,
}

impl Sessions {
    pub async fn panes(&self, socket: &Path) -> Result<Vec<PaneListing>, TmuxError> {
        self.note_socket(socket);
        self.context().tmux(socket).panes().await
    }

    /// The name that a target stands for, as a ticket's URL does; else the target itself.
    pub fn resolve_alias(&self, target: &str) -> Result<String> {
        if self.store().named_session(target)?.is_some() {
            return Ok(target.to_owned());
        }
        let mut spellings = vec![target];
        if let Some((scheme, _)) = target.split_once("://") {
            // As a browser has it: with a fragment, a query, or the name of a tab.
            let page = target.split(['#', '?']).next().unwrap_or(scheme).trim_end_matches('/');
            spellings = vec![page, page.trim_end_matches(|c: char| !c.is_ascii_digit())];
        }
        for spelling in spellings {
            if let Some(name) = self.store().aliased(spelling)? {
                return Ok(name);
            }
        }
        Ok(target.to_owned())
    }

    /// The session that was spawned or adopted under a name, even if its agent has exited.
    pub fn named(&self, name: &str) -> Result<Option<Arc<LiveSession>>> {
        let name = &self.resolve_alias(name)?;
        let Some(named_session) = self.store().named_session(name)? else {
            return match self.store().aliased(name)? {
                None => Ok(None),
                Some(_) => Err(ErrorKind::NoAgent
                    .because(format!("the ticket {name} has no agent"))
                    .hint("`ackmux github status` shows how it stands")),
            };
        };
        let id = named_session.session.ok_or_else(|| {
            ErrorKind::NoAgent
                .because(format!("{name} is still being spawned"))
                .hint("try again once its spawn has returned")
        })?;
        match self.watcher.get(id) {
            Some(live) => Ok(Some(live)),
            None => self.watcher.ended(id, self.row(id)?.session).map(Some),
        }
    }

    /// The same, unless the name also reads as a target for something else.
    pub fn named_among(
        &self,
        panes: &[PaneListing],
        name: &str,
        agent: Option<&str>,
    ) -> Result<Option<Arc<LiveSession>>> {
        let Some(live) = self.named(name)? else {
            return Ok(None);
        };
        let profile = &live.session.profile;
        if agent.is_some_and(|agent| !agent.eq_ignore_ascii_case(profile)) {
            return Err(ErrorKind::Refused
                .because(format!("{name} was named under the {profile} profile"))
                .hint("leave out --agent"));
        }
        self.check_unambiguous(panes, name, &live).map(|()| Some(live))
    }

    /// Finds a named session even if a tmux session has the same name, as `stop` must.
    /// A name such as `%2` or `dev:1` is still an error while it also means another pane.
    pub async fn named_first(&self, socket: &Path, name: &str) -> Result<Option<Arc<LiveSession>>> {
        let panes = match is_pane_target(name) && socket.exists() && self.named(name)?.is_some() {
            true => self.panes(socket).await.unwrap_or_default(),
            false => Vec::new(),
        };
        self.named_among(&panes, name, None)
    }

    fn check_unambiguous(
        &self,
        panes: &[PaneListing],
        name: &str,
        named: &LiveSession,
    ) -> Result<()> {
        let own = &named.session.pane;
        let ambiguous = |other: String, other_target: &str| {
            let profile = &named.session.profile;
            let (first, way) = match named.has_exited() {
                true => (
                    "which has exited".to_owned(),
                    format!(
                        "`ackmux resume {0}` starts the session, and `ackmux rm {0}` frees its name",
                        quoted(name)
                    ),
                ),
                false => (
                    format!("the {profile} in {}", own.id),
                    format!("{} means the session", own.id),
                ),
            };
            Err(ErrorKind::Ambiguous
                .because(format!(
                    "{name:?} could mean the session of that name ({first}), or {other}"
                ))
                .hint(format!("{way}; {} means the other", quoted(other_target))))
        };
        if let Some(ticket) = self.store().aliased(name)?.filter(|ticket| ticket != name)
            && self.store().named_session(name)?.is_some()
            && self.store().named_session(&ticket)?.is_some()
        {
            return ambiguous(format!("the agent of the ticket {ticket}"), &ticket);
        }
        // Whoever writes a pane's id or position may mean that pane, whatever runs in it.
        let matched = tmux::matching(panes, name);
        let elsewhere = is_pane_target(name) && matched.iter().all(|pane| pane.address != *own);
        let rivals = if elsewhere { matched } else { self.panes_named(panes, name)? };
        let mut rivals = rivals.into_iter().filter(|pane| !pane.dead);
        let with_agent = rivals.clone().find(|pane| self.agent_in(pane).is_some());
        match with_agent.or_else(|| rivals.next().filter(|_| elsewhere)) {
            None => Ok(()),
            Some(pane) => {
                let (id, position) = (pane.address.id.to_string(), pane.target());
                ambiguous(
                    format!("the pane {id} ({position})"),
                    if id == name { &position } else { &id },
                )
            }
        }
    }

    /// Refuses a name with commas while each of its `parts` is a target too.
    pub async fn check_not_a_list(&self, socket: &Path, name: &str, parts: &[&str]) -> Result<()> {
        for part in parts {
            if part.is_empty() || !self.is_here(socket, part).await.unwrap_or(false) {
                return Ok(());
            }
        }
        Err(ErrorKind::Ambiguous
            .because(format!(
                "{name:?} could mean the session of that name, or each of {}",
                parts.join(" and ")
            ))
            .hint("give pane ids from `ackmux list`"))
    }

    /// One target. If tmux does not answer, a session that we know by that name will do: its
    /// state then says so, and no write to it gets past the guard.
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
                let known = self.remembered(socket, target)?;
                known
                    .into_iter()
                    .rev()
                    .find_map(|id| self.watcher.get(id))
                    .ok_or_else(|| failure.into())
            }
        }
    }

    /// The sessions that a filter means: the live one, and earlier ones that had that name.
    pub async fn find_all(&self, socket: &Path, target: &str) -> Result<Vec<SessionId>> {
        let mut ids = self.remembered(socket, target)?;
        match self.find(socket, target, None).await {
            Ok(live) => ids.push(live.id),
            Err(error) if ids.is_empty() => return Err(error),
            Err(_) => {}
        }
        Ok(ids)
    }

    /// The sessions that last had that name or pane id, oldest first.
    pub fn remembered(&self, socket: &Path, target: &str) -> Result<Vec<SessionId>> {
        let target = self.resolve_alias(target)?;
        let rows =
            self.store().sessions()?.into_iter().filter(|row| row.session.pane.socket == socket);
        let named =
            rows.filter(|row| row.name == target || row.session.pane.id.to_string() == target);
        Ok(named.map(|row| row.id).collect())
    }

    /// The session that a message is for. A named one takes it with no tmux server, as after a reboot.
    pub fn addressee(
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

    /// Whether a target means something on this host, agent or not.
    pub async fn is_here(&self, socket: &Path, target: &str) -> Result<bool> {
        let named = self.store().named_session(&self.resolve_alias(target)?)?.is_some();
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
        let profiles = &self.context().settings().profiles;
        let profile: Option<Arc<Profile>> = agent.map(|name| profiles.get(name)).transpose()?;
        let occupant = |pane: &PaneListing| match &profile {
            // Only a message is worth replacing the session that a pane already has.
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
            matched.iter().filter_map(|&pane| Some((pane, occupant(pane)?))).collect();
        match (found.len(), &matched[..]) {
            (1, _) => {
                let (pane, session) = found.remove(0);
                let live = self.enter_at(session, pane, panes)?;
                if purpose == Purpose::Send && !live.session.detected {
                    self.names.note_declared(live.id);
                }
                Ok(live)
            }
            (0, []) => {
                let elsewhere =
                    self.context().settings().config.fleet.is_some() && target.contains('/');
                Err(ErrorKind::NotFound.because(format!("no pane is named {target:?}")).hint(
                    match elsewhere {
                        true => {
                            "`ackmux list --fleet` shows the agents, and the hosts that are known"
                        }
                        false => "`ackmux list` shows the agents; a name must be given in full",
                    },
                ))
            }
            (0, _) => Err(no_agent(target, &matched)),
            _ => {
                let describe = |(pane, session): &(&PaneListing, AgentRun)| {
                    format!("{} ({}, {})", pane.address.id, pane.target(), session.profile)
                };
                let panes: Vec<_> = found.iter().map(describe).collect();
                Err(ErrorKind::Ambiguous
                    .because(format!("{target:?} could mean several panes: {}", panes.join(", ")))
                    .hint("name one of them"))
            }
        }
    }

    /// The pane that a command ran in, which is one of `panes`, and the agent there, if any.
    pub fn sender(&self, panes: &[PaneListing], server_pid: i32, id: PaneId) -> Option<Sender> {
        let pane = panes
            .iter()
            .find(|pane| pane.address.id == id && pane.address.server_pid == server_pid)?;
        let agent = self.agent_in(pane).filter(|session| session.detected);
        let session = agent.and_then(|session| self.enter_at(session, pane, panes).ok());
        Some(Sender { pane: pane.address.clone(), session: session.map(|live| live.id) })
    }
}

/// Refuses what this agent cannot take, and returns warnings about what it takes otherwise.
pub fn check(live: &LiveSession, text: &str, manner: SendOptions) -> Result<Vec<String>> {
    let profile = live.profile();
    if manner.command && !profile.text.command.is_match(text) {
        return Err(ErrorKind::Usage
            .because(format!("that is not a command of {}", profile.name))
            .hint("a command looks like /compact; without --command the text goes as prose"));
    }
    let unsteered = (manner.steer && !profile.steer).then(|| {
        format!(
            "the {} profile cannot steer safely, so this waits for the turn to end",
            profile.name
        )
    });
    Ok(unsteered.into_iter().collect())
}

/// Whether a target has the form of a pane's id or position, and not that of a plain name.
fn is_pane_target(target: &str) -> bool {
    target.parse::<PaneId>().is_ok() || target.contains(':')
}

pub fn exited(name: &str) -> Error {
    ErrorKind::NoAgent
        .because(format!("{name} has exited"))
        .hint(format!("`ackmux resume {}` starts it again", quoted(name)))
}

fn no_agent(target: &str, panes: &[&PaneListing]) -> Error {
    let program = |pane: &&PaneListing| {
        let job = Process::innermost_job(pane.address.pid);
        job.into_iter().find(|process| !process.is_shell())
    };
    match panes.iter().find_map(program) {
        Some(process) => ErrorKind::NoAgent
            .because(format!(
                "{target} runs {}, which is not an agent that we detect",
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
            .because(format!("{target} is at a shell, and ackmux never types into one"))
            .hint("start the agent there first; `ackmux list` shows those that run"),
    }
}
