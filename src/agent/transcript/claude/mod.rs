//! Reads Claude Code's files: `sessions/PID.json` for its status, and `projects/FOLDER/ID.jsonl`
//! for each conversation.

mod record;
pub(super) mod usage;

use std::collections::HashMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;

use super::cached::Cached;
use super::format::OneOrMany;
use super::jsonl::{JsonlReader, files_in, written_since};
use super::root::RootPaths;
use super::{
    Activity, ConversationFinder, Item, Ownership, SECOND_WRITER_CACHE_TIME, Source, Status, lines,
};
use crate::model::{AgentRun, ProcessId};
use crate::process::{self, Liveness, Process};

pub(super) fn root_paths() -> RootPaths {
    OneOrMany::Many(vec!["$CLAUDE_CONFIG_DIR".into(), "$HOME/.claude".into()]).into()
}

pub fn has_status_file(process: &Process) -> bool {
    let root = super::Format::Claude.root(process);
    root.is_some_and(|root| StatusFile::of(&root, process.id).is_some())
}

fn projects(root: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root.join("projects")).into_iter().flatten().flatten().map(|dir| dir.path())
}

/// Searches every project, because the project's name cannot be predicted for a folder with a long
/// or symlinked path.
pub(super) fn find_file(root: &Path, conversation: &str) -> Option<PathBuf> {
    projects(root).map(|dir| dir.join(format!("{conversation}.jsonl"))).find(|file| file.exists())
}

/// Lists each wanted conversation's `ID.jsonl`, and its subagents' files under `ID/subagents`.
pub(super) fn sources(root: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<Source> {
    let mut sources = Vec::new();
    for path in projects(root).flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path())
    {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        match name.strip_suffix(".jsonl") {
            Some(id) if is_wanted(id) => {
                sources.push(Source::in_file(id.into(), false, path.clone()))
            }
            None if is_wanted(name) => {
                let folder = glob::Pattern::escape(&path.to_string_lossy());
                let files =
                    glob::glob(&format!("{folder}/subagents/**/*.jsonl")).into_iter().flatten();
                sources
                    .extend(files.flatten().map(|file| Source::in_file(name.into(), true, file)));
            }
            _ => {}
        }
    }
    sources
}

