//! Deciding what one row of the database means. The database has all of a person's messages, and
//! nearly all of them are not for ackmux.

use std::collections::BTreeSet;

use super::Imessage;
use super::database::{Body, Chat, Row, Snapshot};
use super::send::POST_PREFIX;
use crate::chat::content::Content;
use crate::chat::{Attachment, ChatRef, Incoming, Omission, commands};
use crate::model::ChatUser;

const LINK_PREVIEW_APP: &str = "com.apple.messages.URLBalloonProvider";

const NOT_IMESSAGE: Omission = Omission::Refused(
    "this came as SMS or RCS, whose sender can be forged. If it was yours, send it again as an iMessage.",
);
const IN_GROUP: Omission =
    Omission::Refused("ackmux does not work in a group chat. Send the command here instead.");
pub const INCOMPLETE: Omission =
    Omission::Refused("Messages on the Mac has stored only a part of this. Send it again.");
pub const LOOKS_LIKE_ECHO: Omission = Omission::Refused(
    "it begins like a post of ackmux's own. Send it again with other words at the start.",
);

/// Who has written a row. A person's replies always go to their direct chat.
pub struct Sender {
    pub handle: String,
    pub is_allowed: bool,
    /// The account has sent the message to itself.
    pub is_self: bool,
}

impl Sender {
    /// Returns `None` for what the account has sent to other people. `own` are the account's
    /// handles.
    pub fn of(row: &Row, users: &[String], own: &BTreeSet<String>) -> Option<Self> {
        let handle = match &row.chat {
            Chat::Direct(other) if row.is_from_me => other,
            Chat::Group if row.is_from_me => return None,
            _ => row.handle.as_ref()?,
        };
        let is_self = own.contains(handle);
        if row.is_from_me && !(is_self && row.is_imessage) {
            return None;
        }
        // Each device picks one of the account's handles, so they all count as one user.
        let listed = users.iter().find(|user| *user == handle || (is_self && own.contains(*user)));
        Some(Self {
            handle: listed.unwrap_or(handle).clone(),
            is_allowed: listed.is_some(),
            is_self,
        })
    }

    pub fn incoming(&self, row: &Row, content: Content) -> Incoming {
        let (kind, omissions) = content.into_text(true);
        Incoming {
            key: row.guid.clone(),
            chat_ref: ChatRef { chat: self.handle.clone(), thread: None },
            message: row.message_id(),
            user: ChatUser { id: self.handle.clone(), name: self.handle.clone() },
            at: row.date.timestamp(),
            kind,
            omissions,
        }
    }

    pub fn refusal(&self, row: &Row, omission: Omission) -> Incoming {
        self.incoming(row, Content::default()).replaced_by(omission)
    }
}

pub enum RowKind {
    /// The row is not for ackmux.
    Ignored,
    /// Messages has not finished writing the row.
    Incomplete,
    /// The text begins like a post of ackmux's.
    HasPostPrefix,
    Refused(Omission),
    Message(Content),
}

pub fn classify(db: &Snapshot, row: &Row, sender: &Sender) -> rusqlite::Result<RowKind> {
    let text = row.text();
    let is_command = commands::parse::<Imessage>(&text).is_some();
    // The sender has taken the message back before ackmux saw it.
    let is_unsent = row.body == Body::Missing && row.changed.0 != 0;
    Ok(match row.chat {
        _ if row.is_event || is_unsent => RowKind::Ignored,
        // Anyone else's messages are private. A command is noted, so that `setup` can name its
        // sender.
        _ if !sender.is_allowed && is_command && row.is_imessage => {
            RowKind::Message(Content { text, ..Content::default() })
        }
        _ if !sender.is_allowed => RowKind::Ignored,
        Chat::NotJoined => RowKind::Incomplete,
        Chat::Group if is_command => RowKind::Refused(IN_GROUP),
        Chat::Group => RowKind::Ignored,
        Chat::Direct(_) if text.starts_with(POST_PREFIX) => RowKind::HasPostPrefix,
        Chat::Direct(_) if !row.is_imessage => RowKind::Refused(NOT_IMESSAGE),
        Chat::Direct(_) => content(db, row)?.map_or(RowKind::Incomplete, RowKind::Message),
    })
}

/// Returns `None` if the row's text or some of its attachments are not there yet.
fn content(db: &Snapshot, row: &Row) -> rusqlite::Result<Option<Content>> {
    let mut content = Content::default();
    if row.app.as_ref().is_some_and(|app| app != LINK_PREVIEW_APP) {
        content.omit("a message from an iMessage app, such as a poll or a drawing");
        return Ok(Some(content));
    }
    let attachments = db.attachments(row)?;
    let expected = match &row.body {
        Body::Text(text) => text.matches('\u{fffc}').count().max(row.has_attachments.into()),
        Body::Missing => 1,
        Body::Undecodable => {
            content.omit("the form in which Messages has stored this text");
            return Ok(Some(content));
        }
    };
    if attachments.len() < expected {
        return Ok(None);
    }
    content.add_paragraph(row.subject.as_deref().unwrap_or_default());
    content.add_paragraph(&row.text());
    for attachment in attachments.into_iter().filter(|attachment| !attachment.is_hidden) {
        if attachment.is_sticker {
            content.omit("a sticker");
        } else {
            let name = attachment.name.unwrap_or_else(|| "file".to_owned());
            content.files.push(Attachment {
                handle: attachment.guid,
                name,
                bytes: attachment.bytes,
            });
        }
    }
    Ok(Some(content))
}
