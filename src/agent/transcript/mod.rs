//! Reads an agent's own records of its conversations.
//!
//! A [`ConversationFinder`] lists one agent's conversations, and a [`Reader`] parses them.
//! [`Transcript`] decides which conversations to read. An [`Archive`] reads whole conversations,
//! and needs no running agent.

mod aider;
mod archive;
mod cached;
mod claude;
mod current;
mod entry;
mod follow;
mod format;
mod inspect;
mod jsonl;
mod lines;
mod root;
mod sqlite;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

pub use archive::{
    AgentTotal, Archive, EntryPosition, Found, ModelRequest, Page, Source, SourceVersion,
    UsageReaderState, Words,
};
pub use current::lowest_on_screen;
pub use entry::{Activity, Entry, LatestPrompt, Ownership, Record, Status};
pub use follow::{Position, Transcript};
pub use format::Format;
pub use inspect::Summary;

/// How long to cache the check for another process that writes to the same conversation.
const SECOND_WRITER_CACHE_TIME: Duration = Duration::from_millis(500);

/// One line or row of a conversation.
#[derive(Default)]
struct Item {
    /// An id that is unique among all of the agent's records. If there is no id, the conversation
    /// and the offset identify the item.
    key: Option<String>,
    /// The key of the previous item, if the agent links its records.
    parent: Option<String>,
    at: Option<Timestamp>,
    records: Vec<Record>,
    /// If set, the item counts only if the next line starts with this text.
    if_followed_by: Option<String>,
    /// `Some(true)` if the item begins a tool call, and `Some(false)` if the item ends a tool call.
    tool: Option<bool>,
    tool_calls: Vec<archive::ToolCall>,
}

/// Finds an agent's conversations, and reports the agent's status from its files.
trait ConversationFinder: Send + Sync {
    /// Returns the status that the agent reports for itself. The status goes stale if the agent is
    /// killed.
    fn status(&self) -> Option<Status> {
        None
    }

    /// Whether an agent that started at the given time has finished starting. Returns `None` if its
    /// records cannot tell.
    fn is_up(&self, _started: Timestamp) -> Option<bool> {
        None
    }

    /// Returns the conversations that the agent's process identifies as its own, with the current
    /// conversation last.
    fn own_conversations(&self) -> Vec<String> {
        Vec::new()
    }

    /// False if the agent's process is known to keep no records that ackmux can read.
    fn is_recording(&self) -> bool {
        true
    }

    /// Whether another running process of the agent has named the same conversation.
    fn has_second_writer(&self) -> bool {
        false
    }

    /// Whether a subagent with the given name has been active in the session's folder since the
    /// given time.
    fn has_subagent(&self, _name: &str, _since: Timestamp) -> bool {
        false
    }

    /// Whether the records show that a conversation's turns end with the pane's process.
    fn turns_run_in_pane(&self, _conversation: &str) -> bool {
        false
    }

    /// Returns the conversations that were written to after `since`, with the most recent last.
    fn modified_since(&self, since: Timestamp) -> Vec<(String, Ownership)>;

    /// Returns the last `most` conversations of the session's folder, with the most recent last.
    fn latest_in_folder(&self, most: usize) -> Vec<String> {
        last_in_folder(self.modified_since(Timestamp::UNIX_EPOCH), most)
    }

    /// Lists the conversations from the disk again, if the reader keeps a list of them in memory.
    fn rescan_conversations(&self) {}

    /// Returns the agent's own id for the conversation.
    fn id(&self, conversation: &str) -> Option<String>;
}

/// Reads one agent's transcript format. An offset is any number from which the reader can continue,
/// such as a position in a file or a time.
trait Reader: ConversationFinder {
    /// Fails if the profile's description cannot be applied to the agent's records at all.
    fn check(&self) -> io::Result<()> {
        Ok(())
    }

    /// Returns an offset before everything that was recorded after `since`. Without `since`,
    /// returns the offset of the end.
    fn seek(&self, conversation: &str, since: Option<Timestamp>) -> u64;

    /// Calls `each` with every item after `offset` and that item's offset, and advances `offset`.
    fn read(
        &self,
        conversation: &str,
        offset: &mut u64,
        each: &mut dyn FnMut(u64, Item),
    ) -> io::Result<()>;

    fn last_reply(&self, conversation: &str) -> io::Result<Option<String>>;

    /// Returns the last replies, if the records do not say which of a conversation's writers got
    /// which reply.
    fn replies_to_any_writer(&self, _conversation: &str) -> io::Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Returns the latest prompt, or `None` if the conversation has no prompt.
    fn latest(&self, conversation: &str) -> io::Result<Option<LatestPrompt>>;

    /// Returns the file that holds the conversation, once the conversation has a record.
    fn location(&self, conversation: &str) -> Option<PathBuf>;
}

/// Returns the last `most` of `conversations` that are not of another folder.
fn last_in_folder(mut conversations: Vec<(String, Ownership)>, most: usize) -> Vec<String> {
    conversations.retain(|(_, ownership)| *ownership != Ownership::Far);
    let older = conversations.len().saturating_sub(most);
    conversations.into_iter().skip(older).map(|(id, _)| id).collect()
}
