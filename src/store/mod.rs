//! The only code that touches the database.
//!
//! Every write is one transaction, on disk before the call returns.

mod answers;
mod arrivals;
mod charters;
mod chat;
mod columns;
mod docket;
mod drift;
mod events;
mod hosts;
mod intake;
mod jobs;
mod letters;
mod messages;
mod notices;
mod outside;
mod posts;
mod progress;
mod schema;
mod sessions;
mod tickets;

use std::path::Path;
use std::sync::Mutex;

use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, Transaction};
use tokio::sync::watch;

pub use answers::Asked;
pub use arrivals::{Arrival, REMEMBERED};
pub use docket::Docket;
pub use events::Happening;
pub use jobs::JobFile;
pub use letters::{Awaited, DueLetter};
pub use messages::Head;
pub use notices::DueNotice;
pub use progress::{Followed, Step};
pub use schema::check;
pub use sessions::{Leftover, SessionRow};

use crate::model::{Error, ErrorKind, Result};

pub struct Store {
    connection: Mutex<Connection>,
    commits: watch::Sender<()>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { connection: Mutex::new(schema::open(path)?), commits: watch::Sender::new(()) })
    }

    /// Wakes after each commit.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    /// Forgets what settled or happened before `cutoff`.
    pub fn prune(&self, cutoff: Timestamp) -> Result<()> {
        self.write(|tx| {
            let cutoff = [cutoff.as_millisecond()];
            arrivals::prune(tx)?;
            tx.execute("DELETE FROM hosts WHERE heard_at < ?1 - 30 * 86400000", cutoff)?;
            tx.execute("DELETE FROM messages WHERE settled_at < ?1 AND NOT followed
                 AND NOT EXISTS (SELECT 1 FROM arrivals WHERE message = seq AND due > 0)", cutoff)?;
            tx.execute("DELETE FROM notices WHERE message IS NULL AND seen AND at < ?1", cutoff)?;
            tx.execute("DELETE FROM posts WHERE due IS NULL AND created_at < ?1", cutoff)?;
            tx.execute("DELETE FROM jobs WHERE ended_at < ?1
                 AND NOT EXISTS (SELECT 1 FROM jobs next WHERE next.ended_at IS NULL AND next.job ->> 'after' = jobs.id)", cutoff)?;
            // However short the retention, today's spend must stay.
            tx.execute("DELETE FROM spend WHERE at < ?1 - 86400000", cutoff)?;
            // A service may repeat a message for a day.
            tx.execute("DELETE FROM inbox WHERE letter IS NULL AND at < ?1 - 86400000", cutoff)?;
            tx.execute("DELETE FROM events WHERE at < ?1", cutoff)?;
            tx.execute(
                "DELETE FROM sessions WHERE state = 'exited' AND state_since < ?1
                 AND NOT EXISTS (SELECT 1 FROM messages WHERE session = sessions.id)
                 AND NOT EXISTS (SELECT 1 FROM jobs WHERE ended_at IS NULL AND job ->> 'session_id' = sessions.id)
                 AND NOT EXISTS (SELECT 1 FROM charters WHERE session = sessions.id)",
                cutoff,
            )?;
            Ok(())
        })
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        // Handing the runtime's work to another thread costs more than a query does.
        match self.connection.try_lock() {
            Ok(connection) => query(&connection),
            Err(_) => self.locked(|connection| query(connection)),
        }
    }

    fn write<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.locked(|connection| {
            let before = connection.total_changes();
            let tx = connection.transaction()?;
            let result = change(&tx)?;
            tx.commit()?;
            if connection.total_changes() != before {
                self.commits.send_replace(());
            }
            Ok(result)
        })
    }

    /// A sync to disk can take a while, and the runtime's other tasks must not wait for it.
    fn locked<T>(&self, work: impl FnOnce(&mut Connection) -> T) -> T {
        tokio::task::block_in_place(|| {
            // A panic rolls its transaction back, so the connection is still sound.
            let lock = self.connection.lock();
            work(&mut lock.unwrap_or_else(|poisoned| poisoned.into_inner()))
        })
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
            _ => "`ackmux doctor` checks the store",
        };
        ErrorKind::Store.because(format!("the store failed: {error}")).hint(hint)
    }
}
