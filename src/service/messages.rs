//! Operations on messages that are already stored.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Call, Handle, LONGEST_HOLD, Operation, Permission, Service};
use crate::api::{
    CancelMessage, ListQueue, ListRecent, MarkSeen, MessageText, Queue, RecentMessage, ShowText,
    Status, WaitFor,
};
use crate::model::{MessageState, NextStep, Receipt, Result};
use crate::store::Topic;

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<Status>(),
    Operation::of::<ShowText>(),
    Operation::of::<CancelMessage>(),
    Operation::of::<MarkSeen>(),
    Operation::of::<ListQueue>(),
    Operation::of::<ListRecent>(),
];

/// How long a cancel waits for text that is already in the pane to be erased.
const WITHDRAWAL: Duration = Duration::from_secs(5);
/// How often a waiting `Status` checks whether its message is stuck. The answer depends on the
/// session. A timer costs less than waking all of the session's senders at each of its changes.
const STUCK_RECHECK: Duration = Duration::from_millis(400);
const RECENT_MESSAGES: u32 = 50;

impl Handle for Status {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Receipt> {
        let Self { id, wait_for: goal, hold, reply_if_stuck } = self;
        let (began, hold) = (Instant::now(), hold.min(LONGEST_HOLD));
        let read = || service.store().receipt(&id);
        let is_met = |receipt: &Receipt| goal.is_met_by(receipt);
        let mut receipt = loop {
            let left = hold.saturating_sub(began.elapsed());
            let time = if reply_if_stuck { left.min(STUCK_RECHECK) } else { left };
            let receipt =
                service.wait_until_for_topic(Topic::Message(&id), time, read, is_met).await?;
            let is_stuck = receipt.needs_person || receipt.next_step() == Some(NextStep::Resume);
            if is_met(&receipt) || time == left || is_stuck {
                break receipt;
            }
        };
        if goal != WaitFor::Reply {
            receipt.reply = None;
        }
        add_store_warning(service, std::slice::from_mut(&mut receipt));
        Ok(receipt)
    }
}

impl Handle for ShowText {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<MessageText> {
        Ok(MessageText { text: service.store().message(&self.0)?.text })
    }
}

impl Handle for CancelMessage {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Receipt> {
        let (Self(id), store) = (self, service.store());
        service.dispatcher.wake(store.cancel(&id)?.session_id);
        let is_decided = |receipt: &Receipt| {
            !matches!(receipt.state, MessageState::Queued | MessageState::Sending)
        };
        service
            .wait_until_for_topic(
                Topic::Message(&id),
                WITHDRAWAL,
                || store.receipt(&id),
                is_decided,
            )
            .await
    }
}

impl Handle for MarkSeen {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Send]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<()> {
        service.store().dismiss_session_notices(&self.notices)?;
        service.store().dismiss_notices(&self.messages)
    }
}

impl Handle for ListQueue {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Queue> {
        let store = service.store();
        let (mut receipts, mut notices) = (store.outstanding()?, store.unseen_notices()?);
        if let Self(Some(target)) = self {
            let ids = service.locate_all(&call.caller, target).await?;
            receipts.retain(|receipt| ids.contains(&receipt.session_id));
            notices.retain(|notice| notice.session_id.is_some_and(|id| ids.contains(&id)));
        }
        add_store_warning(service, &mut receipts);
        Ok(Queue { receipts, notices })
    }
}

impl Handle for ListRecent {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<RecentMessage>> {
        let recent = service.store().recent(self.0, RECENT_MESSAGES)?.into_iter();
        Ok(recent.map(|row| RecentMessage { receipt: row.receipt, start: row.start }).collect())
    }
}

/// While the store cannot be written, no message moves, and a stored reason for waiting may be out
/// of date. So each pending receipt gets a warning in place of that reason.
fn add_store_warning(service: &Service, receipts: &mut [Receipt]) {
    let Err(error) = service.store().check_writable() else {
        return;
    };
    for receipt in receipts.iter_mut().filter(|receipt| receipt.state.is_pending()) {
        (receipt.reason, receipt.dialog, receipt.needs_person) = (None, None, false);
        receipt.warnings.push(format!("the message is held up, since {error}"));
    }
}
