//! Finds out which conversations belong to an agent's process.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;

use super::file_pattern::FilePattern;
use super::json_path::Field;
use super::modified;
use crate::model::ProcessId;
use crate::process;

/// A process's start time is known less exactly than a file's time.
const START_TIME_SLACK: std::time::Duration = std::time::Duration::from_secs(1);

/// What ties a conversation to the agent's process.
#[derive(Debug, Default, Deserialize)]
#[serde(tag = "style", rename_all = "snake_case", deny_unknown_fields)]
pub enum Owner {
    /// Nothing does, so any conversation of the agent's folder may be the agent's.
    #[default]
    Folder,
    /// The process keeps `file` open, whose path holds the conversation's `{id}`. Without `file`,
    /// the process keeps the transcript itself open.
    OpenFile { file: Option<FilePattern> },
    /// The JSON `file`, whose path holds the process's `{pid}`, has the conversation's `id`.
    PidFile { file: FilePattern, id: Field },
}

impl Owner {
    /// Returns the conversation that the pid file of `process` names.
    pub fn named_by_pid_file(&self, root: &Path, process: ProcessId) -> Option<String> {
        let Self::PidFile { file, id } = self else {
            return None;
        };
        let files = file.find(root, &[("{pid}", &process.pid.to_string())]);
        files.iter().filter(|path| is_written_by(path, process)).find_map(|path| read_id(path, id))
    }

    /// Counts the running processes that name the conversation `id` as their own.
    pub fn count_processes_in(&self, root: &Path, id: &str) -> usize {
        let (pattern, mut files) = match self {
            Self::Folder | Self::OpenFile { file: None } => return 0,
            Self::OpenFile { file: Some(file) } | Self::PidFile { file, .. } => {
                (file, file.find(root, &[("{id}", id)]))
            }
        };
        if let Self::PidFile { id: field, .. } = self {
            files.retain(|path| read_id(path, field).as_deref() == Some(id));
        }
        let base = root.join(&pattern.base);
        let has_running_writer = |path: &&PathBuf| {
            let pid =
                || pattern.part("pid", path.strip_prefix(&base).ok()?.to_str()?)?.parse().ok();
            pid().and_then(process::identify).is_some_and(|process| is_written_by(path, process))
        };
        files.iter().filter(has_running_writer).count()
    }
}

/// Whether the file is new enough to be from `process`, and not from an earlier owner of the pid.
fn is_written_by(file: &Path, process: ProcessId) -> bool {
    let started = Timestamp::now() - process::age(process) - START_TIME_SLACK;
    modified(file).is_some_and(|at| at >= started)
}

fn read_id(file: &Path, id: &Field) -> Option<String> {
    id.text(&serde_json::from_slice(&fs::read(file).ok()?).ok()?)
}
