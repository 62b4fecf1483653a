//! Lists the files of a described transcript, and ties each subagent's file to its conversation.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::described::header_json;
use super::file_pattern::FilePattern;
use super::{JsonlFormat, modified};
use crate::agent::transcript::Source;

/// Subagents that are nested deeper than this count as conversations of their own.
const MAX_DEPTH: usize = 8;

pub struct SourceLister {
    pub format: Arc<JsonlFormat>,
    /// What each file's header says. A header does not change, so it is read once.
    ids: Mutex<HashMap<PathBuf, Ids>>,
}

#[derive(Clone, Default)]
struct Ids {
    own: Option<String>,
    /// The id of the conversation that has started this subagent.
    parent: Option<String>,
}

/// A file with its name from `transcript.files`, or its `{id}` from `transcript.subagent_files`.
type NamedFile = (String, PathBuf);

impl SourceLister {
    pub fn new(format: &Arc<JsonlFormat>) -> Self {
        Self { format: Arc::clone(format), ids: Mutex::default() }
    }

    /// Returns at least the sources of the conversations in `only`, or else all sources.
    pub fn sources(&self, root: &Path, only: Option<&[&str]>) -> Vec<Source> {
        let format = &self.format;
        let name =
            |pattern: &FilePattern, path: &str| format.conversation_name(root, pattern, path);
        let mut files = match only.filter(|_| !format.header.parent.is_set()) {
            Some(only) => {
                let find = |name: &&str| Some((name.to_string(), format.find_file(root, name)?));
                only.iter().filter_map(find).collect()
            }
            None => list(root, &format.files.0, name),
        };
        if let Some(only) = only {
            // A subagent's file is newer than the start of its conversation. So the headers of
            // older files, of which there may be thousands, need not be read.
            let wanted = files.iter().filter(|(name, _)| only.contains(&&**name));
            let began = |(_, file): &NamedFile| format.time.time(&header_json(format, file)?);
            if format.header.parent.is_set() {
                let oldest = wanted.map(began).min().flatten();
                files.retain(|(name, file)| only.contains(&&**name) || modified(file) >= oldest);
            }
        }
        let parent_id = |pattern: &FilePattern, path: &str| Some(pattern.part("id", path)?.into());
        let patterns = format.subagent_files.as_ref().map_or(&[][..], |patterns| &patterns.0);
        let subagents = list(root, patterns, parent_id);
        if subagents.is_empty() && !format.header.parent.is_set() {
            return files
                .into_iter()
                .map(|(name, file)| Source::in_file(name, false, file))
                .collect();
        }
        self.tie_to_conversations(files, subagents)
    }

    fn tie_to_conversations(
        &self,
        files: Vec<NamedFile>,
        subagents: Vec<NamedFile>,
    ) -> Vec<Source> {
        let ids: Vec<_> = files.iter().map(|(name, file)| self.ids(name, file)).collect();
        let index_of: HashMap<&str, usize> = ids
            .iter()
            .enumerate()
            .filter_map(|(at, ids)| Some((ids.own.as_deref()?, at)))
            .collect();
        let conversation_of = |first: usize| {
            let parent = |at: &usize| index_of.get(ids[*at].parent.as_deref()?).copied();
            let top = std::iter::successors(Some(first), parent).take(MAX_DEPTH).last();
            files[top.unwrap_or(first)].0.clone()
        };
        let listed = files.iter().enumerate().map(|(at, (_, file))| {
            Source::in_file(conversation_of(at), ids[at].parent.is_some(), file.clone())
        });
        let apart = subagents.into_iter().map(|(parent, file)| {
            let conversation = index_of.get(&*parent).map(|&at| conversation_of(at));
            Source::in_file(conversation.unwrap_or(parent), true, file)
        });
        listed.chain(apart).collect()
    }

    fn ids(&self, name: &str, file: &Path) -> Ids {
        let rule = &self.format.header;
        if let Some(known) = self.ids.lock().get(file) {
            return known.clone();
        }
        let Some(header) = header_json(&self.format, file) else {
            return Ids::default();
        };
        let own = if rule.id.is_set() { rule.id.text(&header) } else { Some(name.to_owned()) };
        let ids = Ids { own, parent: rule.parent.text(&header) };
        self.ids.lock().insert(file.to_owned(), ids.clone());
        ids
    }
}

/// Lists the files that match `patterns`. `name` gets a file's path from its pattern's base.
fn list(
    root: &Path,
    patterns: &[FilePattern],
    name: impl Fn(&FilePattern, &str) -> Option<String>,
) -> Vec<NamedFile> {
    let mut files = Vec::new();
    for pattern in patterns {
        let base = root.join(&pattern.base);
        files.extend(pattern.find(root, &[]).into_iter().filter_map(|file| {
            Some((name(pattern, file.strip_prefix(&base).ok()?.to_str()?)?, file))
        }));
    }
    files
}
