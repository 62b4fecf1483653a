//! The shared reader for agents that keep one JSON Lines file for each conversation.

mod described;
mod file_pattern;
mod format;
mod index;
mod json_path;
mod owner;
mod sources;
mod usage;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use jiff::Timestamp;

pub use described::DescribedJsonl;
pub use format::JsonlFormat;
pub use sources::SourceLister;

use super::{ConversationFinder, Item, LatestPrompt, Reader, Record, lines};

/// The most by which the timestamps of a file's lines can be out of order.
const MAX_TIME_DISORDER: Duration = Duration::from_secs(60);

/// The agent-specific part of a JSON Lines [`Reader`].
pub(super) trait JsonlReader: ConversationFinder {
    /// Returns a conversation's file, or `None` until the file exists.
    fn file(&self, conversation: &str) -> Option<PathBuf>;

    fn parse(&self, line: &[u8]) -> Option<Item>;
}

/// Lists the files in `dir` that have the given extension.
pub fn files_in(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

pub fn modified(file: &Path) -> Option<Timestamp> {
    file.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// Returns those of `files` that were written to at or after `since`, with the most recent last.
pub fn written_since(files: Vec<PathBuf>, since: Timestamp) -> impl Iterator<Item = PathBuf> {
    let dated = |file: PathBuf| Some((modified(&file).filter(|&at| at >= since)?, file));
    let mut files: Vec<_> = files.into_iter().filter_map(dated).collect();
    files.sort();
    files.into_iter().map(|(_, file)| file)
}

impl<J: JsonlReader> Reader for J {
    fn seek(&self, conversation: &str, since: Option<Timestamp>) -> u64 {
        let Some(file) = self.file(conversation) else {
            return 0;
        };
        let Some(since) = since else {
            return file.metadata().map_or(0, |metadata| metadata.len());
        };
        let older = |line: &[u8]| match self.parse(line).and_then(|item| item.at) {
            Some(at) if at < since - MAX_TIME_DISORDER => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        lines::backwards(&file, older).unwrap_or(0)
    }

    fn read(
        &self,
        conversation: &str,
        offset: &mut u64,
        each: &mut dyn FnMut(u64, Item),
    ) -> io::Result<()> {
        let Some(file) = self.file(conversation) else {
            return Ok(());
        };
        let mut unconfirmed: Option<(u64, String, Item)> = None;
        let read = lines::forwards(&file, offset, |at, line| {
            if let Some((at, _, item)) =
                unconfirmed.take().filter(|(_, next, _)| line.starts_with(next.as_bytes()))
            {
                each(at, item);
            }
            let mut item = self.parse(line).unwrap_or_default();
            match item.if_followed_by.take() {
                Some(next) => unconfirmed = Some((at, next, item)),
                None => each(at, item),
            }
        });
        *offset = unconfirmed.map_or(*offset, |(at, ..)| at);
        read
    }

    fn last_reply(&self, conversation: &str) -> io::Result<Option<String>> {
        let Some(file) = self.file(conversation) else {
            return Ok(None);
        };
        let mut answer: Option<(String, String)> = None;
        lines::backwards(&file, |line| {
            for record in self.parse(line).unwrap_or_default().records {
                match (record, &mut answer) {
                    (Record::Answer { text, .. }, _) if text.is_empty() => {}
                    (Record::Answer { id, text, .. }, None) => {
                        answer = Some((id.unwrap_or_default(), text))
                    }
                    (Record::Answer { id: Some(id), text, .. }, Some((same, rest)))
                        if id == *same =>
                    {
                        *rest = format!("{text}\n\n{rest}");
                    }
                    (Record::Answer { .. } | Record::Prompt { .. }, Some(_)) => {
                        return ControlFlow::Break(());
                    }
                    _ => {}
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(answer.map(|(_, text)| text))
    }

    fn latest(&self, conversation: &str) -> io::Result<Option<LatestPrompt>> {
        let Some(file) = self.file(conversation) else {
            return Ok(None);
        };
        let (mut found, mut tool, mut end) = (None, None, None);
        let offset = lines::backwards(&file, |line| {
            let item = self.parse(line).unwrap_or_default();
            tool = tool.or(item.tool);
            for record in item.records {
                match record {
                    Record::Prompt { text, .. } => {
                        found = Some((item.key, item.at, text));
                        return ControlFlow::Break(());
                    }
                    // The file is read backwards, so this keeps the first end after the prompt,
                    // which is the end of the prompt's own turn.
                    Record::End(turn) => end = Some(turn),
                    _ => {}
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(found.map(|(key, at, prompt)| LatestPrompt {
            at,
            key: key.unwrap_or_else(|| format!("{conversation}:{offset}")),
            prompt,
            in_tool: tool == Some(true),
            end,
        }))
    }

    fn location(&self, conversation: &str) -> Option<PathBuf> {
        self.file(conversation)
    }
}
