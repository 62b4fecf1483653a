//! Decides which conversations to read for one session, and tracks how far each conversation has
//! been read.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard, RwLock};
use serde::{Deserialize, Serialize};

use super::{Entry, Format, Ownership, Reader, Record, Status};
use crate::model::AgentRun;

/// For this long, only the conversations known to be the session's are read. After that, other
/// conversations are searched too.
const SEARCH_DELAY: Duration = Duration::from_millis(250);
/// If a record is still missing after this long, the conversations are listed from the disk again.
const RESCAN_AFTER: Duration = Duration::from_secs(3);
/// A file's modification time can lag behind the clock by this much.
const MTIME_LAG: Duration = Duration::from_secs(1);
/// The interval between two searches of the agent's folder, as a multiple of the time that a search
/// takes.
const SEARCH_INTERVAL_FACTOR: u32 = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// A conversation that is not in `places` is read from this time on.
    pub since: Timestamp,
    places: BTreeMap<String, ReadOffset>,
}

impl Position {
    /// Returns a number that grows whenever more is read of a conversation that is known to be the
    /// session's.
    pub fn amount_read(&self) -> u64 {
        self.places.values().filter(|place| place.known.is_some()).map(|place| place.offset).sum()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct ReadOffset {
    offset: u64,
    /// Set to `Bound` or `Own` once the conversation has had that ownership.
    known: Option<Ownership>,
}

pub struct Transcript {
    /// Replaced when the user changes the profile's `transcript` table.
    reader: RwLock<Arc<dyn Reader>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The conversation in which the last message was proven. This is only a hint, because `/clear`
    /// starts a new conversation.
    last_proven_in: Option<String>,
    /// ackmux has parsed a prompt of this agent, so the transcript's format is known.
    format_known: bool,
    /// The latest message began a turn, but no record of that message was recognised.
    missed_prompt: bool,
    /// The agent has named a conversation that held a prompt.
    named: bool,
    /// The last name that was looked up, and whether a subagent has that name.
    subagent: Option<(String, bool)>,
    /// The result of the last search for other conversations.
    search_result: Vec<(String, Ownership)>,
    /// How long the last search took.
    search_time: Duration,
    next_search: Option<Instant>,
    /// When the conversations were last listed from the disk because a record was late.
    rescanned_at: Option<Timestamp>,
}

impl Transcript {
    /// Opens the records of `run`, which are at `root`. Returns `None` if the format is `none`.
    pub fn open(format: &Format, root: PathBuf, run: &AgentRun) -> Option<Self> {
        Some(Self { reader: RwLock::new(format.reader(root, run)?), state: Mutex::default() })
    }

    /// Reads the same agent's records in another format from now on.
    pub fn replace_with(&self, other: Self) {
        *self.reader.write() = other.reader.into_inner();
        let mut state = self.state();
        *state = State { last_proven_in: state.last_proven_in.take(), ..State::default() };
    }

    pub(super) fn reader(&self) -> Arc<dyn Reader> {
        Arc::clone(&self.reader.read())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn status(&self) -> Option<Status> {
        self.reader().status()
    }

    /// Whether an agent of the given age has finished starting. Returns `None` if its records
    /// cannot tell.
    pub fn is_up(&self, age: Duration) -> Option<bool> {
        self.reader().is_up(Timestamp::now() - age)
    }

    /// The conversation that the agent has named as its own.
    pub fn conversation(&self) -> Option<String> {
        self.reader().own_conversations().pop()
    }

    /// Notes that a message to this session was proven in `conversation`.
    pub fn bind(&self, conversation: &str) {
        let mut state = self.state();
        (state.last_proven_in, state.format_known, state.missed_prompt) =
            (Some(conversation.to_owned()), true, false);
    }

    /// Notes that a message began a turn, but that no record of the message was recognised.
    pub fn note_missed_prompt(&self) {
        let mut state = self.state();
        (state.format_known, state.missed_prompt) = (false, true);
    }

    /// Whether a prompt was missed, and no message has been proven since.
    pub fn has_missed_prompt(&self) -> bool {
        self.state().missed_prompt
    }

    /// False if the agent's process is known to keep no records that ackmux can read.
    pub fn is_recording(&self) -> bool {
        self.reader().is_recording()
    }

    /// Whether a name on the screen is a subagent's name, and not the title of a conversation.
    pub fn is_subagent(&self, name: &str) -> bool {
        /// Older conversations are not searched, since there may be thousands.
        const RECENT: Duration = Duration::from_hours(7 * 24);
        let known = self.state().subagent.clone().filter(|(known, _)| known == name);
        let search =
            || (name.to_owned(), self.reader().has_subagent(name, Timestamp::now() - RECENT));
        let found = known.unwrap_or_else(search);
        self.state().subagent.insert(found).1
    }

    /// Whether a turn is known to end with the pane's process, instead of continuing in a server.
    pub fn turns_run_in_pane(&self) -> bool {
        let (named, last_proven_in) = {
            let state = self.state();
            (state.named, state.last_proven_in.clone())
        };
        named
            || last_proven_in
                .is_some_and(|conversation| self.reader().turns_run_in_pane(&conversation))
    }

    pub fn format_known(&self) -> bool {
        self.state().format_known
    }

    /// Returns the conversations that are known to be the session's, and how certain that is.
    pub(super) fn known_conversations(&self) -> (Vec<String>, Ownership) {
        match self.reader().own_conversations() {
            named if named.is_empty() => {
                (Vec::from_iter(self.state().last_proven_in.clone()), Ownership::Bound)
            }
            named => (named, Ownership::Own),
        }
    }

    /// Returns the position at the current end of the transcript.
    pub fn end_position(&self) -> Position {
        let (since, (known, whose)) = (Timestamp::now(), self.known_conversations());
        let end = |id: String| {
            let offset = self.reader().seek(&id, None);
            (id, ReadOffset { offset, known: Some(whose) })
        };
        Position { since, places: known.into_iter().map(end).collect() }
    }

    /// Calls `each` for the entries after `position`, and advances `position`. With `search`, also
    /// reads the conversations that could be this session's but are not known to be.
    pub fn read(
        &self,
        position: &mut Position,
        search: bool,
        each: &mut dyn FnMut(Entry),
    ) -> io::Result<()> {
        let ((current, whose), since) = (self.known_conversations(), position.since);
        let earlier = position.places.iter().filter(|(id, _)| !current.contains(id));
        let mut wanted: Vec<_> =
            earlier.filter_map(|(id, place)| Some((id.clone(), place.known?))).collect();
        wanted.extend(current.into_iter().map(|id| (id, whose)));
        if search
            && whose != Ownership::Own
            && (wanted.is_empty() || Timestamp::now() >= since + SEARCH_DELAY)
        {
            self.rescan_if_late(since);
            let mut others = self.modified_since(since - MTIME_LAG);
            others.retain(|(id, _)| wanted.iter().all(|(known, _)| known != id));
            wanted.extend(others);
        }
        let (mut result, second_writer) = (Ok(()), self.reader().has_second_writer());
        for (id, whose) in wanted {
            let start = || ReadOffset { offset: self.reader().seek(&id, Some(since)), known: None };
            let place = position.places.entry(id.clone()).or_insert_with(start);
            place.known = place.known.max(Some(whose).filter(|whose| *whose >= Ownership::Bound));
            let read = self.reader().read(&id, &mut place.offset, &mut |offset, mut item| {
                let key = item.key.unwrap_or_else(|| format!("{id}:{offset}"));
                if item.records.is_empty() && item.parent.is_some() {
                    item.records.push(Record::Link);
                }
                for record in item.records {
                    if whose == Ownership::Own && matches!(record, Record::Prompt { .. }) {
                        let mut state = self.state();
                        (state.format_known, state.named) = (true, true);
                    }
                    each(Entry {
                        conversation: id.clone(),
                        // The other process may receive the same text, so lower the ownership: the
                        // screen must then confirm the record.
                        ownership: if second_writer { whose.min(Ownership::Bound) } else { whose },
                        key: key.clone(),
                        parent: item.parent.clone(),
                        second_writer,
                        at: item.at,
                        record,
                    });
                }
            });
            result = result.and(read);
        }
        result
    }

    /// Lists the conversations from the disk again while a record is late. A reader's list may rest
    /// on the kernel's events, and a missed event must not hide a record. The time between two
    /// rescans doubles, because a search can go on for a day.
    fn rescan_if_late(&self, since: Timestamp) {
        let due = match self.state().rescanned_at.filter(|at| *at > since) {
            Some(last) => last + last.duration_since(since),
            None => since + RESCAN_AFTER,
        };
        if Timestamp::now() >= due {
            self.state().rescanned_at = Some(Timestamp::now());
            self.reader().rescan_conversations();
        }
    }

    fn modified_since(&self, since: Timestamp) -> Vec<(String, Ownership)> {
        let began = Instant::now();
        if self.state().next_search.is_none_or(|due| due <= began) {
            let found = self.reader().modified_since(since);
            let mut state = self.state();
            // One slow search may only have built an index, so count the quicker of the last two.
            let time = began.elapsed();
            let usual_time = std::mem::replace(&mut state.search_time, time).min(time);
            (state.search_result, state.next_search) =
                (found, Some(began + usual_time * SEARCH_INTERVAL_FACTOR));
        }
        self.state().search_result.clone()
    }

    /// Returns the file of the latest conversation in the session's folder.
    pub fn latest_file_in_folder(&self) -> Option<PathBuf> {
        self.reader().location(&self.reader().latest_in_folder(1).pop()?)
    }

    /// Returns the file that holds the current conversation, if known.
    pub fn location(&self) -> Option<PathBuf> {
        self.reader().location(&self.known_conversations().0.pop()?)
    }
}
