//! Slack repeats no event after an outage, so the gap is filled from each channel's history.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::Api;
use super::events::{self, time, ts};
use super::{Slack, word};
use crate::model::Result;
use crate::source::chat::{Bridge, Retry, Sent, Setback};

const MEMO: &str = "history";
/// For clocks that differ, and a connection that was dead before it was seen to be.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);
const STEP: SignedDuration = SignedDuration::from_mins(5);
/// A new reply is looked for in the threads that began this long before, and in those that are bound.
const THREADS: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Older messages are stale, and may no longer be known as repeats.
const OLDEST: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub struct Mark {
    /// What was said before the first connection is history.
    began: Timestamp,
    heard_until: Timestamp,
}

impl Mark {
    /// The connection is alive now.
    pub fn advance(&mut self, bridge: &Bridge) -> Result<()> {
        if Timestamp::now().duration_since(self.heard_until) < STEP {
            return Ok(());
        }
        self.heard_until = Timestamp::now();
        bridge.docket(|docket| docket.put_memo(MEMO, self))
    }
}

/// Every page of a list. One that Slack will never give is empty.
async fn all(api: &Api, method: &str, mut fields: Value, list: &str) -> Sent<Vec<Value>> {
    let mut all = Vec::new();
    fields["limit"] = 200.into();
    loop {
        let mut page = match api.call(method, fields.clone()).await {
            Err(Setback { retry: Retry::After(pause), .. }) => {
                tokio::time::sleep(pause.clamp(Duration::from_secs(1), Duration::from_mins(5)))
                    .await;
                continue;
            }
            Err(Setback { retry: Retry::Never, error }) => {
                tracing::warn!("what was said during an outage may be missed: {error}");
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

pub async fn catch_up(api: &Api, bridge: &Bridge, own_id: &str) -> Sent<Mark> {
    let now = Timestamp::now();
    let earlier: Option<Mark> = bridge.docket(|docket| docket.memo(MEMO))?;
    if let Some(Mark { began, heard_until }) = earlier {
        let (since, bound, mut news) = (
            (heard_until - OVERLAP).max(began).max(now - OLDEST),
            bridge.bound_threads()?,
            Vec::new(),
        );
        for channel in all(
            api,
            "users.conversations",
            json!({"types": "public_channel,private_channel,im,mpim"}),
            "channels",
        )
        .await?
        {
            let channel = word(&channel["id"]);
            let mut messages = all(
                api,
                "conversations.history",
                json!({"channel": channel, "oldest": ts(since - THREADS)}),
                "messages",
            )
            .await?;
            let lively = messages
                .iter()
                .filter(|message| time(&message["latest_reply"]) > Some(since))
                .map(|message| word(&message["ts"]));
            let mut threads: Vec<_> = lively
                .chain(
                    bound
                        .iter()
                        .filter(|spot| spot.chat == channel)
                        .filter_map(|spot| spot.thread.clone()),
                )
                .collect();
            threads.sort();
            threads.dedup();
            for thread in threads {
                messages.extend(
                    all(
                        api,
                        "conversations.replies",
                        json!({"channel": channel, "ts": thread, "oldest": ts(since)}),
                        "messages",
                    )
                    .await?,
                );
            }
            news.extend(
                messages
                    .iter()
                    .filter_map(|message| events::message(&channel, message, own_id))
                    .filter(|heard| heard.at > since),
            );
        }
        news.sort_by_key(|heard| heard.at);
        bridge.hear::<Slack>(news).await?;
    }
    let mark = Mark { began: earlier.map_or(now, |earlier| earlier.began), heard_until: now };
    bridge.docket(|docket| docket.put_memo(MEMO, &mark))?;
    Ok(mark)
}
