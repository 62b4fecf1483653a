//! Reads OpenCode's SQLite database, which is opened read-only. An offset is a message's time, in
//! milliseconds.
//!
//! OpenCode 1 and 2 keep their conversations in different tables of the same file. OpenCode 2
//! copies the old conversations under their old ids, and the user may run either version
//! afterwards. So each conversation is read from the tables that hold its latest prompt.

mod v1;
mod v2;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

use super::{Item, LatestPrompt, Ownership, Reader};
use crate::model::AgentRun;
use crate::process::Process;

/// The tables of one major version of OpenCode. Methods without a comment are described in
/// [`Reader`].
trait Tables: Sync {
    /// The name of the table that has one row for each conversation.
    fn conversations(&self) -> &'static str;

    fn last_prompt_time(
        &self,
        db: &Connection,
        conversation: &str,
    ) -> rusqlite::Result<Option<i64>>;

    /// Returns the offset of the conversation's end. An answer in progress already has a row, so
    /// the end is before that row.
    fn end(&self, db: &Connection, conversation: &str) -> rusqlite::Result<i64>;

    /// Returns the messages from offset `from` on that will not change any more, each with its
    /// time.
    fn items(
        &self,
        db: &Connection,
        conversation: &str,
        from: i64,
    ) -> rusqlite::Result<Vec<(i64, Item)>>;

    fn last_reply(&self, db: &Connection, conversation: &str) -> rusqlite::Result<Option<String>>;

    fn latest(&self, db: &Connection, conversation: &str)
    -> rusqlite::Result<Option<LatestPrompt>>;

    fn turns_run_in_pane(&self) -> bool;
}

pub fn root(process: &Process) -> Option<PathBuf> {
    let default = || Some(process.path_variable("HOME")?.join(".local/share"));
    let data = process.path_variable("XDG_DATA_HOME").or_else(default)?;
    let name = process.variable("OPENCODE_DB").unwrap_or_else(|| "opencode.db".into());
    Some(data.join("opencode").join(name))
}

pub struct OpenCode {
    file: PathBuf,
    folder: PathBuf,
    connection: Mutex<Option<Connection>>,
}

impl OpenCode {
    pub fn new(file: PathBuf, session: &AgentRun) -> Self {
        Self { file, folder: session.folder.clone(), connection: Mutex::default() }
    }

    fn query<T: Default>(
        &self,
        run_query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        let mut held = self.connection.lock();
        let connection = match held.take() {
            Some(connection) => connection,
            None if !self.file.exists() => return Ok(T::default()),
            None => open(&self.file).map_err(io::Error::other)?,
        };
        run_query(held.insert(connection)).map_err(io::Error::other)
    }

    /// Queries the tables that hold a conversation's latest prompt. Returns the default value if
    /// there is no prompt.
    fn query_conversation<T: Default>(
        &self,
        conversation: &str,
        run_query: impl FnOnce(&dyn Tables, &Connection) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        self.query(|db| {
            let mut latest = None;
            for tables in existing_tables(db)? {
                let time = tables.last_prompt_time(db, conversation)?;
                // A copied prompt has the same time in both versions. The newer version comes last,
                // and so wins the tie.
                if time.is_some() && time >= latest.and_then(|(time, _)| time) {
                    latest = Some((time, tables));
                }
            }
            latest.map_or_else(|| Ok(T::default()), |(_, tables)| run_query(tables, db))
        })
    }
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // Wait only briefly for a lock. The next poll tries again, so a delivery need not be held up.
    connection.busy_timeout(Duration::from_millis(50))?;
    connection.pragma_update(None, "cache_size", 16)?;
    Ok(connection)
}

/// Finds which versions' tables exist. The result is not cached, because OpenCode 2 may upgrade the
/// database while ackmux has it open.
fn existing_tables(db: &Connection) -> rusqlite::Result<Vec<&'static dyn Tables>> {
    let mut exists = db.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ?1")?;
    let mut existing = Vec::new();
    for tables in [&v1::V1 as &dyn Tables, &v2::V2] {
        if exists.exists([tables.conversations()])? {
            existing.push(tables);
        }
    }
    Ok(existing)
}

impl Reader for OpenCode {
    fn turns_run_in_pane(&self, conversation: &str) -> bool {
        let run_query = |tables: &dyn Tables, _: &Connection| Ok(tables.turns_run_in_pane());
        self.query_conversation(conversation, run_query).unwrap_or_default()
    }

    fn modified_since(&self, since: Timestamp) -> Vec<(String, Ownership)> {
        let convert = |row: &rusqlite::Row| {
            let near = Path::new(&row.get::<_, String>(1)?) == self.folder;
            Ok((row.get(0)?, if near { Ownership::Near } else { Ownership::Far }))
        };
        let select = |tables: &dyn Tables| {
            format!(
                "SELECT id, directory, time_updated FROM {} WHERE time_updated >= ?1 AND parent_id IS NULL",
                tables.conversations()
            )
        };
        let run_query = |db: &Connection| {
            let selects: Vec<_> = existing_tables(db)?.into_iter().map(select).collect();
            let sql = format!(
                "SELECT id, directory, max(time_updated) AS time FROM ({}) GROUP BY id ORDER BY time",
                selects.join(" UNION ALL ")
            );
            db.prepare_cached(&sql)?.query_map([since.as_millisecond()], convert)?.collect()
        };
        self.query(run_query).unwrap_or_default()
    }

    fn seek(&self, conversation: &str, since: Option<Timestamp>) -> u64 {
        let end = || {
            self.query_conversation(conversation, |tables, db| {
                tables.end(db, conversation).map(Some)
            })
            .ok()?
        };
        let time = since.map(|since| since.as_millisecond()).or_else(end);
        time.unwrap_or_else(|| Timestamp::now().as_millisecond()).cast_unsigned()
    }

    fn read(
        &self,
        conversation: &str,
        offset: &mut u64,
        each: &mut dyn FnMut(u64, Item),
    ) -> io::Result<()> {
        let from = offset.cast_signed();
        let items = self
            .query_conversation(conversation, |tables, db| tables.items(db, conversation, from))?;
        for (time, item) in items {
            *offset = time.cast_unsigned() + 1;
            each(time.cast_unsigned(), item);
        }
        Ok(())
    }

    fn last_reply(&self, conversation: &str) -> io::Result<Option<String>> {
        self.query_conversation(conversation, |tables, db| tables.last_reply(db, conversation))
    }

    fn latest(&self, conversation: &str) -> io::Result<Option<LatestPrompt>> {
        self.query_conversation(conversation, |tables, db| tables.latest(db, conversation))
    }

    fn id(&self, conversation: &str) -> Option<String> {
        Some(conversation.to_owned())
    }

    fn location(&self, _: &str) -> Option<PathBuf> {
        Some(self.file.clone())
    }
}
