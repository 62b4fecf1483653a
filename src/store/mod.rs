//! The only code that touches the database.
//!
//! Every write is one transaction, on disk before the call returns.

mod arrivals;
mod attachments;
mod chat;
mod columns;
mod conversations;
mod devices;
mod drift;
mod events;
mod files;
mod hosts;
mod idempotency;
mod intake;
mod jobs;
mod merges;
mod messages;
mod named_sessions;
mod notices;
mod origin_updates;
mod posts;
mod progress;
mod projects;
mod prune;
mod remote_messages;
mod require;
mod resends;
mod schedules;
mod schema;
mod sessions;
mod source_tx;
mod subscriptions;
#[cfg(test)]
mod tests;
mod tickets;
mod unread;
mod warnings;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, ErrorCode, Transaction};

pub use arrivals::{ARRIVAL_RETENTION, Arrival};
pub use conversations::SessionConversation;
pub use devices::NewDevice;
pub use events::NewEvent;
pub use idempotency::IdempotencyRecord;
pub use jobs::JobTx;
pub use merges::MergeTx;
pub use messages::{NextMessage, RecentRow};
pub use notices::DueNotice;
pub use progress::{DeliveryStep, Followed};
pub use projects::ProjectRow;
pub use remote_messages::{DueRemoteMessage, OpenRemoteMessage};
pub use schema::{check, consolidate, format};
pub use sessions::{SessionRow, StuckInput};
pub use source_tx::SourceTx;
pub use subscriptions::{Subscription, Topic};

use self::files::OpenFiles;
use self::subscriptions::Subscriptions;
use crate::model::{Error, ErrorKind, Result};

/// How long `retry_failed_write` waits after a failure. This is longer than a delivery waits before
/// it repeats a failed write.
const WRITE_RETRY_DELAY: Duration = Duration::from_secs(2);

pub struct Store {
    connection: Mutex<Connection>,
    subscriptions: Arc<Subscriptions>,
    files: OpenFiles,
    attachments_dir: PathBuf,
    /// The error and time of the latest failed write, unless a write has succeeded since.
    failure: Mutex<Option<(Error, Instant)>>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let mut connection = schema::open(path)?;
        Ok(Self {
            subscriptions: Subscriptions::attach(&mut connection)?,
            connection: Mutex::new(connection),
            files: OpenFiles::note(path),
            attachments_dir: path.with_file_name("attachments"),
            failure: Mutex::default(),
        })
    }

    /// Returns an error if the store's files have been removed, replaced or emptied since they were
    /// opened.
    pub fn check_in_place(&self) -> Result<()> {
        self.files.check_in_place()
    }

    /// Returns an error while nothing can be stored, as on a full disk. Never waits for the
    /// connection.
    pub fn check_writable(&self) -> Result<()> {
        self.check_in_place()?;
        self.failure().as_ref().map_or(Ok(()), |(error, _)| Err(error.clone()))
    }

    /// Tries a write if an earlier write has failed and nothing has tried since, so that
    /// `check_writable` does not go on reporting a disk that has room again.
    pub fn retry_failed_write(&self) {
        if self.failure().as_ref().is_some_and(|(_, at)| at.elapsed() > WRITE_RETRY_DELAY) {
            // This statement rewrites a page, but changes nothing that any query reads.
            let rewrite = "UPDATE era SET rowid = rowid + 1";
            // `write` records the result in `failure`.
            let _ = self.write(|tx| Ok(tx.execute(rewrite, [])?));
        }
    }

    /// Moves every commit from the write-ahead log into the main file, and empties the log.
    pub fn checkpoint(&self) -> Result<()> {
        // Writing only the log's pages into an emptied file would leave a damaged database.
        if self.files.is_truncated() {
            return Ok(());
        }
        self.locked(|connection| schema::checkpoint(connection))
    }

    fn failure(&self) -> MutexGuard<'_, Option<(Error, Instant)>> {
        self.failure.lock()
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        // Skip `block_in_place` if the connection is free: handing the runtime's work to another
        // thread costs more than a query does.
        match self.connection.try_lock() {
            Some(connection) => query(&connection),
            None => self.locked(|connection| query(connection)),
        }
    }

    fn write<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let result = self.locked(|connection| {
            let before = connection.total_changes();
            let tx = connection.transaction()?;
            let result = change(&tx)?;
            let changed = tx.total_changes() != before;
            self.commit(tx, changed).map(|()| result)
        });
        result.inspect_err(|error| self.note_failure(error))
    }

    fn commit(&self, tx: Transaction, changed: bool) -> Result<()> {
        if !changed {
            return Ok(tx.commit()?);
        }
        self.check_in_place()?;
        tx.commit()?;
        *self.failure() = None;
        self.subscriptions.notify();
        // If the files were removed during the commit, the next daemon may or may not find this
        // commit.
        self.check_in_place().map_err(|error| Error { kind: ErrorKind::Unconfirmed, ..error })
    }

    fn note_failure(&self, error: &Error) {
        if error.kind == ErrorKind::Store {
            *self.failure() = Some((error.clone(), Instant::now()));
        }
    }

    /// Runs `work` on the connection in `block_in_place`, because a sync to disk can take a while
    /// and the runtime's other tasks must not wait for it.
    fn locked<T>(&self, work: impl FnOnce(&mut Connection) -> T) -> T {
        // Passing `work` as a trait object keeps the compiler from copying `block_in_place` for
        // each of the store's hundreds of queries.
        let (mut work, mut result) = (Some(work), None);
        self.block_on_connection(&mut |connection| {
            result = work.take().map(|work| work(connection))
        });
        result.expect("the work has run")
    }

    fn block_on_connection(&self, work: &mut dyn FnMut(&mut Connection)) {
        tokio::task::block_in_place(|| work(&mut self.connection.lock()))
    }
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let hint = match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                "the disk may be full: free some space and try again; what was stored is kept"
            }
            _ => Error::DOCTOR_HINT,
        };
        ErrorKind::Store.because(format!("the store failed: {error}")).hint(hint)
    }
}
