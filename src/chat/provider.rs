//! The interface that each chat service implements.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::markup::Span;
use super::{Attachment, Bridge};
use crate::config::{Config, Home};
use crate::model::{ChatKind, ErrorKind, Reaction, Result};
use crate::runtime::{Retry, SendError, Sent};
use crate::store::SourceTx;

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

/// Where the bytes of an attachment come from.
pub enum Download {
    Http(reqwest::Response),
    /// The service's own app has already downloaded the file.
    File(PathBuf),
}

fn unsupported() -> Sent {
    let error = ErrorKind::Refused.because("this service takes only text");
    Err(SendError { error, retry: Retry::Never })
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
    /// Whether the service's clients send a long text as several messages.
    const SPLITS_MESSAGES: bool = true;
    /// Whether ackmux can post only new texts. The bridge then never calls `edit`, `upload` or
    /// `react`, and gives `send` no buttons. It numbers a dialog's options, and posts receipts.
    const TEXT_ONLY: bool = false;

    fn settings(config: &Config) -> Option<&Self::Settings>;
    fn users(settings: &Self::Settings) -> Vec<String>;
    fn new(settings: Self::Settings, home: &Home) -> Self;
    /// Is called when the settings do not have this service.
    fn turned_off(_source_tx: &SourceTx) -> Result<()> {
        Ok(())
    }
    /// Is called in the transaction that removes a chat's post from the outbox. Until then, each
    /// `send` for that chat is another try of the same post.
    fn post_ended(_source_tx: &SourceTx, _chat: &str) -> Result<()> {
        Ok(())
    }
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
        bridge: &Bridge,
        to: &Address,
        text: &[Span],
        buttons: &[Button],
    ) -> impl Future<Output = Sent<String>> + Send;
    /// Replaces a message's text, and removes its buttons.
    fn edit(
        &self,
        _chat: &str,
        _message: &str,
        _text: &[Span],
    ) -> impl Future<Output = Sent> + Send {
        async { unsupported() }
    }
    fn upload(&self, _to: &Address, _name: &str, _text: &str) -> impl Future<Output = Sent> + Send {
        async { unsupported() }
    }
    fn react(
        &self,
        _chat: &str,
        _message: &str,
        _reaction: Reaction,
    ) -> impl Future<Output = Sent> + Send {
        async { unsupported() }
    }
    /// Shows the typing indicator for five seconds, if the service has one.
    fn typing(&self, _spot: &ChatRef) -> impl Future<Output = Sent> + Send {
        async { Ok(()) }
    }
    fn download(&self, file: &Attachment) -> impl Future<Output = Sent<Download>> + Send;
}
