//! Long polling for updates. Asking for a higher offset makes Telegram forget the earlier updates,
//! so the offset is raised only after they have been stored.

use futures_util::future::join_all;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Telegram;
use super::api::{Api, LONG_POLL};
use super::message::{Message, User};
use crate::chat::{Bridge, Incoming, IncomingKind, Sent};

const WANTED: [&str; 3] = ["message", "edited_message", "callback_query"];

#[derive(Deserialize)]
struct Press {
    id: String,
    from: User,
    message: Message,
    #[serde(default)]
    data: String,
}

impl Press {
    fn into_incoming(self) -> Incoming {
        Incoming {
            key: format!("press/{}", self.id),
            chat_ref: self.message.chat_ref(),
            message: self.message.message_id.to_string(),
            user: self.from.into_chat_user(),
            at: Timestamp::now(),
            kind: IncomingKind::Press { data: self.data },
            omissions: Vec::new(),
        }
    }
}

pub async fn poll(api: &Api, bridge: &Bridge) -> Sent {
    let own = api.bot().await?;
    // The first request returns at once, which shows quickly whether another program polls this
    // bot.
    let (mut offset, mut timeout) = (None, 0);
    loop {
        let mut fields = json!({"timeout": timeout, "allowed_updates": WANTED});
        if let Some(offset) = offset {
            fields["offset"] = json!(offset);
        }
        let updates: Vec<Value> = api.call("getUpdates", fields).await?;
        bridge.mark_connected();
        let (mut batch, mut presses) = (Vec::new(), Vec::new());
        // Each update is parsed on its own, so that an unknown update does not block the others.
        for update in &updates {
            if let Ok(message) = Message::deserialize(&update["message"]) {
                if let Some(to) = message.fields["migrate_to_chat_id"].as_i64() {
                    bridge.moved(&message.chat.id.to_string(), &to.to_string())?;
                }
                batch.extend(message.into_incoming(&own));
            } else if let Ok(message) = Message::deserialize(&update["edited_message"]) {
                batch.extend(message.into_edit(&own));
            } else if let Ok(press) = Press::deserialize(&update["callback_query"]) {
                presses.push(press.id.clone());
                batch.push(press.into_incoming());
            } else if WANTED.iter().any(|kind| update.get(kind).is_some()) {
                tracing::warn!(
                    "an update from Telegram names no chat or message, so it is ignored"
                );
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
