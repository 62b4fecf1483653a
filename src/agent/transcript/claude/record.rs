//! One line of a Claude Code transcript.

use jiff::Timestamp;
use serde::Deserialize;

use crate::agent::transcript::Record;
use crate::agent::transcript::archive::ToolCall;
use crate::model::text::uncoloured;
use crate::model::{Reason, Turn};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Line {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    operation: Option<String>,
    pub uuid: Option<String>,
    parent_uuid: Option<String>,
    /// Takes the place of `parent_uuid` at a compaction.
    logical_parent_uuid: Option<String>,
    pending_background_agent_count: u32,
    timestamp: Option<Timestamp>,
    sent_at_ms: Option<i64>,
    is_sidechain: bool,
    is_meta: bool,
    is_compact_summary: bool,
    is_api_error_message: bool,
    origin: Option<Origin>,
    prompt_source: Option<String>,
    content: Option<Content>,
    message: Message,
    attachment: Attachment,
}

#[derive(Deserialize)]
struct Origin {
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    id: Option<String>,
    content: Option<Content>,
    stop_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attachment {
    #[serde(rename = "type")]
    kind: String,
    prompt: Option<Content>,
    origin: Option<Origin>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
struct Block {
    #[serde(rename = "type", default)]
    kind: String,
    text: Option<String>,
    /// The name and the input of a tool that is called.
    name: Option<String>,
    #[serde(default)]
    input: serde_json::Value,
}

fn blocks<'a>(content: &'a Option<Content>, kind: &str) -> impl Iterator<Item = &'a Block> {
    let blocks = if let Some(Content::Blocks(blocks)) = content { &blocks[..] } else { &[] };
    blocks.iter().filter(move |block| block.kind == kind)
}

fn count_pictures(content: &Option<Content>) -> u32 {
    blocks(content, "image").count() as u32
}

fn text(content: &Option<Content>) -> String {
    match content {
        Some(Content::Text(text)) => text.clone(),
        Some(Content::Blocks(blocks)) => {
            let texts: Vec<_> = blocks.iter().filter_map(|b| b.text.as_deref()).collect();
            texts.join("\n\n")
        }
        None => String::new(),
    }
}

/// Whether a person typed the input. Older releases record no origin, so a missing origin counts as
/// typed.
fn is_typed(origin: &Option<Origin>) -> bool {
    origin.as_ref().is_none_or(|origin| origin.kind == "human")
}

fn inside_tag<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.rsplit_once(&format!("</{tag}>"))?.0)
}

fn rejection(notice: &str) -> Option<Record> {
    let (text, reason) = match notice.strip_prefix("Unknown command: ") {
        Some(rest) => (rest.split(' ').next()?.trim_end_matches('.'), Reason::UnknownCommand),
        None => {
            let rest = notice.strip_prefix("UserPromptSubmit operation blocked by hook")?;
            (rest.split_once("\nOriginal prompt: ")?.1, Reason::BlockedByHook)
        }
    };
    Some(Record::Rejected { text: text.to_owned(), reason })
}

