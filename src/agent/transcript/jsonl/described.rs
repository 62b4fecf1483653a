//! Reads the JSON Lines transcripts that a profile describes.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use super::file_pattern::FilePattern;
use super::index::{ConversationIndex, Header};
use super::json_path::holds;
use super::owner::Owner;
use super::{JsonlFormat, JsonlReader, modified};
use crate::agent::transcript::cached::Cached;
use crate::agent::transcript::{
    ConversationFinder, Item, Ownership, SECOND_WRITER_CACHE_TIME, lines,
};
use crate::model::{AgentRun, ProcessId};
use crate::process::{self, Process};

/// How long the list of the agent's processes is reused. Listing them reads a file for each of
/// their threads, and a delivery needs the list every few milliseconds.
const PROCESS_CACHE_TIME: Duration = Duration::from_millis(200);
/// For this long after the agent's start, ackmux keeps checking `transcript.off_when`, because a
/// launcher may take a while to start a container.
const LAUNCH_TIME: Duration = Duration::from_secs(30);

pub struct DescribedJsonl {
    format: Arc<JsonlFormat>,
    root: PathBuf,
    /// The agent's working folder.
    folder: PathBuf,
    process: ProcessId,
    /// The agent was started to continue an older conversation.
    resumes: bool,
    /// One index for each pattern in `transcript.files`.
    indexes: Vec<Arc<Mutex<ConversationIndex>>>,
    /// The processes of the pane's foreground job.
    processes: Cached<Vec<ProcessId>>,
    second_writer: Cached<bool>,
    is_off: OnceLock<bool>,
    /// The files that have been found for conversations.
    paths: Mutex<HashMap<String, PathBuf>>,
    /// The last conversation that a pid file named. The file is missing while the agent rewrites
    /// it, and after the agent has quit.
    last_named: Mutex<Option<String>>,
}

impl DescribedJsonl {
    pub fn new(format: &Arc<JsonlFormat>, root: PathBuf, run: &AgentRun) -> Self {
        let arguments = Process::of(run.process).map(|process| process.arguments().join("\n"));
        let resumes = format.start_up.as_ref().zip(arguments);
        let index = |pattern: &FilePattern| {
            ConversationIndex::shared(root.join(&pattern.base), &pattern.levels, format)
        };
        Self {
            indexes: format.files.0.iter().map(index).collect(),
            format: Arc::clone(format),
            root,
            folder: run.folder.clone(),
            process: run.process,
            resumes: resumes.is_some_and(|(rule, arguments)| rule.resumes.is_match(&arguments)),
            processes: Cached::new(PROCESS_CACHE_TIME),
            second_writer: Cached::new(SECOND_WRITER_CACHE_TIME),
            is_off: OnceLock::new(),
            paths: Mutex::default(),
            last_named: Mutex::default(),
        }
    }

    fn patterns(&self) -> &[FilePattern] {
        &self.format.files.0
    }

    fn name(&self, pattern: &FilePattern, path: &str) -> Option<String> {
        self.format.conversation_name(&self.root, pattern, path)
    }

    fn processes(&self) -> Vec<ProcessId> {
        let list = || Process::foreground(self.process.pid).iter().map(|found| found.id).collect();
        self.processes.get(list)
    }

    /// Returns the conversations of the open files that match `patterns`, with the most recently
    /// written last.
    fn in_open_files(&self, patterns: &[FilePattern]) -> Vec<String> {
        let processes = self.processes().into_iter().filter_map(Process::of);
        let open: Vec<_> = processes.flat_map(|process| process.open_files()).collect();
        let mut names = Vec::new();
        for pattern in patterns {
            // The kernel gives the paths of open files in canonical form.
            let base = self.root.join(&pattern.base).canonicalize().unwrap_or_default();
            let paths = open.iter().filter_map(|file| file.strip_prefix(&base).ok()?.to_str());
            let paths = paths.filter(|path| pattern.matches(path));
            names.extend(paths.filter_map(|path| self.name(pattern, path)));
        }
        let is_ignored = |name: &String| {
            self.header(name).is_some_and(|header| holds(&self.format.header.ignore, &header))
        };
        // A file that is still empty could turn out to be ignored.
        let may_count =
            |name: &String| self.format.header.ignore.is_none() || self.header(name).is_some();
        names.retain(|name| may_count(name) && !is_ignored(name));
        // A conversation that has no file yet has only just begun.
        let written = |name: &String| self.file(name).and_then(|file| modified(&file));
        names.sort_by_cached_key(|name| written(name).unwrap_or(Timestamp::MAX));
        names.dedup();
        names
    }

    fn header(&self, conversation: &str) -> Option<Value> {
        header_json(&self.format, &self.file(conversation)?)
    }

    /// Returns the newest `most` conversations that were written to at or after `since`, and to
    /// which `select` gives a value, with the most recent last.
    fn newest<T>(
        &self,
        since: Timestamp,
        most: usize,
        select: impl Fn(&Header) -> Option<T>,
    ) -> Vec<(String, T)> {
        let mut found = Vec::new();
        for (pattern, index) in self.patterns().iter().zip(&self.indexes) {
            let identify = |(at, path, header): (Timestamp, &str, &Header)| {
                let value = select(header)?;
                Some((at, (self.name(pattern, path)?, value)))
            };
            found.extend(index.lock().newest_first(since).filter_map(identify).take(most));
        }
        found.reverse();
        found.sort_by_key(|(at, _)| *at);
        let older = found.len().saturating_sub(most);
        found.into_iter().skip(older).map(|(_, conversation)| conversation).collect()
    }

