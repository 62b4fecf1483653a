//! Which conversations to read for one session, and how far each has been read.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Entry, Ownership, Reader, Record, Status};

/// How long a record is looked for only where the last one was.
const HEAD_START: Duration = Duration::from_millis(250);
/// A file's time can be behind the clock.
const SLACK: Duration = Duration::from_secs(1);
/// A search of the agent's folder is followed by a rest this many times as long.
const REST: u32 = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// A conversation that is not listed is read from this time on.
    pub since: Timestamp,
    places: BTreeMap<String, ReadOffset>,
}

impl Position {
    /// Grows whenever more of a conversation that is known to be the session's has been read.
    pub fn amount_read(&self) -> u64 {
        self.places.values().filter(|place| place.known.is_some()).map(|place| place.offset).sum()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct ReadOffset {
    offset: u64,
    /// `Bound` or `Own`, once it has been that.
    known: Option<Ownership>,
}

pub struct Transcript {
    pub(super) reader: Box<dyn Reader>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// Where the last message was proven. It is only a hint, since `/clear` moves on from it.
    bound: Option<String>,
    /// A prompt of this agent's has been understood.
    legible: bool,
    /// The latest message began a turn, and no record of it was understood.
    missed: bool,
    /// The agent has named a conversation that held a prompt.
    named: bool,
    /// The last name that was looked up, and whether it is a subagent's.
    subagent: Option<(String, bool)>,
    active: Vec<(String, Ownership)>,
    next_search: Option<Instant>,
}

impl Transcript {
    pub(super) fn new(reader: Box<dyn Reader>) -> Self {
        Self { reader, memory: Mutex::default() }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().expect("no panic holds this lock")
    }

    pub fn status(&self) -> Option<Status> {
        self.reader.status()
    }

    /// Whether an agent of that age has finished starting, where its records tell.
    pub fn is_up(&self, age: Duration) -> Option<bool> {
        self.reader.is_up(Timestamp::now() - age)
    }

    /// The conversation that the agent has named as its own.
    pub fn conversation(&self) -> Option<String> {
        self.reader.named().pop()
    }

    /// Takes in that a message to this session was proven in that conversation.
    pub fn bind(&self, conversation: &str) {
        let mut memory = self.memory();
        (memory.bound, memory.legible, memory.missed) =
            (Some(conversation.to_owned()), true, false);
    }

    /// Takes in that a message began a turn, and that no record of it was understood.
    pub fn note_missed_prompt(&self) {
        let mut memory = self.memory();
        (memory.legible, memory.missed) = (false, true);
    }

    /// Whether a prompt was missed, and none has been proven since.
    pub fn has_missed_prompt(&self) -> bool {
        self.memory().missed
    }

    /// False where this process is known to keep no records that can be read from here.
    pub fn is_recording(&self) -> bool {
        self.reader.is_recording()
    }

    /// Whether a name on the screen is that of a subagent, and not the title of a conversation.
    pub fn is_subagent(&self, name: &str) -> bool {
        /// Older conversations are not searched, since there may be thousands.
        const RECENT: Duration = Duration::from_hours(7 * 24);
        let known = self.memory().subagent.clone().filter(|(known, _)| known == name);
        let search =
            || (name.to_owned(), self.reader.has_subagent(name, Timestamp::now() - RECENT));
        let found = known.unwrap_or_else(search);
        self.memory().subagent.insert(found).1
    }

    /// Whether a turn is known to end when the pane's process does, and not to go on in a server.
    pub fn turns_run_in_pane(&self) -> bool {
        let (named, bound) = {
            let memory = self.memory();
            (memory.named, memory.bound.clone())
        };
        named || bound.is_some_and(|conversation| self.reader.turns_run_in_pane(&conversation))
    }

    pub fn format_known(&self) -> bool {
        self.memory().legible
    }

    /// The conversations that are known to be the session's, and how well.
    pub(super) fn known(&self) -> (Vec<String>, Ownership) {
        match self.reader.named() {
            named if named.is_empty() => {
                (Vec::from_iter(self.memory().bound.clone()), Ownership::Bound)
            }
            named => (named, Ownership::Own),
        }
    }

    /// The present end of all that is recorded.
    pub fn end_position(&self) -> Position {
        let (since, (known, whose)) = (Timestamp::now(), self.known());
        let end = |id: String| {
            let offset = self.reader.seek(&id, None);
            (id, ReadOffset { offset, known: Some(whose) })
        };
        Position { since, places: known.into_iter().map(end).collect() }
    }

    /// Passes the entries after `position`, and moves it on. `search` adds the conversations that
    /// are not known to be this session's, but could be.
    pub fn read(
        &self,
        position: &mut Position,
        search: bool,
        each: &mut dyn FnMut(Entry),
    ) -> io::Result<()> {
        let ((present, whose), since) = (self.known(), position.since);
        let earlier = position.places.iter().filter(|(id, _)| !present.contains(id));
        let mut wanted: Vec<_> =
            earlier.filter_map(|(id, place)| Some((id.clone(), place.known?))).collect();
        wanted.extend(present.into_iter().map(|id| (id, whose)));
        if search
            && whose != Ownership::Own
            && (wanted.is_empty() || Timestamp::now() >= since + HEAD_START)
        {
            let mut others = self.active(since - SLACK);
            others.retain(|(id, _)| wanted.iter().all(|(known, _)| known != id));
            wanted.extend(others);
        }
        let (mut result, second_writer) = (Ok(()), self.reader.has_second_writer());
        for (id, whose) in wanted {
            let start = || ReadOffset { offset: self.reader.seek(&id, Some(since)), known: None };
            let place = position.places.entry(id.clone()).or_insert_with(start);
            place.known = place.known.max(Some(whose).filter(|whose| *whose >= Ownership::Bound));
            let read = self.reader.read(&id, &mut place.offset, &mut |offset, mut item| {
                let key = item.key.unwrap_or_else(|| format!("{id}:{offset}"));
                if item.records.is_empty() && item.parent.is_some() {
                    item.records.push(Record::Link);
                }
                for record in item.records {
                    if whose == Ownership::Own && matches!(record, Record::Prompt { .. }) {
                        let mut memory = self.memory();
                        (memory.legible, memory.named) = (true, true);
                    }
                    each(Entry {
                        conversation: id.clone(),
                        // The other writer may be sent the same text, so the screen has to confirm a record.
                        whose: if second_writer { whose.min(Ownership::Bound) } else { whose },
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

    fn active(&self, since: Timestamp) -> Vec<(String, Ownership)> {
        let began = Instant::now();
        if self.memory().next_search.is_none_or(|due| due <= began) {
            let active = self.reader.active(since);
            let mut memory = self.memory();
            (memory.active, memory.next_search) = (active, Some(began + began.elapsed() * REST));
        }
        self.memory().active.clone()
    }

    /// Where the present conversation is kept, if that is known.
    pub fn location(&self) -> Option<PathBuf> {
        self.reader.location(&self.known().0.pop()?)
    }
}
