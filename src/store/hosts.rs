//! What is known about other hosts, and the local queues for their sessions.

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde_json::Value;

use super::columns::{Json, all, change, json, one, time};
use super::{NewEvent, Store, now};
use crate::model::{EventKind, EventOutcome, HostName, Result, SessionId};

/// The `record` of a row in `sessions` that stands for a session on another host. A message key is
/// unique within one pane of one tmux server, so such a row uses its name as the pane, and zeros as
/// the server.
const NO_SERVER: &str = r#"{"pane": {"server_pid": 0, "server_start": 0}}"#;

pub(super) fn address(db: &Connection, session: SessionId) -> Result<Option<(HostName, String)>> {
    let sql =
        "SELECT host, substr(name, length(host) + 2) FROM sessions WHERE id = ?1 AND host NOT NULL";
    one(db, sql, [session], |row| Ok((row.get(0)?, row.get(1)?)))
}

impl Store {
    /// The session's host and its name on that host, or `None` for a local session.
    pub fn remote_address(&self, session: SessionId) -> Result<Option<(HostName, String)>> {
        self.read(|db| address(db, session))
    }

    /// The id of the local queue for each of `names` on `host`. Creates the queues that are
    /// missing.
    pub fn sessions_on(&self, host: &HostName, names: &[&str]) -> Result<Vec<SessionId>> {
        let find = "SELECT id FROM sessions WHERE name = ?1 AND host IS NOT NULL";
        let add = "INSERT INTO sessions (name, pane, record, state, state_since, host)
                   VALUES (?1, ?1, ?2, 'exited', ?3, ?4)";
        self.write(|tx| {
            let queue = |name: &&str| {
                let name = format!("{host}/{name}");
                if let Some(id) = one(tx, find, [&name], |row| row.get(0))? {
                    return Ok(id);
                }
                change(tx, add, params![name, NO_SERVER, now(), host])?;
                Ok(SessionId(tx.last_insert_rowid()))
            };
            names.iter().map(queue).collect()
        })
    }

    pub fn hosts(&self) -> Result<Vec<(HostName, Timestamp)>> {
        let sql = "SELECT name, heard_at FROM hosts ORDER BY name";
        self.read(|db| all(db, sql, [], |row| Ok((row.get(0)?, time(row, "heard_at")?))))
    }

    /// The stored list of a host's sessions.
    pub fn roster(&self, host: &HostName) -> Result<Option<Value>> {
        self.read(|db| {
            one(db, "SELECT roster FROM hosts WHERE name = ?1", [host], |row| json(row, "roster"))
        })
    }

    pub fn note_roster(&self, host: &HostName, roster: &Value) -> Result<()> {
        let sql = "INSERT INTO hosts VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET heard_at = ?2, roster = ?3 WHERE roster != ?3";
        self.write(|tx| match change(tx, sql, params![host, now(), Json(roster)])? {
            true => {
                NewEvent::new(EventKind::FleetHost, EventOutcome::Changed, None).of_host(tx, host)
            }
            false => Ok(()),
        })
    }

    /// Records when a host was last heard from. Writes at most once in `every` milliseconds,
    /// because each write syncs to disk.
    pub fn note_heard(&self, host: &HostName, at: Timestamp, every: i64) -> Result<()> {
        let sql = "UPDATE hosts SET heard_at = ?2 WHERE name = ?1 AND heard_at < ?2 - ?3";
        self.write(|tx| change(tx, sql, params![host, at.as_millisecond(), every]).map(drop))
    }

    pub fn log_host(&self, host: &HostName, new_event: &NewEvent) -> Result<()> {
        self.write(|tx| new_event.of_host(tx, host))
    }

    /// A number that changes whenever a session or a queue on this host changes.
    pub fn change_stamp(&self) -> Result<i64> {
        let sql = "SELECT seq FROM events WHERE kind NOT LIKE 'fleet.%' ORDER BY seq DESC LIMIT 1";
        self.read(|db| Ok(one(db, sql, [], |row| row.get(0))?.unwrap_or(0)))
    }
}
