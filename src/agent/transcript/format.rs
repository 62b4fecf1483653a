//! A profile's `transcript` table, which says where an agent's records are and how to read them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use super::jsonl::{DescribedJsonl, JsonlFormat};
use super::sqlite::{Sqlite, SqliteFormat};
use super::{Reader, aider, claude};
use crate::model::AgentRun;
use crate::process::Process;

#[derive(Debug, Clone, Default, Deserialize, strum::Display)]
#[serde(tag = "style", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    #[default]
    None,
    /// JSON Lines files, as the profile describes them.
    Jsonl(Arc<JsonlFormat>),
    /// A SQLite database, as the profile describes it.
    Sqlite(Arc<SqliteFormat>),
    /// Claude Code has its own reader, because the keys of `jsonl` cannot express its status file, its
    /// background processes or the records of its queue.
    Claude,
    /// aider has its own reader, because its transcript is Markdown.
    Aider,
}

impl Format {
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// Returns the folder or the file in which `process` would keep its records.
    pub(in crate::agent) fn root(&self, process: &Process) -> Option<PathBuf> {
        match self {
            Self::Aider => aider::history_file(process),
            _ => {
                self.root_with(&process.folder().unwrap_or_default(), |name| process.variable(name))
            }
        }
    }

    /// Returns where an agent with these variables would keep the records of all its folders. aider
    /// has no such place.
    pub fn root_with(
        &self,
        folder: &Path,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Option<PathBuf> {
        match self {
            Self::None | Self::Aider => None,
            Self::Jsonl(format) => format.root.expand(folder, variable),
            Self::Sqlite(format) => format.database.expand(folder, variable),
            Self::Claude => claude::root_paths().expand(folder, variable),
        }
    }

    /// Whether the records hold the tokens of each request to a model.
    pub fn has_usage(&self) -> bool {
        match self {
            Self::None | Self::Aider => false,
            Self::Jsonl(format) => format.usage.is_some(),
            Self::Sqlite(format) => format.has_usage(),
            Self::Claude => true,
        }
    }

    /// Like `root`, for an agent that is still running. The records of an agent that was not detected
    /// are out of reach, as they are behind ssh.
    pub fn root_of_run(&self, run: &AgentRun) -> Option<PathBuf> {
        self.root(&Process::of(run.process).filter(|_| run.detected)?)
    }

    /// Whether the agent's status file names `process`, which proves that the process is the agent.
    pub(in crate::agent) fn has_status_file(&self, process: &Process) -> bool {
        matches!(self, Self::Claude) && claude::has_status_file(process)
    }

    pub(super) fn reader(&self, root: PathBuf, run: &AgentRun) -> Option<Arc<dyn Reader>> {
        Some(match self {
            Self::None => return None,
            Self::Jsonl(format) => Arc::new(DescribedJsonl::new(format, root, run)),
            Self::Sqlite(format) => Arc::new(Sqlite::new(format, root, run.folder.clone())),
            Self::Claude => Arc::new(claude::Claude::new(root, run)),
            Self::Aider => Arc::new(aider::Aider::new(root, run)),
        })
    }
}

/// The value of a profile key that takes one item or a list of items.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a string, or a list of strings")]
pub(super) enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    pub fn into_list(self) -> Vec<String> {
        match self {
            Self::One(item) => vec![item],
            Self::Many(items) => items,
        }
    }
}
