//! Reads the requests to a model that an agent has recorded.

use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;

use jiff::Timestamp;

use super::entries::{is_damaged, json_lines};
use super::{Archive, Source, Storage};
use crate::agent::transcript::claude;
use crate::model::{LimitWindow, Skipped, Tokens};

/// One request to a model. An agent may record a request several times, also in other files.
#[derive(Debug, Clone, Default)]
pub struct ModelRequest {
    /// The same for every record of the request. See [`request_key`].
    pub key: u64,
    pub at: Timestamp,
    pub tokens: Tokens,
    /// The part of the cache's writes that is kept for an hour, which costs more.
    pub hour_cache_tokens: u64,
    /// The request was made in the provider's fast mode, which costs more.
    pub is_fast: bool,
    /// A subagent or a compaction has made the request, so it does not show the context's size.
    pub is_side_request: bool,
    /// The cost as the agent has worked it out.
    pub recorded_cost: Option<f64>,
}

pub(in crate::agent::transcript) fn request_key(parts: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(parts)
}

/// The agent's own sum of one model's tokens in a conversation, which it writes when it exits.
#[derive(Debug, Clone)]
pub struct AgentTotal {
    pub model: String,
    pub tokens: Tokens,
    /// An estimate of when the sum was written. A later request means that the conversation has
    /// been resumed.
    pub at: Timestamp,
    /// The time of the conversation's first request after the sum, if it has been resumed.
    pub resumed_at: Option<Timestamp>,
}

impl AgentTotal {
    /// Whether the sum includes a request of its conversation, or of one of its subagents.
    pub fn includes(&self, model: &str, at: Timestamp) -> bool {
        // The sum's model may end in the size of the context window, as in `NAME[1m]`.
        self.model.split('[').next() == Some(model)
            && self.resumed_at.is_none_or(|resumed_at| at < resumed_at)
    }
}

/// How far a source has been read, and what its earlier records say about later ones.
#[derive(Debug, Clone, Default)]
pub struct UsageReaderState {
    pub offset: u64,
    /// The model that the records have last named.
    pub model: String,
    pub context_window: Option<u64>,
    pub limits: Vec<LimitWindow>,
    pub totals: Vec<AgentTotal>,
    pub skipped: Skipped,
    pub(in crate::agent::transcript) latest_request_at: Timestamp,
    pub(in crate::agent::transcript) turn: Option<String>,
    pub(in crate::agent::transcript) running_total: Option<u64>,
}

impl Archive {
    /// Whether the agent has written the source's file anew, so that `reading` no longer applies.
    pub fn was_rewritten(&self, source: &Source, reading: &UsageReaderState) -> bool {
        let (Storage::Claude | Storage::Jsonl(_), 1..) = (&self.storage, reading.offset) else {
            return false;
        };
        let mut last = [0];
        let read = File::open(&source.file)
            .and_then(|file| file.read_exact_at(&mut last, reading.offset - 1));
        read.is_err() || last != *b"\n"
    }

    /// Calls `each` with every request that `reading` has not covered yet, and with its model.
    pub fn read_usage(
        &self,
        source: &Source,
        reading: &mut UsageReaderState,
        each: &mut dyn FnMut(ModelRequest, &str),
    ) -> io::Result<()> {
        let mut each_used = |request: ModelRequest, model: &str| {
            if request.tokens.total() > 0 {
                each(request, model);
            }
        };
        match &self.storage {
            Storage::Aider => Ok(()),
            Storage::Sqlite(database) => database.read_usage(source, reading, &mut each_used),
            Storage::Claude => {
                let read = |_, line: &[u8], reading: &mut _| claude::usage::read(line, reading);
                read_lines(source, reading, claude::usage::may_be_in, read, &mut each_used)
            }
            Storage::Jsonl(lister) => {
                let Some(rule) = &lister.format.usage else {
                    return Ok(());
                };
                let read = |at, line: &[u8], reading: &mut _| {
                    rule.read(&lister.format, (&source.file, at), line, reading)
                };
                read_lines(source, reading, |line| rule.may_be_in(line), read, &mut each_used)
            }
        }
    }
}

fn read_lines(
    source: &Source,
    reading: &mut UsageReaderState,
    is_wanted: impl Fn(&[u8]) -> bool,
    read: impl Fn(u64, &[u8], &mut UsageReaderState) -> serde_json::Result<Option<ModelRequest>>,
    each: &mut dyn FnMut(ModelRequest, &str),
) -> io::Result<()> {
    let mut offset = reading.offset;
    let skipped = json_lines(source, &mut offset, is_wanted, |at, line| {
        match line.map(|line| read(at, line, reading)) {
            Some(Ok(Some(request))) => each(request, &reading.model),
            Some(Err(_)) => reading.skipped.damaged += u32::from(line.is_some_and(is_damaged)),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    // An unfinished line is read again next time, so it is counted anew.
    (reading.offset, reading.skipped.unfinished) = (offset, 0);
    reading.skipped += skipped?;
    Ok(())
}
