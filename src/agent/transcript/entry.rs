//! The common form into which the records of every agent are converted.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Reason, Turn};

#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    pub activity: Activity,
    /// Changes whenever the agent sets its activity, even to the same value.
    pub stamp: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Activity {
    Idle,
    Busy,
    /// The turn has ended and the agent accepts a prompt, but subagents are still running.
    Background,
    Waiting {
        on: String,
    },
    /// A status that ackmux does not know, such as one from a newer release.
    Other(String),
}

/// A conversation's latest prompt, and the state of that prompt's turn.
#[derive(Debug, Clone, PartialEq)]
pub struct LatestPrompt {
    pub key: String,
    pub at: Option<Timestamp>,
    pub prompt: String,
    /// A tool has been called, and has no result yet.
    pub in_tool: bool,
    /// How the turn ended, if the end is recorded.
    pub end: Option<Turn>,
}

/// How likely a conversation is to belong to this session, from least to most likely.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ownership {
    /// The conversation began in another folder.
    Far,
    /// The conversation began in the session's folder, but may belong to another agent in that
    /// folder.
    Near,
    /// The session's last proven message was found in the conversation.
    Bound,
    /// The agent has named the conversation as its own.
    Own,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub conversation: String,
    pub ownership: Ownership,
    /// A permanent id for the record, which ensures that one record proves only one message.
    pub key: String,
    /// The key of the previous record, if the agent links its records.
    pub parent: Option<String>,
    /// Another process of the agent writes to the same conversation.
    pub second_writer: bool,
    /// For a prompt, the time of its submission, which may be long before the prompt was recorded.
    pub at: Option<Timestamp>,
    pub record: Record,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Record {
    /// `joins` is set if the prompt came from the agent's own queue, and so may share a turn with
    /// an earlier prompt.
    Prompt {
        text: String,
        joins: bool,
        /// How many pictures the record holds besides the text.
        pictures: u32,
    },
    /// A built-in command of the agent, with its arguments.
    Command(String),
    /// A prompt that the agent rejected, or the name of a command that the agent does not know.
    Rejected {
        text: String,
        reason: Reason,
    },
    /// The text entered the agent's queue during a turn.
    Enqueued(String),
    /// The text moved from the agent's queue back into the input box.
    Recalled(String),
    /// Part of an answer. Parts with the same `id` belong together. `last` is false if a tool call
    /// follows.
    Answer {
        id: Option<String>,
        text: String,
        last: bool,
    },
    End(Turn),
    /// A record with no content of interest. It is passed on because later records name it as their
    /// parent.
    Link,
}

impl Record {
    pub fn is_end(&self) -> bool {
        self.end().is_some()
    }

    /// How the turn ended, if this record ends one.
    pub fn end(&self) -> Option<Turn> {
        if let Self::End(turn) = self { Some(*turn) } else { None }
    }
}