    /// Returns `None` for a conversation that no person types into.
    fn ownership(&self, header: &Header) -> Option<Ownership> {
        let is_near = header.folder.as_deref() == Some(&self.folder);
        header.is_interactive.then_some(if is_near { Ownership::Near } else { Ownership::Far })
    }
}

pub(super) fn header_json(format: &JsonlFormat, transcript: &Path) -> Option<Value> {
    let bytes = match &format.header.file {
        Some(path) => fs::read(transcript.parent()?.join(path)),
        None => lines::first(transcript),
    };
    serde_json::from_slice(&bytes.ok()?).ok()
}

/// Returns `None` until the agent has written the header.
pub(super) fn read_header(format: &JsonlFormat, transcript: &Path) -> Option<Header> {
    let (rule, header) = (&format.header, header_json(format, transcript)?);
    let folder = match &rule.folder_file {
        Some(path) => fs::read_to_string(transcript.parent()?.join(path)).ok(),
        None => rule.folder.text(&header),
    };
    let folder = folder.map(|folder| PathBuf::from(folder.trim_end_matches(['\r', '\n'])));
    Some(Header {
        folder: folder.map(|folder| folder.canonicalize().unwrap_or(folder).into()),
        is_interactive: !holds(&rule.ignore, &header),
        subagent_name: rule.subagent_name.text(&header).map(Into::into),
    })
}

impl ConversationFinder for DescribedJsonl {
    /// On a resume, an agent may create a new transcript and then drop it for the old transcript.
    /// So only a write to the expected kind of transcript counts.
    fn is_up(&self, started: Timestamp) -> Option<bool> {
        let rule = self.format.start_up.as_ref().filter(|_| self.is_recording())?;
        let is_from_this_run = |(name, whose): &(String, Ownership)| {
            let began = || rule.began.time(&self.header(name)?);
            *whose == Ownership::Near && began().is_some_and(|at| (at < started) == self.resumes)
        };
        let up = self.modified_since(started).iter().any(is_from_this_run);
        if up {
            self.is_off.get_or_init(|| false);
        }
        Some(up)
    }

    /// A server that several panes share is in no pane's foreground job, so its files count for no
    /// pane.
    fn own_conversations(&self) -> Vec<String> {
        match &self.format.owner {
            Owner::Folder => Vec::new(),
            Owner::OpenFile { file: None } => self.in_open_files(self.patterns()),
            Owner::OpenFile { file: Some(file) } => self.in_open_files(std::slice::from_ref(file)),
            owner @ Owner::PidFile { .. } => {
                let mut processes = self.processes().into_iter();
                let named =
                    processes.find_map(|process| owner.named_by_pid_file(&self.root, process));
                let mut last_named = self.last_named.lock();
                *last_named = named.or(last_named.take());
                Vec::from_iter(last_named.clone())
            }
        }
    }

    fn is_recording(&self) -> bool {
        let Some(off_when) = &self.format.off_when else {
            return true;
        };
        if self.is_off.get().is_none() {
            let turns_off = |process: &Process| off_when.is_match(&process.arguments().join("\n"));
            let is_off = Process::foreground(self.process.pid).iter().any(turns_off);
            if is_off || process::age(self.process) >= LAUNCH_TIME {
                self.is_off.get_or_init(|| is_off);
            }
        }
        self.is_off.get() != Some(&true)
    }

    fn has_second_writer(&self) -> bool {
        let is_shared = |id: &String| self.format.owner.count_processes_in(&self.root, id) > 1;
        self.format.is_named_by_id()
            && self.second_writer.get(|| self.own_conversations().iter().any(is_shared))
    }

    fn has_subagent(&self, name: &str, since: Timestamp) -> bool {
        let is_subagent = |header: &Header| {
            let is_near = header.folder.as_deref() == Some(&self.folder);
            (is_near && header.subagent_name.as_deref() == Some(name)).then_some(())
        };
        !self.newest(since, 1, is_subagent).is_empty()
    }

    fn modified_since(&self, since: Timestamp) -> Vec<(String, Ownership)> {
        self.newest(since, usize::MAX, |header| self.ownership(header))
    }

    fn latest_in_folder(&self, most: usize) -> Vec<String> {
        let near =
            |header: &Header| self.ownership(header).filter(|whose| *whose == Ownership::Near);
        self.newest(Timestamp::MIN, most, near).into_iter().map(|(name, _)| name).collect()
    }

    fn rescan_conversations(&self) {
        self.indexes.iter().for_each(|index| index.lock().read_tree());
    }

    /// The header's id comes first, because a conversation may keep its id when it continues in
    /// another file.
    fn id(&self, conversation: &str) -> Option<String> {
        match self.format.header.id.is_set() {
            true => self.format.header.id.text(&self.header(conversation)?),
            false => self.format.is_named_by_id().then(|| conversation.to_owned()),
        }
    }
}

impl JsonlReader for DescribedJsonl {
    fn file(&self, conversation: &str) -> Option<PathBuf> {
        let known = self.paths.lock().get(conversation).cloned();
        known.filter(|file| file.exists()).or_else(|| {
            let file = self.format.find_file(&self.root, conversation)?;
            self.paths.lock().insert(conversation.to_owned(), file.clone());
            Some(file)
        })
    }

    fn parse(&self, line: &[u8]) -> Option<Item> {
        self.format.item(line)
    }
}
