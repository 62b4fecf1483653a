//! Gemini CLI's files: `tmp/PROJECT/chats/session-….jsonl` for each conversation.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::journal::{Journal, walk};
use super::{Item, Reader, Record, Whose, lines};
use crate::model::{Session, Turn};
use crate::process::Process;

pub fn root(process: &Process) -> Option<PathBuf> {
    let home = process.path_variable("GEMINI_CLI_HOME").or_else(|| process.path_variable("HOME"));
    Some(home?.join(".gemini"))
}

pub struct Gemini {
    projects: PathBuf,
    folder: PathBuf,
    resumes: bool,
}

impl Gemini {
    pub fn new(root: PathBuf, session: &Session) -> Self {
        let arguments = Process::of(session.process).map(|process| process.arguments());
        let resumes =
            arguments.iter().flatten().any(|word| word == "-r" || word.starts_with("--resume"));
        Self { projects: root.join("tmp"), folder: session.folder.clone(), resumes }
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

/// A message. It is written again, whole, whenever it changes.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    timestamp: Timestamp,
    content: Value,
    model: Option<String>,
    /// The text as it was sent, where files have been added to it.
    display_content: Option<Value>,
    #[serde(default)]
    tool_calls: Vec<serde::de::IgnoredAny>,
}

fn text(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["thought"] != true);
    parts.map(|part| &part["text"]).chain([content]).filter_map(Value::as_str).collect()
}

impl Journal for Gemini {
    /// It draws its box before its trust dialog, and begins its file after both. To resume, it then
    /// drops that file and writes to the old one.
    fn is_up(&self, started: Timestamp) -> Option<bool> {
        let is_its = |header: Header| (header.start_time < started) == self.resumes;
        let written = |(id, whose): &(String, _)| {
            *whose == Whose::Near && self.header(id).is_some_and(is_its)
        };
        Some(self.active(started).iter().any(written))
    }

    fn id(&self, conversation: &str) -> Option<String> {
        Some(self.header(conversation)?.session_id)
    }

    fn files(&self) -> Vec<PathBuf> {
        let projects = fs::read_dir(&self.projects).into_iter().flatten().flatten();
        projects.flat_map(|project| walk(&project.path().join("chats"), 0, "jsonl")).collect()
    }

    fn identify(&self, file: &Path) -> Option<(String, Whose)> {
        let name = file.strip_prefix(&self.projects).ok()?.to_str()?.to_owned();
        let folder = fs::read_to_string(file.parent()?.with_file_name(".project_root"));
        let near = folder.is_ok_and(|folder| Path::new(&folder) == self.folder);
        Some((name, if near { Whose::Near } else { Whose::Far }))
    }

    fn file(&self, conversation: &str) -> Option<PathBuf> {
        Some(self.projects.join(conversation)).filter(|file| file.exists())
    }

    fn parse(line: &[u8]) -> Option<Item> {
        let line: Line = serde_json::from_slice(line).ok()?;
        let text = text(line.display_content.as_ref().unwrap_or(&line.content));
        // The context that it injects has a fixed id, where a prompt has a UUID.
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
        // Compression writes the turns that it keeps again, as new. Such a copy names no model, and
        // no `$set` follows it.
        let if_followed_by = (line.kind == "user").then_some(r#"{"$set""#);
        let (key, at) = (Some(line.id), Some(line.timestamp));
        Some(Item { key, at, records: Vec::from_iter(record), if_followed_by, tool })
    }
}
