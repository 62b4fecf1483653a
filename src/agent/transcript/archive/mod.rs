//! Reads an agent's records without its process, for `log`, `search` and `usage`. Nothing here
//! decides whether a message has arrived.

mod entries;
mod page;
mod search;
pub(super) mod usage;

use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

pub use self::entries::ToolCall;
pub use self::page::{EntryPosition, Page};
pub use self::search::{Found, Words};
pub use self::usage::{AgentTotal, ModelRequest, UsageReaderState};
use super::jsonl::SourceLister;
use super::sqlite::Sqlite;
use super::{Format, claude};

/// All the records that one agent keeps under one root.
pub struct Archive {
    root: PathBuf,
    storage: Storage,
}

enum Storage {
    Claude,
    Jsonl(SourceLister),
    Sqlite(Sqlite),
    Aider,
}

/// The records of a conversation itself, or of one of its subagents.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Source {
    /// The conversation's name, as the store has it. For a subagent, this is the conversation that
    /// has started the subagent.
    pub conversation: String,
    pub is_subagent: bool,
    pub file: PathBuf,
    /// In a database, the id under which the source's messages are stored.
    pub(super) database_id: Option<String>,
}

/// Changes whenever a source's records do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SourceVersion {
    pub modified: SystemTime,
    /// `None` if the file system does not keep that time.
    pub created: Option<SystemTime>,
    pub bytes: u64,
}

impl Source {
    pub(super) fn in_file(conversation: String, is_subagent: bool, file: PathBuf) -> Self {
        Self { conversation, is_subagent, file, database_id: None }
    }

    /// Returns `None` if the file is gone.
    pub fn version(&self) -> Option<SourceVersion> {
        let file = self.file.metadata().ok()?;
        let mut version = SourceVersion {
            modified: file.modified().ok()?,
            created: file.created().ok(),
            bytes: file.len(),
        };
        // SQLite writes to its write-ahead log first.
        let log = self.database_id.as_ref().and_then(|_| {
            let mut path = self.file.clone().into_os_string();
            path.push("-wal");
            std::fs::metadata(path).ok()
        });
        if let Some(log) = log {
            version.modified = version.modified.max(log.modified().ok()?);
            version.bytes += log.len();
        }
        Some(version)
    }
}

impl Archive {
    /// Returns `None` if the format is `none`.
    pub fn open(format: &Format, root: PathBuf) -> Option<Self> {
        let storage = match format {
            Format::None => return None,
            Format::Claude => Storage::Claude,
            Format::Jsonl(format) => Storage::Jsonl(SourceLister::new(format)),
            Format::Sqlite(format) => {
                Storage::Sqlite(Sqlite::new(format, root.clone(), PathBuf::new()))
            }
            Format::Aider => Storage::Aider,
        };
        Some(Self { root, storage })
    }

    /// Lists the sources of the conversations in `only`, or else of all conversations.
    pub fn sources(&self, only: Option<&[&str]>) -> io::Result<Vec<Source>> {
        let is_wanted = |conversation: &str| only.is_none_or(|only| only.contains(&conversation));
        let mut sources = match &self.storage {
            Storage::Claude => claude::sources(&self.root, is_wanted),
            Storage::Jsonl(lister) => lister.sources(&self.root, only),
            Storage::Sqlite(database) => database.sources()?,
            Storage::Aider => Vec::from_iter(self.main_source(&self.root.to_string_lossy())),
        };
        sources.retain(|source| is_wanted(&source.conversation));
        Ok(sources)
    }

    /// Returns the source of a conversation itself, once the conversation has a file.
    pub fn main_source(&self, conversation: &str) -> Option<Source> {
        let (file, database_id) = match &self.storage {
            Storage::Claude => (claude::find_file(&self.root, conversation)?, None),
            Storage::Jsonl(lister) => (lister.format.find_file(&self.root, conversation)?, None),
            Storage::Sqlite(_) => (self.root.clone(), Some(conversation.to_owned())),
            Storage::Aider => (conversation.into(), None),
        };
        let conversation = conversation.to_owned();
        file.is_file().then_some(Source { conversation, is_subagent: false, file, database_id })
    }
}
