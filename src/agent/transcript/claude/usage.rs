//! Reads the tokens in a Claude Code transcript.
//!
//! These types name only the fields that count, so that a line's text is passed over quickly.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::bytes::Regex;
use serde::Deserialize;

use crate::agent::transcript::archive::usage::request_key;
use crate::agent::transcript::{AgentTotal, ModelRequest, UsageReaderState};
use crate::model::Tokens;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow, rename = "type")]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    uuid: Cow<'a, str>,
    timestamp: Option<Timestamp>,
    is_sidechain: bool,
    #[serde(borrow)]
    message: Message<'a>,
    /// The next three are in a `cost-state` line, which is written when the conversation is left.
    model_usage: BTreeMap<String, ModelTotal>,
    start_time: i64,
    total_duration: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    #[serde(borrow)]
    model: Cow<'a, str>,
    usage: Usage,
}

#[derive(Default, Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
    speed: Option<String>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ModelTotal {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
}

pub fn may_be_in(line: &[u8]) -> bool {
    static KEYS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"[uU]sage""#).unwrap());
    KEYS.is_match(line)
}

pub fn read(
    line: &[u8],
    reading: &mut UsageReaderState,
) -> serde_json::Result<Option<ModelRequest>> {
    let line: Line = serde_json::from_slice(line)?;
    if line.kind == "cost-state" {
        // The line has no time of its own. Its duration leaves out the pauses before each resume, so
        // after a resume the latest request is the better estimate.
        let ran_until = line.start_time.saturating_add(line.total_duration);
        let ran_until = Timestamp::from_millisecond(ran_until).unwrap_or_default();
        let at = ran_until.max(reading.latest_request_at);
        let total = |(model, total): (String, ModelTotal)| {
            let tokens = Tokens {
                input_tokens: total.input_tokens,
                output_tokens: total.output_tokens,
                cache_read_tokens: total.cache_read_input_tokens,
                cache_write_tokens: total.cache_creation_input_tokens,
            };
            AgentTotal { model, tokens, at, resumed_at: None }
        };
        reading.totals = line.model_usage.into_iter().map(total).collect();
        return Ok(None);
    }
    let Message { id, model, usage } = line.message;
    // Claude Code names this model in the messages that it writes itself, such as errors.
    if line.kind != "assistant" || model == "<synthetic>" {
        return Ok(None);
    }
    (*model).clone_into(&mut reading.model);
    let at = line.timestamp.unwrap_or_default();
    reading.latest_request_at = reading.latest_request_at.max(at);
    for total in reading.totals.iter_mut().filter(|total| at > total.at) {
        total.resumed_at.get_or_insert(at);
    }
    Ok(Some(ModelRequest {
        // Each block of a reply has a line with the whole reply's usage, and a fork copies the
        // lines. A gateway gives no `requestId`, so only the message's id can join them.
        key: request_key(if id.is_empty() { (line.uuid, line.timestamp) } else { (id, None) }),
        at,
        tokens: Tokens {
            input_tokens: usage.input_tokens.unwrap_or(0),
            output_tokens: usage.output_tokens.unwrap_or(0),
            cache_read_tokens: usage.cache_read_input_tokens.unwrap_or(0),
            cache_write_tokens: usage.cache_creation_input_tokens.unwrap_or(0),
        },
        hour_cache_tokens: (usage.cache_creation)
            .and_then(|cache| cache.ephemeral_1h_input_tokens)
            .unwrap_or(0),
        is_fast: usage.speed.is_some_and(|speed| speed == "fast"),
        is_side_request: line.is_sidechain,
        recorded_cost: None,
    }))
}
