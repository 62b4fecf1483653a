//! What the records of every agent come down to.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Reason, Turn};

#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    pub activity: Activity,
    /// Changes whenever the activity is set, even to what it was.
    pub stamp: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Activity {
    Idle,
    Busy,
    /// Its turn has ended and it takes a prompt, but subagents are still at work.
    Background,
    Waiting {
        on: String,
    },
    /// A word from a release that we do not know.
    Other(String),
}

/// A conversation's latest prompt, and how its turn stands.
#[derive(Debug, Clone, PartialEq)]
pub struct Latest {
    pub key: String,
    pub at: Option<Timestamp>,
    pub prompt: String,
    /// A tool has been called, and has no result yet.
    pub in_tool: bool,
    /// How its turn ended, where that is recorded.
    pub end: Option<Turn>,
}

/// How likely a conversation is to be this session's, the likeliest last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ownership {
    /// It was begun in another folder.
    Far,
    /// It is of this folder, and could be a neighbour's.
    Near,
    /// It held the last message that was proven here.
    Bound,
    /// The agent has named it.
    Own,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub conversation: String,
    pub whose: Ownership,
    /// Names the record for good, so that it proves only one message.
    pub key: String,
    /// The key of the record that it follows, where the agent links its records.
    pub parent: Option<String>,
    /// Another process of the agent writes to the same conversation.
    pub second_writer: bool,
    /// For a prompt, when it was submitted, which may be long before it was recorded.
    pub at: Option<Timestamp>,
    pub record: Record,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Record {
    /// `joins` is set where it came from the agent's own queue, and so may share a turn.
    Prompt {
        text: String,
        joins: bool,
    },
    /// One of the agent's own commands, with its arguments.
    Command(String),
    /// A prompt that the agent turned down, or the name of a command that it does not have.
    Rejected {
        text: String,
        reason: Reason,
    },
    /// Text entered the agent's mid-turn queue.
    Enqueued(String),
    /// Text went back from that queue to the input box.
    Recalled(String),
    /// Part of an answer. Parts with one `id` belong together; `last` is unset before a tool call.
    Answer {
        id: Option<String>,
        text: String,
        last: bool,
    },
    End(Turn),
    /// Says nothing, but later records name it as their parent.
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
