//! Reads aider's chat history: one Markdown file, which all of aider's runs in a repository share
//! unless they are told otherwise. The file counts as one conversation, whose name is its path.

mod blocks;

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use self::blocks::{Block, Kind};
use super::archive::ToolCall;
use super::cached::Cached;
use super::jsonl::modified;
use super::{
    ConversationFinder, Item, LatestPrompt, Ownership, Reader, Record, SECOND_WRITER_CACHE_TIME,
    lines,
};
use crate::model::{AgentRun, ProcessId, Turn};
use crate::process::{Process, Table};

/// Returns the file to which an aider process writes its chat history.
pub fn history_file(process: &Process) -> Option<PathBuf> {
    const OPTION: &str = "--chat-history-file";
    let (folder, arguments) = (process.folder()?, process.arguments());
    let value = |(index, word): (usize, &String)| match word.strip_prefix(OPTION)? {
        "" => arguments.get(index + 1).map(|value| folder.join(value)),
        rest => rest.strip_prefix('=').map(|value| folder.join(value)),
    };
    let default = || {
        let repository = folder.ancestors().find(|folder| folder.join(".git").exists());
        repository.unwrap_or(&folder).join(".aider.chat.history.md")
    };
    let named = arguments.iter().enumerate().rev().find_map(value);
    Some(named.or_else(|| process.path_variable("AIDER_CHAT_HISTORY_FILE")).unwrap_or_else(default))
}

pub struct Aider {
    file: PathBuf,
    process: ProcessId,
    second_writer: Cached<bool>,
}

impl Aider {
    pub fn new(file: PathBuf, run: &AgentRun) -> Self {
        Self { file, process: run.process, second_writer: Cached::new(SECOND_WRITER_CACHE_TIME) }
    }

    /// Whether an aider outside this pane writes to the same file.
    fn is_file_shared(&self) -> bool {
        let table = Table::read();
        let own_terminal = table.get(self.process).map(|row| row.leader);
        let others = table.rows().filter(|row| {
            let name = row.name.to_lowercase();
            Some(row.leader) != own_terminal
                && (name.contains("aider") || name.starts_with("python"))
        });
        others.filter_map(|row| Process::of(row.id)).any(|process| {
            let names_aider =
                |word: &String| word.rsplit('/').next().is_some_and(|name| name.contains("aider"));
            process.arguments().iter().take(4).any(names_aider)
                && history_file(&process).as_ref() == Some(&self.file)
        })
    }
}

/// Returns a key for the prompt at `offset`. The key holds the time at which aider last started,
/// because offsets repeat after the user has deleted the file.
fn prompt_key(file: &Path, offset: u64) -> String {
    key_of(file, &start_time_before(file, offset), offset)
}

fn key_of(file: &Path, started: &str, offset: u64) -> String {
    format!("{}:{started}:{offset}", file.display())
}

/// Returns the time at which aider last started before `offset`, as the file has it.
fn start_time_before(file: &Path, offset: u64) -> String {
    let mut started = String::new();
    // Without that time, the key is still unique for as long as the file exists.
    let _ = lines::backwards_from(file, offset, |line| {
        let Some(time) = line.strip_prefix(blocks::STARTED.as_bytes()) else {
            return ControlFlow::Continue(());
        };
        started = String::from_utf8_lossy(time).into_owned();
        ControlFlow::Break(())
    });
    started
}

