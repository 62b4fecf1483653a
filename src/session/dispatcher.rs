//! Hands messages to the delivery task of their session.

use std::sync::Arc;

use crate::delivery::Delivery;
use crate::model::{ErrorKind, Message, Receipt, Result, SendOptions, SessionId};
use crate::runtime::Context;
use crate::watch::{LiveSession, Watcher};

/// Queues messages and wakes the delivery task of their session. Has no state of its own.
#[derive(Clone)]
pub struct Dispatcher {
    context: Arc<Context>,
    watcher: Arc<Watcher>,
    delivery: Arc<Delivery>,
}

impl Dispatcher {
    pub fn new(context: Arc<Context>, watcher: Arc<Watcher>, delivery: Arc<Delivery>) -> Self {
        Self { context, watcher, delivery }
    }

    /// Stores all of the messages or none, and starts their deliveries.
    pub async fn enqueue(&self, messages: &[Message]) -> Result<Vec<Receipt>> {
        let receipts = self.context.store.enqueue(messages)?;
        crate::hooks::at("stored").await;
        messages.iter().for_each(|message| self.wake(message.session));
        Ok(receipts)
    }

    /// Tells a session's delivery task that the store has changed. If an unnamed session's agent
    /// has exited, fails its queued messages instead.
    pub fn wake(&self, id: SessionId) {
        match self.watcher.get(id) {
            Some(live) => self.delivery.wake(&live),
            None => {
                if let Err(error) = self.context.store.fail_queue_after_exit(id) {
                    tracing::error!(
                        session = id.0,
                        "cannot fail the session's queued messages: {error}"
                    );
                }
            }
        }
    }
}

/// Refuses a message that this agent cannot take. Returns warnings about options that the agent
/// will not honour.
pub fn check_message(live: &LiveSession, text: &str, options: SendOptions) -> Result<Vec<String>> {
    let profile = live.profile();
    if options.command && !profile.text.command.is_match(text) {
        return Err(ErrorKind::Usage
            .because(format!("the text is not a command of {}", profile.name))
            .hint("a command looks like /compact; leave out --command to send the text as an ordinary prompt"));
    }
    let unsteered = (options.steer && !profile.steer).then(|| {
        format!(
            "the {} profile cannot steer safely, so the message waits for the turn to end",
            profile.name
        )
    });
    Ok(unsteered.into_iter().collect())
}
