//! `ackmux cancel`: takes back a message that has not been submitted.

use super::exit::Exit;
use super::output::{hint, line};
use super::{Ctx, receipt};
use crate::api::CancelMessage;
use crate::model::{MessageId, MessageState, Receipt, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id
    id: MessageId,
}

pub async fn run(ctx: &Ctx, Args { id }: Args) -> Result<Exit> {
    let receipt: Receipt = ctx.client.call(&CancelMessage(id.clone())).await?;
    let (exit, outcome) = match receipt.state {
        MessageState::Cancelled | MessageState::Failed => (Exit::Done, None),
        MessageState::Queued | MessageState::Sending if let Some(host) = &receipt.host => {
            let words = format!(
                "only {host} can cancel the message now, and ackmux has asked it to; `ackmux status {id} --wait` shows the result"
            );
            (Exit::Pending, Some(words))
        }
        MessageState::Queued | MessageState::Sending => {
            let words = format!(
                "ackmux will not press Enter again, and will erase the text from the input box as soon as that is safe; `ackmux status {id} --wait` shows the result"
            );
            (Exit::Pending, Some(words))
        }
        MessageState::Accepted | MessageState::Delivered => (
            Exit::Failed,
            Some("it is too late to cancel; `ackmux interrupt` ends a running turn".to_owned()),
        ),
        MessageState::Unknown => (Exit::Unknown, Some("it is too late to cancel".to_owned())),
    };
    ctx.out.show(&receipt, || {
        line(&receipt::headline(&receipt));
        outcome.iter().for_each(|words| hint(words));
    });
    Ok(exit)
}