/// Returns the blocks from the last prompt before `end` up to the end of the file.
fn from_last_prompt(file: &Path, end: u64) -> io::Result<Vec<Block>> {
    let mut in_prompt = false;
    let start = lines::backwards_from(file, end, |line| {
        let before_prompt = in_prompt && line.is_empty();
        in_prompt = blocks::is_prompt_line(&String::from_utf8_lossy(line));
        if before_prompt { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    blocks::read(file, &mut { start })
}

/// Calls `each` with the blocks after `offset`, and advances `offset`, until `each` breaks.
pub(super) fn read_until(
    file: &Path,
    offset: &mut u64,
    each: &mut dyn FnMut(u64, Item) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut started = None;
    for block in blocks::read(file, offset)? {
        if let Some(time) = block.text.strip_prefix(blocks::STARTED) {
            started = Some(time.to_owned());
        }
        let key = (block.kind == Kind::Prompt).then(|| {
            let started = started.get_or_insert_with(|| start_time_before(file, block.offset));
            key_of(file, started, block.offset)
        });
        let command = block.shell_command().map(|line| ToolCall::new("shell".into(), &line.into()));
        let (records, tool_calls) = (Vec::from_iter(block.record()), Vec::from_iter(command));
        if each(block.offset, Item { key, records, tool_calls, ..Item::default() }).is_break() {
            *offset = block.offset;
            break;
        }
    }
    Ok(())
}

/// Returns the offset of the `count`th prompt before `end`, or else 0. Commands do not count.
pub(super) fn offset_before(file: &Path, end: u64, count: usize) -> io::Result<u64> {
    let (mut in_prompt, mut prompts) = (false, 0);
    lines::backwards_from(file, end, |line| {
        prompts += usize::from(in_prompt && line.is_empty());
        let is_command = line.starts_with(b"#### /") || line.starts_with(b"#### !");
        in_prompt = !is_command && blocks::is_prompt_line(&String::from_utf8_lossy(line));
        if prompts == count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}

/// Searches the file from its end, one prompt at a time, until `find` returns a value. `find` gets
/// the blocks from a prompt to the end of the file.
fn search_backwards<T>(file: &Path, find: impl Fn(&[Block]) -> Option<T>) -> io::Result<Option<T>> {
    /// The search gives up after this many prompts and commands.
    const MAX_PROMPTS: usize = 50;
    let Ok(mut end) = file.metadata().map(|metadata| metadata.len()) else {
        return Ok(None);
    };
    for _ in 0..MAX_PROMPTS {
        let blocks = from_last_prompt(file, end)?;
        match (find(&blocks), blocks.first()) {
            (None, Some(first)) if first.offset < end => end = first.offset,
            (found, _) => return Ok(found),
        }
    }
    Ok(None)
}

impl ConversationFinder for Aider {
    fn own_conversations(&self) -> Vec<String> {
        vec![self.file.to_string_lossy().into_owned()]
    }

    fn has_second_writer(&self) -> bool {
        self.second_writer.get(|| self.is_file_shared())
    }

    fn modified_since(&self, _: Timestamp) -> Vec<(String, Ownership)> {
        Vec::new()
    }

    fn id(&self, conversation: &str) -> Option<String> {
        Some(conversation.to_owned())
    }
}

impl Reader for Aider {
    /// The file has no times. But the conversation is always known, so ackmux notes its end before
    /// each paste, and never needs to seek to a time.
    fn seek(&self, conversation: &str, _: Option<Timestamp>) -> u64 {
        Path::new(conversation).metadata().map_or(0, |metadata| metadata.len())
    }

    fn read(
        &self,
        conversation: &str,
        offset: &mut u64,
        each: &mut dyn FnMut(u64, Item),
    ) -> io::Result<()> {
        let file = Path::new(conversation);
        let Ok(length) = file.metadata().map(|metadata| metadata.len()) else {
            *offset = 0;
            return Ok(());
        };
        // If the file has shrunk, continue at its end. Reading from the start could let an old prompt,
        // which has no time, prove a new message.
        *offset = length.min(*offset);
        read_until(file, offset, &mut |at, item| {
            each(at, item);
            ControlFlow::Continue(())
        })
    }

    fn last_reply(&self, conversation: &str) -> io::Result<Option<String>> {
        search_backwards(Path::new(conversation), |blocks| {
            blocks.iter().rfind(|block| block.kind == Kind::Reply).map(|block| block.text.clone())
        })
    }

    fn replies_to_any_writer(&self, conversation: &str) -> io::Result<Option<Vec<String>>> {
        /// How much of the end of the file is read.
        const RECENT_BYTES: u64 = 1 << 20;
        let recent = self.seek(conversation, None).saturating_sub(RECENT_BYTES);
        let blocks = from_last_prompt(Path::new(conversation), recent)?.into_iter();
        Ok(Some(blocks.filter(|block| block.kind == Kind::Reply).map(|block| block.text).collect()))
    }

    fn latest(&self, conversation: &str) -> io::Result<Option<LatestPrompt>> {
        let file = Path::new(conversation);
        search_backwards(file, |blocks| {
            let is_prompt = |block: &Block| matches!(block.record(), Some(Record::Prompt { .. }));
            let (prompt, later) = blocks[blocks.iter().rposition(is_prompt)?..].split_first()?;
            let end: Option<Turn> = later.iter().find_map(|block| block.record()?.end());
            Some(LatestPrompt {
                key: prompt_key(file, prompt.offset),
                // The file's last write stands in for the prompt's time, unless another aider may
                // have made that write.
                at: modified(file).filter(|_| !self.has_second_writer()),
                prompt: prompt.text.clone(),
                in_tool: later.last().and_then(Block::shell_command).is_some(),
                end,
            })
        })
    }

    fn location(&self, conversation: &str) -> Option<PathBuf> {
        Some(conversation.into())
    }
}
