//! Answers `log`, `search` and `usage` from the agents' own records.
//!
//! Nothing of those records is copied to the disk. Only the numbers of each request to a model are
//! kept, in memory, so that a file is read once and after that only as far as it has grown.

mod log;
mod report;
mod requests;
mod scope;
mod search;
mod summaries;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

pub use self::report::UsageQuery;
use self::requests::RequestIndex;
pub use self::scope::Scope;
use self::summaries::Summaries;
use crate::agent::transcript::Archive;
use crate::runtime::Context;

/// How many threads read files at once.
const READERS: usize = 2;

pub struct History {
    context: Arc<Context>,
    /// By the hash of a profile's `transcript` table and the canonical root, because two profiles
    /// or two paths may lead to the same records.
    archives: Mutex<HashMap<(u64, PathBuf), Arc<IndexedArchive>>>,
    /// Only one search and one sum run at a time, which bounds the threads and the memory.
    search_lock: tokio::sync::Mutex<()>,
    usage_lock: tokio::sync::Mutex<()>,
    summaries: Summaries,
}

struct IndexedArchive {
    archive: Archive,
    requests: Mutex<RequestIndex>,
}

impl History {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        Arc::new(Self {
            context,
            archives: Mutex::default(),
            search_lock: tokio::sync::Mutex::default(),
            usage_lock: tokio::sync::Mutex::default(),
            summaries: Summaries::default(),
        })
    }
}

/// Runs work that reads files, without holding up the daemon's other tasks.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.expect("a panic ends the daemon")
}

/// Calls `work` for each item, roughly in order, on up to `READERS` threads.
fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    let next = AtomicUsize::new(0);
    let take_items = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            work(item);
        }
    };
    std::thread::scope(|threads| {
        for _ in 1..READERS.min(items.len()) {
            threads.spawn(take_items);
        }
        take_items();
    });
}
