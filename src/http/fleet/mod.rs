//! Telling targets on other hosts from those on this one, and listing their sessions.

mod desk;
pub mod remote;

use std::path::Path;

use axum::Json;

use super::{App, Body, Reply, Shared};
use crate::api::fleet::FleetView;
use crate::api::{SessionInfo, SessionRef, Target};
use crate::model::{Error, ErrorKind, Host, HostName, MAX_NAME_BYTES, Reason, Result, SessionId};

/// A target on another host.
#[derive(Clone)]
pub struct RemoteTarget {
    pub host: HostName,
    pub name: String,
}

impl RemoteTarget {
    /// For what only works on a session's own host.
    fn out_of_scope(&self) -> Error {
        let Self { host, name } = self;
        ErrorKind::Refused
            .because(format!("{host}/{name} is on another host, which this command does not reach"))
            .hint(format!("run it on {host}"))
    }
}

impl App {
    /// `None` for a target on this host, from which this host's own name is then taken off. What has
    /// that very name here is meant, unless the target is known to mean a second agent as `HOST/NAME`.
    pub(super) async fn locate(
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
        } else if self.sessions.is_here(socket, target).await? {
            let twice = match host == settings.host {
                true => self.sessions.is_here(socket, &name).await?,
                false => self.was_listed(&host, &name)?,
            };
            return match twice {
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

    /// Whether a host had a session of that name when it was last heard.
    fn was_listed(&self, host: &HostName, name: &str) -> Result<bool> {
        let roster = self.sessions.store().roster(host)?.unwrap_or_default();
        let mut sessions = roster.as_array().into_iter().flatten();
        Ok(sessions.any(|session| session["name"] == name || session["location"]["target"] == name))
    }

    pub(super) async fn locate_target(&self, target: &mut Target) -> Result<Option<RemoteTarget>> {
        let remote = self.locate(&target.socket, &mut target.target).await?;
        remote.map(|remote| undeclared(remote, target.agent.as_deref())).transpose()
    }

    /// An error unless the target is on this host, and stays so however often it is located. A third
    /// host may trust this one, and not whoever has asked.
    pub(super) async fn require_local(&self, target: &mut Target) -> Result<()> {
        loop {
            let before = target.target.len();
            match self.locate(&target.socket, &mut target.target).await? {
                Some(remote) => return Err(remote.out_of_scope()),
                None if target.target.len() == before => return Ok(()),
                None => {}
            }
        }
    }

    pub(super) fn locate_session(&self, session: SessionId) -> Result<Option<RemoteTarget>> {
        match self.sessions.store().address(session)? {
            Some((host, _)) if self.fleet.settings().is_none() => Err(ErrorKind::Config
                .because(format!("that is on the host {host}, and the settings have no [fleet]"))),
            address => Ok(address.map(|(host, name)| RemoteTarget { host, name })),
        }
    }

    pub(super) async fn locate_whom(&self, whom: &mut SessionRef) -> Result<Option<RemoteTarget>> {
        match whom {
            SessionRef::Session(session) => self.locate_session(*session),
            SessionRef::Target(target) => self.locate_target(target).await,
        }
    }

    pub(super) fn queue_for(&self, remote: &RemoteTarget) -> Result<SessionId> {
        Ok(self.sessions.store().sessions_on(&remote.host, &[&remote.name])?[0])
    }

    /// The sessions that a filter means, on any host.
    pub(super) async fn find_all(&self, mut target: Target) -> Result<Vec<SessionId>> {
        match self.locate_target(&mut target).await? {
            Some(remote) => Ok(vec![self.queue_for(&remote)?]),
            None => self.sessions.find_all(&target.socket, &target.target).await,
        }
    }

    /// A host's sessions as they are seen from here.
    fn translate(&self, host: &Host, sessions: Vec<SessionInfo>) -> Result<Vec<SessionInfo>> {
        let store = self.sessions.store();
        let ids = store.sessions_on(
            &host.name,
            &sessions.iter().map(|session| &*session.name).collect::<Vec<_>>(),
        )?;
        let (queues, notices) = (store.open_queues()?, store.unseen_notices()?);
        let translate = |(session, id): (SessionInfo, SessionId)| {
            let untaken =
                queues.iter().find(|(queue, _)| *queue == id).map_or(0, |(_, count)| *count);
            SessionInfo {
                id,
                name: format!("{}/{}", host.name, session.name),
                host: Some(host.clone()),
                queued: session.queued.saturating_add(untaken),
                reason: session.reason.or((untaken > 0).then_some(Reason::Remote)),
                notices: notices
                    .iter()
                    .filter(|notice| notice.session_id == Some(id))
                    .cloned()
                    .collect(),
                attach: None,
                ..session
            }
        };
        Ok(sessions.into_iter().zip(ids).map(translate).collect())
    }

    fn last_known(&self, host: &Host) -> Result<Vec<SessionInfo>> {
        let roster = self.sessions.store().roster(&host.name)?.unwrap_or_default();
        // Those in a later release's words are left out.
        let sessions = roster
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|one| serde_json::from_value(one.clone()).ok());
        self.translate(host, sessions.collect())
    }
}

/// `--agent` would let another host type into any program, such as a root shell behind ssh.
pub fn undeclared(remote: RemoteTarget, agent: Option<&str>) -> Result<RemoteTarget> {
    match agent {
        None => Ok(remote),
        Some(_) => Err(ErrorKind::Usage
            .because("--agent works only on a program's own host")
            .hint(format!(
                "`ackmux adopt` on {} gives it a name that other hosts can use",
                remote.host
            ))),
    }
}

/// The body says whether the hosts are asked first.
pub async fn view(app: Shared, Body(fresh): Body<bool>) -> Reply<FleetView> {
    let Some(settings) = app.fleet.settings() else {
        return Ok(Json(FleetView::default()));
    };
    let error = if fresh { app.fleet.refresh().await.err() } else { None };
    let hosts = app.fleet.hosts()?;
    let sessions =
        hosts.iter().map(|host| app.last_known(host)).collect::<Result<Vec<_>>>()?.concat();
    Ok(Json(FleetView { host: Some(settings.host), error, hosts, sessions }))
}
