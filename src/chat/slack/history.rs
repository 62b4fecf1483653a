//! Slack repeats no event after an outage, so the gap is filled from each channel's history.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::Api;
use super::events::{self, time, ts};
use super::{Slack, string_of};
use crate::chat::{Bridge, ChatRef, Retry, SendError, Sent};
use crate::model::{ErrorKind, Result};

const STATE_KEY: &str = "history";
/// For clocks that differ, and a connection that was dead before it was seen to be.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);
const SAVE_INTERVAL: SignedDuration = SignedDuration::from_mins(5);
/// A new reply is looked for in the threads that began this long before, and in those that are bound.
const THREAD_LOOKBACK: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Older messages are stale, and may no longer be known as repeats.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub struct Mark {
    /// What was said before the first connection is history.
    began: Timestamp,
    heard_until: Timestamp,
}

impl Mark {
    /// The connection was alive at that time.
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
    /// No list has been refused that may yet be given.
    complete: bool,
}

impl Reader<'_> {
    /// Every page of a list. One that Slack refuses is empty.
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
                    tracing::warn!("what was said during an outage may be missed: {error}");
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

    /// A channel's messages, and the replies in those of its threads that may have new ones.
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
        let bound = bound.iter().filter(|spot| spot.chat == channel);
        let threads: BTreeSet<_> = with_new_replies
            .map(|message| string_of(&message["ts"]))
            .chain(bound.filter_map(|spot| spot.thread.clone()))
            .collect();
        for thread in threads {
            let fields = json!({"channel": channel, "ts": thread, "oldest": ts(since)});
            messages.extend(self.all("conversations.replies", fields, "messages").await?);
        }
        Ok(messages)
    }
}

/// Returns no mark while part of the gap is unread, so that the next connection reads it again.
pub async fn catch_up(api: &Api, bridge: &Bridge, own_id: &str) -> Sent<Option<Mark>> {
    let (now, mut reader) = (Timestamp::now(), Reader { api, complete: true });
    let earlier: Option<Mark> = bridge.source_tx(|source_tx| source_tx.saved_state(STATE_KEY))?;
    if let Some(Mark { began, heard_until }) = earlier {
        let since = (heard_until - OVERLAP).max(began).max(now - MAX_AGE);
        let (bound, mut batch) = (bridge.bound_threads()?, Vec::new());
        let kinds = json!({"types": "public_channel,private_channel,im,mpim"});
        for channel in reader.all("users.conversations", kinds, "channels").await? {
            let channel = string_of(&channel["id"]);
            let messages = reader.channel(&channel, since, &bound).await?;
            let said =
                messages.iter().filter_map(|message| events::message(&channel, message, own_id));
            batch.extend(said.filter(|incoming| incoming.at > since));
        }
        batch.sort_by_key(|incoming| incoming.at);
        bridge.store_incoming::<Slack>(batch).await?;
    }
    if !reader.complete {
        return Ok(None);
    }
    let mark = Mark { began: earlier.map_or(now, |earlier| earlier.began), heard_until: now };
    bridge.source_tx(|source_tx| source_tx.save_state(STATE_KEY, &mark))?;
    Ok(Some(mark))
}
