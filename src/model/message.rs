//! A message, its states and its origin.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AttachedFile, HostName, MessageId, PaneAddress, Reason, SessionId};

string_enum! {
    pub enum MessageState {
        /// The message is stored, and none of its text is in the pane.
        Queued,
        /// The text has been pasted or submitted, and there is no proof yet.
        Sending,
        /// The agent is in the middle of a turn, and has put the message in its own queue.
        Accepted,
        Delivered,
        /// The message was certainly not delivered, and none of its text is left in the input box.
        Failed,
        /// The message may have arrived, but nothing proves that it did.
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
    /// The state of the agent's turn that a message started or joined.
    pub enum Turn {
        Running,
        Completed,
        Interrupted,
        Error,
        /// The turn is over, but the transcript does not say how it ended.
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
        /// A character was added so that the agent does not read the text as a command or a file
        /// name.
        Escaped,
        /// A few words were put before the text, to tell the model that the paste is the user's
        /// request.
        LeadIn,
        /// The agent itself rewrites part of the text, such as tabs.
        AlteredByAgent,
    }
}

impl TextChange {
    /// Whether `text::clean` makes this change. Such changes happen before the message is stored,
    /// and are the same for every agent.
    pub fn is_cleaning(self) -> bool {
        !matches!(self, Self::Escaped | Self::LeadIn | Self::AlteredByAgent)
    }
}

/// The final result of a delivery.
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

/// How the sender wants a message delivered. The store and the messages between hosts call these
/// options `manner`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SendOptions {
    pub steer: bool,
    pub command: bool,
    pub dismiss_dialog: bool,
}

/// Where a message came from. Notices about the message go back there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Origin {
    Local {
        sender: Option<Sender>,
    },
    /// The message is itself a notice for an agent. Such a message never causes another notice.
    Notice,
    /// A chat, where `service` is `telegram`, `slack` or `imessage`.
    Chat {
        service: String,
    },
    /// An outside program that has given its name to the HTTP API.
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
    /// The agent in that pane, if the pane had one.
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
    pub options: SendOptions,
    pub key: Option<String>,
    pub origin: Origin,
    pub expires_at: Timestamp,
    /// The message enters its queue only at this time.
    pub due_at: Option<Timestamp>,
    /// `Store::message` leaves this empty. `Store::attached_files` reads the files.
    pub files: Vec<AttachedFile>,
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
            options: SendOptions::default(),
            key: None,
            origin,
            expires_at,
            due_at: None,
            files: Vec::new(),
        }
    }
}
