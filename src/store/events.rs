use rusqlite::{Connection, named_params, params};

use super::columns::{Json, all, change, one, time};
use super::{Store, now};
use crate::model::{Event, EventFilter, EventKind, MessageId, Reason, Result, SessionId};

const DEFAULT_LIMIT: u32 = 1_000;

/// What an event says, apart from what it is about.
#[derive(Debug, Clone)]
pub struct Happening {
    kind: EventKind,
    outcome: String,
    reason: Option<Reason>,
}

impl Happening {
    pub fn new(kind: EventKind, outcome: impl ToString, reason: Option<Reason>) -> Self {
        Self { kind, outcome: outcome.to_string(), reason }
    }

    pub(super) fn of_session(&self, db: &Connection, session: SessionId) -> Result<()> {
        let sql = "INSERT INTO events (at, kind, session, session_id, outcome, reason)
                   SELECT ?1, ?2, name, id, ?3, ?4 FROM sessions WHERE id = ?5";
        change(db, sql, params![now(), self.kind, self.outcome, self.reason, session]).map(drop)
    }

    pub(super) fn of_message(&self, db: &Connection, message: &MessageId) -> Result<()> {
        let sql =
            "INSERT INTO events (at, kind, session, session_id, message, attempt, outcome, reason)
                   SELECT ?1, ?2, s.name, s.id, m.id, m.attempts, ?3, ?4
                   FROM messages m JOIN sessions s ON s.id = m.session WHERE m.id = ?5";
        change(db, sql, params![now(), self.kind, self.outcome, self.reason, message]).map(drop)
    }
}

impl Store {
    pub fn log_session(&self, session: SessionId, happening: &Happening) -> Result<()> {
        self.write(|tx| happening.of_session(tx, session))
    }

    pub fn log_message(&self, message: &MessageId, happening: &Happening) -> Result<()> {
        self.write(|tx| happening.of_message(tx, message))
    }

    /// The events that pass the filter, oldest first, and the `seq` to go on after.
    pub fn events(&self, filter: &EventFilter) -> Result<(Vec<Event>, i64)> {
        let order = if filter.after.is_some() { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT * FROM events WHERE seq > :after AND at >= :since
             AND (:message IS NULL OR message = :message)
             AND (:sessions = '[]' OR session_id IN (SELECT value FROM json_each(:sessions)))
             AND (:kinds = '[]' OR kind IN (SELECT value FROM json_each(:kinds)))
             ORDER BY seq {order} LIMIT :limit"
        );
        let limit = filter.limit.unwrap_or(DEFAULT_LIMIT);
        let params = named_params! {
            ":after": filter.after.unwrap_or(0),
            ":since": filter.since.map_or(0, |since| since.as_millisecond()),
            ":message": filter.message,
            ":sessions": Json(&filter.sessions),
            ":kinds": Json(&filter.kinds),
            ":limit": limit,
        };
        self.read(|db| {
            let mut events = all(db, &sql, params, |row| {
                Ok(Event {
                    seq: row.get("seq")?,
                    at: time(row, "at")?,
                    kind: row.get("kind")?,
                    session: row.get("session")?,
                    session_id: row.get("session_id")?,
                    message: row.get("message")?,
                    attempt: row.get("attempt")?,
                    outcome: row.get("outcome")?,
                    reason: row.get("reason")?,
                })
            })?;
            events.sort_by_key(|event| event.seq);
            let more = filter.after.is_some() && events.len() == limit as usize;
            let latest = "SELECT seq FROM events ORDER BY seq DESC LIMIT 1";
            let next = match events.last().filter(|_| more) {
                Some(last) => last.seq,
                None => one(db, latest, [], |row| row.get(0))?.unwrap_or(0),
            };
            Ok((events, next))
        })
    }
}
