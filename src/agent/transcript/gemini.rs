//! Reads Gemini CLI's files: `tmp/PROJECT/chats/session-….jsonl` for each conversation.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::jsonl::{JsonlReader, walk, written_since};
use super::{Item, Ownership, Record, lines};
use crate::model::{AgentRun, ProcessId, Turn};
use crate::process::{self, Process};

/// For this long after the launcher's start, ackmux keeps checking whether the launcher starts a
/// container.
const CONTAINER_START_TIME: Duration = Duration::from_secs(30);

pub fn root(process: &Process) -> Option<PathBuf> {
    let home = process.path_variable("GEMINI_CLI_HOME").or_else(|| process.path_variable("HOME"));
    Some(home?.join(".gemini"))
}

pub struct Gemini {
    projects: PathBuf,
    /// Where `--sandbox` keeps the projects on macOS. A conversation in this folder is named by its
    /// absolute path.
    seatbelt_projects: PathBuf,
    folder: PathBuf,
    resumes: bool,
    process: ProcessId,
    in_container: OnceLock<bool>,
}

impl Gemini {
    pub fn new(root: PathBuf, session: &AgentRun) -> Self {
        let arguments = Process::of(session.process).map(|process| process.arguments());
        let resumes =
            arguments.iter().flatten().any(|word| word == "-r" || word.starts_with("--resume"));
        Self {
            projects: root.join("tmp"),
            seatbelt_projects: root.with_file_name(".cache").join(".gemini/tmp"),
            folder: session.folder.clone(),
            resumes,
            process: session.process,
            in_container: OnceLock::new(),
        }
    }

    /// Whether `--sandbox` has started the agent in a container, whose records are out of reach.
    fn is_in_container(&self) -> bool {
        if self.in_container.get().is_none() {
            // An MCP server may run in a container too, but only the sandbox is given this
            // variable.
            let starts_sandbox = |process: &Process| {
                let arguments = process.arguments();
                arguments
                    .windows(2)
                    .any(|pair| pair[0] == "--env" && pair[1].starts_with("SANDBOX="))
            };
            let found = Process::foreground(self.process.pid).iter().any(starts_sandbox);
            if found || process::age(self.process) >= CONTAINER_START_TIME {
                self.in_container.get_or_init(|| found);
            }
        }
        self.in_container.get() == Some(&true)
    }

    /// Returns the name and ownership of the conversation in `file`.
    fn identify(&self, file: &Path) -> Option<(String, Ownership)> {
        let name = file.strip_prefix(&self.projects).unwrap_or(file).to_str()?.to_owned();
        let folder = fs::read_to_string(file.parent()?.with_file_name(".project_root"));
        let near = folder.is_ok_and(|folder| Path::new(&folder) == self.folder);
        Some((name, if near { Ownership::Near } else { Ownership::Far }))
    }

    fn header(&self, conversation: &str) -> Option<Header> {
        serde_json::from_slice(&lines::first(&self.file(conversation)?).ok()?).ok()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    session_id: String,
    start_time: Timestamp,
}

/// One message. Gemini CLI appends the whole message again whenever the message changes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    timestamp: Timestamp,
    content: Value,
    model: Option<String>,
    /// The text as it was sent. Present if Gemini CLI has added files to `content`.
    display_content: Option<Value>,
    #[serde(default)]
    tool_calls: Vec<serde::de::IgnoredAny>,
}

fn text(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["thought"] != true);
    parts.map(|part| &part["text"]).chain([content]).filter_map(Value::as_str).collect()
}

impl JsonlReader for Gemini {
    /// Gemini CLI draws its box before its trust dialog, so the box does not show that the agent
    /// has started. The conversation's file is created after both. On a resume, Gemini CLI then
    /// drops that new file and writes to the old file.
    fn is_up(&self, started: Timestamp) -> Option<bool> {
        let is_from_this_run = |header: Header| (header.start_time < started) == self.resumes;
        let written = |(id, whose): &(String, _)| {
            *whose == Ownership::Near && self.header(id).is_some_and(is_from_this_run)
        };
        if self.is_in_container() {
            return None;
        }
        let up = self.modified_since(started).iter().any(written);
        if up {
            self.in_container.get_or_init(|| false);
        }
        Some(up)
    }

    fn is_recording(&self) -> bool {
        !self.is_in_container()
    }

    fn id(&self, conversation: &str) -> Option<String> {
        Some(self.header(conversation)?.session_id)
    }

    fn modified_since(&self, since: Timestamp) -> Vec<(String, Ownership)> {
        let places = [&self.projects, &self.seatbelt_projects].into_iter();
        let projects = places.flat_map(fs::read_dir).flatten().flatten();
        let files = projects.flat_map(|project| walk(&project.path().join("chats"), 0, "jsonl"));
        written_since(files.collect(), since).filter_map(|file| self.identify(&file)).collect()
    }

    fn file(&self, conversation: &str) -> Option<PathBuf> {
        Some(self.projects.join(conversation)).filter(|file| file.exists())
    }

    fn parse(line: &[u8]) -> Option<Item> {
        let line: Line = serde_json::from_slice(line).ok()?;
        let text = text(line.display_content.as_ref().unwrap_or(&line.content));
        // The context that Gemini CLI injects has a fixed id, while a typed prompt has a UUID.
        let typed = line.id.contains('-') && !text.is_empty();
        let tool = Some(line.kind == "gemini" && !line.tool_calls.is_empty());
        let record = match line.kind.as_str() {
            "user" if typed => Some(Record::Prompt { text, joins: false }),
            "gemini" if line.model.is_some() => {
                let last = line.tool_calls.is_empty() && !text.is_empty();
                Some(Record::Answer { id: None, text, last })
            }
            "info" if text == "Request cancelled." => Some(Record::End(Turn::Interrupted)),
            "error" if text.starts_with("[API Error") => Some(Record::End(Turn::Error)),
            _ => None,
        };
        // Compression writes the turns that it keeps again, as if they were new. A copied answer
        // names no model, and no `$set` line follows a copied prompt.
        let if_followed_by = (line.kind == "user").then_some(r#"{"$set""#);
        let (key, at) = (Some(line.id), Some(line.timestamp));
        Some(Item { key, parent: None, at, records: Vec::from_iter(record), if_followed_by, tool })
    }
}
