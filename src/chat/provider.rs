//! What a chat service has to do.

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
    pub spot: ChatRef,
    pub reply_to: Option<String>,
}

pub struct Button {
    pub label: String,
    /// Short and opaque. It may come back forged.
    pub data: String,
}

pub trait ChatProvider: Send + Sync + Sized + 'static {
    type Settings: Clone + PartialEq + Send + Sync;
    const NAME: ChatKind;
    /// What begins a command, in a spelling that the service passes on everywhere.
    const PREFIX: char;
    /// How many UTF-16 units of text one message holds.
    const PART: usize;
    /// Whether a thread that has no binding goes by its chat's.
    const THREADS_INHERIT: bool;
    /// Whether what has been acknowledged can be heard again, from a history.
    const REPLAYS: bool;

    fn settings(config: &Config) -> Option<&Self::Settings>;
    fn users(settings: &Self::Settings) -> Vec<String>;
    fn new(settings: Self::Settings) -> Self;
    /// How many times the usual gap its messages to that chat need.
    fn pace_factor(_chat: &str) -> u32 {
        1
    }

    /// Says whose the tokens are.
    fn check(&self) -> impl Future<Output = Sent<String>> + Send;
    /// Hands what comes to `Bridge::hear`, and acknowledges it only after that.
    fn listen(&self, bridge: &Bridge) -> impl Future<Output = Sent> + Send;
    /// Returns the new message's id. In one chat, a later id is longer, or sorts later.
    fn send(
        &self,
        to: &Address,
        text: &[Span],
        buttons: &[Button],
    ) -> impl Future<Output = Sent<String>> + Send;
    /// Its buttons go.
    fn edit(&self, chat: &str, message: &str, text: &[Span]) -> impl Future<Output = Sent> + Send;
    fn upload(&self, to: &Address, name: &str, text: &str) -> impl Future<Output = Sent> + Send;
    fn react(
        &self,
        chat: &str,
        message: &str,
        reaction: Reaction,
    ) -> impl Future<Output = Sent> + Send;
    /// Shows for five seconds, where the service has such a thing.
    fn typing(&self, _spot: &ChatRef) -> impl Future<Output = Sent> + Send {
        async { Ok(()) }
    }
    fn download(&self, file: &Attachment) -> impl Future<Output = Sent<reqwest::Response>> + Send;
}
