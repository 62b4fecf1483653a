//! Telegram as a chat service, through the Bot API and long polling.

mod api;
mod conflict;
mod entities;
mod html;
mod message;
mod rich;
mod updates;

use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use self::api::{Api, Bot};
use self::conflict::Conflicts;
use super::markup::Span;
use super::{Address, Attachment, Bridge, Button, ChatProvider, ChatRef, Download, Sent};
use crate::config::{Config, Home, TelegramSettings};
use crate::model::{ChatKind, ErrorKind, Reaction};

pub struct Telegram {
    api: Api,
    conflicts: Conflicts,
}

/// The fields that say where a message goes.
fn address(to: &Address) -> Value {
    let number = |id: &String| id.parse::<i64>().ok();
    let mut fields = json!({"chat_id": number(&to.chat_ref.chat)});
    if let Some(topic) = &to.chat_ref.thread {
        fields["message_thread_id"] = json!(number(topic));
    }
    if let Some(message) = &to.reply_to {
        fields["reply_parameters"] =
            json!({"message_id": number(message), "allow_sending_without_reply": true});
    }
    fields
}

fn with_text(mut fields: Value, text: &[Span]) -> Value {
    (fields["text"], fields["parse_mode"]) = (html::render(text).into(), "HTML".into());
    // With previews on, Telegram would fetch any URL that the agent writes.
    fields["link_preview_options"] = json!({"is_disabled": true});
    fields
}

fn message(chat: &str, id: &str) -> Value {
    json!({"chat_id": chat.parse::<i64>().ok(), "message_id": id.parse::<i64>().ok()})
}

impl ChatProvider for Telegram {
    type Settings = TelegramSettings;
    const NAME: ChatKind = ChatKind::Telegram;
    const PREFIX: char = '/';
    const MAX_POST_UNITS: usize = 4_096;
    const THREADS_INHERIT: bool = false;
    const REPLAYS: bool = false;

    fn settings(config: &Config) -> Option<&TelegramSettings> {
        config.telegram.as_ref()
    }

    fn users(settings: &TelegramSettings) -> Vec<String> {
        settings.users.iter().map(ToString::to_string).collect()
    }

    fn new(settings: TelegramSettings, _: &Home) -> Self {
        Self { api: Api::new(settings), conflicts: Conflicts::default() }
    }

    /// Telegram allows twenty messages a minute in a group. A group's id is negative.
    fn pace_factor(chat: &str) -> u32 {
        if chat.starts_with('-') { 3 } else { 1 }
    }

    async fn check(&self) -> Sent<String> {
        let Bot { username: name, can_read_all_group_messages: hears_groups, .. } =
            self.api.bot().await?;
        let hook: Value = self.api.call("getWebhookInfo", json!({})).await?;
        match hook["url"].as_str().unwrap_or("") {
            "" if hears_groups => Ok(format!("the bot is @{name}")),
            "" => {
                Ok(format!("the bot is @{name} (in a group, it hears plain text only as an admin)"))
            }
            _ => Err(ErrorKind::Refused
                .because(format!("@{name} has a webhook, and so cannot be polled"))
                .hint("make a bot for ackmux alone, with @BotFather")
                .into()),
        }
    }

    async fn listen(&self, bridge: &Bridge) -> Sent {
        let began = tokio::time::Instant::now();
        match updates::poll(&self.api, bridge).await {
            Err(failure) if failure.error.kind == api::ANOTHER_POLL => {
                Err(self.conflicts.count(bridge, began.elapsed(), failure)?)
            }
            ended => ended,
        }
    }

    async fn send(
        &self,
        _: &Bridge,
        to: &Address,
        text: &[Span],
        buttons: &[Button],
    ) -> Sent<String> {
        let mut fields = with_text(address(to), text);
        if !buttons.is_empty() {
            let rows: Vec<_> = buttons
                .iter()
                .map(|button| [json!({"text": button.label, "callback_data": button.data})])
                .collect();
            fields["reply_markup"] = json!({"inline_keyboard": rows});
        }
        Ok(self.api.call::<Value>("sendMessage", fields).await?["message_id"].to_string())
    }

    async fn edit(&self, chat: &str, id: &str, text: &[Span]) -> Sent {
        self.api
            .call::<Value>("editMessageText", with_text(message(chat, id), text))
            .await
            .map(drop)
    }

    async fn upload(&self, to: &Address, name: &str, text: &str) -> Sent {
        let fields = address(to);
        let fields = fields.as_object().into_iter().flatten();
        let form = fields
            .fold(Form::new(), |form, (field, value)| form.text(field.clone(), value.to_string()));
        self.api
            .upload(
                "sendDocument",
                form.part("document", Part::text(text.to_owned()).file_name(name.to_owned())),
            )
            .await
    }

    async fn react(&self, chat: &str, id: &str, reaction: Reaction) -> Sent {
        let emoji = match reaction {
            Reaction::Stored => "👀",
            Reaction::Proven => "👍",
        };
        let mut fields = message(chat, id);
        fields["reaction"] = json!([{"type": "emoji", "emoji": emoji}]);
        self.api.call::<Value>("setMessageReaction", fields).await.map(drop)
    }

    async fn typing(&self, chat_ref: &ChatRef) -> Sent {
        let mut fields = address(&Address { chat_ref: chat_ref.clone(), reply_to: None });
        fields["action"] = "typing".into();
        self.api.call::<Value>("sendChatAction", fields).await.map(drop)
    }

    async fn download(&self, file: &Attachment) -> Sent<Download> {
        let found: Value = self.api.call("getFile", json!({"file_id": file.handle})).await?;
        self.api.file(found["file_path"].as_str().unwrap_or_default()).await.map(Download::Http)
    }
}
