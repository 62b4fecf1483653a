//! Operations that start, name, end and examine sessions.

use std::sync::Arc;

use super::locate::{Located, Lookup};
use super::send::from_now;
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::{
    Adopt, DEFAULT_EXPIRY, Protect, Remove, Rename, Resume, Resumed, RunTriage, SessionInfo, Spawn,
    Spawned, Stop,
};
use crate::model::text::clean;
use crate::model::{ErrorKind, Message, Removed, Result, Stopped, Triage};
use crate::session::{ResumeOptions, StopReason};

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<Spawn>(),
    Operation::of::<Adopt>(),
    Operation::of::<Rename>(),
    Operation::of::<Resume>(),
    Operation::of::<Stop>(),
    Operation::of::<Remove>(),
    Operation::of::<Protect>(),
    Operation::of::<RunTriage>(),
];

impl Handle for Spawn {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Spawn]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Spawned> {
        let Self { session: mut request, prompt, caller_pane: pane } = self;
        let prompt = prompt.as_deref().map(clean).transpose()?;
        let origin = service.origin(&call.caller, pane.filter(|_| prompt.is_some()), &[]).await;
        let id = request.token.message_id();
        let first_message = |session| {
            let (text, changes) = prompt?;
            Some(Message {
                id,
                changes,
                ..Message::new(session, text, origin, from_now(DEFAULT_EXPIRY))
            })
        };
        if let Some(remote) =
            service.split_new_name(&call.caller, &request.socket, &mut request.name).await?
        {
            return remote.spawn(service, request, first_message).await;
        }
        let spawned = service.lifecycle.spawn(request, first_message, &call.requester()).await?;
        Ok(Spawned {
            session: service.session_info(spawned.session)?,
            readiness: spawned.readiness,
            prompt: spawned.prompt,
            previous_conversation: spawned.previous_conversation,
            warnings: spawned.warnings,
        })
    }
}

impl Handle for Adopt {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<SessionInfo> {
        let live = service.locate_here(&call.caller, self.target, Lookup::Adopt).await?;
        service.lifecycle.adopt(&live, &self.name, self.protect).await?;
        service.session_info(live.id)
    }
}

impl Handle for Rename {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<SessionInfo> {
        let Self { target, mut name } = self;
        if let Some(remote) =
            service.split_new_name(&call.caller, &target.socket, &mut name).await?
        {
            return Err(ErrorKind::Refused
                .because(format!(
                    "the name {remote} would mean a session on the host {}",
                    remote.host
                ))
                .hint("choose another name"));
        }
        let live = service.locate_here(&call.caller, target, Lookup::Stop).await?;
        if let Some(job) = service.jobs.will_spawn(&name)? {
            return Err(ErrorKind::Refused
                .because(format!("the job {job} is going to spawn a session named {name:?}"))
                .hint("choose another name"));
        }
        service.lifecycle.rename(&live, &name, &call.requester()).await?;
        service.session_info(live.id)
    }
}

impl Handle for Resume {
    fn needs(&self) -> Vec<Permission> {
        // A fresh start leaves the conversation, as `/clear` does.
        [Permission::Resume].into_iter().chain(self.fresh.then_some(Permission::Stop)).collect()
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Resumed> {
        let Self { target, fresh, start } = self;
        let id = match service.locate(&call.caller, target, Lookup::Resume).await? {
            Located::Remote(remote) => return remote.resume(service, &call.id, fresh, start).await,
            Located::Local(live) => live.id,
        };
        let resumed =
            service.lifecycle.resume(id, ResumeOptions { start, fresh }, &call.requester()).await?;
        let (readiness, conversation) = resumed.started.unzip();
        Ok(Resumed {
            session: service.session_info(id)?,
            readiness,
            conversation,
            limit_lifted: resumed.limit_lifted,
        })
    }
}

impl Handle for Stop {
    fn needs(&self) -> Vec<Permission> {
        [Permission::Stop]
            .into_iter()
            .chain(self.dismiss_dialog.then_some(Permission::Answer))
            .collect()
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Stopped> {
        let Self { target, dismiss_dialog } = self;
        match service.locate(&call.caller, target, Lookup::Stop).await? {
            Located::Remote(remote) => remote.stop(service, &call.id, dismiss_dialog).await,
            Located::Local(live) => {
                service
                    .lifecycle
                    .stop(live.id, StopReason::Asked { dismiss_dialog }, &call.requester())
                    .await
            }
        }
    }
}

impl Handle for Remove {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Removed> {
        let name = service.full_name(&service.socket, &self.name, self.folder.as_deref()).await?;
        service.lifecycle.remove(&name, self.options, &call.requester()).await
    }
}

impl Handle for Protect {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<()> {
        let name = service.full_name(&service.socket, &self.name, self.folder.as_deref()).await?;
        let name =
            service.store().require_named_session(&service.directory.resolve_alias(&name)?)?.name;
        service.store().update_named_session(&name, |session| session.protected = self.on).map(drop)
    }
}

impl Handle for RunTriage {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Triage> {
        let live = service.locate_here(&call.caller, self.target, Lookup::Inspect).await?;
        service.health.triage(&live, &self.steps).await
    }
}
