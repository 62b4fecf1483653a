//! The interface that each chat service implements.

use serde::{Deserialize, Serialize};

use super::markup::Span;
use super::{Attachment, Bridge};
use crate::config::Config;
use crate::model::{ChatKind, Reaction};
use crate::runtime::Sent;

/// A chat, or a topic or thread in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChatRef {
    pub chat: String,
    pub thread: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Address {
    #[serde(rename = "spot")]
    pub chat_ref: ChatRef,
    pub reply_to: Option<String>,
}

pub struct Button {
    pub label: String,
    /// A short, opaque value that comes back with a press. A press may carry a forged value.
    pub data: String,
}

pub trait ChatProvider: Send + Sync + Sized + 'static {
    type Settings: Clone + PartialEq + Send + Sync;
    const NAME: ChatKind;
    /// The character that starts a command. The service must pass it through in every kind of chat.
    const PREFIX: char;
    /// How many UTF-16 units of text one message holds.
    const MAX_POST_UNITS: usize;
    /// Whether a thread with no binding of its own uses the binding of its chat.
    const THREADS_INHERIT: bool;
    /// Whether an acknowledged message can arrive again, when the chat's history is read.
    const REPLAYS: bool;

    fn settings(config: &Config) -> Option<&Self::Settings>;
    fn users(settings: &Self::Settings) -> Vec<String>;
    fn new(settings: Self::Settings) -> Self;
    /// The factor by which the `pace` setting is multiplied for this chat.
    fn pace_factor(_chat: &str) -> u32 {
        1
    }

    /// Checks the tokens, and describes the bot that they belong to.
    fn check(&self) -> impl Future<Output = Sent<String>> + Send;
    /// Passes what arrives to `Bridge::store_incoming`, and acknowledges it only afterwards.
    /// Returns `Ok` if the service asks for a new connection.
    fn listen(&self, bridge: &Bridge) -> impl Future<Output = Sent> + Send;
    /// Posts a message and returns its id. Within one chat, a later id must be longer, or else sort
    /// later.
    fn send(
        &self,
        to: &Address,
        text: &[Span],
        buttons: &[Button],
    ) -> impl Future<Output = Sent<String>> + Send;
    /// Replaces a message's text, and removes its buttons.
    fn edit(&self, chat: &str, message: &str, text: &[Span]) -> impl Future<Output = Sent> + Send;
    fn upload(&self, to: &Address, name: &str, text: &str) -> impl Future<Output = Sent> + Send;
    fn react(
        &self,
        chat: &str,
        message: &str,
        reaction: Reaction,
    ) -> impl Future<Output = Sent> + Send;
    /// Shows the typing indicator for five seconds, if the service has one.
    fn typing(&self, _spot: &ChatRef) -> impl Future<Output = Sent> + Send {
        async { Ok(()) }
    }
    fn download(&self, file: &Attachment) -> impl Future<Output = Sent<reqwest::Response>> + Send;
}
