//! Turns an agent's records into the entries that `log` and `search` show.

use std::collections::HashSet;
use std::io;
use std::ops::ControlFlow;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Archive, Source, Storage};
use crate::agent::transcript::{Item, Record, aider, claude, lines};
use crate::model::text::one_line;
use crate::model::{LogEntry, LogKind, Skipped, Turn};

/// A longer text is cut.
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_TOOL_CHARS: usize = 200;
const MAX_INPUT_BYTES: usize = 32 << 10;
const MAX_RUNNING_CALLS: usize = 8;
/// The names under which tools take what they act on, with the most telling first.
const MAIN_INPUTS: [&str; 11] = [
    "command",
    "cmd",
    "pattern",
    "file_path",
    "filePath",
    "absolute_path",
    "path",
    "url",
    "query",
    "description",
    "prompt",
];

#[derive(Debug, Clone, PartialEq)]
pub struct ToolCall {
    name: String,
    /// One line about the call's input.
    input: String,
    /// All of the input, unless `input` has all of it.
    whole_input: Option<String>,
}

impl ToolCall {
    pub fn new(name: String, input: &Value) -> Self {
        // Some agents record the input as JSON inside a string.
        let parsed = input.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let input = parsed.as_ref().unwrap_or(input);
        let main = MAIN_INPUTS.iter().find_map(|name| input.get(name)).unwrap_or(input);
        let (line, mut whole) = (one_line(&as_text(main), MAX_TOOL_CHARS), fields_as_text(input));
        if whole.len() > MAX_INPUT_BYTES {
            whole
                .replace_range(whole.floor_char_boundary(MAX_INPUT_BYTES).., "\n(the rest is cut)");
        }
        Self { name, whole_input: (whole != line).then_some(whole), input: line }
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Writes each field under its name, with real line breaks, so that a person can read an edit.
fn fields_as_text(input: &Value) -> String {
    let field = |(name, value): (&String, &Value)| match as_text(value) {
        text if text.contains('\n') => format!("{name}:\n{text}"),
        text => format!("{name}: {text}"),
    };
    match input.as_object() {
        Some(fields) => fields.iter().map(field).collect::<Vec<_>>().join("\n"),
        None => as_text(input),
    }
}

/// Returns the entries of one record. A prompt's id is the key by which the store knows that
/// record.
fn entries(conversation: &str, offset: u64, item: Item) -> Vec<LogEntry> {
    let key = item.key.unwrap_or_else(|| format!("{conversation}:{offset}"));
    let entry = |id, kind, mut text: String| {
        text.truncate(text.trim_end().len());
        let kept = text.floor_char_boundary(MAX_TEXT_BYTES);
        let cut_bytes = (text.len() - kept) as u64;
        text.truncate(kept);
        LogEntry {
            id,
            at: item.at,
            kind,
            text,
            tool: None,
            input: None,
            pictures: 0,
            cut_bytes,
            receipt: None,
        }
    };
    let part = |kind: LogKind, text| entry(format!("{key}/{kind}"), kind, text);
    let has_prompt = item.records.iter().any(|record| matches!(record, Record::Prompt { .. }));
    let (mut entries, mut end) = (Vec::new(), None);
    for record in item.records {
        match record {
            Record::Prompt { text, pictures, .. } => {
                entries.push(LogEntry { pictures, ..entry(key.clone(), LogKind::Prompt, text) })
            }
            Record::Command(text) if !has_prompt => {
                entries.push(entry(key.clone(), LogKind::Command, text.trim().to_owned()))
            }
            Record::Answer { text, .. } if !text.trim().is_empty() => {
                entries.push(part(LogKind::Reply, text))
            }
            Record::End(Turn::Interrupted) => end = Some(LogKind::Interrupted),
            Record::End(Turn::Error) => end = Some(LogKind::Error),
            _ => {}
        }
    }
    entries.extend(item.tool_calls.into_iter().enumerate().map(|(index, call)| LogEntry {
        tool: Some(call.name),
        input: call.whole_input,
        ..entry(format!("{key}/tool/{index}"), LogKind::Tool, call.input)
    }));
    entries.extend(end.map(|kind| part(kind, String::new())));
    entries
}

/// Calls `each` with the lines after `offset` that pass `is_wanted`, and counts the lines that are
/// too long, unfinished or plainly not JSON. `each` gets `None` in place of any other line.
pub(in crate::agent::transcript) fn json_lines(
    source: &Source,
    offset: &mut u64,
    is_wanted: impl Fn(&[u8]) -> bool,
    mut each: impl FnMut(u64, Option<&[u8]>) -> ControlFlow<()>,
) -> io::Result<Skipped> {
    let mut skipped = Skipped::default();
    let is_unfinished = lines::forwards_until(&source.file, offset, |at, line| {
        let object = line.map(<[u8]>::trim_ascii);
        let wanted = object.filter(|object| matches!(object, [b'{', .., b'}']));
        each(at, wanted.filter(|object| is_wanted(object)))?;
        skipped.too_long += u32::from(line.is_none());
        skipped.damaged += u32::from(wanted.is_none() && object.is_some_and(|o| !o.is_empty()));
        ControlFlow::Continue(())
    })?;
    Ok(Skipped { unfinished: is_unfinished.into(), ..skipped })
}

/// Whether a line that no reader could use is damaged, and not just of an unknown kind.
pub(super) fn is_damaged(line: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(line).is_err()
}

impl Archive {
    fn parse_line(&self, source: &Source, line: &[u8]) -> Option<Item> {
        match &self.storage {
            Storage::Jsonl(lister) => lister.format.item(line),
            _ => claude::item(line, source.is_subagent),
        }
    }

    /// Calls `each` with the offset and the entries of each record after `offset`, and advances
    /// `offset`. Stops before the record at which `each` breaks. In a file of JSON Lines, only the
    /// lines that pass `is_wanted` are parsed.
    pub(super) fn read_entries(
        &self,
        source: &Source,
        offset: &mut u64,
        is_wanted: &dyn Fn(&[u8]) -> bool,
        each: &mut dyn FnMut(u64, Vec<LogEntry>) -> ControlFlow<()>,
    ) -> io::Result<Skipped> {
        let mut each_item = |at, item| each(at, entries(&source.conversation, at, item));
        match &self.storage {
            Storage::Sqlite(database) => database.read_until(source, offset, &mut each_item)?,
            Storage::Aider => aider::read_until(&source.file, offset, &mut each_item)?,
            Storage::Claude | Storage::Jsonl(_) => {
                return self.read_lines(source, offset, is_wanted, &mut each_item);
            }
        }
        Ok(Skipped::default())
    }

    /// Returns the tool calls of the record at `offset`, if the agent is still writing that record.
    /// Only a database has such records.
    pub(super) fn running_calls(&self, source: &Source, offset: u64) -> io::Result<Vec<LogEntry>> {
        let Storage::Sqlite(database) = &self.storage else {
            return Ok(Vec::new());
        };
        let item = database.pending_item(source, offset)?.unwrap_or_default();
        let entries = entries(&source.conversation, offset, item).into_iter();
        Ok(entries.filter(|entry| entry.kind == LogKind::Tool).take(MAX_RUNNING_CALLS).collect())
    }

    fn read_lines(
        &self,
        source: &Source,
        offset: &mut u64,
        is_wanted: &dyn Fn(&[u8]) -> bool,
        each: &mut dyn FnMut(u64, Item) -> ControlFlow<()>,
    ) -> io::Result<Skipped> {
        // A prompt that counts only if the right line follows. That line is always wanted.
        let unconfirmed = std::cell::RefCell::new(None::<(u64, String, Item)>);
        let (mut damaged, mut stopped_at) = (0, None);
        let is_wanted = |line: &[u8]| unconfirmed.borrow().is_some() || is_wanted(line);
        let mut skipped = json_lines(source, offset, is_wanted, |at, line| {
            let confirmed = unconfirmed
                .take()
                .filter(|(_, next, _)| line.is_some_and(|line| line.starts_with(next.as_bytes())));
            if let Some((at, _, item)) = confirmed
                && each(at, item).is_break()
            {
                stopped_at = Some(at);
                return ControlFlow::Break(());
            }
            let Some(mut item) = line.and_then(|line| self.parse_line(source, line)) else {
                each(at, Item::default())?;
                damaged += u32::from(line.is_some_and(is_damaged));
                return ControlFlow::Continue(());
            };
            match item.if_followed_by.take() {
                Some(next) => drop(unconfirmed.replace(Some((at, next, item)))),
                None => each(at, item)?,
            }
            ControlFlow::Continue(())
        })?;
        *offset = stopped_at.or(unconfirmed.take().map(|(at, ..)| at)).unwrap_or(*offset);
        skipped.damaged += damaged;
        Ok(skipped)
    }

    /// Returns an offset from which there are more than `count` entries before `end`, or else 0.
    pub(super) fn offset_before(&self, source: &Source, end: u64, count: usize) -> io::Result<u64> {
        match &self.storage {
            Storage::Sqlite(database) => return database.time_before(source, end, count + 1),
            Storage::Aider => return aider::offset_before(&source.file, end, count + 1),
            Storage::Claude | Storage::Jsonl(_) => {}
        }
        let (mut ids, mut lines_read, mut next_line_start) = (HashSet::new(), 0, Vec::new());
        lines::backwards_from(&source.file, end, |line| {
            let (had, item) = (ids.len(), self.parse_line(source, line));
            let is_confirmed = |item: &Item| {
                item.if_followed_by
                    .as_ref()
                    .is_none_or(|next| next_line_start.starts_with(next.as_bytes()))
            };
            // The line's number stands in for its offset, which only has to be unique here.
            lines_read += 1;
            let found = item.filter(is_confirmed).map(|item| entries("", lines_read, item));
            ids.extend(found.into_iter().flatten().map(|entry| entry.id));
            next_line_start = line[..line.len().min(256)].to_vec();
            // An agent may write a record several times in a row. Going on to the next new entry
            // passes all copies, so that the entries keep the position of their first copy.
            if had >= count && ids.len() > had {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tool_call_shows_what_it_acts_on() {
        for (input, shown) in [
            (json!({"description": "List", "command": "ls\n  -l"}), "ls -l"),
            (json!(r#"{"cmd":"make"}"#), "make"),
            (json!({"content": "long", "file_path": "a.rs"}), "a.rs"),
            (json!({"todos": [1]}), r#"{"todos":[1]}"#),
        ] {
            assert_eq!(ToolCall::new(String::new(), &input).input, shown);
        }
    }
}
