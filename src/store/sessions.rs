use jiff::Timestamp;
use rusqlite::{Row, params};

use super::columns::{Json, all, change, json, one, time};
use super::{Happening, Store, now};
use crate::model::{Dialog, EventKind, Reason, Result, Session, SessionId, SessionState};

#[derive(Debug, Clone)]
pub struct SessionRow {
    pub id: SessionId,
    pub name: String,
    pub session: Session,
    pub state: SessionState,
    pub since: Timestamp,
    pub waiting: Option<Reason>,
    /// How many of its messages have no verdict yet.
    pub pending: u32,
    /// Text in its box is that of a message in flight.
    pub sending: bool,
    /// A turn that one of its messages is part of has yet to end.
    pub running: bool,
}

const SELECT: &str = "SELECT *,
    (SELECT count(*) FROM messages INDEXED BY messages_pending
     WHERE session = sessions.id AND settled_at IS NULL) AS pending,
    EXISTS (SELECT 1 FROM messages INDEXED BY messages_followed WHERE session = sessions.id
            AND followed AND state = 'sending' AND reason IS NOT 'draft') AS sending,
    EXISTS (SELECT 1 FROM messages INDEXED BY messages_followed WHERE session = sessions.id
            AND followed AND turn = 'running') AS running
    FROM sessions";

fn convert(row: &Row) -> rusqlite::Result<SessionRow> {
    Ok(SessionRow {
        id: row.get("id")?,
        name: row.get("name")?,
        session: json(row, "record")?,
        state: row.get("state")?,
        since: time(row, "state_since")?,
        waiting: row.get("waiting")?,
        pending: row.get("pending")?,
        sending: row.get("sending")?,
        running: row.get("running")?,
    })
}

impl Store {
    pub fn add_session(&self, name: &str, session: &Session) -> Result<SessionId> {
        let sql = "INSERT INTO sessions (name, pane, record, state, state_since)
                   VALUES (?1, ?2, ?3, 'unknown', ?4)";
        self.write(|tx| {
            change(tx, sql, params![name, session.pane.id, Json(session), now()])?;
            Ok(SessionId(tx.last_insert_rowid()))
        })
    }

    pub fn session(&self, id: SessionId) -> Result<Option<SessionRow>> {
        self.read(|db| one(db, &format!("{SELECT} WHERE id = ?1"), [id], convert))
    }

    pub fn sessions(&self) -> Result<Vec<SessionRow>> {
        self.read(|db| all(db, &format!("{SELECT} ORDER BY id"), [], convert))
    }

    /// The sessions that have not exited, or whose messages have yet to be told so.
    pub fn open_sessions(&self) -> Result<Vec<SessionRow>> {
        let sql = format!(
            "{SELECT} WHERE state != 'exited' OR pending > 0
             OR id IN (SELECT session FROM messages WHERE followed) ORDER BY id"
        );
        self.read(|db| all(db, &sql, [], convert))
    }

    pub fn rename_session(&self, id: SessionId, name: &str) -> Result<()> {
        let sql = "UPDATE sessions SET name = ?2 WHERE id = ?1 AND name != ?2";
        self.write(|tx| change(tx, sql, params![id, name]).map(drop))
    }

    /// Records a new state, or a new dialog in the same state. An exit is final.
    pub fn set_session_state(
        &self,
        id: SessionId,
        state: SessionState,
        dialog: Option<&Dialog>,
    ) -> Result<()> {
        let sql = "UPDATE sessions SET state = ?2, dialog = ?3, state_since = ?4
                   WHERE id = ?1 AND state != 'exited' AND (state != ?2 OR dialog IS NOT ?3)";
        self.write(|tx| {
            if change(tx, sql, params![id, state, dialog.map(Json), now()])? {
                Happening::new(EventKind::SessionState, state, None).of_session(tx, id)?;
            }
            Ok(())
        })
    }

    /// Records what the session's queued messages wait for.
    pub fn set_waiting(&self, id: SessionId, reason: Option<Reason>) -> Result<()> {
        let sql = "UPDATE sessions SET waiting = ?2 WHERE id = ?1 AND waiting IS NOT ?2";
        self.write(|tx| change(tx, sql, params![id, reason]).map(drop))
    }
}
