use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{HostName, MessageId, PaneAddress, Reason, SessionId};

string_enum! {
    pub enum MessageState {
        /// Stored; nothing of it is in the pane.
        Queued,
        /// Pasted or submitted; no proof yet.
        Sending,
        /// In the agent's own mid-turn queue.
        Accepted,
        Delivered,
        /// Certainly not delivered, and none of it is left in the box.
        Failed,
        /// It may have arrived.
        Unknown,
        Cancelled,
    }
}

impl MessageState {
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Queued | Self::Sending | Self::Accepted)
    }
}

string_enum! {
    pub enum Proof { Transcript, Screen }
}

string_enum! {
    /// How the turn that a message started or joined is going.
    pub enum Turn {
        Running,
        Completed,
        Interrupted,
        Error,
        /// It is over, and the transcript does not say how.
        Unknown,
    }
}

string_enum! {
    /// A way in which the text that the agent gets differs from the text that was sent.
    #[schema(as = Change)]
    pub enum TextChange {
        BomDropped,
        CrlfToLf,
        ColourStripped,
        ControlsMadeVisible,
        TrailingSpaceTrimmed,
        /// An added character keeps it from acting as a command, or as the name of a file.
        Escaped,
        /// A few words in front tell the model that the paste is the user's request.
        LeadIn,
        /// The agent itself rewrites part of it, such as tabs.
        AlteredByAgent,
    }
}

impl TextChange {
    /// Whether it is made before the message is stored, whatever the agent.
    pub fn is_cleaning(self) -> bool {
        !matches!(self, Self::Escaped | Self::LeadIn | Self::AlteredByAgent)
    }
}

/// How a message ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Delivered(Proof),
    Failed(Reason),
    Unknown(Reason),
    Cancelled,
}

impl Verdict {
    pub fn state(self) -> MessageState {
        match self {
            Self::Delivered(_) => MessageState::Delivered,
            Self::Failed(_) => MessageState::Failed,
            Self::Unknown(_) => MessageState::Unknown,
            Self::Cancelled => MessageState::Cancelled,
        }
    }

    pub fn reason(self) -> Option<Reason> {
        match self {
            Self::Failed(reason) | Self::Unknown(reason) => Some(reason),
            Self::Delivered(_) | Self::Cancelled => None,
        }
    }
}

/// How the sender asked for a message to be delivered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SendOptions {
    pub steer: bool,
    pub command: bool,
    pub dismiss_dialog: bool,
}

/// Where a message came from, and so where its loss is reported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Origin {
    Local {
        sender: Option<Sender>,
    },
    /// A notice on its way to an agent. It never causes another.
    Notice,
    /// `telegram` or `slack`.
    Chat {
        service: String,
    },
    /// A program that has named itself to the HTTP API.
    Outside {
        name: String,
    },
    Ticket {
        name: String,
    },
    /// Another host of the fleet.
    Host {
        name: HostName,
    },
}

/// The tmux pane in which `ackmux send` ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sender {
    pub pane: PaneAddress,
    /// The agent in that pane, if there was one.
    pub session: Option<SessionId>,
}

/// A message as it enters the store.
#[derive(Debug, Clone)]
pub struct Message {
    pub id: MessageId,
    pub session: SessionId,
    pub text: String,
    pub changes: Vec<TextChange>,
    pub warnings: Vec<String>,
    pub manner: SendOptions,
    pub key: Option<String>,
    pub origin: Origin,
    pub expires_at: Timestamp,
}

impl Message {
    /// A message with a new id, the default options and no key. Set any other field with
    /// `Message { key, ..Message::new(..) }`.
    ///
    /// `text` must already be safe to paste: see [`super::text::clean`].
    pub fn new(session: SessionId, text: String, origin: Origin, expires_at: Timestamp) -> Self {
        Self {
            id: MessageId::generate(),
            session,
            text,
            changes: Vec::new(),
            warnings: Vec::new(),
            manner: SendOptions::default(),
            key: None,
            origin,
            expires_at,
        }
    }
}
