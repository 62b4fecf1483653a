//! Reads Codex's files: `sessions/YEAR/MONTH/DAY/rollout-….jsonl` for each conversation.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::jsonl::{JsonlReader, modified, walk};
use super::{Item, Ownership, Record, lines};
use crate::model::{AgentRun, Turn};
use crate::process::Process;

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
}

impl Codex {
    pub fn new(root: PathBuf, session: &AgentRun) -> Self {
        Self {
            sessions: root.join("sessions"),
            folder: session.folder.clone(),
            pid: session.process.pid,
        }
    }

    fn is_in_session_folder(&self, header: &Payload) -> bool {
        header.cwd.canonicalize().is_ok_and(|folder| folder == self.folder)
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
fn header(file: &Path) -> Option<Payload> {
    Some(serde_json::from_slice::<Line>(&lines::first(file).ok()?).ok()?.payload)
}

fn answer(text: String, phase: Option<&str>) -> Option<Record> {
    Some(Record::Answer { id: None, text, last: phase != Some("commentary") })
}

impl JsonlReader for Codex {
    /// With `--no-daemon`, the pane's own process keeps its conversations' files open. Otherwise a
    /// background server keeps the files of all panes open. That server is in no pane's foreground
    /// job, so the result is then empty.
    fn own_conversations(&self) -> Vec<String> {
        let job = Process::foreground(self.pid);
        let mut files: Vec<_> = job.iter().flat_map(Process::open_files).collect();
        files.retain(|file| file.starts_with(&self.sessions));
        files.sort_by_cached_key(|file| modified(file));
        files.iter().filter_map(|file| Some(self.identify(file)?.0)).collect()
    }

    fn files(&self) -> Vec<PathBuf> {
        walk(&self.sessions, 3, "jsonl")
    }

    fn identify(&self, file: &Path) -> Option<(String, Ownership)> {
        let meta = header(file)?;
        let name = file.strip_prefix(&self.sessions).ok()?.to_str()?.to_owned();
        let near = self.is_in_session_folder(&meta);
        let interactive = !meta.source.is_object() && meta.source != "exec";
        interactive.then_some((name, if near { Ownership::Near } else { Ownership::Far }))
    }

    fn is_subagent(&self, file: &Path, name: &str) -> bool {
        header(file).is_some_and(|meta| {
            meta.agent_nickname.as_deref() == Some(name) && self.is_in_session_folder(&meta)
        })
    }

    fn file(&self, conversation: &str) -> Option<PathBuf> {
        Some(self.sessions.join(conversation)).filter(|file| file.exists())
    }

    /// Reads the id from the header and not from the file's name. After a prompt is edited, the
    /// thread keeps its id but continues in a file with a second id in its name.
    fn id(&self, conversation: &str) -> Option<String> {
        header(&self.file(conversation)?)?.id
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
