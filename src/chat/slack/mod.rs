//! Slack as a chat service, through Socket Mode.

mod api;
mod blocks;
mod content;
mod events;
mod history;
mod socket;

use serde_json::{Value, json};

use self::api::Api;
pub use self::history::HistoryPosition;
use super::markup::Span;
use super::{Address, Attachment, Bridge, Button, ChatProvider, Download, Sent};
use crate::config::{Config, Home, SlackSettings};
use crate::model::{ChatKind, Reaction};

const STORED_REACTION: &str = "eyes";

pub struct Slack(Api);

/// The thread to post in. A reply to a message goes into that message's thread.
fn thread(to: &Address) -> Option<&String> {
    to.chat_ref.thread.as_ref().or(to.reply_to.as_ref())
}

fn string_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl ChatProvider for Slack {
    type Settings = SlackSettings;
    const NAME: ChatKind = ChatKind::Slack;
    /// Slack reserves a leading slash for its own commands, which do not work in threads.
    const PREFIX: char = '!';
    const MAX_POST_UNITS: usize = 3_000;
    const THREADS_INHERIT: bool = true;
    const REPLAYS: bool = true;

    fn settings(config: &Config) -> Option<&SlackSettings> {
        config.slack.as_ref()
    }

    fn users(settings: &SlackSettings) -> Vec<String> {
        settings.users.clone()
    }

    fn new(settings: SlackSettings, _: &Home) -> Self {
        Self(Api::new(settings))
    }

    async fn check(&self) -> Sent<String> {
        let own = self.0.call("auth.test", json!({})).await?;
        self.0.socket_url().await?;
        Ok(format!("the bot is @{} in {}", string_of(&own["user"]), string_of(&own["team"])))
    }

    async fn listen(&self, bridge: &Bridge) -> Sent {
        socket::listen(&self.0, bridge).await
    }

    async fn send(
        &self,
        _: &Bridge,
        to: &Address,
        text: &[Span],
        buttons: &[Button],
    ) -> Sent<String> {
        let fields = json!({
            "channel": to.chat_ref.chat, "thread_ts": thread(to), "text": blocks::fallback(text), "blocks": blocks::render(text, buttons),
            "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
        });
        Ok(string_of(&self.0.call("chat.postMessage", fields).await?["ts"]))
    }

    async fn edit(&self, chat: &str, message: &str, text: &[Span]) -> Sent {
        let fields = json!({"channel": chat, "ts": message, "text": blocks::fallback(text), "blocks": blocks::render(text, &[])});
        self.0.call("chat.update", fields).await.map(drop)
    }

    async fn upload(&self, to: &Address, name: &str, text: &str) -> Sent {
        let place = self
            .0
            .call("files.getUploadURLExternal", json!({"filename": name, "length": text.len()}))
            .await?;
        self.0.put(&string_of(&place["upload_url"]), text).await?;
        let fields = json!({"files": [{"id": place["file_id"], "title": name}], "channel_id": to.chat_ref.chat, "thread_ts": thread(to)});
        self.0.call("files.completeUploadExternal", fields).await.map(drop)
    }

    async fn react(&self, chat: &str, message: &str, reaction: Reaction) -> Sent {
        let name = match reaction {
            Reaction::Stored => STORED_REACTION,
            Reaction::Proven => "white_check_mark",
        };
        self.0
            .call("reactions.add", json!({"channel": chat, "timestamp": message, "name": name}))
            .await
            .map(drop)
    }

    async fn download(&self, file: &Attachment) -> Sent<Download> {
        self.0.file(&file.handle).await.map(Download::Http)
    }
}
