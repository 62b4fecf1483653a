//! Operations that press keys in a session without sending a message.

use std::sync::Arc;

use super::locate::{Located, Lookup};
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::{Answer, Answered, Interrupt, Interrupted, Submit, Submitted};
use crate::health::submit_event;
use crate::hooks;
use crate::model::{DialogAnswer, ErrorKind, Result};
use crate::session::exited_error;

pub const OPERATIONS: &[Operation] =
    &[Operation::of::<Answer>(), Operation::of::<Interrupt>(), Operation::of::<Submit>()];

impl Handle for Answer {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Answer]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Answered> {
        let DialogAnswer { labels, text, dismiss, approve, .. } = &self.answer;
        if approve.is_some() && (!labels.is_empty() || text.is_some() || *dismiss) {
            return Err(ErrorKind::Usage
                .because("`approve` cannot be given with a label, a text or `dismiss`"));
        }
        let live = match service.locate(&call.caller, self.target, Lookup::Inspect).await? {
            Located::Remote(remote) => return remote.answer(service, self.answer).await,
            Located::Local(live) => live,
        };
        let session = service.store().require_session(live.id)?.name;
        hooks::at("before_answer").await;
        let done = service.delivery.answer(&live, self.answer).await?;
        hooks::at("after_answer").await;
        Ok(Answered { session, dialog: done.dialog, labels: done.labels, next: done.next })
    }
}

impl Handle for Interrupt {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Interrupt]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Interrupted> {
        let live = match service.locate(&call.caller, self.0, Lookup::Inspect).await? {
            Located::Remote(remote) => return remote.interrupt(service).await,
            Located::Local(live) => live,
        };
        let session = service.store().require_session(live.id)?.name;
        let interrupted = service.delivery.interrupt(&live).await?;
        Ok(Interrupted { session, interrupted })
    }
}

impl Handle for Submit {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Submitted> {
        let live = service.locate_here(&call.caller, self.0, Lookup::Inspect).await?;
        let session = service.store().require_session(live.id)?.name;
        if live.has_exited() {
            return Err(exited_error(&session));
        }
        let result = service.delivery.submit(&live, None).await;
        service
            .context
            .log(live.id, &submit_event(&result, &format!("requested by {}", call.caller)));
        Ok(Submitted { submitted: result?, session })
    }
}
