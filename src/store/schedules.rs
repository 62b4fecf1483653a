//! Messages that wait for their time, and schedules.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::columns::{Json, Time, all, change, json, one};
use super::intake::{admit, queue_for_other_host};
use super::{NewEvent, Store, now};
use crate::model::{
    ErrorKind, EventKind, MAX_PENDING_BYTES, Message, MessageId, MessageState, Origin, Result,
    Schedule, ScheduleId, SessionId,
};

const MAX_SCHEDULES: u32 = 1_000;

/// Selects schedules, each with its session's present name.
const SELECT: &str = "SELECT json_set(schedule, '$.session', coalesce(s.record ->> '$.location.target', s.name),
    '$.session_id', s.id) AS schedule, origin FROM schedules JOIN sessions s ON s.id = schedules.session";

fn convert(row: &Row) -> rusqlite::Result<(Schedule, Origin)> {
    Ok((json(row, "schedule")?, json(row, "origin")?))
}

fn get(db: &Connection, id: &ScheduleId) -> Result<Option<(Schedule, Origin)>> {
    one(db, &format!("{SELECT} WHERE schedules.id = ?1"), [id], convert)
}

fn delete(db: &Connection, id: &ScheduleId) -> Result<()> {
    change(db, "DELETE FROM schedules WHERE id = ?1", [id]).map(drop)
}

impl Store {
    /// When the next scheduled message or the next occurrence of a schedule is due.
    pub fn next_scheduled(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(at) FROM (
                   SELECT min(due_at) AS at FROM messages INDEXED BY messages_scheduled WHERE reason = 'scheduled'
                   UNION ALL SELECT min(next_at) FROM schedules)";
        let time = self.read(|db| one(db, sql, [], |row| row.get::<_, Option<Time>>(0)))?;
        Ok(time.flatten().map(|time| time.0))
    }

    /// How many of the session's messages wait for their time.
    pub fn scheduled_messages(&self, session: SessionId) -> Result<u32> {
        let sql = "SELECT count(*) FROM messages INDEXED BY messages_scheduled
                   WHERE reason = 'scheduled' AND session = ?1";
        Ok(self.read(|db| one(db, sql, [session], |row| row.get(0)))?.unwrap_or(0))
    }

    /// Whether the session has a scheduled message or a schedule, which would end with the session.
    /// `SessionRow::pending` counts neither.
    pub fn has_anything_scheduled(&self, session: SessionId) -> Result<bool> {
        let sql = "SELECT 1 FROM schedules WHERE session = ?1";
        let has_schedule = self.read(|db| one(db, sql, [session], |_| Ok(())))?.is_some();
        Ok(has_schedule || self.scheduled_messages(session)? > 0)
    }

    /// Moves the scheduled messages that are due to the end of their queues, and returns their sessions.
    /// A message's time to expire counts from now, so that one that was missed is still delivered.
    pub fn release_due_messages(&self) -> Result<Vec<SessionId>> {
        let sql = "UPDATE messages INDEXED BY messages_scheduled
                   SET reason = NULL, expires_at = expires_at + ?1 - due_at,
                       queued_after = (SELECT max(seq) FROM messages)
                   WHERE reason = 'scheduled' AND due_at <= ?1 RETURNING seq, id, session";
        self.write(|tx| {
            let due: Vec<(i64, MessageId, SessionId)> =
                all(tx, sql, [now()], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
            for (seq, id, session) in &due {
                queue_for_other_host(tx, *seq, *session)?;
                NewEvent::new(EventKind::Queued, MessageState::Queued, None).of_message(tx, id)?;
            }
            Ok(due.into_iter().map(|(.., session)| session).collect())
        })
    }

    /// Changes nothing if the schedule's id is already stored.
    pub fn add_schedule(&self, schedule: &Schedule, origin: &Origin) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO schedules (id, session, next_at, schedule, origin)
                   VALUES (?1, ?2, ?3, ?4, ?5)";
        let Schedule { id, session_id, next_at, .. } = schedule;
        self.write(|tx| {
            if one(tx, "SELECT count(*) FROM schedules", [], |row| row.get(0))?
                >= Some(MAX_SCHEDULES)
            {
                return Err(ErrorKind::Limit
                    .because("there are already 1,000 schedules, which is the limit")
                    .hint("`ackmux schedule rm ID` removes one"));
            }
            let values =
                params![id, session_id, next_at.as_millisecond(), Json(schedule), Json(origin)];
            change(tx, sql, values).map(drop)
        })
    }

    pub fn schedule(&self, id: &ScheduleId) -> Result<Option<(Schedule, Origin)>> {
        self.read(|db| get(db, id))
    }

    /// The schedules whose next occurrence is at or before `due`, soonest first.
    pub fn schedules(&self, due: Timestamp) -> Result<Vec<(Schedule, Origin)>> {
        let sql = format!("{SELECT} WHERE next_at <= ?1 ORDER BY next_at, seq");
        self.read(|db| all(db, &sql, [due.as_millisecond()], convert))
    }

    pub fn remove_schedule(&self, id: &ScheduleId) -> Result<()> {
        self.write(|tx| delete(tx, id))
    }

    /// Stores one occurrence's message and moves the schedule on to `next_at`, in one transaction,
    /// so that a crash can neither lose nor repeat the occurrence. The message is left out while
    /// the previous one is pending or its turn is running. Without `next_at`, the schedule ends.
    pub fn run_schedule(
        &self,
        id: &ScheduleId,
        message: &Message,
        next_at: Option<Timestamp>,
    ) -> Result<()> {
        let unfinished =
            "SELECT 1 FROM messages WHERE id = ?1 AND (settled_at IS NULL OR turn = 'running')";
        self.write(|tx| {
            let Some((mut schedule, _)) = get(tx, id)? else {
                return Ok(());
            };
            let admitted = match one(tx, unfinished, [&schedule.last_message], |_| Ok(()))? {
                Some(()) => None,
                None => match admit(tx, message, MAX_PENDING_BYTES) {
                    Err(error) if error.kind == ErrorKind::Limit => None,
                    admitted => Some(admitted?),
                },
            };
            match admitted {
                Some(id) => (schedule.last_message, schedule.sent) = (Some(id), schedule.sent + 1),
                None => schedule.skipped += 1,
            }
            let Some(next_at) = next_at else {
                return delete(tx, id);
            };
            let values =
                params![id, next_at.as_millisecond(), Json(Schedule { next_at, ..schedule })];
            change(tx, "UPDATE schedules SET next_at = ?2, schedule = ?3 WHERE id = ?1", values)
                .map(drop)
        })
    }
}
