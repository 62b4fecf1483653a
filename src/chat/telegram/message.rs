//! Parsing one Telegram message. Only the fields that identify a message have types. Its content
//! is read field by field, so that a field in a new form costs only that part of the message.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::api::Bot;
use super::{entities, rich};
use crate::chat::content::{Content, items};
use crate::chat::{Attachment, ChatRef, Incoming, IncomingKind, Omission};
use crate::model::text::as_data;
use crate::model::{ChatUser, digest};

/// The fields that hold a file, each with the name for a file that has none. An animation is also
/// given as a `document`, so only the first of these that a message has is read.
const FILES: [(&str, &str); 8] = [
    ("photo", "photo.jpg"),
    ("document", "file"),
    ("animation", "animation.mp4"),
    ("voice", "voice.ogg"),
    ("voice_note", "voice.ogg"),
    ("video", "recording"),
    ("video_note", "recording"),
    ("audio", "recording"),
];
const UNREADABLE: [(&str, &str); 9] = [
    ("sticker", "a sticker"),
    ("poll", "a poll"),
    ("location", "a location"),
    ("contact", "a contact"),
    ("dice", "a dice"),
    ("game", "a game"),
    ("story", "a story"),
    ("checklist", "a checklist"),
    ("paid_media", "paid media"),
];
/// Parts of the names of the fields that mark a service message. Telegram writes such a message
/// itself, in the name of the user who has pinned a message, renamed a topic or the like.
const SERVICE_FIELDS: [&str; 13] = [
    "new_chat_",
    "left_chat_",
    "delete_chat_",
    "_chat_created",
    "migrate_",
    "pinned_message",
    "forum_topic_",
    "video_chat_",
    "auto_delete_timer",
    "write_access_allowed",
    "boost_added",
    "chat_background_set",
    "chat_owner_",
];

#[derive(Deserialize)]
pub struct User {
    id: i64,
    #[serde(default)]
    first_name: String,
}

impl User {
    pub fn into_chat_user(self) -> ChatUser {
        ChatUser { id: self.id.to_string(), name: self.first_name }
    }
}

#[derive(Deserialize)]
pub struct Chat {
    pub id: i64,
}

#[derive(Deserialize)]
pub struct Message {
    pub message_id: i64,
    pub chat: Chat,
    from: Option<User>,
    date: i64,
    #[serde(flatten)]
    pub fields: Value,
}

/// Adds the file of a message or of a block. Returns false if there is no field for a file.
pub fn add_files(owner: &Value, content: &mut Content) -> bool {
    let Some((file, default_name)) =
        FILES.iter().find_map(|(field, name)| Some((owner.get(field)?, name)))
    else {
        return false;
    };
    // A photo comes in several sizes, the largest last.
    let file = items(file).last().unwrap_or(file);
    match file["file_id"].as_str() {
        Some(id) => content.files.push(Attachment {
            handle: id.to_owned(),
            name: file["file_name"].as_str().unwrap_or(default_name).to_owned(),
            bytes: file["file_size"].as_u64(),
        }),
        None => content.omit("a file in this form"),
    }
    true
}

fn forward_author(origin: &Value) -> Option<&str> {
    let names = [
        &origin["sender_user"]["first_name"],
        &origin["sender_user_name"],
        &origin["sender_chat"]["title"],
        &origin["chat"]["title"],
    ];
    names.into_iter().find_map(Value::as_str)
}

impl Message {
    pub fn chat_ref(&self) -> ChatRef {
        // Only a forum's topics count as threads. Elsewhere, a mere reply has a thread id too.
        let topic = self.fields["message_thread_id"].as_i64();
        let topic = topic.filter(|_| self.fields["is_topic_message"] == true);
        ChatRef { chat: self.chat.id.to_string(), thread: topic.map(|topic| topic.to_string()) }
    }

    /// The text or the caption as Telegram holds it, and its entities.
    fn raw_text(&self) -> (&str, &Value) {
        match self.fields["text"].as_str() {
            Some(text) => (text, &self.fields["entities"]),
            None => {
                (self.fields["caption"].as_str().unwrap_or(""), &self.fields["caption_entities"])
            }
        }
    }

    /// Returns `None` for a service message.
    fn content(&self) -> Option<Content> {
        let ((text, entities), mut content) = (self.raw_text(), Content::default());
        let rich = rich::markdown(&self.fields["rich_message"]["blocks"], &mut content);
        content.text = if rich.is_empty() { entities::as_typed(text, entities) } else { rich };
        add_files(&self.fields, &mut content);
        for (_, what) in UNREADABLE.iter().filter(|(field, _)| self.fields.get(field).is_some()) {
            content.omit(what);
        }
        if content.text.is_empty() && content.files.is_empty() && content.omissions.is_empty() {
            let mut fields = self.fields.as_object()?.keys();
            if fields.any(|field| SERVICE_FIELDS.iter().any(|part| field.contains(part))) {
                return None;
            }
            content.omit("this kind of message");
        }
        Some(content)
    }

