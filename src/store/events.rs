//! Writes and reads the event log.

use rusqlite::{Connection, ToSql, named_params, params};

use super::columns::{Json, all, change, one, time};
use super::{Store, now};
use crate::model::{
    Event, EventFilter, EventKind, HostName, JobId, MessageId, OutcomeWord, Reason, Result,
    SessionId,
};

const DEFAULT_LIMIT: u32 = 1_000;

/// An event that has yet to be stored. The method that stores the event adds the session, message
/// or job that the event is about.
#[derive(Debug, Clone)]
pub struct NewEvent {
    kind: EventKind,
    outcome: String,
    reason: Option<Reason>,
    intended: Option<String>,
    why: Option<String>,
}

impl NewEvent {
    pub fn new(kind: EventKind, outcome: impl OutcomeWord, reason: Option<Reason>) -> Self {
        Self { kind, outcome: outcome.to_string(), reason, intended: None, why: None }
    }

    /// An event for an action or a fallback: the intended outcome, the real outcome, and why.
    pub fn action(
        kind: EventKind,
        intended: impl OutcomeWord,
        outcome: impl OutcomeWord,
        why: impl ToString,
    ) -> Self {
        let (intended, why) = (Some(intended.to_string()), Some(why.to_string()));
        Self { intended, why, ..Self::new(kind, outcome, None) }
    }

    /// `subject` is the rest of a SELECT that gives four columns: session name, session id, message
    /// id and attempt. It can use `key` as ?7.
    fn insert(&self, db: &Connection, subject: &str, key: impl ToSql) -> Result<()> {
        let sql = format!(
            "INSERT INTO events
             (at, kind, outcome, reason, meant, why, session, session_id, message, attempt)
             SELECT ?1, ?2, ?3, ?4, ?5, ?6, {subject}"
        );
        let Self { kind, outcome, reason, intended, why } = self;
        change(db, &sql, params![now(), kind, outcome, reason, intended, why, key]).map(drop)
    }

    pub(super) fn of_session(&self, db: &Connection, session: SessionId) -> Result<()> {
        self.insert(db, "name, id, NULL, NULL FROM sessions WHERE id = ?7", session)
    }

    pub(super) fn of_name(&self, db: &Connection, name: Option<&str>) -> Result<()> {
        self.insert(db, "?7, (SELECT session FROM charters WHERE name = ?7), NULL, NULL", name)
    }

    pub(super) fn of_host(&self, db: &Connection, host: &HostName) -> Result<()> {
        self.insert(db, "?7 || '/', NULL, NULL, NULL", host)
    }

    pub(super) fn of_job(&self, db: &Connection, job: &JobId) -> Result<()> {
        let subject = "job ->> 'session', job ->> 'session_id', job ->> 'message', NULL FROM jobs WHERE id = ?7";
        self.insert(db, subject, job)?;
        change(db, "UPDATE events SET job = ?1 WHERE seq = last_insert_rowid()", [job]).map(drop)
    }

    pub(super) fn of_message(&self, db: &Connection, message: &MessageId) -> Result<()> {
        let subject = "s.name, s.id, m.id, m.attempts
                     FROM messages m JOIN sessions s ON s.id = m.session WHERE m.id = ?7";
        self.insert(db, subject, message)
    }
}

impl Store {
    pub fn log_session(&self, session: SessionId, new_event: &NewEvent) -> Result<()> {
        self.write(|tx| new_event.of_session(tx, session))
    }

    /// Logs an event for the session called `name`, even if that session has no agent yet. With no
    /// name, the event is about no session.
    pub fn log_named(&self, name: Option<&str>, new_event: &NewEvent) -> Result<()> {
        self.write(|tx| new_event.of_name(tx, name))
    }

    pub fn log_message(&self, message: &MessageId, new_event: &NewEvent) -> Result<()> {
        self.write(|tx| new_event.of_message(tx, message))
    }

    /// Returns the events that match the filter, oldest first, and the `seq` to pass as `after` in
    /// the next call.
    pub fn events(&self, filter: &EventFilter) -> Result<(Vec<Event>, i64)> {
        let limit = filter.limit.unwrap_or(DEFAULT_LIMIT);
        self.read(|db| {
            let params = named_params! {
                ":after": filter.after.unwrap_or(0).max(last_seq_before(db, filter)?),
                ":since": filter.since.map_or(0, |since| since.as_millisecond()),
                ":message": filter.message,
                ":job": filter.job,
                ":sessions": Json(&filter.sessions),
                ":kinds": Json(&filter.kinds),
                ":limit": limit,
            };
            let mut events = all(db, &select(filter), params, |row| {
                Ok(Event {
                    seq: row.get("seq")?,
                    at: time(row, "at")?,
                    kind: row.get("kind")?,
                    session: row.get("session")?,
                    session_id: row.get("session_id")?,
                    message: row.get("message")?,
                    job: row.get("job")?,
                    attempt: row.get("attempt")?,
                    outcome: row.get("outcome")?,
                    reason: row.get("reason")?,
                    intended: row.get("meant")?,
                    why: row.get("why")?,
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

/// Builds the query for a filter. It names the index of the filter's narrowest part, because SQLite
/// has no statistics from which to choose one.
fn select(filter: &EventFilter) -> String {
    let parts = [
        (filter.message.is_some(), "events_message", "message = :message", ":message IS NULL"),
        (filter.job.is_some(), "events_job", "job = :job", ":job IS NULL"),
        (
            !filter.sessions.is_empty(),
            "events_session",
            "session_id IN (SELECT value FROM json_each(:sessions))",
            ":sessions = '[]'",
        ),
        (
            !filter.kinds.is_empty(),
            "events_kind",
            "kind IN (SELECT value FROM json_each(:kinds))",
            ":kinds = '[]'",
        ),
    ];
    let index = parts.iter().find(|(is_used, ..)| *is_used);
    let index =
        index.map_or("NOT INDEXED".to_owned(), |(_, name, ..)| format!("INDEXED BY {name}"));
    // An unused part gets a condition that is always true, so that every query takes all
    // parameters.
    let conditions = parts.map(|(is_used, _, used, unused)| if is_used { used } else { unused });
    let order = if filter.after.is_some() { "ASC" } else { "DESC" };
    format!(
        "SELECT * FROM events {index} WHERE seq > :after AND at >= :since AND {}
         ORDER BY seq {order} LIMIT :limit",
        conditions.join(" AND ")
    )
}

/// Returns a `seq` up to which no event is recent enough for `filter.since`, so that the query can
/// skip those events. The clock may have been set back, so the first event in time need not have
/// the lowest `seq`.
fn last_seq_before(db: &Connection, filter: &EventFilter) -> Result<i64> {
    // For a newest-first query, count at most 10,000 recent events. With more, the query reaches
    // its limit quickly and needs no lower bound.
    let most: i64 = if filter.after.is_none() { 10_000 } else { i64::MAX };
    // A later page starts near its first event anyway.
    let Some(since) = filter.since.filter(|_| filter.after.unwrap_or(0) == 0) else {
        return Ok(0);
    };
    let sql =
        "SELECT iif(count(*) = ?2, 0, coalesce(min(seq) - 1, (SELECT max(seq) FROM events), 0))
               FROM (SELECT seq FROM events INDEXED BY events_at WHERE at >= ?1 LIMIT ?2)";
    Ok(one(db, sql, [since.as_millisecond(), most], |row| row.get(0))?.unwrap_or(0))
}
