//! A profile's description of JSON Lines transcripts, and what it makes of one line.
//! `docs/transcripts.md` explains each key.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::file_pattern::{FilePattern, FilePatterns};
use super::json_path::{Condition, Field, holds};
use super::modified;
use super::owner::Owner;
use super::usage::UsageRule;
use crate::agent::profile::Pattern;
use crate::agent::transcript::archive::ToolCall;
use crate::agent::transcript::root::RootPaths;
use crate::agent::transcript::{Item, Record};
use crate::model::Turn;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JsonlFormat {
    pub(in crate::agent::transcript) root: RootPaths,
    pub(super) files: FilePatterns,
    /// The files of subagents, in which `{id}` is the id of the conversation that has started them.
    pub(super) subagent_files: Option<FilePatterns>,
    #[serde(default)]
    pub(super) watch_folders: bool,
    #[serde(default)]
    pub(super) owner: Owner,
    #[serde(default)]
    pub(super) header: HeaderRule,
    pub(super) start_up: Option<StartUpRule>,
    /// Matches the command line of a process that keeps the agent's records out of reach.
    pub(super) off_when: Option<Pattern>,
    pub(super) time: Field,
    #[serde(default)]
    pub(super) key: Field,
    #[serde(default)]
    parent: Field,
    ignore: Option<Condition>,
    prompt: PromptRule,
    reply: Option<ReplyRule>,
    #[serde(default)]
    tool: ToolRule,
    #[serde(default)]
    end: EndRule,
    pub(in crate::agent::transcript) usage: Option<UsageRule>,
}

/// What the first line of a transcript says about its conversation.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HeaderRule {
    /// A JSON file to read in place of the first line, as a path from the transcript's folder.
    pub file: Option<String>,
    pub id: Field,
    pub folder: Field,
    /// A file that holds only the folder's path, as a path from the transcript's folder.
    pub folder_file: Option<String>,
    /// Holds for a conversation that no person types into, such as a subagent's.
    pub ignore: Option<Condition>,
    pub subagent_name: Field,
    /// The id of the conversation that has started a subagent.
    pub parent: Field,
}

