//! Following an agent's own records of its conversation.

mod claude;
mod lines;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Reason, Session, Turn};
use crate::process::Process;

/// The kinds of transcript that we can read. A profile names one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Claude,
}

impl Format {
    /// The folder in which this process would keep its records.
    pub(super) fn root(self, process: &Process) -> Option<PathBuf> {
        match self {
            Self::Claude => claude::root(process),
        }
    }

    /// Whether the records themselves say that this process is the agent.
    pub(super) fn is_kept_by(self, process: &Process) -> bool {
        match self {
            Self::Claude => claude::is_kept_by(process),
        }
    }

    /// `None` where the agent's records are out of reach.
    pub fn open(self, session: &Session) -> Option<Box<dyn Transcript>> {
        match self {
            Self::Claude => Some(Box::new(claude::Claude::new(session)?)),
        }
    }
}

pub trait Transcript: Send + Sync {
    /// What the agent says of itself. It goes stale when the agent is killed.
    fn status(&self) -> Option<Status>;

    /// The conversation that the agent has named as its own.
    fn conversation(&self) -> Option<String>;

    /// The present end of each conversation that could be this session's.
    fn tip(&self) -> Position;

    /// The entries after `position`, which it moves on. A conversation that has become this
    /// session's since is read from its start.
    fn read(&self, position: &mut Position, each: &mut dyn FnMut(Entry)) -> io::Result<()>;

    /// The text of the agent's latest answer in the present conversation.
    fn last_reply(&self) -> io::Result<Option<String>>;

    /// Where the present conversation is kept, once it has a record.
    fn location(&self) -> Option<PathBuf>;
}

/// How far each conversation has been read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position(BTreeMap<String, Place>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Place {
    offset: u64,
    /// The agent has named this conversation as its own.
    named: bool,
}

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
    Waiting {
        on: String,
    },
    /// A word from a release that we do not know.
    Other(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub conversation: String,
    /// Names the record for good, so that it proves only one message.
    pub key: String,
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
        id: String,
        text: String,
        last: bool,
    },
    End(Turn),
}

impl Record {
    pub fn is_end(&self) -> bool {
        matches!(self, Self::End(_))
    }
}
