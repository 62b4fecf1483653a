//! An index of an agent's transcripts, ordered by their last write.
//!
//! An agent may keep the conversations of all folders in one tree, and append to a resumed
//! conversation's original file. So without an index, finding the latest conversations means
//! looking at thousands of files. The index reads the tree once, and then follows the kernel's
//! reports of changes. Without such reports, or without `transcript.watch_folders`, it reads the
//! tree for each query, and only the headers stay cached.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::described::read_header;
use super::{JsonlFormat, modified};
use crate::file_events::{FileEvent, FileEvents, WatchId};

/// How long to wait before trying again, if the tree could not be watched.
const WATCH_RETRY: Duration = Duration::from_mins(5);

/// What a transcript's header says about its conversation.
pub struct Header {
    /// The folder in which the agent ran.
    pub folder: Option<Box<Path>>,
    /// False for a conversation that no person types into, such as a subagent's.
    pub is_interactive: bool,
    pub subagent_name: Option<Box<str>>,
}

pub struct ConversationIndex {
    root: PathBuf,
    /// A glob for each name in a transcript's path from `root`.
    levels: Vec<glob::Pattern>,
    format: Arc<JsonlFormat>,
    /// Each file's last write, by its path from `root`.
    written_at: HashMap<Arc<str>, Timestamp>,
    /// The same files in the order of their last writes. A header is read when it is first needed.
    by_time: BTreeMap<(Timestamp, Arc<str>), Option<Header>>,
    /// `None` unless every folder of the tree is watched.
    watches: Option<Watches>,
    watch_failed_at: Option<Instant>,
}

struct Watches {
    events: FileEvents,
    /// Each watched folder's path from the root.
    folders: HashMap<WatchId, PathBuf>,
}

