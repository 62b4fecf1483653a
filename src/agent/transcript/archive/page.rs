//! Reads one page of a conversation. The time that this takes depends on the page, and not on the
//! length of the conversation.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::ops::ControlFlow;

use super::{Archive, Source};
use crate::model::{LogEntry, Skipped};

/// A page ends once it has this much text, or this many entries. A page then fits into one answer to
/// another host.
const PAGE_BYTES: usize = 300 << 10;
const PAGE_ENTRIES: usize = 250;

/// Where an entry is in its source.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryPosition {
    /// The offset of the entry's record.
    pub offset: u64,
    /// How many entries with the same offset come before this one.
    pub index: usize,
}

#[derive(Default)]
pub struct Page {
    pub entries: Vec<LogEntry>,
    /// Set only on the last page of a conversation.
    pub running_calls: Vec<LogEntry>,
    /// The position of the page's first entry, if other entries come before it.
    pub earlier: Option<EntryPosition>,
    /// The position at which the next page begins.
    pub next: EntryPosition,
    /// The next page has entries already.
    pub more: bool,
    pub skipped: Skipped,
}

/// Gives each entry its position, and drops the entries of records that the agent has repeated.
#[derive(Default)]
struct Deduplicator {
    ids: HashSet<String>,
    next: EntryPosition,
}

impl Deduplicator {
    fn new_entries(
        &mut self,
        offset: u64,
        entries: Vec<LogEntry>,
    ) -> Vec<(EntryPosition, LogEntry)> {
        if offset != self.next.offset {
            self.next = EntryPosition { offset, index: 0 };
        }
        let positioned = entries.into_iter().filter_map(|entry| {
            let position = self.next;
            self.next.index += 1;
            self.ids.insert(entry.id.clone()).then_some((position, entry))
        });
        positioned.collect()
    }
}

impl Archive {
    /// Returns the last `count` entries before `end`, or as many of them as fit in a page.
    pub fn page_before(
        &self,
        source: &Source,
        end: Option<EntryPosition>,
        count: usize,
    ) -> io::Result<Page> {
        let (count, last_offset) =
            (count.min(PAGE_ENTRIES), end.map_or(u64::MAX, |end| end.offset));
        let mut offset = self.offset_before(source, last_offset, count)?;
        let (mut first_copies, mut kept) = (Deduplicator::default(), VecDeque::new());
        let (mut bytes, mut has_earlier) = (0, false);
        let skipped = self.read_entries(source, &mut offset, &|_| true, &mut |at, entries| {
            if at > last_offset {
                return ControlFlow::Break(());
            }
            for (position, entry) in first_copies.new_entries(at, entries) {
                if end.is_none_or(|end| position < end) {
                    bytes += entry.bytes();
                    kept.push_back((position, entry));
                }
                while (kept.len() > count || bytes > PAGE_BYTES)
                    && let Some((_, dropped)) = kept.pop_front()
                {
                    (bytes, has_earlier) = (bytes - dropped.bytes(), true);
                }
            }
            ControlFlow::Continue(())
        })?;
        let next = end.unwrap_or(EntryPosition { offset, index: 0 });
        let first = kept.front().map_or(next, |(position, _)| *position);
        let entries = kept.into_iter().map(|(_, entry)| entry).collect();
        Ok(Page {
            entries,
            running_calls: if end.is_none() {
                self.running_calls(source, offset)?
            } else {
                Vec::new()
            },
            earlier: has_earlier.then_some(first),
            next,
            more: end.is_some(),
            skipped,
        })
    }

    /// Returns the entries from `start` on, as many as fit in a page.
    pub fn page_from(&self, source: &Source, start: EntryPosition) -> io::Result<Page> {
        // Read the record before the page too, because the page may begin with a copy of it.
        let (mut first_copies, mut page, mut bytes) = (Deduplicator::default(), Page::default(), 0);
        let mut offset = self.offset_before(source, start.offset, 0)?;
        self.read_entries(source, &mut offset, &|_| true, &mut |at, entries| {
            if at >= start.offset {
                return ControlFlow::Break(());
            }
            first_copies.new_entries(at, entries);
            ControlFlow::Continue(())
        })?;
        offset = start.offset;
        page.skipped = self.read_entries(source, &mut offset, &|_| true, &mut |at, entries| {
            let is_full = bytes >= PAGE_BYTES || page.entries.len() >= PAGE_ENTRIES;
            if is_full && at != first_copies.next.offset {
                page.more = true;
                return ControlFlow::Break(());
            }
            for (position, entry) in first_copies.new_entries(at, entries) {
                // If the file has been rewritten, the reader begins again at a lower offset.
                if position.offset != start.offset || position.index >= start.index {
                    bytes += entry.bytes();
                    page.entries.push(entry);
                }
            }
            ControlFlow::Continue(())
        })?;
        page.next = if offset == start.offset { start } else { EntryPosition { offset, index: 0 } };
        Ok(page)
    }
}