/// Returns `None` for a subagent's line, unless `of_subagent` is set.
pub(super) fn item(line: &[u8], of_subagent: bool) -> Option<Item> {
    let line = match of_subagent {
        true => serde_json::from_slice(line).ok()?,
        false => record::Line::parse(line)?,
    };
    Some(Item {
        at: line.at(),
        records: line.records(),
        tool: line.tool(),
        tool_calls: line.tool_calls(),
        parent: line.parent(),
        key: line.uuid,
        if_followed_by: None,
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StatusFile {
    pid: i32,
    #[serde(default)]
    proc_start: String,
    #[serde(skip)]
    age: Duration,
    session_id: String,
    status: Option<String>,
    waiting_for: Option<String>,
    status_updated_at: Option<i64>,
    job_id: Option<String>,
    /// Set once the conversation has moved to a background process, which the pane then shows.
    parked_job_id: Option<String>,
}

impl StatusFile {
    fn read(path: &Path) -> Option<Self> {
        let age = fs::metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default();
        Some(Self { age, ..serde_json::from_slice(&fs::read(path).ok()?).ok()? })
    }

    fn process(&self) -> Option<ProcessId> {
        if !cfg!(target_os = "linux") {
            // The format of `procStart` is known only on Linux. Elsewhere, compare ages: a file
            // from an earlier owner of the pid is older than the current process.
            return crate::process::identify(self.pid)
                .filter(|id| crate::process::age(*id) >= self.age);
        }
        let (pid, start) = (self.pid, self.proc_start.parse().ok()?);
        Some(ProcessId { pid, start })
    }

    fn of(root: &Path, process: ProcessId) -> Option<Self> {
        let file = Self::read(&root.join(format!("sessions/{}.json", process.pid)))?;
        (file.process() == Some(process)).then_some(file)
    }

    fn all(root: &Path) -> impl Iterator<Item = Self> {
        files_in(&root.join("sessions"), "json").into_iter().filter_map(|path| Self::read(&path))
    }
}

pub struct Claude {
    root: PathBuf,
    process: ProcessId,
    /// The directory that most likely holds the conversations of the agent's folder.
    project: PathBuf,
    recording: bool,
    /// Whether another status file names the same conversation.
    second_writer: Cached<bool>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    paths: HashMap<String, PathBuf>,
    /// The last conversation that the status file named. This is kept because the status file is
    /// missing while the agent rewrites it, and after the agent has quit.
    conversation: Option<String>,
    /// The transcript's length at the last check, and whether the last turn had then ended with
    /// subagents still running.
    awaits_subagents: Option<(u64, bool)>,
}

impl Claude {
    pub fn new(root: PathBuf, session: &AgentRun) -> Self {
        let to_name_char = |unit| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte),
            _ => '-',
        };
        let name: String =
            session.folder.to_string_lossy().encode_utf16().map(to_name_char).collect();
        let skips_history = Process::of(session.process)
            .and_then(|process| process.variable("CLAUDE_CODE_SKIP_PROMPT_HISTORY"))
            .is_some_and(|value| {
                ["1", "true", "yes", "on"].iter().any(|on| value.eq_ignore_ascii_case(on))
            });
        Self {
            recording: !skips_history,
            second_writer: Cached::new(SECOND_WRITER_CACHE_TIME),
            project: root.join("projects").join(name),
            root,
            process: session.process,
            state: Mutex::default(),
        }
    }

    fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.state.lock()
    }

    fn status_file(&self) -> Option<StatusFile> {
        // If ackmux detected a launcher before the launcher had started the agent, the status file
        // belongs to a child process.
        let of_child = || {
            let job = Process::foreground(self.process.pid);
            job.iter().find_map(|process| StatusFile::of(&self.root, process.id))
        };
        let mut file = StatusFile::of(&self.root, self.process).or_else(of_child)?;
        if file.parked_job_id.is_some() {
            file = StatusFile::all(&self.root)
                .find(|job| job.job_id == file.parked_job_id && is_live(job))?;
        }
        self.state().conversation = Some(file.session_id.clone());
        Some(file)
    }

    /// Whether the latest turn has ended while its subagents are still running. The status file
    /// says busy for as long as a subagent runs, so only the transcript shows that the turn has
    /// ended.
    fn awaits_subagents(&self, conversation: &str) -> Option<bool> {
        let file = self.file(conversation)?;
        let length = file.metadata().ok()?.len();
        if let Some((_, awaits)) = self.state().awaits_subagents.filter(|(seen, _)| *seen == length)
        {
            return Some(awaits);
        }
        let mut awaits = None;
        let last_of_a_turn = |line: &[u8]| {
            awaits = record::Line::parse(line).and_then(|line| line.leaves_subagents_running());
            if awaits.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        lines::backwards(&file, last_of_a_turn).ok()?;
        self.state().awaits_subagents = Some((length, awaits == Some(true)));
        awaits
    }
}

fn is_live(file: &StatusFile) -> bool {
    file.process().is_some_and(|id| process::liveness(id) != Liveness::Dead)
}

impl ConversationFinder for Claude {
    fn status(&self) -> Option<Status> {
        let file = self.status_file()?;
        let activity = match file.status?.as_str() {
            // `shell` means idle, with a background command still running.
            "idle" | "shell" => Activity::Idle,
            "busy" if self.awaits_subagents(&file.session_id) == Some(true) => Activity::Background,
            "busy" => Activity::Busy,
            "waiting" => Activity::Waiting { on: file.waiting_for.unwrap_or_default() },
            other => Activity::Other(other.to_owned()),
        };
        let stamp = file.status_updated_at.unwrap_or_default();
        Some(Status { activity, stamp })
    }

    fn is_up(&self, _: Timestamp) -> Option<bool> {
        Some(self.status_file().is_some())
    }

    fn own_conversations(&self) -> Vec<String> {
        self.status_file();
        Vec::from_iter(self.state().conversation.clone())
    }

    fn is_recording(&self) -> bool {
        self.recording
    }

    fn has_second_writer(&self) -> bool {
        self.second_writer.get(|| {
            let conversation = self.state().conversation.clone();
            // A process whose conversation has moved to the background only displays that
            // conversation, and does not write to it.
            let writes = |file: &StatusFile| {
                Some(&file.session_id) == conversation.as_ref()
                    && file.parked_job_id.is_none()
                    && is_live(file)
            };
            StatusFile::all(&self.root).filter(writes).count() > 1
        })
    }

    /// Returns the conversations of the agent's folder that no running agent has named as its own.
    fn modified_since(&self, since: Timestamp) -> Vec<(String, Ownership)> {
        let live = StatusFile::all(&self.root).filter(is_live);
        let taken: Vec<_> = live.map(|file| format!("{}.jsonl", file.session_id)).collect();
        let mut files = files_in(&self.project, "jsonl");
        files.retain(|file| !taken.iter().any(|name| file.ends_with(name)));
        let identify = |file: PathBuf| Some((file.file_stem()?.to_str()?.into(), Ownership::Near));
        written_since(files, since).filter_map(identify).collect()
    }

    fn id(&self, conversation: &str) -> Option<String> {
        Some(conversation.to_owned())
    }
}

impl JsonlReader for Claude {
    fn file(&self, conversation: &str) -> Option<PathBuf> {
        let known = self.state().paths.get(conversation).cloned();
        known.filter(|path| path.exists()).or_else(|| {
            let likely = Some(self.project.join(format!("{conversation}.jsonl")));
            let path = likely
                .filter(|path| path.exists())
                .or_else(|| find_file(&self.root, conversation))?;
            self.state().paths.insert(conversation.to_owned(), path.clone());
            Some(path)
        })
    }

    fn parse(&self, line: &[u8]) -> Option<Item> {
        item(line, false)
    }
}
