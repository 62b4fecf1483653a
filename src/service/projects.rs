//! Operations on projects and their teams.

use std::sync::Arc;

use super::send::from_now;
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::DEFAULT_EXPIRY;
use crate::api::projects::{RevokeTrust, Revoked, ShowProject, TeamDown, TeamUp, TrustProject};
use crate::model::text::clean;
use crate::model::{Message, ProjectInfo, Result, TeamResult};
use crate::session::TeamCaller;

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<ShowProject>(),
    Operation::of::<TrustProject>(),
    Operation::of::<RevokeTrust>(),
    Operation::of::<TeamUp>(),
    Operation::of::<TeamDown>(),
];

impl Handle for ShowProject {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Trust]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<ProjectInfo> {
        service.projects.show(&self.folder).await
    }
}

impl Handle for TrustProject {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Trust]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<ProjectInfo> {
        service.projects.trust(&self.folder, &self.hash, &call.requester()).await
    }
}

impl Handle for RevokeTrust {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Trust]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Revoked> {
        Ok(Revoked { revoked: service.projects.revoke(&self.folder, &call.requester()).await? })
    }
}

impl Handle for TeamUp {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::TeamUp]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Vec<TeamResult>> {
        let origin = service.origin(&call.caller, self.caller_pane, &[]).await;
        let first_prompt = |id, session, text: &str| {
            // Reading the project's file has checked that the text can be cleaned.
            let (text, changes) = clean(text).ok()?;
            let message = Message::new(session, text, origin.clone(), from_now(DEFAULT_EXPIRY));
            Some(Message { id, changes, ..message })
        };
        let (socket, start, requester) = (&self.socket, &self.start, &call.requester());
        let caller = TeamCaller { socket, start, first_prompt: &first_prompt, requester };
        service.lifecycle.up(&self.folder, &caller).await
    }
}

impl Handle for TeamDown {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::TeamDown]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Vec<TeamResult>> {
        service.lifecycle.down(&self.folder, &call.requester()).await
    }
}
