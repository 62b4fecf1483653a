//! Operations that press keys in a session without sending a message.

use std::sync::Arc;

use super::locate::{Located, Purpose};
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::{Answer, Answered, Interrupt, Interrupted, Submit, Submitted};
use crate::health::submit_event;
use crate::model::text::quoted;
use crate::model::{Error, Result};
use crate::session::exited_error;

pub const OPERATIONS: &[Operation] =
    &[Operation::of::<Answer>(), Operation::of::<Interrupt>(), Operation::of::<Submit>()];

impl Handle for Answer {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Answer]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Answered> {
        let live = match service.locate(&call.caller, self.target, Purpose::Inspect).await? {
            Located::Remote(remote) => return remote.answer(service, self.answer).await,
            Located::Local(live) => live,
        };
        let session = service.store().require_session(live.id)?.name;
        let answered = service.delivery.answer(&live, self.answer).await;
        let (dialog, next) = answered.map_err(naming(&session))?;
        Ok(Answered { session, dialog, next })
    }
}

impl Handle for Interrupt {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Interrupt]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Interrupted> {
        let live = match service.locate(&call.caller, self.0, Purpose::Inspect).await? {
            Located::Remote(remote) => return remote.interrupt(service).await,
            Located::Local(live) => live,
        };
        let session = service.store().require_session(live.id)?.name;
        let interrupted = service.delivery.interrupt(&live).await.map_err(naming(&session))?;
        Ok(Interrupted { session, interrupted })
    }
}

impl Handle for Submit {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Submitted> {
        let live = service.locate_here(&call.caller, self.0, Purpose::Inspect).await?;
        let session = service.store().require_session(live.id)?.name;
        if live.has_exited() {
            return Err(exited_error(&session));
        }
        let result = service.delivery.submit(&live, None).await;
        service
            .context
            .log(live.id, &submit_event(&result, &format!("requested by {}", call.caller)));
        Ok(Submitted { submitted: result.map_err(naming(&session))?, session })
    }
}

/// Delivery knows no names, so its hints say TARGET.
pub fn naming(session: &str) -> impl FnOnce(Error) -> Error {
    move |mut error| {
        let commands = error.hints.iter_mut().filter(|hint| hint.contains("`ackmux"));
        commands.for_each(|hint| *hint = hint.replace("TARGET", &quoted(session)));
        error
    }
}
