//! What a person asks for, and its outcome in a line.

use std::time::Duration;

use crate::api::{Answer, Answered, Client, Recipient, Resend, Send, Target, route};
use crate::model::{
    DialogAnswer, ErrorKind, Job, JobId, MessageId, MessageState, Receipt, Result, SendOptions,
};

pub enum Action {
    Send(Target, String),
    Answer(Target, DialogAnswer),
    Cancel(MessageId),
    Resend(MessageId),
    CancelJob(JobId),
}

impl Action {
    pub async fn carry_out(self, client: &Client) -> String {
        let (id, stores) =
            (MessageId::generate(), matches!(self, Self::Send(..) | Self::Resend(_)));
        self.ask(client, id.clone()).await.unwrap_or_else(|error| match error.kind {
            ErrorKind::Unconfirmed if stores => format!("it may be stored as {id}: {error}"),
            ErrorKind::Unconfirmed => format!("it may have been done: {error}"),
            _ => format!("error: {error}"),
        })
    }

    /// `id` is for the message that this may store.
    async fn ask(self, client: &Client, id: MessageId) -> Result<String> {
        Ok(match self {
            Self::Send(Target { socket, target, .. }, text) => {
                let (to, expires) = (vec![Recipient { target, id }], Duration::from_hours(24));
                let request = Send {
                    socket,
                    to,
                    agent: None,
                    text,
                    manner: SendOptions::default(),
                    key: None,
                    expires,
                    caller: None,
                };
                format!(
                    "stored for {}",
                    client.call::<Vec<Receipt>>(route::SEND, &request).await?[0].session
                )
            }
            Self::Answer(target, choice) => {
                let Answered { session, dialog, .. } =
                    client.call_once(route::ANSWER, &Answer { target, choice }).await?;
                format!("answered {session}: {}", dialog.question)
            }
            Self::Cancel(id) => match client.call::<Receipt>(route::CANCEL, &id).await?.state {
                MessageState::Cancelled => format!("cancelled {id}"),
                MessageState::Queued | MessageState::Sending => {
                    format!("{id} is taken back once that is safe")
                }
                state => format!("too late: {id} is {state}"),
            },
            Self::Resend(of) => {
                let request = Resend { of, id, to: None, caller: None };
                format!(
                    "stored again as {}",
                    client.call::<Receipt>(route::RESEND, &request).await?.id
                )
            }
            Self::CancelJob(id) => {
                format!("job {id} is {}", client.call::<Job>(route::JOB_CANCEL, &id).await?.state)
            }
        })
    }
}
