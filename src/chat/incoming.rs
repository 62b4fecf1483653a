//! A message or a button press, in the form that all chat services share.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, ChatProvider, ChatRef, Omission, commands};
use crate::model::ChatUser;

/// A text of this many UTF-16 units may be the first part of a longer text. A chat client cuts a
/// long text at the end of a line, somewhere past half of the service's limit.
const MAY_CONTINUE_FROM: usize = 2_000;

/// A message or a button press, as it arrived from a chat service.
#[derive(Clone, Serialize, Deserialize)]
pub struct Incoming {
    /// A unique key, which is the same when the service delivers this item again.
    pub key: String,
    #[serde(rename = "spot")]
    pub chat_ref: ChatRef,
    /// The message's id in its chat. For a button press, the id of the message that has the button.
    pub message: String,
    pub user: ChatUser,
    /// When the item was sent, by the service's clock.
    pub at: Timestamp,
    #[serde(rename = "what")]
    pub kind: IncomingKind,
    /// What the message had besides `kind`. The replies about it are queued when the item is
    /// stored, so the list itself is not stored.
    #[serde(skip)]
    pub omissions: Vec<Omission>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum IncomingKind {
    Text {
        text: String,
        files: Vec<Attachment>,
        album: Option<String>,
        /// The text addresses the bot, and was not merely said in a group that the bot is in.
        direct: bool,
        /// The text's length in UTF-16 units as the service counts it, which is without markup.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        units: Option<usize>,
    },
    Press {
        data: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attachment {
    /// The id or URL with which the service downloads the file.
    pub handle: String,
    pub name: String,
    pub bytes: Option<u64>,
}

impl IncomingKind {
    pub fn empty_text(direct: bool) -> Self {
        Self::Text { text: String::new(), files: Vec::new(), album: None, direct, units: None }
    }

    /// The length by which the sender's client has decided whether to split the text.
    pub(super) fn units(&self) -> usize {
        match self {
            Self::Text { text, units, .. } => units.unwrap_or_else(|| text.encode_utf16().count()),
            Self::Press { .. } => 0,
        }
    }
}

impl Incoming {
    /// Where a reply to this item goes. A message that has been deleted has no id.
    pub(super) fn address(&self) -> Address {
        let reply_to = Some(self.message.clone()).filter(|id| !id.is_empty());
        Address { chat_ref: self.chat_ref.clone(), reply_to }
    }

    pub(super) fn is_direct(&self) -> bool {
        !matches!(self.kind, IncomingKind::Text { direct: false, .. })
    }

    /// Whether there is nothing to act on, apart from telling the user what was left out.
    pub(super) fn has_only_omissions(&self) -> bool {
        !self.omissions.is_empty()
            && matches!(&self.kind, IncomingKind::Text { text, files, .. } if text.trim().is_empty() && files.is_empty())
    }

    /// Drops the message's content, so that its sender gets only the reply for `omission`.
    pub fn replaced_by(self, omission: Omission) -> Self {
        Self { kind: IncomingKind::empty_text(self.is_direct()), omissions: vec![omission], ..self }
    }

    /// Refuses messages as too old. They must be given oldest first. Each user gets one reply in
    /// each chat or thread, because a long outage can leave hundreds of messages.
    pub fn too_old(messages: Vec<Self>) -> Vec<Self> {
        let mut last: Vec<Self> = Vec::new();
        for message in messages {
            last.retain(|other| {
                (&other.chat_ref, &other.user) != (&message.chat_ref, &message.user)
            });
            last.push(message.replaced_by(Omission::TooOld));
        }
        last
    }

    /// Whether this is a text, and no command.
    pub(super) fn is_text_for_agent<S: ChatProvider>(&self) -> bool {
        matches!(&self.kind, IncomingKind::Text { text, .. } if commands::parse::<S>(text).is_none())
    }

    /// Whether the sender's client may still send another part of this text or album.
    pub(super) fn may_continue(&self) -> bool {
        matches!(&self.kind, IncomingKind::Text { album: Some(_), .. })
            || self.kind.units() >= MAY_CONTINUE_FROM
    }

    pub(super) fn continues_in(&self, next: &Self) -> bool {
        let album = |incoming: &Self| {
            if let IncomingKind::Text { album, .. } = &incoming.kind { album.clone() } else { None }
        };
        let together = next.at.duration_since(self.at).as_secs() <= 2 || album(self).is_some();
        self.may_continue()
            && together
            && (&self.chat_ref, &self.user.id, album(self))
                == (&next.chat_ref, &next.user.id, album(next))
    }
}