impl ConversationIndex {
    /// Returns the index of the tree at `root`, which all sessions that read this tree in the same
    /// format share.
    pub fn shared(
        root: PathBuf,
        levels: &[glob::Pattern],
        format: &Arc<JsonlFormat>,
    ) -> Arc<Mutex<Self>> {
        /// The last part is the format's address. No other format can get that address for as long
        /// as the index lives, because the index holds the format.
        type Key = (PathBuf, Vec<glob::Pattern>, usize);
        static ALL: Mutex<BTreeMap<Key, Weak<Mutex<ConversationIndex>>>> =
            Mutex::new(BTreeMap::new());
        let key = (root.clone(), levels.to_vec(), Arc::as_ptr(format).addr());
        let mut all = ALL.lock();
        all.retain(|_, index| index.strong_count() > 0);
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let index = Arc::new(Mutex::new(Self::new(root, levels, format)));
            all.insert(key, Arc::downgrade(&index));
            index
        })
    }

    fn new(root: PathBuf, levels: &[glob::Pattern], format: &Arc<JsonlFormat>) -> Self {
        Self {
            root,
            levels: levels.to_vec(),
            format: Arc::clone(format),
            written_at: HashMap::new(),
            by_time: BTreeMap::new(),
            watches: None,
            watch_failed_at: None,
        }
    }

    /// Returns the conversations that were written to at or after `since`, newest first.
    pub fn newest_first(
        &mut self,
        since: Timestamp,
    ) -> impl Iterator<Item = (Timestamp, &str, &Header)> {
        if !self.apply_events() {
            self.read_tree();
        }
        let (root, format) = (&self.root, &self.format);
        let recent = self.by_time.range_mut((since, Arc::from(""))..).rev();
        recent.filter_map(move |((at, name), header)| {
            if header.is_none() {
                *header = read_header(format, &root.join(&**name));
            }
            Some((*at, &**name, header.as_ref()?))
        })
    }

    /// Reads the whole tree, and so also finds any change that the kernel has not reported.
    pub fn read_tree(&mut self) {
        // Start again with no watches, because a folder may have been moved out of the tree.
        let may_watch = self.format.watch_folders
            && self.root.is_dir()
            && self.watch_failed_at.is_none_or(|at| at.elapsed() >= WATCH_RETRY);
        let events = may_watch.then(FileEvents::new).and_then(Result::ok);
        self.watches = events.map(|events| Watches { events, folders: HashMap::new() });
        let mut found = HashSet::new();
        self.read_folder(Path::new(""), &mut found);
        if may_watch && self.watches.is_none() {
            self.watch_failed_at = Some(Instant::now());
        }
        self.written_at.retain(|name, _| found.contains(name));
        self.by_time.retain(|(_, name), _| found.contains(name));
    }

    /// Watches and reads a folder and those below it, and adds their files to `found`.
    fn read_folder(&mut self, folder: &Path, found: &mut HashSet<Arc<str>>) {
        let path = self.root.join(folder);
        // Watch first, so that no file is created unseen between the two steps.
        self.watches = self.watches.take().and_then(|mut watches| {
            watches.folders.insert(watches.events.watch_folder(&path).ok()?, folder.to_owned());
            Some(watches)
        });
        let holds_files = folder.components().count() + 1 == self.levels.len();
        for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
            let entry_path = folder.join(entry.file_name());
            if holds_files {
                found.extend(self.update_file(&entry_path));
            } else if self.is_on_the_way(&entry_path) && entry.path().is_dir() {
                self.read_folder(&entry_path, found);
            }
        }
    }

    /// Applies the changes that the kernel has reported. Returns false if that is not enough to
    /// bring the index up to date.
    fn apply_events(&mut self) -> bool {
        let Some(Watches { events, folders }) = &self.watches else {
            return false;
        };
        let (mut files, mut new_folders) = (HashSet::new(), Vec::new());
        for event in events.take() {
            let path = |watch, name| folders.get(&watch).map(|folder| folder.join(name));
            match event {
                FileEvent::FileChanged(watch, name) => files.extend(path(watch, name)),
                FileEvent::FolderChanged(watch, name) => new_folders.extend(path(watch, name)),
                // A watched folder has been moved or removed, or events were lost.
                FileEvent::Changed(_) | FileEvent::Overflow => return false,
            }
        }
        let depth = self.levels.len();
        new_folders
            .retain(|folder| folder.components().count() < depth && self.is_on_the_way(folder));
        for folder in &new_folders {
            self.read_folder(folder, &mut HashSet::new());
        }
        for file in files.iter().filter(|file| file.components().count() == depth) {
            self.update_file(file);
        }
        true
    }

    /// Whether a path from the root is a transcript's path, or the start of one.
    fn is_on_the_way(&self, path: &Path) -> bool {
        path.iter().zip(&self.levels).all(|(name, level)| level.matches_path(Path::new(name)))
    }

    /// Adds, moves or removes a file's entry. Returns its name if it is a conversation that exists.
    fn update_file(&mut self, file: &Path) -> Option<Arc<str>> {
        let name = file.to_str().filter(|_| self.is_on_the_way(file))?;
        let (name, header) = match self.written_at.remove_entry(name) {
            Some((name, before)) => {
                let header = self.by_time.remove(&(before, Arc::clone(&name)));
                (name, header.flatten())
            }
            None => (name.into(), None),
        };
        let now = modified(&self.root.join(file))?;
        self.written_at.insert(Arc::clone(&name), now);
        self.by_time.insert((now, Arc::clone(&name)), header);
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::SystemTime;

    use super::*;
    use crate::agent::Profiles;
    use crate::agent::transcript::Format;

    fn codex_index(root: &Path) -> ConversationIndex {
        let Format::Jsonl(format) = &Profiles::built_in().get("codex").unwrap().transcript else {
            panic!("Codex's transcripts are JSON Lines");
        };
        ConversationIndex::new(root.to_owned(), &format.files.0[0].levels, format)
    }

    /// Appends a header to a conversation, and sets the time of its last write.
    fn write(root: &Path, name: &str, second: u64) {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = fs::OpenOptions::new().create(true).append(true).open(path).unwrap();
        writeln!(file, r#"{{"type": "session_meta", "payload": {{"cwd": "/app"}}}}"#).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
    }

    fn names(index: &mut ConversationIndex, since_second: i64) -> Vec<String> {
        let found = index.newest_first(Timestamp::from_second(since_second).unwrap());
        found.map(|(_, name, _)| name.to_owned()).collect()
    }

    #[test]
    fn the_index_follows_the_tree_with_and_without_events() {
        const OLD: &str = "2025/01/01/old.jsonl";
        const NEW: &str = "2026/02/03/new.jsonl";
        for has_events in [cfg!(target_os = "linux"), false] {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path().join("sessions");
            let mut index = codex_index(&root);
            index.watch_failed_at = (!has_events).then(Instant::now);
            assert!(names(&mut index, 0).is_empty());

            write(&root, OLD, 10);
            assert_eq!(names(&mut index, 0), [OLD]);
            assert_eq!(index.watches.is_some(), has_events);
            write(&root, NEW, 20);
            write(&root, "2026/02/03/notes.txt", 20);
            assert_eq!(names(&mut index, 0), [NEW, OLD]);
            assert_eq!(names(&mut index, 20), [NEW]);

            // The old conversation is resumed, and then the new one.
            write(&root, OLD, 30);
            assert_eq!(names(&mut index, 0), [OLD, NEW]);
            write(&root, NEW, 40);
            assert_eq!(names(&mut index, 0), [NEW, OLD]);

            fs::remove_file(root.join(NEW)).unwrap();
            assert_eq!(names(&mut index, 0), [OLD]);
            fs::rename(root.join("2025"), folder.path().join("archive")).unwrap();
            assert!(names(&mut index, 0).is_empty());
            fs::remove_dir_all(&root).unwrap();
            write(&root, NEW, 50);
            assert_eq!(names(&mut index, 0), [NEW]);
        }
    }

    #[test]
    fn a_file_that_is_still_empty_is_found_once_it_has_its_header() {
        const NAME: &str = "2026/02/03/new.jsonl";
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("2026/02/03")).unwrap();
        fs::write(root.path().join(NAME), "").unwrap();
        let mut index = codex_index(root.path());
        assert!(names(&mut index, 0).is_empty());
        write(root.path(), NAME, 10);
        assert_eq!(names(&mut index, 0), [NAME]);
    }
}
