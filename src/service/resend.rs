//! Sending a failed, cancelled or unknown message again, as a new message.

use std::sync::Arc;

use super::locate::{Located, Lookup, PaneCache};
use super::send::from_now;
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::{Caller, Resend};
use crate::model::{ErrorKind, Message, NextStep, Origin, Outcome, Receipt, Result, key};
use crate::session::exited_error;

pub const OPERATIONS: &[Operation] = &[Operation::of::<Resend>()];

impl Handle for Resend {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Receipt> {
        let (store, of) = (service.store(), &self.of);
        if let Ok(earlier) = store.receipt(&self.id) {
            return Ok(earlier);
        }
        let (first, mut message) = (store.receipt(of)?, store.message(of)?);
        check_can_resend(&first)?;
        let recipient = match self.to {
            Some(to) => {
                service.locate(&call.caller, to, Lookup::Send(&PaneCache::new(None))).await?
            }
            None => same_recipient(service, &call.caller, &first).await?,
        };
        let (session, warnings) = service.check_text(&recipient, &message.text, message.options)?;
        // A resend of a ticket's message to the same session keeps the ticket as its origin. The
        // ticket then follows the new message, and does not send the text again itself.
        let ticket = match &message.origin {
            Origin::Ticket { name } if session == message.session => Some(name.clone()),
            _ => None,
        };
        let may_be_in_box = first.next_step() == Some(NextStep::LookFirst);
        let queued_at = first.due_at.unwrap_or(first.created_at);
        message.changes.retain(|change| change.is_cleaning());
        let message = Message {
            id: self.id,
            session,
            warnings,
            // Every resend gets a key, so that a second resend of the same message returns the
            // first resend's receipt. The original's key is reused, unless the original has none or
            // is `unknown` and so still holds its key.
            key: message.key.filter(|_| !may_be_in_box).or_else(|| Some(key::of_resend(of))),
            origin: match ticket {
                Some(_) => message.origin,
                None => service.origin(&call.caller, self.caller_pane, &[]).await,
            },
            expires_at: from_now(queued_at.duration_until(first.expires_at).unsigned_abs()),
            files: store.attached_files(of)?,
            ..message
        };
        if may_be_in_box && session != first.session_id {
            // Otherwise the check for stuck input would submit the first copy to the first agent.
            store.cancel(of)?;
        }
        let receipt = match ticket {
            Some(name) => store.receipt(&service.tickets.resend(&name, of, &message)?)?,
            None => service.dispatcher.enqueue(&[message]).await?.remove(0),
        };
        if let Some(live) = service.watcher.get(session).filter(|_| may_be_in_box) {
            let (health, of) = (Arc::clone(&service.health), of.clone());
            tokio::spawn(async move {
                if let Err(error) = health.submit_stuck_message(&live, &of).await {
                    tracing::warn!("cannot submit what is left of {of} in the input box: {error}");
                }
            });
        }
        // The new message is stored, so a failure here must not turn the reply into an error.
        if let Err(error) = store.dismiss_notices(std::slice::from_ref(of)) {
            tracing::warn!("cannot dismiss the notices of {of}: {error}");
        }
        Ok(receipt)
    }
}

fn check_can_resend(first: &Receipt) -> Result<()> {
    let (id, state) = (&first.id, first.state);
    let hint = match (first.next_step(), first.outcome()) {
        (Some(NextStep::Resend | NextStep::LookFirst), _) => return Ok(()),
        (_, Outcome::Delivered(..)) => format!("`ackmux status {id} --reply` prints its answer"),
        _ => format!("`ackmux status {id} --wait` follows it"),
    };
    Err(ErrorKind::Refused
        .because(format!("message {id} is {state}, so sending it again would deliver it twice"))
        .hint(hint))
}

/// Returns the session that the first message was for. A named session takes a message even while
/// it is stopped.
async fn same_recipient(service: &Service, caller: &Caller, first: &Receipt) -> Result<Located> {
    let (id, name) = (&first.id, &first.session);
    if service.store().is_named(first.session_id)? {
        return service
            .directory
            .named(name)?
            .map(Located::Local)
            .ok_or_else(|| exited_error(name));
    }
    match service.locate(caller, first.session_id, Lookup::Inspect).await? {
        Located::Local(live) if live.has_exited() => Err(ErrorKind::NoAgent
            .because(format!("the agent that {id} was for, in {name}, has exited"))
            .hint(format!("name a running agent: `ackmux resend {id} --to TARGET`"))),
        located => Ok(located),
    }
}
