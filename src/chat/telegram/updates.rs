//! Long polling for updates. Asking for a higher offset makes Telegram forget the earlier updates,
//! so the offset is raised only after they have been stored.

use futures_util::future::join_all;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Telegram;
use super::api::{Api, Bot, LONG_POLL};
use crate::chat::{Attachment, Bridge, ChatRef, Incoming, IncomingKind, Sent};
use crate::model::ChatUser;

#[derive(Deserialize)]
struct User {
    id: i64,
    first_name: String,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
}

#[derive(Deserialize)]
struct File {
    file_id: String,
    file_name: Option<String>,
    file_size: Option<u64>,
}

#[derive(Deserialize)]
struct Message {
    message_id: i64,
    chat: Chat,
    from: Option<User>,
    date: i64,
    message_thread_id: Option<i64>,
    #[serde(default)]
    is_topic_message: bool,
    #[serde(alias = "caption")]
    text: Option<String>,
    media_group_id: Option<String>,
    /// One photo in several sizes, the largest last.
    #[serde(default)]
    photo: Vec<File>,
    document: Option<File>,
    voice: Option<File>,
    #[serde(alias = "audio", alias = "video_note")]
    video: Option<File>,
    #[serde(alias = "location", alias = "contact", alias = "poll")]
    sticker: Option<Value>,
    migrate_to_chat_id: Option<i64>,
    #[serde(default)]
    reply_to_message: Value,
}

#[derive(Deserialize)]
struct Press {
    id: String,
    from: User,
    message: Message,
    data: String,
}

impl User {
    fn into_chat_user(self) -> ChatUser {
        ChatUser { id: self.id.to_string(), name: self.first_name }
    }
}

impl Message {
    fn chat_ref(&self) -> ChatRef {
        // Only a forum's topics count as threads. Elsewhere, a mere reply has a thread id too.
        let topic = self.message_thread_id.filter(|_| self.is_topic_message);
        ChatRef { chat: self.chat.id.to_string(), thread: topic.map(|topic| topic.to_string()) }
    }

    /// Returns `None` for a service message, such as a change of title, and for a command to
    /// another bot.
    fn into_incoming(mut self, own: &Bot) -> Option<Incoming> {
        let chat_ref = self.chat_ref();
        let files = [
            (self.photo.pop(), "photo.jpg"),
            (self.document, "file"),
            (self.voice, "voice.ogg"),
            (self.video, "recording"),
        ];
        let attachment = |(file, default_name): (Option<File>, &str)| {
            file.map(|file| Attachment {
                handle: file.file_id,
                name: file.file_name.unwrap_or_else(|| default_name.to_owned()),
                bytes: file.file_size,
            })
        };
        let files: Vec<_> = files.into_iter().filter_map(attachment).collect();
        let mut text = self
            .text
            .or_else(|| (!files.is_empty() || self.sticker.is_some()).then(String::new))?;
        let first = text.split_whitespace().next().unwrap_or_default().to_owned();
        if let Some((command, bot)) = first.split_once('@').filter(|(command, bot)| {
            command.starts_with('/') && bot.to_lowercase().ends_with("bot")
        }) {
            text = bot
                .eq_ignore_ascii_case(&own.username)
                .then(|| text.replacen(&first, command, 1))?;
        }
        let mentioned =
            first.strip_prefix('@').is_some_and(|name| name.eq_ignore_ascii_case(&own.username));
        if mentioned {
            text = text.replacen(&first, "", 1).trim_start().to_owned();
        }
        // A group's id is negative.
        let direct = self.chat.id > 0 || mentioned || self.reply_to_message["from"]["id"] == own.id;
        Some(Incoming {
            // The key includes the bot's id, because each bot numbers a private chat's messages
            // from 1.
            key: format!("{}/{}/{}", own.id, chat_ref.chat, self.message_id),
            chat_ref,
            message: self.message_id.to_string(),
            user: self.from?.into_chat_user(),
            at: Timestamp::from_second(self.date).ok()?,
            kind: IncomingKind::Text { text, files, album: self.media_group_id, direct },
        })
    }
}

pub async fn poll(api: &Api, bridge: &Bridge) -> Sent {
    let own = api.bot().await?;
    // The first request returns at once, which shows quickly whether another program polls this
    // bot.
    let (mut offset, mut timeout) = (None, 0);
    loop {
        let mut fields =
            json!({"timeout": timeout, "allowed_updates": ["message", "callback_query"]});
        if let Some(offset) = offset {
            fields["offset"] = json!(offset);
        }
        let updates: Vec<Value> = api.call("getUpdates", fields).await?;
        bridge.mark_connected();
        let (mut batch, mut presses) = (Vec::new(), Vec::new());
        // Each update is parsed on its own, so that an unknown update does not block the others.
        for update in &updates {
            if let Ok(message) = Message::deserialize(&update["message"]) {
                message
                    .migrate_to_chat_id
                    .map(|to| bridge.moved(&message.chat.id.to_string(), &to.to_string()))
                    .transpose()?;
                batch.extend(message.into_incoming(&own));
            } else if let Ok(Press { id, from, message, data }) =
                Press::deserialize(&update["callback_query"])
            {
                let (key, chat_ref, user) =
                    (format!("press/{id}"), message.chat_ref(), from.into_chat_user());
                batch.push(Incoming {
                    key,
                    chat_ref,
                    message: message.message_id.to_string(),
                    user,
                    at: Timestamp::now(),
                    kind: IncomingKind::Press { data },
                });
                presses.push(id);
            } else if update["message"].is_object() {
                tracing::warn!("an update from Telegram is not understood");
            }
        }
        bridge.store_incoming::<Telegram>(batch).await?;
        // Answering a press only stops the button's spinner, so failures are ignored.
        join_all(
            presses.iter().map(|id| {
                api.call::<Value>("answerCallbackQuery", json!({"callback_query_id": id}))
            }),
        )
        .await;
        // The offset is dropped after an empty poll, because after a long quiet time Telegram may
        // continue with any id.
        offset = updates.last().and_then(|last| Some(last["update_id"].as_i64()? + 1));
        timeout = LONG_POLL.as_secs();
    }
}

#[cfg(test)]
mod tests {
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