    /// Returns `None` for a service message, and for a command to another bot in a group.
    pub fn into_incoming(self, own: &Bot) -> Option<Incoming> {
        let (chat_ref, fields, mut content) = (self.chat_ref(), &self.fields, self.content()?);
        // A group's id is negative.
        let is_private = self.chat.id > 0;
        if let Some(origin) = fields.get("forward_origin").filter(|_| !content.text.is_empty()) {
            let text = std::mem::take(&mut content.text);
            content.add_forward(forward_author(origin), &text);
        }
        let first = content.text.split_whitespace().next().unwrap_or_default().to_owned();
        let begins_with_mention =
            first.strip_prefix('@').is_some_and(|name| name.eq_ignore_ascii_case(&own.username));
        match first.split_once('@').filter(|(command, _)| command.starts_with('/')) {
            Some((command, bot)) if bot.eq_ignore_ascii_case(&own.username) => {
                content.text = content.text.replacen(&first, command, 1);
            }
            Some((_, bot)) if !is_private && bot.to_lowercase().ends_with("bot") => return None,
            _ if begins_with_mention => {
                content.text = content.text.replacen(&first, "", 1).trim_start().to_owned();
            }
            _ => {}
        }
        // The words that the user has picked from the message that they reply to.
        if let Some(quote) = fields["quote"]["text"].as_str()
            && crate::chat::commands::parse::<super::Telegram>(&content.text).is_none()
        {
            content.add_paragraph(&as_data("quoted text", quote));
        }
        let mention = format!("@{}", own.username.to_lowercase());
        let is_mentioned = begins_with_mention || content.text.to_lowercase().contains(&mention);
        let kind = IncomingKind::Text {
            text: content.text,
            files: content.files,
            album: fields["media_group_id"].as_str().map(str::to_owned),
            direct: is_private
                || is_mentioned
                || fields["reply_to_message"]["from"]["id"] == own.id,
            units: Some(self.raw_text().0.encode_utf16().count()),
        };
        Some(Incoming {
            // The key includes the bot's id, because each bot numbers a private chat's messages
            // from 1.
            key: format!("{}/{}/{}", own.id, chat_ref.chat, self.message_id),
            chat_ref,
            message: self.message_id.to_string(),
            user: self.from?.into_chat_user(),
            at: Timestamp::from_second(self.date).ok()?,
            kind,
            omissions: content.omissions,
        })
    }

    /// For an `edited_message`. Telegram also sends one when a live location moves, and when
    /// something changes that the user did not write, so each wording is reported only once.
    pub fn into_edit(self, own: &Bot) -> Option<Incoming> {
        if self.fields.get("edit_date").is_none() || self.fields.get("location").is_some() {
            return None;
        }
        let wording = digest(self.content()?.text, 8);
        let incoming = self.into_incoming(own)?;
        let key = format!("edit/{}/{wording}", incoming.key);
        Some(Incoming { key, ..incoming.replaced_by(Omission::Edit) })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn into_incoming(bot: i64, chat: i64, text: &str, replies_to: i64) -> Incoming {
        let message = json!({
            "message_id": 1, "chat": {"id": chat}, "from": {"id": 7, "first_name": "Pat"}, "date": 0,
            "text": text, "reply_to_message": {"from": {"id": replies_to}},
        });
        let own = Bot { id: bot, username: "OurBot".into(), can_read_all_group_messages: true };
        Message::deserialize(message).unwrap().into_incoming(&own).unwrap()
    }

    #[test]
    fn a_new_bot_s_first_message_is_no_repeat() {
        assert_ne!(into_incoming(1, 7, "hello", 0).key, into_incoming(2, 7, "hello", 0).key);
    }

    #[test]
    fn a_mention_counts_anywhere_in_the_text() {
        assert!(into_incoming(1, -9, "go, @ourbot", 0).is_direct());
    }

    #[test]
    fn in_a_group_only_a_mention_or_a_reply_is_meant_for_us() {
        for (chat, said, replies_to, intended) in [
            (7, "go", 0, true),
            (-9, "go", 8, false),
            (-9, "@ourbot go", 0, true),
            (-9, "go", 1, true),
        ] {
            let IncomingKind::Text { text, direct, .. } =
                into_incoming(1, chat, said, replies_to).kind
            else {
                panic!()
            };
            assert_eq!((text.as_str(), direct), ("go", intended), "{said} in {chat}");
        }
    }
}
