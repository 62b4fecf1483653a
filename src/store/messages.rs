//! Reading messages and their receipts.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::Store;
use super::columns::{Time, all, json, one, time};
use crate::model::{
    Error, ErrorKind, Message, MessageId, MessageState, Reason, Receipt, Result, SessionId, Turn,
};

const RECEIPTS: &str = "SELECT m.*, s.name, s.pane, s.waiting, s.dialog, r.text AS reply
    FROM messages m JOIN sessions s ON s.id = m.session LEFT JOIN replies r ON r.message = m.seq";

/// The message that a session should work on next.
#[derive(Debug, Clone, PartialEq)]
pub struct Head {
    pub id: MessageId,
    /// Its sender wants it back.
    pub cancel: bool,
    /// When the first of the session's queued messages expires.
    pub next_expiry: Option<Timestamp>,
}

fn convert(row: &Row) -> rusqlite::Result<Receipt> {
    let state = row.get("state")?;
    let turn = row.get("turn")?;
    let reason = match state {
        MessageState::Queued => row.get("waiting")?,
        _ => row.get("reason")?,
    };
    let held = matches!(reason, Some(Reason::Dialog | Reason::Limited))
        || state == MessageState::Accepted
        || turn == Some(Turn::Running);
    Ok(Receipt {
        id: row.get("id")?,
        session: row.get("name")?,
        session_id: row.get("session")?,
        pane: row.get("pane")?,
        state,
        proof: row.get("proof")?,
        reason,
        turn,
        reply: row.get("reply")?,
        dialog: if held { json(row, "dialog")? } else { None },
        changes: json(row, "changes")?,
        warnings: json(row, "warnings")?,
        attempts: row.get("attempts")?,
        key: row.get("key")?,
        bytes: row.get("bytes")?,
        created_at: time(row, "created_at")?,
        expires_at: time(row, "expires_at")?,
        settled_at: row.get::<_, Option<Time>>("settled_at")?.map(|time| time.0),
    })
}

fn not_found(id: &MessageId) -> Error {
    ErrorKind::NotFound
        .because(format!("there is no message {id}"))
        .hint("`ackmux queue` lists pending messages, and `ackmux events` recent ones")
}

pub(super) fn receipt(db: &Connection, id: &MessageId) -> Result<Receipt> {
    one(db, &format!("{RECEIPTS} WHERE m.id = ?1"), [id], convert)?.ok_or_else(|| not_found(id))
}

impl Store {
    pub fn receipt(&self, id: &MessageId) -> Result<Receipt> {
        self.read(|db| receipt(db, id))
    }

    /// The messages that have no verdict yet, or a notice that nobody has seen, oldest first.
    pub fn outstanding(&self) -> Result<Vec<Receipt>> {
        let sql = format!(
            "{RECEIPTS} WHERE m.seq IN
             (SELECT seq FROM messages INDEXED BY messages_pending WHERE settled_at IS NULL
              UNION SELECT message FROM notices WHERE NOT seen)
             ORDER BY m.seq"
        );
        self.read(|db| all(db, &sql, [], convert))
    }

    pub fn message(&self, id: &MessageId) -> Result<Message> {
        let sql = "SELECT * FROM messages JOIN texts ON message = seq WHERE id = ?1";
        let convert = |row: &Row| {
            Ok(Message {
                id: row.get("id")?,
                session: row.get("session")?,
                text: row.get("text")?,
                changes: json(row, "changes")?,
                warnings: json(row, "warnings")?,
                manner: json(row, "manner")?,
                key: row.get("key")?,
                origin: json(row, "origin")?,
                expires_at: time(row, "expires_at")?,
            })
        };
        self.read(|db| one(db, sql, [id], convert))?.ok_or_else(|| not_found(id))
    }

    /// The one in flight; else, where `steer` allows it, the first that steers; else the first.
    pub fn head(&self, session: SessionId, steer: bool) -> Result<Option<Head>> {
        let sql = "SELECT id, cancel, min(expires_at) FILTER (WHERE state = 'queued') OVER ()
                   FROM messages INDEXED BY messages_pending
                   WHERE session = ?1 AND settled_at IS NULL AND state != 'accepted'
                   ORDER BY state != 'sending', NOT (?2 AND manner ->> 'steer'), seq LIMIT 1";
        self.read(|db| {
            one(db, sql, params![session, steer], |row| {
                Ok(Head {
                    id: row.get(0)?,
                    cancel: row.get(1)?,
                    next_expiry: row.get::<_, Option<Time>>(2)?.map(|time| time.0),
                })
            })
        })
    }

    /// Whether the same text is on its way to the same kind of agent in the same folder.
    pub fn has_twin_in_flight(&self, id: &MessageId) -> Result<bool> {
        let sql = "SELECT 1 FROM messages m JOIN sessions s ON s.id = m.session,
                   messages twin INDEXED BY messages_pending JOIN sessions t ON t.id = twin.session
                   WHERE m.id = ?1 AND twin.settled_at IS NULL AND twin.state != 'queued'
                   AND twin.digest = m.digest AND t.id != s.id
                   AND t.record ->> 'profile' = s.record ->> 'profile'
                   AND t.record ->> 'folder' = s.record ->> 'folder' LIMIT 1";
        self.read(|db| Ok(one(db, sql, [id], |_| Ok(()))?.is_some()))
    }

    /// The message that a transcript record already proves.
    pub fn claimant(&self, record: &str) -> Result<Option<MessageId>> {
        let sql = "SELECT id FROM messages WHERE record = ?1";
        self.read(|db| one(db, sql, [record], |row| row.get(0)))
    }
}
