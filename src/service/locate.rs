//! Finding the session that a request names, on this host or on another. Every operation finds it
//! here.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use super::remote::RemoteTarget;
use super::{Permission, Service};
use crate::api::{Caller, SessionRef, Target};
use crate::model::{ErrorKind, HostName, MAX_NAME_BYTES, Result, SessionId};
use crate::session::{self, PaneListing};
use crate::watch::LiveSession;

/// Where a session is.
pub enum Located {
    /// On this host. Its agent may have exited.
    Local(Arc<LiveSession>),
    Remote(RemoteTarget),
}

/// What a session is wanted for. Each variant says how its lookup differs from that of `Inspect`.
#[derive(Clone, Copy)]
pub enum Lookup<'a> {
    /// Finds a running agent, or a named session whether or not its agent runs.
    Inspect,
    /// Also finds an agent that has just exited, since a wait for its exit may begin too late.
    Wait,
    /// Refuses a program that was not detected, unless the target has a profile.
    Send(&'a PaneCache),
    /// Prefers a named session to a tmux session of the same name, so that such a clash cannot keep
    /// the named session from being stopped or renamed.
    Stop,
    /// As `Stop`, but a named session that has exited wins even if its name is also a pane's id.
    Resume,
    /// As `Stop` for a running named session. The name of an exited session means the tmux pane
    /// instead.
    Adopt,
}

/// The panes of one tmux server, listed at most once for all the recipients of a message.
pub struct PaneCache {
    panes: OnceCell<Result<Vec<PaneListing>>>,
    began: Instant,
    timeout: Duration,
}

impl PaneCache {
    /// After `timeout`, tmux counts as not answering. A named session can take a message even then.
    pub fn new(timeout: Option<Duration>) -> Self {
        let timeout = timeout.unwrap_or(Duration::MAX);
        Self { panes: OnceCell::new(), began: Instant::now(), timeout }
    }

    pub fn time_left(&self) -> Duration {
        self.timeout.saturating_sub(self.began.elapsed())
    }

    /// Returns the panes, or an empty slice if tmux has not been asked yet or has failed.
    pub fn listed(&self) -> &[PaneListing] {
        self.panes.get().and_then(|panes| panes.as_deref().ok()).unwrap_or_default()
    }

    async fn list(&self, service: &Service, socket: &Path) -> &Result<Vec<PaneListing>> {
        self.panes.get_or_init(|| service.directory.panes_within(socket, self.time_left())).await
    }
}

impl Service {
    pub(super) async fn locate(
        &self,
        caller: &Caller,
        session: impl Into<SessionRef>,
        lookup: Lookup<'_>,
    ) -> Result<Located> {
        match session.into() {
            SessionRef::Session(id) => self.locate_by_id(caller, id),
            SessionRef::Target(mut target) => {
                match self.resolve_host_and_role(caller, &mut target).await? {
                    Some(remote) => Ok(Located::Remote(remote)),
                    None => self.find_here(&target, lookup).await.map(Located::Local),
                }
            }
        }
    }

    /// As `locate`, for an operation that works only on the session's own host.
    pub(super) async fn locate_here(
        &self,
        caller: &Caller,
        session: impl Into<SessionRef>,
        lookup: Lookup<'_>,
    ) -> Result<Arc<LiveSession>> {
        match self.locate(caller, session, lookup).await? {
            Located::Local(live) => Ok(live),
            Located::Remote(remote) => Err(remote.local_only_error()),
        }
    }

    /// Returns the id under which this host stores the session's messages.
    pub(super) fn id_of(&self, located: &Located) -> Result<SessionId> {
        match located {
            Located::Local(live) => Ok(live.id),
            Located::Remote(remote) => self.placeholder_session_id(remote),
        }
    }

    pub(super) fn placeholder_session_id(&self, remote: &RemoteTarget) -> Result<SessionId> {
        Ok(self.store().sessions_on(&remote.host, &[&remote.name])?[0])
    }

    /// Returns the sessions that a filter selects: the present one, and earlier ones that had its
    /// name.
    pub(super) async fn locate_all(
        &self,
        caller: &Caller,
        mut target: Target,
    ) -> Result<Vec<SessionId>> {
        match self.resolve_host_and_role(caller, &mut target).await? {
            Some(remote) => Ok(vec![self.placeholder_session_id(&remote)?]),
            None => self.directory.find_all(&target.socket, &target.target).await,
        }
    }

    fn locate_by_id(&self, caller: &Caller, id: SessionId) -> Result<Located> {
        let Some((host, name)) = self.store().remote_address(id)? else {
            return self.running_or_exited(id).map(Located::Local);
        };
        let remote = RemoteTarget { host, name };
        if self.fleet.settings().is_none() {
            return Err(ErrorKind::Config.because(format!(
                "that session is on the host {}, and the settings have no [fleet]",
                remote.host
            )));
        } else if matches!(caller, Caller::Host(_)) {
            return Err(remote.local_only_error());
        }
        Ok(Located::Remote(remote))
    }

    fn running_or_exited(&self, id: SessionId) -> Result<Arc<LiveSession>> {
        match self.watcher.get(id) {
            Some(live) => Ok(live),
            None => self.watcher.exited_session(id, self.store().require_session(id)?.run),
        }
    }

