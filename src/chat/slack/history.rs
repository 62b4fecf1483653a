//! Reading the messages that were missed during an outage. Slack does not send their events again,
//! so they come from each channel's history.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::Api;
use super::events::{self, time, ts};
use super::{STORED_REACTION, Slack, string_of};
use crate::chat::content::items;
use crate::chat::{Bridge, ChatRef, Incoming, Retry, SendError, Sent};
use crate::model::{ErrorKind, Result};

const STATE_KEY: &str = "history";
/// Reading starts this long before the gap, because clocks differ and a connection may be dead for
/// a while before that is noticed.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);
const SAVE_INTERVAL: SignedDuration = SignedDuration::from_mins(5);
/// New replies are looked for in bound threads, and in threads that began up to this long before
/// the gap.
const THREAD_LOOKBACK: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Older messages are not delivered. They are stale, and the store may have forgotten that it has
/// seen them.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);

/// The stored record of which messages have been received.
#[derive(Serialize, Deserialize)]
pub struct HistoryPosition {
    /// The time of the first connection. Earlier messages are never delivered.
    began: Timestamp,
    heard_until: Timestamp,
}

impl HistoryPosition {
    /// Records that the connection was working at the time `alive`, at most once in
    /// `SAVE_INTERVAL`.
    pub fn advance(&mut self, bridge: &Bridge, alive: Timestamp) -> Result<()> {
        if alive.duration_since(self.heard_until) < SAVE_INTERVAL {
            return Ok(());
        }
        self.heard_until = alive;
        bridge.source_tx(|source_tx| source_tx.save_state(STATE_KEY, self))
    }
}

struct Reader<'a> {
    api: &'a Api,
    /// False once Slack has refused a list that it may still give later.
    complete: bool,
}

impl Reader<'_> {
    /// Reads every page of a list. If Slack refuses a page, the pages before it are returned.
    async fn all(&mut self, method: &str, mut fields: Value, list: &str) -> Sent<Vec<Value>> {
        let mut all = Vec::new();
        fields["limit"] = 200.into();
        loop {
            let mut page = match self.api.call(method, fields.clone()).await {
                Err(SendError { retry: Retry::After(pause), .. }) => {
                    tokio::time::sleep(pause.clamp(Duration::from_secs(1), Duration::from_mins(5)))
                        .await;
                    continue;
                }
                Err(SendError { retry: Retry::Never, error }) => {
                    tracing::warn!(
                        "messages that were sent during an outage may be missed: {error}"
                    );
                    self.complete &= error.kind == ErrorKind::NotFound;
                    return Ok(all);
                }
                page => page?,
            };
            all.append(page[list].as_array_mut().unwrap_or(&mut Vec::new()));
            match page["response_metadata"]["next_cursor"].as_str() {
                Some("") | None => return Ok(all),
                Some(cursor) => fields["cursor"] = cursor.into(),
            }
        }
    }

    /// A channel's messages, and the replies in each of its threads that may have new replies.
    async fn channel(
        &mut self,
        channel: &str,
        since: Timestamp,
        bound: &[ChatRef],
    ) -> Sent<Vec<Value>> {
        let fields = json!({"channel": channel, "oldest": ts(since - THREAD_LOOKBACK)});
        let mut messages = self.all("conversations.history", fields, "messages").await?;
        let with_new_replies =
            messages.iter().filter(|message| time(&message["latest_reply"]) > Some(since));
        let bound = bound.iter().filter(|chat_ref| chat_ref.chat == channel);
        let threads: BTreeSet<_> = with_new_replies
            .map(|message| string_of(&message["ts"]))
            .chain(bound.filter_map(|chat_ref| chat_ref.thread.clone()))
            .collect();
        for thread in threads {
            let fields = json!({"channel": channel, "ts": thread, "oldest": ts(since)});
            messages.extend(self.all("conversations.replies", fields, "messages").await?);
        }
        Ok(messages)
    }
}

/// Whether the bot has marked a message as stored. If this daemon has not, another machine with the
/// same app has.
fn has_stored_reaction(message: &Value, own_id: &str) -> bool {
    items(&message["reactions"]).any(|reaction| {
        reaction["name"] == STORED_REACTION && items(&reaction["users"]).any(|user| user == own_id)
    })
}

/// Stores the messages that were missed. Returns `None` if part of the gap could not be read, so
/// that the next connection reads the gap again.
pub async fn catch_up(api: &Api, bridge: &Bridge, own_id: &str) -> Sent<Option<HistoryPosition>> {
    let (now, mut reader) = (Timestamp::now(), Reader { api, complete: true });
    let earlier: Option<HistoryPosition> =
        bridge.source_tx(|source_tx| source_tx.saved_state(STATE_KEY))?;
    if let Some(HistoryPosition { began, heard_until }) = earlier {
        let since = (heard_until - OVERLAP).max(began);
        let (bound, mut batch) = (bridge.bound_threads()?, Vec::new());
        let kinds = json!({"types": "public_channel,private_channel,im,mpim"});
        for channel in reader.all("users.conversations", kinds, "channels").await? {
            let channel = string_of(&channel["id"]);
            let messages = reader.channel(&channel, since, &bound).await?;
            let said = messages
                .iter()
                .filter(|message| !has_stored_reaction(message, own_id))
                .filter_map(|message| events::message(&channel, message, own_id));
            batch.extend(said.filter(|incoming| incoming.at > since));
        }
        batch.sort_by_key(|incoming| incoming.at);
        let recent = batch.split_off(batch.partition_point(|incoming| incoming.at < now - MAX_AGE));
        // Up to `SAVE_INTERVAL` after the stored position, a command may have been received. A command gets
        // no reaction that would show its arrival.
        batch.retain(|incoming| {
            let is_text = incoming.is_text_for_agent::<Slack>();
            incoming.at > if is_text { heard_until } else { heard_until + SAVE_INTERVAL }
        });
        bridge.store_incoming::<Slack>([Incoming::too_old(batch), recent].concat()).await?;
    }
    if !reader.complete {
        return Ok(None);
    }
    let mark =
        HistoryPosition { began: earlier.map_or(now, |earlier| earlier.began), heard_until: now };
    bridge.source_tx(|source_tx| source_tx.save_state(STATE_KEY, &mark))?;
    Ok(Some(mark))
}
