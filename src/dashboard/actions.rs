//! Runs the actions that keys ask for, and describes each outcome in one line.

use crate::api::jobs::CancelJob;
use crate::api::{Answer, Answered, CancelMessage, Client, Resend, SendMessage, Target};
use crate::model::{DialogAnswer, ErrorKind, JobId, MessageId, MessageState, Result};

pub enum Action {
    Send(Target, String),
    Answer(Target, DialogAnswer),
    Cancel(MessageId),
    Resend(MessageId),
    CancelJob(JobId),
}

impl Action {
    pub async fn run(self, client: &Client) -> String {
        let (id, stores) =
            (MessageId::generate(), matches!(self, Self::Send(..) | Self::Resend(_)));
        self.call(client, id.clone()).await.unwrap_or_else(|error| match error.kind {
            ErrorKind::Unconfirmed if stores => {
                format!("the message may be stored as {id}: {error}")
            }
            ErrorKind::Unconfirmed => format!("the action may have been done: {error}"),
            _ => format!("error: {error}"),
        })
    }

    /// Calls the daemon. `id` is the id for the new message, if the action stores a message.
    async fn call(self, client: &Client, id: MessageId) -> Result<String> {
        Ok(match self {
            Self::Send(target, text) => {
                format!(
                    "stored for {}",
                    client.call(&SendMessage::new(id, target, text)).await?[0].session
                )
            }
            Self::Answer(target, choice) => {
                let Answered { session, dialog, .. } =
                    client.call(&Answer { target: target.into(), answer: choice }).await?;
                format!("answered {session}: {}", dialog.question)
            }
            Self::Cancel(id) => match client.call(&CancelMessage(id.clone())).await?.state {
                MessageState::Cancelled => format!("cancelled {id}"),
                MessageState::Queued | MessageState::Sending => {
                    format!("{id} will be cancelled as soon as that is safe")
                }
                state => format!("too late: {id} is {state}"),
            },
            Self::Resend(of) => {
                let request = Resend { of, id, to: None, caller_pane: None };
                format!("stored again as {}", client.call(&request).await?.id)
            }
            Self::CancelJob(id) => {
                format!("job {id} is {}", client.call(&CancelJob(id.clone())).await?.state)
            }
        })
    }
}