/// For an agent that draws its box before it is ready, and writes to its transcript once it is.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartUpRule {
    /// Where the header says when the conversation began.
    pub began: Field,
    /// Matches the arguments with which the agent continues an older conversation.
    pub resumes: Pattern,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PromptRule {
    when: Condition,
    text: Field,
    next_line_starts: Option<String>,
    /// Finds one value for each picture that came with the prompt.
    #[serde(default)]
    pictures: Field,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ReplyRule {
    when: Condition,
    text: Field,
    /// Holds for a reply after which the turn goes on, as it does after a tool call.
    continues: Option<Condition>,
    /// The lines with the same value here are parts of one reply.
    #[serde(default)]
    part_of: Field,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ToolRule {
    call: Option<Condition>,
    result: Option<Condition>,
    /// Finds each call in a line that may have several. `name` and `input` then start at one call.
    each: Field,
    name: Field,
    input: Field,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct EndRule {
    error: Option<Condition>,
    interrupted: Option<Condition>,
    unknown: Option<Condition>,
    completed: Option<Condition>,
}

impl JsonlFormat {
    /// Says what is wrong if `owner` does not fit with `files`.
    pub fn owner_fault(&self) -> Option<&'static str> {
        match &self.owner {
            Owner::Folder | Owner::OpenFile { file: None } => None,
            _ if !self.files.0[0].has("{id}") => {
                Some("with this owner, `transcript.files` needs an `{id}`")
            }
            Owner::OpenFile { file: Some(file) } => {
                (!file.has("{id}")).then_some("`file` needs an `{id}`")
            }
            Owner::PidFile { file, .. } => (!file.has("{pid}")).then_some("`file` needs a `{pid}`"),
        }
    }

    pub(super) fn is_named_by_id(&self) -> bool {
        self.files.0[0].has("{id}")
    }

    /// Returns the name of the conversation whose file is at `path` from the pattern's base.
    ///
    /// A conversation's name is its `{id}`, if `files` has one. Otherwise the name is the file's
    /// path, from the fixed folders at the start of the first pattern. The store holds these names,
    /// so this rule must not change.
    pub(super) fn conversation_name(
        &self,
        root: &Path,
        pattern: &FilePattern,
        path: &str,
    ) -> Option<String> {
        if pattern.has("{id}") {
            pattern.part("id", path).map(str::to_owned)
        } else if pattern.base == self.files.0[0].base {
            Some(path.to_owned())
        } else {
            root.join(&pattern.base).join(path).into_os_string().into_string().ok()
        }
    }

    /// Returns a conversation's file, if that file exists.
    pub(in crate::agent::transcript) fn find_file(
        &self,
        root: &Path,
        conversation: &str,
    ) -> Option<PathBuf> {
        if !self.is_named_by_id() {
            let file = root.join(&self.files.0[0].base).join(conversation);
            return Some(file).filter(|file| file.exists());
        }
        let find = |pattern: &FilePattern| pattern.find(root, &[("{id}", conversation)]);
        self.files.0.iter().flat_map(find).max_by_key(|file| modified(file))
    }

    pub(in crate::agent::transcript) fn item(&self, line: &[u8]) -> Option<Item> {
        let line: Value = serde_json::from_slice(line).ok()?;
        if holds(&self.ignore, &line) {
            return None;
        }
        let at = self.time.time(&line);
        // Without its time, an old prompt with the same text could pass for a new one.
        let prompt = at.and_then(|_| self.prompt.record(&line));
        let if_followed_by = prompt.as_ref().and(self.prompt.next_line_starts.clone());
        let reply = || self.reply.as_ref()?.record(&line);
        let end = self.end.outcome(&line).map(Record::End);
        let tool = [(&self.tool.call, true), (&self.tool.result, false)];
        let tool = tool.into_iter().find(|(when, _)| holds(when, &line)).map(|(_, begins)| begins);
        Some(Item {
            key: self.key.text(&line),
            parent: self.parent.text(&line),
            at,
            records: prompt.or_else(reply).into_iter().chain(end).collect(),
            if_followed_by,
            tool,
            tool_calls: if tool == Some(true) { self.tool.calls(&line) } else { Vec::new() },
        })
    }
}

impl PromptRule {
    fn record(&self, line: &Value) -> Option<Record> {
        let text = self.when.holds(line).then(|| self.text.text(line))??;
        let pictures = self.pictures.values(line).len() as u32;
        (!text.is_empty()).then_some(Record::Prompt { text, joins: false, pictures })
    }
}

impl ReplyRule {
    fn record(&self, line: &Value) -> Option<Record> {
        let text = self.when.holds(line).then(|| self.text.text(line).unwrap_or_default())?;
        let last = !text.is_empty() && !holds(&self.continues, line);
        Some(Record::Answer { id: self.part_of.text(line), text, last })
    }
}

impl EndRule {
    fn outcome(&self, line: &Value) -> Option<Turn> {
        let outcomes = [
            (&self.error, Turn::Error),
            (&self.interrupted, Turn::Interrupted),
            (&self.unknown, Turn::Unknown),
            (&self.completed, Turn::Completed),
        ];
        outcomes.into_iter().find(|(when, _)| holds(when, line)).map(|(_, outcome)| outcome)
    }
}

impl ToolRule {
    fn calls(&self, line: &Value) -> Vec<ToolCall> {
        let call = |call: &Value| {
            let input = self.input.values(call).first().copied().unwrap_or(&Value::Null);
            ToolCall::new(self.name.text(call).unwrap_or_else(|| "tool".to_owned()), input)
        };
        match self.each.is_set() {
            true => self.each.values(line).into_iter().map(call).collect(),
            false => vec![call(line)],
        }
    }
}
