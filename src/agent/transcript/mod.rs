//! Following an agent's own records of its conversation.
//!
//! A [`Reader`] knows one agent's format. [`Transcript`] knows which conversations to ask it for.

mod claude;
mod codex;
mod current;
mod entry;
mod follow;
mod gemini;
mod jsonl;
mod lines;
mod opencode;

use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Deserialize;

pub use entry::{Activity, Entry, Latest, Ownership, Record, Status};
pub use follow::{Position, Transcript};

use crate::model::AgentRun;
use crate::process::Process;

/// The kinds of transcript that we can read. A profile names one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    None,
    Claude,
    Codex,
    Gemini,
    OpenCode,
}

impl Format {
    /// Where this process would keep its records.
    pub(super) fn root(self, process: &Process) -> Option<PathBuf> {
        match self {
            Self::None => None,
            Self::Claude => claude::root(process),
            Self::Codex => codex::root(process),
            Self::Gemini => gemini::root(process),
            Self::OpenCode => opencode::root(process),
        }
    }

    /// Whether the records themselves say that this process is the agent.
    pub(super) fn is_kept_by(self, process: &Process) -> bool {
        self == Self::Claude && claude::is_kept_by(process)
    }

    /// `None` where the agent's records are out of reach.
    pub fn open(self, session: &AgentRun) -> Option<Transcript> {
        let root = session.records.clone()?;
        Some(Transcript::new(match self {
            Self::None => return None,
            Self::Claude => Box::new(claude::Claude::new(root, session)),
            Self::Codex => Box::new(codex::Codex::new(root, session)),
            Self::Gemini => Box::new(gemini::Gemini::new(root, session)),
            Self::OpenCode => Box::new(opencode::OpenCode::new(root, session)),
        }))
    }
}

/// One line or row of a conversation.
#[derive(Default)]
struct Item {
    /// Unique among all of the agent's records. Without it, the item's place names it.
    key: Option<String>,
    /// The key of the item that it follows, where the agent links its records.
    parent: Option<String>,
    at: Option<Timestamp>,
    records: Vec<Record>,
    /// It counts only if the next line begins with this.
    if_followed_by: Option<&'static str>,
    /// Whether it begins a tool call, or ends one.
    tool: Option<bool>,
}

/// An offset is whatever lets a reader go on where it stopped.
trait Reader: Send + Sync {
    /// What the agent says of itself. It goes stale when the agent is killed.
    fn status(&self) -> Option<Status> {
        None
    }

    /// Whether an agent that started then has finished starting, where its records tell.
    fn is_up(&self, _started: Timestamp) -> Option<bool> {
        None
    }

    /// The conversations that the agent's process vouches for, the present one last.
    fn named(&self) -> Vec<String> {
        Vec::new()
    }

    /// False where this process is known to keep no records that can be read from here.
    fn is_recording(&self) -> bool {
        true
    }

    /// Whether another running process of the agent has named the same conversation.
    fn has_second_writer(&self) -> bool {
        false
    }

    /// Whether a subagent of that name has been at work in the session's folder since then.
    fn has_subagent(&self, _name: &str, _since: Timestamp) -> bool {
        false
    }

    /// Whether the records show that a conversation's turns end when the pane's process does.
    fn turns_run_in_pane(&self, _conversation: &str) -> bool {
        false
    }

    /// The conversations that have been written to since then, the latest last.
    fn active(&self, since: Timestamp) -> Vec<(String, Ownership)>;

    /// An offset before all that was recorded since then; without a time, the end.
    fn seek(&self, conversation: &str, since: Option<Timestamp>) -> u64;

    /// Passes the items after `offset` with their own offsets, and moves it on.
    fn read(
        &self,
        conversation: &str,
        offset: &mut u64,
        each: &mut dyn FnMut(u64, Item),
    ) -> io::Result<()>;

    fn last_reply(&self, conversation: &str) -> io::Result<Option<String>>;

    /// `None` if it has no prompt.
    fn latest(&self, conversation: &str) -> io::Result<Option<Latest>>;

    /// The agent's own id for it.
    fn id(&self, conversation: &str) -> Option<String>;

    /// Where it is kept, once it has a record.
    fn location(&self, conversation: &str) -> Option<PathBuf>;
}
