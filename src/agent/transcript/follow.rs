//! Which conversations to read for one session, and how far each has been read.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Entry, Reader, Record, Status, Whose};

/// How long a record is looked for only where the last one was.
const HEAD_START: Duration = Duration::from_millis(250);
/// A file's time can be behind the clock.
const SLACK: Duration = Duration::from_secs(1);
/// A search of the agent's folder is followed by a rest this many times as long.
const REST: u32 = 10;
/// How many of the latest conversations could hold the reply that is on the screen.
const LATEST: usize = 20;
/// How many of a reply's last letters and digits are looked for on the screen.
const ENDING: usize = 24;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// A conversation that is not listed is read from this time on.
    pub since: Timestamp,
    places: BTreeMap<String, Place>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Place {
    offset: u64,
    own: bool,
}

pub struct Transcript {
    reader: Box<dyn Reader>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// Where the last message was proven. It is only a hint, since `/clear` moves on from it.
    bound: Option<String>,
    /// A prompt of this agent's has been understood.
    legible: bool,
    active: Vec<(String, Whose)>,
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
        (memory.bound, memory.legible) = (Some(conversation.to_owned()), true);
    }

    pub fn is_legible(&self) -> bool {
        self.memory().legible
    }

    /// The session's own conversations, and whether there can be no other.
    fn own(&self) -> (Vec<String>, bool) {
        match self.reader.named() {
            named if named.is_empty() => (Vec::from_iter(self.memory().bound.clone()), false),
            named => (named, true),
        }
    }

    /// The present end of all that is recorded.
    pub fn tip(&self) -> Position {
        let since = Timestamp::now();
        let end = |id: String| {
            let offset = self.reader.seek(&id, None);
            (id, Place { offset, own: true })
        };
        Position { since, places: self.own().0.into_iter().map(end).collect() }
    }

    /// Passes the entries after `position`, and moves it on. `search` adds the conversations that
    /// are not known to be this session's, but could be.
    pub fn read(
        &self,
        position: &mut Position,
        search: bool,
        each: &mut dyn FnMut(Entry),
    ) -> io::Result<()> {
        let (present, sure) = self.own();
        let since = position.since;
        let earlier = position.places.iter().filter(|(id, at)| at.own && !present.contains(id));
        let own: Vec<_> = earlier.map(|(id, _)| id.clone()).chain(present.clone()).collect();
        let mut wanted = Vec::new();
        if search && !sure && (own.is_empty() || Timestamp::now() >= since + HEAD_START) {
            wanted = self.active(since - SLACK);
            wanted.retain(|(id, _)| !own.contains(id));
        }
        let mut result = Ok(());
        for (id, whose) in own.into_iter().map(|id| (id, Whose::Own)).chain(wanted) {
            let start = || Place { offset: self.reader.seek(&id, Some(since)), own: false };
            let place = position.places.entry(id.clone()).or_insert_with(start);
            place.own |= whose == Whose::Own;
            let read = self.reader.read(&id, &mut place.offset, &mut |offset, item| {
                let key = item.key.unwrap_or_else(|| format!("{id}:{offset}"));
                for record in item.records {
                    if whose == Whose::Own && matches!(record, Record::Prompt { .. }) {
                        self.memory().legible = true;
                    }
                    let (conversation, key) = (id.clone(), key.clone());
                    each(Entry { conversation, whose, key, at: item.at, record });
                }
            });
            result = result.and(read);
        }
        result
    }

    fn active(&self, since: Timestamp) -> Vec<(String, Whose)> {
        let began = Instant::now();
        if self.memory().next_search.is_none_or(|due| due <= began) {
            let active = self.reader.active(since);
            let mut memory = self.memory();
            (memory.active, memory.next_search) = (active, Some(began + began.elapsed() * REST));
        }
        self.memory().active.clone()
    }

    /// The agent's latest answer. Unless the agent names its conversation, a neighbour's could be
    /// mistaken for it, so it is the one whose end is on `screen`.
    pub fn last_reply(&self, screen: &str) -> io::Result<Option<String>> {
        let (mut own, sure) = self.own();
        let own = own.pop().map(|id| self.reader.last_reply(&id)).transpose()?.flatten();
        let letters =
            |text: &str| -> String { text.chars().filter(|c| c.is_alphanumeric()).collect() };
        let screen = letters(screen);
        // Of two replies on one screen, the lower is the later.
        let shown_at = |reply: &String| {
            let reply = letters(reply);
            let (start, _) = reply.char_indices().rev().take(ENDING).last()?;
            screen.rfind(&reply[start..]).map(|at| at + reply.len() - start)
        };
        let mut others = if sure { vec![] } else { self.reader.active(Timestamp::UNIX_EPOCH) };
        others.retain(|(_, whose)| *whose != Whose::Far);
        let latest = others.iter().skip(others.len().saturating_sub(LATEST));
        let replies = latest.filter_map(|(id, _)| self.reader.last_reply(id).ok()?);
        let shown = replies.filter(|reply| shown_at(reply).is_some());
        Ok(shown.chain(own).max_by_key(shown_at))
    }

    /// Where the present conversation is kept, if that is known.
    pub fn location(&self) -> Option<PathBuf> {
        self.reader.location(&self.own().0.pop()?)
    }
}
