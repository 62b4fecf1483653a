//! Reads Codex's files: `sessions/YEAR/MONTH/DAY/rollout-….jsonl` for each conversation.

mod index;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use self::index::{ConversationIndex, Header};
use super::jsonl::{JsonlReader, modified};
use super::{Item, Ownership, Record, lines};
use crate::model::{AgentRun, ProcessId, Turn};
use crate::process::Process;

/// How long the list of the agent's processes is reused. Listing them reads a file for each of
/// Codex's many threads, and a delivery needs the list every few milliseconds.
const PROCESS_CACHE_TIME: Duration = Duration::from_millis(200);

pub fn root(process: &Process) -> Option<PathBuf> {
    let default = || Some(process.path_variable("HOME")?.join(".codex"));
    let home = process.path_variable("CODEX_HOME").or_else(default)?;
    // The path is compared with those of the process's open files, which the kernel gives in
    // canonical form.
    Some(home.canonicalize().unwrap_or(home))
}

pub struct Codex {
    sessions: PathBuf,
    folder: PathBuf,
    pid: i32,
    /// The processes of the pane's foreground job, and when they were listed.
    processes: Mutex<Option<(Instant, Vec<ProcessId>)>>,
    index: Arc<Mutex<ConversationIndex>>,
}

impl Codex {
    pub fn new(root: PathBuf, session: &AgentRun) -> Self {
        let sessions = root.join("sessions");
        Self {
            index: ConversationIndex::shared(&sessions),
            sessions,
            folder: session.folder.clone(),
            pid: session.process.pid,
            processes: Mutex::default(),
        }
    }

    fn processes(&self) -> Vec<Process> {
        let mut cached = self.processes.lock();
        if let Some((_, ids)) = cached.as_ref().filter(|(at, _)| at.elapsed() < PROCESS_CACHE_TIME)
        {
            return ids.iter().copied().filter_map(Process::of).collect();
        }
        let job = Process::foreground(self.pid);
        *cached = Some((Instant::now(), job.iter().map(|process| process.id).collect()));
        job
    }

    /// Returns `None` for a conversation that no person types into.
    fn ownership(&self, header: &Header) -> Option<Ownership> {
        let is_near = *header.folder == *self.folder;
        header.is_interactive.then_some(if is_near { Ownership::Near } else { Ownership::Far })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<Timestamp>,
    payload: Payload,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    #[serde(rename = "type")]
    kind: String,
    item: Message,
    /// The text of a prompt or an answer, in the history mode that Codex calls legacy.
    message: Value,
    phase: Option<String>,
    error: Value,
    /// Null if the turn has ended without an answer.
    last_agent_message: Value,
    /// Missing only in legacy records.
    started_at: Value,
    id: Option<String>,
    agent_nickname: Option<String>,
    cwd: PathBuf,
    /// A string, or an object for a subagent's conversation.
    source: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    content: Value,
    phase: Option<String>,
}

impl Message {
    fn text(&self) -> String {
        let blocks = self.content.as_array().into_iter().flatten();
        blocks.filter_map(|block| block["text"].as_str()).collect()
    }
}

/// Reads the first line of a conversation's file, which describes the conversation.
fn first_line(file: &Path) -> Option<Payload> {
    Some(serde_json::from_slice::<Line>(&lines::first(file).ok()?).ok()?.payload)
}

fn read_header(file: &Path) -> Option<Header> {
    let Payload { cwd, source, agent_nickname, .. } = first_line(file)?;
    Some(Header {
        folder: cwd.canonicalize().unwrap_or(cwd).into(),
        is_interactive: !source.is_object() && source != "exec",
        subagent_name: agent_nickname.map(Into::into),
    })
}

fn answer(text: String, phase: Option<&str>) -> Option<Record> {
    Some(Record::Answer { id: None, text, last: phase != Some("commentary") })
}

impl JsonlReader for Codex {
    /// With `--no-daemon`, the pane's own process keeps its conversations' files open. Otherwise a
    /// background server keeps the files of all panes open. That server is in no pane's foreground
    /// job, so the result is then empty.
    fn own_conversations(&self) -> Vec<String> {
        let mut files: Vec<_> = self.processes().iter().flat_map(Process::open_files).collect();
        files.retain(|file| file.starts_with(&self.sessions));
        files.sort_by_cached_key(|file| modified(file));
        files.retain(|file| read_header(file).is_some_and(|header| header.is_interactive));
        let name = |file: &PathBuf| Some(file.strip_prefix(&self.sessions).ok()?.to_str()?.into());
        files.iter().filter_map(name).collect()
    }

    fn modified_since(&self, since: Timestamp) -> Vec<(String, Ownership)> {
        let mut index = self.index.lock();
        let identify = |(name, header): (&str, _)| Some((name.to_owned(), self.ownership(header)?));
        let mut found: Vec<_> = index.newest_first(since).filter_map(identify).collect();
        found.reverse();
        found
    }

    fn latest_in_folder(&self, most: usize) -> Vec<String> {
        let mut index = self.index.lock();
        let near = index
            .newest_first(Timestamp::MIN)
            .filter(|(_, header)| self.ownership(header) == Some(Ownership::Near));
        let mut found: Vec<_> = near.take(most).map(|(name, _)| name.to_owned()).collect();
        found.reverse();
        found
    }

    fn has_subagent(&self, name: &str, since: Timestamp) -> bool {
        self.index.lock().newest_first(since).any(|(_, header)| {
            header.subagent_name.as_deref() == Some(name) && *header.folder == *self.folder
        })
    }

    fn rescan_conversations(&self) {
        self.index.lock().read_tree();
    }

    fn file(&self, conversation: &str) -> Option<PathBuf> {
        Some(self.sessions.join(conversation)).filter(|file| file.exists())
    }

    /// Reads the id from the header and not from the file's name. After a prompt is edited, the
    /// thread keeps its id but continues in a file with a second id in its name.
    fn id(&self, conversation: &str) -> Option<String> {
        first_line(&self.file(conversation)?)?.id
    }

    fn parse(line: &[u8]) -> Option<Item> {
        let Line { kind, timestamp, payload } = serde_json::from_slice(line).ok()?;
        let item = payload.item;
        let legacy_text = || Some(payload.message.as_str()?.to_owned());
        let record = match (payload.kind.as_str(), item.kind.as_str()) {
            _ if kind != "event_msg" => None,
            ("item_completed", "UserMessage") => {
                Some(Record::Prompt { text: item.text(), joins: false })
            }
            ("item_completed", "AgentMessage") => answer(item.text(), item.phase.as_deref()),
            ("user_message", _) => Some(Record::Prompt { text: legacy_text()?, joins: false }),
            ("agent_message", _) => answer(legacy_text()?, payload.phase.as_deref()),
            ("task_complete", _) if !payload.error.is_null() => Some(Record::End(Turn::Error)),
            // Old releases record no errors, so their turns that have no answer may have failed.
            ("task_complete", _)
                if payload.last_agent_message.is_null() && payload.started_at.is_null() =>
            {
                Some(Record::End(Turn::Unknown))
            }
            ("task_complete", _) => Some(Record::End(Turn::Completed)),
            ("turn_aborted", _) => Some(Record::End(Turn::Interrupted)),
            _ => None,
        };
        Some(Item {
            key: item.id,
            at: timestamp,
            records: Vec::from_iter(record),
            tool: match payload.kind.as_str() {
                "function_call" | "custom_tool_call" => Some(true),
                "function_call_output" | "custom_tool_call_output" => Some(false),
                _ => None,
            },
            ..Item::default()
        })
    }
}
