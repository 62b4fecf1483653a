//! Deletes what is older than `retention`, in steps so short that no command has to wait for them.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use rusqlite::Connection;

use super::{ARRIVAL_RETENTION, Store};
use crate::model::Result;

/// How long one transaction keeps deleting.
const STEP: Duration = Duration::from_millis(20);
/// How long other tasks have the store to themselves between two transactions.
const REST: Duration = Duration::from_millis(10);
/// A row may hold a megabyte, so the time is checked after every few rows.
const ROWS: usize = 32;
const PAGES: u32 = 256;
const INCREMENTAL_VACUUM: u32 = 2;

/// Each table, with the condition that selects its old rows. `?1` is the cutoff in milliseconds.
const OLD_ROWS: [(&str, &str); 10] = [
    ("hosts", "heard_at < ?1 - 30 * 86400000"),
    (
        "messages",
        "settled_at < ?1 AND NOT followed
         AND NOT EXISTS (SELECT 1 FROM arrivals WHERE message = seq AND due > 0)",
    ),
    ("notices", "message IS NULL AND seen AND at < ?1"),
    ("posts", "due IS NULL AND created_at < ?1"),
    (
        "jobs",
        "ended_at < ?1 AND NOT EXISTS
         (SELECT 1 FROM jobs next WHERE next.ended_at IS NULL AND next.job ->> 'after' = jobs.id)",
    ),
    ("merges", "ended_at < ?1"),
    // Keep today's spend for the daily budget, however short the retention is.
    ("spend", "at < ?1 - 86400000"),
    // Keep the key for a day longer, because a chat service may repeat a message for that long.
    ("inbox", "letter IS NULL AND at < ?1 - 86400000"),
    ("events", "at < ?1"),
    (
        "sessions",
        "state = 'exited' AND state_since < ?1
         AND NOT EXISTS (SELECT 1 FROM messages WHERE session = sessions.id)
         AND NOT EXISTS (SELECT 1 FROM jobs WHERE ended_at IS NULL AND job ->> 'session_id' = sessions.id)
         AND NOT EXISTS (SELECT 1 FROM merges WHERE ended_at IS NULL AND merge ->> 'session_id' = sessions.id)
         AND NOT EXISTS (SELECT 1 FROM schedules WHERE session = sessions.id)
         AND NOT EXISTS (SELECT 1 FROM charters WHERE session = sessions.id)",
    ),
];

/// Statements that forget the start of a session's last prompt, here and in what other hosts have
/// reported.
const OLD_TOPICS: [&str; 2] = [
    "UPDATE sessions SET topic = NULL WHERE topic NOT NULL AND topic_at < ?1",
    "UPDATE hosts SET roster = (SELECT json_group_array(json_remove(value, '$.topic')) FROM json_each(roster))
     WHERE heard_at < ?1 AND roster LIKE '%\"topic\":%'",
];

/// The condition for old rows of `arrivals`, whose cutoff is `ARRIVAL_RETENTION` and not
/// `retention`.
const OLD_ARRIVALS: &str = "expires_at < ?1
    AND NOT EXISTS (SELECT 1 FROM messages WHERE seq = message AND settled_at IS NULL)";

impl Store {
    /// Deletes what ended or happened before `cutoff`, removes its text from the files, and frees
    /// its space. This can block the thread for many seconds.
    pub fn prune(&self, cutoff: Timestamp) -> Result<()> {
        self.delete("arrivals", OLD_ARRIVALS, Timestamp::now() - ARRIVAL_RETENTION)?;
        for (table, condition) in OLD_ROWS {
            self.delete(table, condition, cutoff)?;
        }
        self.write(|tx| {
            OLD_TOPICS
                .iter()
                .try_for_each(|sql| Ok(tx.execute(sql, [cutoff.as_millisecond()]).map(drop)?))
        })?;
        self.release_free_pages()?;
        // The write-ahead log still holds earlier copies of the changed pages, with the deleted
        // text.
        self.checkpoint()
    }

    fn delete(&self, table: &str, condition: &str, cutoff: Timestamp) -> Result<()> {
        let sql = format!(
            "DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE {condition} LIMIT {ROWS})"
        );
        self.in_steps(|db| Ok(db.prepare_cached(&sql)?.execute([cutoff.as_millisecond()])? < ROWS))
    }

    fn release_free_pages(&self) -> Result<()> {
        let pragma = |db: &Connection, name| -> Result<u32> {
            Ok(db.pragma_query_value(None, name, |row| row.get(0))?)
        };
        if self.read(|db| pragma(db, "freelist_count"))? == 0 {
            return Ok(());
        } else if self.read(|db| pragma(db, "auto_vacuum"))? != INCREMENTAL_VACUUM {
            // A store that 0.1.0 created can shrink in steps only after it has been rewritten once.
            return Ok(
                self.locked(|db| db.execute_batch("PRAGMA auto_vacuum = incremental; VACUUM"))?
            );
        }
        self.in_steps(|db| {
            // The statement releases one page for each row that is read from it.
            db.pragma(None, "incremental_vacuum", PAGES, |_| Ok(()))?;
            Ok(pragma(db, "freelist_count")? == 0)
        })
    }

    /// Repeats `work` until it returns true, and commits and rests after each `STEP`.
    fn in_steps(&self, work: impl Fn(&Connection) -> Result<bool>) -> Result<()> {
        let step = |db: &Connection| {
            let began = Instant::now();
            while began.elapsed() < STEP {
                if work(db)? {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        while !self.write(|tx| step(tx))? {
            std::thread::sleep(REST);
        }
        Ok(())
    }
}