impl Line {
    pub fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice(line).ok().filter(|line: &Self| !line.is_sidechain)
    }

    pub fn at(&self) -> Option<Timestamp> {
        let sent = self.sent_at_ms.and_then(|ms| Timestamp::from_millisecond(ms).ok());
        sent.or(self.timestamp)
    }

    pub fn parent(&self) -> Option<String> {
        self.parent_uuid.clone().or_else(|| self.logical_parent_uuid.clone())
    }

    /// Whether this line ends a turn while subagents keep running. Returns `None` for a line that
    /// is not part of a turn.
    pub fn leaves_subagents_running(&self) -> Option<bool> {
        match (self.kind.as_str(), self.subtype.as_deref()) {
            ("system", Some("turn_duration")) => Some(self.pending_background_agent_count > 0),
            ("user" | "assistant", _) if !self.records().is_empty() || self.origin.is_some() => {
                // A built-in command of the agent starts no turn.
                let text = text(&self.message.content);
                self.command(&text).is_empty().then_some(false)
            }
            _ => None,
        }
    }

    pub fn records(&self) -> Vec<Record> {
        let detail = self.subtype.as_deref().or(self.operation.as_deref());
        match (self.kind.as_str(), detail) {
            ("user", _) if self.is_meta || self.is_compact_summary => vec![],
            // Text that comes with a tool's result is a comment on an approval, and not a new
            // prompt.
            ("user", _) if self.has("tool_result") => vec![],
            ("user", _) if is_typed(&self.origin) => self.user(),
            ("assistant", _) => self.assistant(),
            ("attachment", _) if self.attachment.kind == "queued_command" => {
                let text = text(&self.attachment.prompt);
                let pictures = count_pictures(&self.attachment.prompt);
                let prompt = Record::Prompt { text, joins: true, pictures };
                is_typed(&self.attachment.origin).then_some(prompt).into_iter().collect()
            }
            ("queue-operation", Some("enqueue")) => vec![Record::Enqueued(text(&self.content))],
            ("queue-operation", Some("popAll" | "popOne")) => {
                vec![Record::Recalled(text(&self.content))]
            }
            ("system", Some("turn_duration")) => vec![Record::End(Turn::Completed)],
            ("system", Some("local_command")) => self.command(&text(&self.content)),
            ("system", Some("informational")) => {
                rejection(&text(&self.content)).into_iter().collect()
            }
            _ => vec![],
        }
    }

    pub fn tool_calls(&self) -> Vec<ToolCall> {
        let calls = blocks(&self.message.content, "tool_use");
        calls
            .map(|call| ToolCall::new(call.name.clone().unwrap_or_default(), &call.input))
            .collect()
    }

    pub fn tool(&self) -> Option<bool> {
        self.has("tool_use").then_some(true).or(self.has("tool_result").then_some(false))
    }

    fn has(&self, kind: &str) -> bool {
        blocks(&self.message.content, kind).next().is_some()
    }

    fn user(&self) -> Vec<Record> {
        let text = text(&self.message.content);
        // A person can type any of the agent's own markers. The record of typed text has an origin.
        let written_by_agent = self.origin.is_none();
        let mut records = self.command(&text);
        if written_by_agent && text.starts_with("[Request interrupted by user") {
            return vec![Record::End(Turn::Interrupted)];
        } else if written_by_agent && (!records.is_empty() || text.starts_with("<system-reminder>"))
        {
            return records;
        }
        records.retain(|record| matches!(record, Record::Command(_)));
        if !text.is_empty() {
            let joins = self.prompt_source.as_deref() == Some("queued");
            let pictures = count_pictures(&self.message.content);
            records.push(Record::Prompt { text, joins, pictures });
        }
        records
    }

    fn assistant(&self) -> Vec<Record> {
        let answer = Record::Answer {
            id: self.message.id.clone(),
            text: text(&self.message.content),
            last: self.message.stop_reason.as_deref().is_some_and(|why| why != "tool_use"),
        };
        let error = self.is_api_error_message.then_some(Record::End(Turn::Error));
        [answer].into_iter().chain(error).collect()
    }

    fn command(&self, text: &str) -> Vec<Record> {
        if text.starts_with("<local-command-stdout>") {
            let answer = Record::Answer {
                id: None,
                text: uncoloured(inside_tag(text, "local-command-stdout").unwrap_or_default())
                    .into(),
                last: true,
            };
            return vec![answer, Record::End(Turn::Completed)];
        }
        let name = inside_tag(text, "command-name").filter(|_| text.starts_with("<command-"));
        let arguments = inside_tag(text, "command-args").unwrap_or_default();
        let command = name.map(|name| Record::Command(format!("{name} {arguments}")));
        command.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn records(line: Value) -> Vec<Record> {
        let line = Line::parse(line.to_string().as_bytes());
        line.iter().flat_map(Line::records).collect()
    }

    #[test]
    fn not_every_user_record_is_a_prompt() {
        let result =
            json!([{"type": "tool_result", "content": "ok"}, {"type": "text", "text": "go"}]);
        for line in [
            json!({"type": "user", "message": {"content": result}}),
            json!({"type": "user", "isMeta": true, "message": {"content": "go"}}),
            json!({"type": "user", "isSidechain": true, "message": {"content": "go"}}),
            json!({"type": "user", "isCompactSummary": true, "message": {"content": "go"}}),
            json!({"type": "user", "origin": {"kind": "peer"}, "message": {"content": "go"}}),
            json!({"type": "last-prompt", "lastPrompt": "go"}),
            json!({"type": "queue-operation", "operation": "remove", "content": "go"}),
        ] {
            assert_eq!(records(line), []);
        }
    }

    #[test]
    fn a_typed_marker_is_a_prompt() {
        let text = "[Request interrupted by user]";
        let written_by_agent =
            json!({"type": "user", "message": {"content": [{"type": "text", "text": text}]}});
        assert_eq!(records(written_by_agent), [Record::End(Turn::Interrupted)]);
        let typed =
            json!({"type": "user", "origin": {"kind": "human"}, "message": {"content": text}});
        let (text, joins) = (text.to_owned(), false);
        assert_eq!(records(typed), [Record::Prompt { text, joins, pictures: 0 }]);
    }
}
