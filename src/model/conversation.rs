//! The entries of a conversation, as `log` and `search` show them.

use std::borrow::Cow;
use std::ops::AddAssign;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Receipt, SessionId};

string_enum! {
    /// `command` is one of the agent's own commands. `interrupted` and `error` say that a turn has
    /// ended in that way, and have no text.
    pub enum LogKind { Prompt, Command, Reply, Tool, Interrupted, Error }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LogEntry {
    /// No other entry of the conversation has this id.
    pub id: String,
    /// Null if the agent records no times.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
    pub kind: LogKind,
    /// For a tool call, one line about its input.
    pub text: String,
    /// The name of the tool that was called.
    pub tool: Option<String>,
    /// A tool call's whole input, up to 32 KiB. Left out if `text` has all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// How many pictures came with a prompt.
    pub pictures: u32,
    /// How many bytes were cut from the end of a very long text.
    pub cut_bytes: u64,
    /// Set for a prompt that ackmux has delivered.
    pub receipt: Option<Receipt>,
}

impl LogEntry {
    /// How much the entry counts towards the size of a page.
    pub fn bytes(&self) -> usize {
        self.text.len() + self.input.as_ref().map_or(0, String::len)
    }

    /// The entry's text for a person, with a tool's name before it.
    pub fn shown_text(&self) -> Cow<'_, str> {
        match &self.tool {
            Some(tool) => format!("{tool}  {}", self.text).into(),
            None => self.text.as_str().into(),
        }
    }

    /// What a person should know besides the text: pictures, a cut, and the receipt.
    pub fn remarks(&self) -> Vec<String> {
        let pictures = match self.pictures {
            0 => None,
            1 => Some("with a picture".to_owned()),
            count => Some(format!("with {count} pictures")),
        };
        let cut = (self.cut_bytes > 0).then(|| format!("{} more bytes were cut", self.cut_bytes));
        let receipt = self.receipt.iter().map(|receipt| {
            format!("message {}: {}", receipt.id, receipt.headline(receipt.shown_name()))
        });
        pictures.into_iter().chain(cut).chain(receipt).collect()
    }
}

/// Counts the records that could not be read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Skipped {
    /// Lines that are not JSON, and files or databases that cannot be read.
    pub damaged: u32,
    /// Lines of more than 16 MiB.
    pub too_long: u32,
    /// Last lines that the agent has not finished writing.
    pub unfinished: u32,
}

impl AddAssign for Skipped {
    fn add_assign(&mut self, more: Self) {
        self.damaged += more.damaged;
        self.too_long += more.too_long;
        self.unfinished += more.unfinished;
    }
}

impl Skipped {
    /// Says what was skipped. Returns `None` if nothing was.
    pub fn summary(self) -> Option<String> {
        let kinds = [
            (self.damaged, "damaged"),
            (self.too_long, "of more than 16 MiB"),
            (self.unfinished, "unfinished"),
        ];
        let total: u32 = kinds.iter().map(|(count, _)| count).sum();
        let kinds = kinds.iter().filter(|(count, _)| *count > 0);
        let kinds: Vec<_> = kinds.map(|(count, kind)| format!("{count} {kind}")).collect();
        (total > 0).then(|| format!("skipped {total} record(s): {}", kinds.join(", ")))
    }
}

/// A part of a conversation, oldest entry first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LogPage {
    pub session: String,
    /// Null if the agent has not begun a conversation.
    pub conversation: Option<String>,
    pub entries: Vec<LogEntry>,
    /// The tool calls of a record that the agent is still writing, as OpenCode is while it asks for
    /// approval. They become entries later. Only a request with no cursor gets them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running_calls: Vec<LogEntry>,
    /// Pass this as `before` for the page before this one. Null if there is none, or if this page
    /// was requested with `after`.
    pub earlier: Option<String>,
    /// Pass this as `after` for the entries that follow.
    pub next: String,
    /// True if more entries follow already.
    pub more: bool,
    pub skipped: Skipped,
}

/// Which part of a conversation to return.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogRange {
    /// The last `count` entries, or the last before the cursor `before`.
    Last { count: u32, before: Option<String> },
    /// The entries after this cursor. A cursor that is empty, or of another conversation, stands
    /// for the start.
    After(String),
}

/// An entry that holds the words of a search.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SearchHit {
    /// Null for a conversation of no session that ackmux knows.
    pub session: Option<String>,
    pub session_id: Option<SessionId>,
    pub agent: String,
    pub conversation: String,
    /// The file or database that holds the conversation.
    pub file: String,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
    pub kind: LogKind,
    /// The line of the entry that has the most of the words, shortened around the first of them.
    pub line: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SearchResult {
    /// Newest first.
    pub hits: Vec<SearchHit>,
    /// True if there are older hits than these.
    pub more: bool,
    pub skipped: Skipped,
}