    /// Finds a session on this host. The target must have passed `resolve_host_and_role`.
    pub(super) async fn find_here(
        &self,
        target: &Target,
        lookup: Lookup<'_>,
    ) -> Result<Arc<LiveSession>> {
        let (directory, socket) = (&self.directory, &target.socket);
        let (name, agent) = (&*target.target, target.agent.as_deref());
        let named_first = async || match directory.named_first(socket, name).await? {
            Some(live) => Ok(live),
            None => directory.find(socket, name, agent).await,
        };
        match lookup {
            Lookup::Inspect => directory.find(socket, name, agent).await,
            Lookup::Wait => match directory.find(socket, name, agent).await {
                Err(error) if !matches!(error.kind, ErrorKind::Ambiguous | ErrorKind::Usage) => {
                    self.running_or_exited(
                        directory.stored_sessions_named(socket, name)?.pop().ok_or(error)?,
                    )
                }
                found => found,
            },
            Lookup::Send(panes) => {
                directory.resolve_recipient(panes.list(self, socket).await, name, agent)
            }
            Lookup::Stop => named_first().await,
            Lookup::Resume => match directory.named(name)? {
                Some(named) if named.has_exited() => Ok(named),
                _ => named_first().await,
            },
            Lookup::Adopt => {
                let panes = directory.panes(socket).await?;
                match directory.named(name)? {
                    Some(named) if !named.has_exited() => named_first().await,
                    _ => directory.resolve_in_tmux(&panes, name, agent, session::Purpose::Send),
                }
            }
        }
    }

    /// Returns the remote target if `target` names another host. Otherwise returns `None`, after
    /// removing from `target` every leading `HOST/` that names this host, and replacing the short
    /// name of a team's session with its full name.
    pub(super) async fn resolve_host_and_role(
        &self,
        caller: &Caller,
        target: &mut Target,
    ) -> Result<Option<RemoteTarget>> {
        let remote = self.split_host(caller, target).await?;
        if remote.is_none() {
            target.target =
                self.full_name(&target.socket, &target.target, target.folder.as_deref()).await?;
        }
        Ok(remote)
    }

    /// Returns the full name of the team's session that has the role `name`. Returns `name` itself
    /// if there is no such session, or if `name` is a target in its own right.
    pub(super) async fn full_name(
        &self,
        socket: &Path,
        name: &str,
        folder: Option<&Path>,
    ) -> Result<String> {
        if self.store().team_members_with_role(name)?.is_empty()
            || self.directory.is_local_target(socket, name).await?
        {
            return Ok(name.to_owned());
        }
        Ok(self.projects.member_with_role(name, folder).await?.unwrap_or_else(|| name.to_owned()))
    }

    /// The part of `resolve_host_and_role` that concerns hosts. A request from another host never goes on to a
    /// third host, which may trust this host and not the caller.
    pub(super) async fn split_host(
        &self,
        caller: &Caller,
        target: &mut Target,
    ) -> Result<Option<RemoteTarget>> {
        if target.agent.is_some() {
            // With a profile, ackmux types at any program, such as a root shell behind ssh.
            self.check_permissions(caller, &[Permission::Manage]).await?;
        }
        let mut may_forward = !matches!(caller, Caller::Host(_));
        loop {
            let length = target.target.len();
            match self.split_first_host(&target.socket, &mut target.target).await? {
                Some(remote) if !may_forward => return Err(remote.local_only_error()),
                Some(remote) if target.agent.is_some() => return Err(remote.agent_flag_error()),
                None if target.target.len() < length => may_forward = false,
                remote => return Ok(remote),
            }
        }
    }

    /// As `resolve_host_and_role`, for the name of a session that is yet to be spawned. Such a name may have
    /// slashes of its own, so only its first part can be a host.
    pub(super) async fn split_new_name(
        &self,
        caller: &Caller,
        socket: &Path,
        name: &mut String,
    ) -> Result<Option<RemoteTarget>> {
        match caller {
            // A chat spawns only on this host, because the folders that it may choose from are
            // here.
            Caller::Chat { .. } => Ok(None),
            Caller::Host(_) => {
                let mut target = Target::new(socket.to_owned(), name.clone());
                let remote = self.split_host(caller, &mut target).await?;
                *name = target.target;
                Ok(remote)
            }
            _ => self.split_first_host(socket, name).await,
        }
    }

    /// Handles one `HOST/` prefix: returns the remote target, or removes the prefix if it names
    /// this host. If a local session has the whole name `HOST/NAME`, the target means that session.
    /// It is an error if `HOST` is also known to have a session `NAME`.
    async fn split_first_host(
        &self,
        socket: &Path,
        target: &mut String,
    ) -> Result<Option<RemoteTarget>> {
        let (Some((host, name)), Some(settings)) = (HostName::split(target), self.fleet.settings())
        else {
            return Ok(None);
        };
        let name = name.to_owned();
        if name.len() > MAX_NAME_BYTES {
            return Ok(None);
        } else if self.directory.is_local_target(socket, target).await? {
            let is_ambiguous = match host == settings.host {
                true => self.directory.is_local_target(socket, &name).await?,
                false => self.was_listed(&host, &name)?,
            };
            return match is_ambiguous {
                false => Ok(None),
                true => Err(ErrorKind::Ambiguous
                    .because(format!(
                        "{target:?} could mean the session of that name on this host, or {name} on the host {host}"
                    ))
                    .hint(format!("give a pane id from `ackmux list --fleet`, as %3 or {host}/%3"))),
            };
        } else if host == settings.host {
            *target = name;
            return Ok(None);
        }
        Ok(self.fleet.knows(&host).await?.then_some(RemoteTarget { host, name }))
    }

    /// Returns whether a host had a session of that name when the host was last heard.
    fn was_listed(&self, host: &HostName, name: &str) -> Result<bool> {
        let roster = self.store().roster(host)?.unwrap_or_default();
        let mut sessions = roster.as_array().into_iter().flatten();
        Ok(sessions.any(|session| session["name"] == name || session["location"]["target"] == name))
    }
}
