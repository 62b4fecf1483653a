//! Requests about messages.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CallerPane, Target, op};
pub use crate::model::DEFAULT_EXPIRY;
use crate::model::{
    AttachedFile, MessageId, Notice, Receipt, SendOptions, SessionId, Turn, string_enum,
};

/// Stores one message for each recipient, all with the same text. Either all of the messages are
/// stored, or none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SendMessage {
    pub socket: PathBuf,
    pub to: Vec<Recipient>,
    pub agent: Option<String>,
    /// As in [`Target`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    pub text: String,
    #[serde(flatten)]
    pub options: SendOptions,
    pub key: Option<String>,
    #[serde(with = "humantime_serde")]
    pub expires: Duration,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
    /// How long the daemon may wait for tmux to list its panes. A client with a deadline sets this.
    #[serde(default)]
    pub tmux_timeout: Option<Duration>,
    /// The messages enter their queues only at this time, from which `expires` then counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<AttachedFile>,
}
op!(SendMessage => Vec<Receipt>, "/own/send", Repeatable);

impl SendMessage {
    /// Returns an ordinary message for one target.
    pub fn new(
        id: MessageId,
        Target { socket, target, agent, folder }: Target,
        text: String,
    ) -> Self {
        Self {
            socket,
            to: vec![Recipient::new(target, id)],
            agent,
            folder,
            text,
            options: SendOptions::default(),
            key: None,
            expires: DEFAULT_EXPIRY,
            caller_pane: None,
            tmux_timeout: None,
            due_at: None,
            files: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipient {
    pub target: String,
    /// The client generates the id, so that asking again stores no second message.
    pub id: MessageId,
    /// The message is refused if `target` now means any other session than this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionId>,
}

impl Recipient {
    pub fn new(target: String, id: MessageId) -> Self {
        Self { target, id, session: None }
    }
}

/// Sends the text of the message `of` again, as the new message `id`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Resend {
    pub of: MessageId,
    pub id: MessageId,
    /// Another session to send to. Without it, the message goes to the same session.
    pub to: Option<Target>,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
}
op!(Resend => Receipt, "/own/resend", Repeatable);

string_enum! {
    pub enum WaitFor {
        Verdict,
        /// The verdict, and then the end of the message's turn.
        Reply,
    }
}

impl WaitFor {
    pub fn is_met_by(self, receipt: &Receipt) -> bool {
        let running = receipt.turn == Some(Turn::Running);
        !receipt.state.is_pending() && (self == Self::Verdict || !running)
    }
}

/// Reads a message's receipt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Status {
    pub id: MessageId,
    #[serde(rename = "goal")]
    pub wait_for: WaitFor,
    /// How long the daemon may wait for `wait_for` to be met before it replies.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
    /// Also reply, within 400 ms, if the message is waiting for a person or for a resume.
    #[serde(default)]
    pub reply_if_stuck: bool,
}
op!(Status => Receipt, "/own/status", Repeatable);

/// Returns a message's text, as it was stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowText(pub MessageId);
op!(ShowText => MessageText, "/own/text", Repeatable);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct MessageText {
    pub text: String,
}

/// Takes a message back. The receipt tells whether that was in time.
#[derive(Clone, Serialize, Deserialize)]
pub struct CancelMessage(pub MessageId);
op!(CancelMessage => Receipt, "/own/cancel", Repeatable);

/// Lists the pending messages and the unseen notices of one target, or of all sessions.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListQueue(pub Option<Target>);
op!(ListQueue => Queue, "/own/queue", Repeatable);

#[derive(Debug, Serialize, Deserialize)]
pub struct Queue {
    /// The messages that are pending, or that one of the notices is about.
    pub receipts: Vec<Receipt>,
    /// The notices that nobody has seen yet.
    pub notices: Vec<Notice>,
}

/// Marks notices as seen, so that they leave `queue` and `list`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MarkSeen {
    /// Messages whose notices have been seen.
    pub messages: Vec<MessageId>,
    /// The ids of notices that are about a session, and not about a message.
    pub notices: Vec<i64>,
}
op!(MarkSeen => (), "/own/seen", Repeatable);

impl MarkSeen {
    pub fn message(id: &MessageId) -> Self {
        Self { messages: vec![id.clone()], notices: Vec::new() }
    }
}

/// Lists the latest messages of a session.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListRecent(pub SessionId);
op!(ListRecent => Vec<RecentMessage>, "/own/recent", Repeatable);

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct RecentMessage {
    pub receipt: Receipt,
    /// The first characters of the message's text.
    pub start: String,
}
