//! A profile's table `transcript.usage`, and what it makes of one line.

use std::path::Path;
use std::sync::OnceLock;

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::JsonlFormat;
use super::json_path::{Condition, Field, holds};
use crate::agent::transcript::archive::usage::request_key;
use crate::agent::transcript::{ModelRequest, UsageReaderState};
use crate::model::{LimitWindow, Tokens};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UsageRule {
    /// Only lines that hold one of these texts are parsed. Without any, all lines are.
    #[serde(default)]
    lines_with: Vec<String>,
    #[serde(skip)]
    line_pattern: OnceLock<Option<Regex>>,
    input: Field,
    output: Field,
    #[serde(default)]
    cached: Field,
    #[serde(default)]
    cache_write: Field,
    #[serde(default)]
    input_includes_cache: bool,
    #[serde(default)]
    cost: Field,
    /// Holds for the request of a subagent or a compaction, which does not show the context's size.
    side_request: Option<Condition>,
    /// An id of the request, if the transcript's `key` is not one.
    #[serde(default)]
    key: Field,
    /// The sum of the conversation's tokens so far. A line that does not change it is a repeat.
    #[serde(default)]
    running_total: Field,
    // The next four may be in an earlier line than the tokens.
    #[serde(default)]
    turn: Field,
    #[serde(default)]
    model: Field,
    #[serde(default)]
    context_window: Field,
    limits: Option<LimitRule>,
}

/// Where the account's limit windows are. The other paths start at one window.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitRule {
    windows: Field,
    used_percent: Field,
    #[serde(default)]
    minutes: Field,
    #[serde(default)]
    resets_at: Field,
}

impl UsageRule {
    pub fn may_be_in(&self, line: &[u8]) -> bool {
        let compile = || {
            let texts: Vec<_> = self.lines_with.iter().map(|text| regex::escape(text)).collect();
            Regex::new(&texts.join("|")).ok()
        };
        self.line_pattern.get_or_init(compile).as_ref().is_none_or(|texts| texts.is_match(line))
    }

    /// `place` is the line's file and offset, which identify a request that has no key.
    pub fn read(
        &self,
        format: &JsonlFormat,
        place: (&Path, u64),
        line: &[u8],
        reading: &mut UsageReaderState,
    ) -> serde_json::Result<Option<ModelRequest>> {
        let line: Value = serde_json::from_slice(line)?;
        let at = format.time.time(&line).unwrap_or_default();
        if let Some(model) = self.model.text(&line) {
            reading.model = model;
        }
        reading.turn = self.turn.text(&line).or(reading.turn.take());
        reading.context_window = self.context_window.count(&line).or(reading.context_window);
        let limits = self.limits.iter().flat_map(|rule| rule.windows_in(&line, at));
        if let limits @ [_, ..] = &limits.collect::<Vec<_>>()[..] {
            reading.limits = limits.to_vec();
        }

        let Some(tokens) = self.tokens(&line) else {
            return Ok(None);
        };
        let total = self.running_total.count(&line);
        if total.is_some() && std::mem::replace(&mut reading.running_total, total) == total {
            return Ok(None);
        }
        let key = if self.key.is_set() { &self.key } else { &format.key };
        let key = match (total, &reading.turn) {
            // A fork may copy these lines with new times, but it keeps the turn and the total.
            (Some(total), Some(turn)) => request_key((turn, total)),
            _ => key.text(&line).map_or_else(|| request_key(place), request_key),
        };
        Ok(Some(ModelRequest {
            key,
            at,
            tokens,
            is_side_request: holds(&self.side_request, &line),
            recorded_cost: self.cost.number(&line),
            ..ModelRequest::default()
        }))
    }

    fn tokens(&self, line: &Value) -> Option<Tokens> {
        let input = self.input.count(line)?;
        let [read, written] = [&self.cached, &self.cache_write].map(|f| f.count(line).unwrap_or(0));
        let cached = if self.input_includes_cache { read.saturating_add(written) } else { 0 };
        Some(Tokens {
            input_tokens: input.saturating_sub(cached),
            output_tokens: self.output.count(line).unwrap_or(0),
            cache_read_tokens: read,
            cache_write_tokens: written,
        })
    }
}

impl LimitRule {
    fn windows_in(&self, line: &Value, recorded_at: jiff::Timestamp) -> Vec<LimitWindow> {
        let window = |window: &Value| {
            Some(LimitWindow {
                used_percent: self.used_percent.number(window)?,
                window_minutes: self.minutes.count(window),
                resets_at: self.resets_at.time(window),
                recorded_at,
            })
        };
        self.windows.values(line).into_iter().filter_map(window).collect()
    }
}
