//! The sessions of other hosts, as this host shows them.

use std::sync::Arc;

use super::{Call, Handle, Operation, Permission, Service};
use crate::api::SessionInfo;
use crate::api::fleet::{FleetView, ShowFleet};
use crate::model::{Host, Reason, Result, SessionId};

pub const OPERATIONS: &[Operation] = &[Operation::of::<ShowFleet>()];

impl Handle for ShowFleet {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<FleetView> {
        let Some(settings) = service.fleet.settings() else {
            return Ok(FleetView::default());
        };
        let error = if self.fresh { service.fleet.refresh().await.err() } else { None };
        let hosts = service.fleet.hosts()?;
        let sessions = hosts.iter().map(|host| service.last_known_sessions(host));
        let sessions = sessions.collect::<Result<Vec<_>>>()?.concat();
        Ok(FleetView { host: Some(settings.host), error, hosts, sessions })
    }
}

impl Service {
    /// Converts the sessions that another host has reported into the form that this host shows.
    /// Each gets the name `HOST/NAME` and the id of its local queue, and its count includes the
    /// messages that this host has not yet handed over.
    pub(super) fn localize(
        &self,
        host: &Host,
        sessions: Vec<SessionInfo>,
    ) -> Result<Vec<SessionInfo>> {
        let store = self.store();
        let names: Vec<_> = sessions.iter().map(|session| &*session.name).collect();
        let ids = store.sessions_on(&host.name, &names)?;
        let (queues, notices) = (store.open_queues()?, store.unseen_notices()?);
        let localize = |(session, id): (SessionInfo, SessionId)| {
            let waiting_here =
                queues.iter().find(|(queue, _)| *queue == id).map_or(0, |(_, count)| *count);
            SessionInfo {
                id,
                name: format!("{}/{}", host.name, session.name),
                host: Some(host.clone()),
                queued: session.queued.saturating_add(waiting_here),
                reason: session.reason.or((waiting_here > 0).then_some(Reason::Remote)),
                notices: notices
                    .iter()
                    .filter(|notice| notice.session_id == Some(id))
                    .cloned()
                    .collect(),
                attach: None,
                ..session
            }
        };
        Ok(sessions.into_iter().zip(ids).map(localize).collect())
    }

    /// Returns the sessions that a host had when it was last heard.
    pub(super) fn last_known_sessions(&self, host: &Host) -> Result<Vec<SessionInfo>> {
        let roster = self.store().roster(&host.name)?.unwrap_or_default();
        // A later release may use values that this release cannot parse. A session with such a
        // value is left out.
        let sessions = roster
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|session| serde_json::from_value(session.clone()).ok());
        self.localize(host, sessions.collect())
    }
}
