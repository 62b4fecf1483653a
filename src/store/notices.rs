//! Notices about messages, sessions, jobs and merges.
//!
//! A notice is listed until it is `seen`. Independently of that, a notice is sent while `due` is
//! set.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, Time, all, change, json, one, time};
use super::{NewEvent, Store, now};
use crate::model::{EventKind, MessageId, Notice, NoticeKind, Origin, Reason, Result, SessionId};

/// How long a new notice waits before it is sent. A sender that is still waiting sees the verdict
/// within this time, and then needs no notice.
pub(super) const GRACE_MS: i64 = 1_000;
/// Notices that fall due this close to each other are sent together.
const TOGETHER_MS: i64 = 100;

/// If agents of different kinds hit a limit further apart than this, they count as having hit
/// different limits.
const ONE_LIMIT_MS: i64 = 10 * 60_000;

/// A turn that is interrupted within this time after a request to ackmux counts as ended by that
/// request. The time is long because some agents record no interruption, so that their turn is
/// known to be over only after a silence.
const REQUEST_TO_END_MS: i64 = 30_000;

const SELECT: &str = "SELECT n.*, m.id AS message_id, j.id AS job_id, s.id AS session_id,
    s.record ->> '$.location.target' AS target,
    coalesce(m.origin, j.conduct -> 'origin', g.control -> 'origin') AS origin,
    coalesce(s.name, j.job ->> 'session') AS name
    FROM notices n LEFT JOIN messages m ON m.seq = n.message LEFT JOIN jobs j ON j.seq = n.job
    LEFT JOIN merges g ON g.seq = n.merge
    LEFT JOIN sessions s ON s.id = coalesce(m.session, n.session, j.job ->> 'session_id')";

/// A notice that has yet to be sent. `C` is the type of a channel that can carry notices.
pub struct DueNotice<C> {
    pub notice: Notice,
    /// `None` for a notice about a session.
    pub origin: Option<Origin>,
    pub tries: u32,
    /// The channels that have already carried the notice.
    pub done: Vec<C>,
}

fn convert(row: &Row) -> rusqlite::Result<Notice> {
    Ok(Notice {
        id: row.get("id")?,
        at: time(row, "at")?,
        kind: row.get("kind")?,
        message: row.get("message_id")?,
        job: row.get("job_id")?,
        session: row.get("name")?,
        target: row.get("target")?,
        session_id: row.get("session_id")?,
        reason: row.get("reason")?,
        detail: row.get("detail")?,
    })
}

pub(super) fn of_message(db: &Connection, message: &MessageId) -> Result<Vec<Notice>> {
    all(db, &format!("{SELECT} WHERE m.id = ?1 ORDER BY n.id"), [message], convert)
}

/// Raises a notice about a message, unless the message already has one with the same kind, reason
/// and detail. A message that is itself a notice never gets one.
pub(super) fn raise(
    db: &Connection,
    message: &MessageId,
    kind: NoticeKind,
    reason: Option<Reason>,
    detail: Option<&str>,
) -> Result<()> {
    let sql = "INSERT INTO notices (message, at, kind, reason, detail, due)
               SELECT seq, ?2, ?3, ?4, ?5, ?2 + ?6 FROM messages
               WHERE id = ?1 AND origin ->> 'kind' != 'notice' AND NOT EXISTS
               (SELECT 1 FROM notices n
                WHERE message = seq AND kind = ?3 AND n.reason IS ?4 AND detail IS ?5)";
    if change(db, sql, params![message, now(), kind, reason, detail, GRACE_MS])? {
        NewEvent::new(EventKind::NoticeRaised, kind, reason).of_message(db, message)?;
    }
    Ok(())
}

/// Whether someone has just asked ackmux to interrupt this message's turn, or to answer a dialog in
/// that turn. A stalled turn does not count, because the health checks interrupt such a turn
/// unasked.
pub(super) fn was_ended_on_request(db: &Connection, message: &MessageId) -> Result<bool> {
    let sql = "SELECT 1 FROM messages m JOIN sessions s ON s.id = m.session
               JOIN events delivered ON delivered.message = m.id AND delivered.kind = 'message.delivered'
               JOIN events request ON request.seq > delivered.seq AND request.session_id = s.id
               WHERE m.id = ?1 AND request.at >= ?2 AND request.outcome != 'refused'
               AND (request.kind = 'turn.interrupt'
                    OR request.kind IN ('dialog.answer', 'dialog.dismiss') AND s.state != 'exited')
               AND NOT EXISTS (SELECT 1 FROM notices WHERE message = m.seq AND kind = 'stalled') LIMIT 1";
    Ok(one(db, sql, params![message, now() - REQUEST_TO_END_MS], |_| Ok(()))?.is_some())
}

/// Raises the notice for an interrupted turn. An interruption that someone asked for is no failure,
/// so its notice is never listed, and a person at this machine gets no notice at all. Any other
/// sender is still told, since that sender may be waiting for an answer.
pub(super) fn raise_interrupted(db: &Connection, message: &MessageId) -> Result<()> {
    if !was_ended_on_request(db, message)? {
        return raise(db, message, NoticeKind::TurnInterrupted, None, None);
    }
    let sql = "SELECT origin FROM messages WHERE id = ?1";
    let origin: Option<Origin> = one(db, sql, [message], |row| json(row, "origin"))?;
    if origin.as_ref().is_some_and(is_local_person) {
        return Ok(());
    }
    raise(db, message, NoticeKind::TurnInterrupted, None, None)?;
    let unlist =
        "UPDATE notices SET seen = 1 WHERE message = (SELECT seq FROM messages WHERE id = ?1)";
    change(db, unlist, [message]).map(drop)
}

/// Whether the sender is on this machine and is not an agent.
pub(super) fn is_local_person(origin: &Origin) -> bool {
    matches!(origin, Origin::Local { sender } if sender.as_ref().is_none_or(|sender| sender.session.is_none()))
}

/// Raises a notice about a session, unless the same notice is still unseen. A usage limit gets one
/// notice, however many sessions hit that limit. The kinds that `notify_on` asks for need no
/// attention, so they are sent but never listed.
pub(super) fn raise_for_session(
    db: &Connection,
    session: SessionId,
    kind: NoticeKind,
    detail: Option<&str>,
) -> Result<()> {
    let sql = "INSERT INTO notices (session, at, kind, detail, due, seen)
               SELECT ?1, ?2, ?3, ?4, ?2, ?3 IN ('blocked', 'finished') WHERE NOT EXISTS
               (SELECT 1 FROM notices JOIN sessions s ON s.id = session JOIN sessions me ON me.id = ?1
                WHERE NOT seen AND kind = ?3 AND detail IS ?4 AND (session = ?1 OR ?3 = 'limited'
                AND (at > ?2 - ?5 OR s.record ->> 'profile' = me.record ->> 'profile')))";
    if change(db, sql, params![session, now(), kind, detail, ONE_LIMIT_MS])? {
        NewEvent::new(EventKind::NoticeRaised, kind, None).of_session(db, session)?;
    }
    Ok(())
}

/// Marks a session's notices as seen, because they are out of date. Those not yet sent are still
/// sent.
pub(super) fn mark_stale(db: &Connection, session: SessionId) -> Result<()> {
    change(db, "UPDATE notices SET seen = 1 WHERE session = ?1 AND NOT seen", [session]).map(drop)
}

pub(super) fn dismiss(db: &Connection, message: &MessageId) -> Result<()> {
    let sql = "UPDATE notices SET seen = 1, due = NULL
               WHERE (NOT seen OR due NOT NULL) AND message = (SELECT seq FROM messages WHERE id = ?1)";
    change(db, sql, [message]).map(drop)
}

impl Store {
    pub fn was_ended_on_request(&self, message: &MessageId) -> Result<bool> {
        self.read(|db| was_ended_on_request(db, message))
    }

    /// Whether ackmux has interrupted a turn of this message's session since the message was
    /// delivered.
    pub fn was_interrupted_since_delivery(&self, message: &MessageId) -> Result<bool> {
        let sql = "SELECT 1 FROM events delivered JOIN events later ON later.seq > delivered.seq
                   WHERE delivered.message = ?1 AND delivered.kind = 'message.delivered'
                   AND later.session_id = delivered.session_id AND later.kind = 'turn.interrupt' LIMIT 1";
        self.read(|db| Ok(one(db, sql, [message], |_| Ok(()))?.is_some()))
    }

    pub fn raise_stuck(&self, message: &MessageId, reason: Reason) -> Result<()> {
        self.write(|tx| raise(tx, message, NoticeKind::Stuck, Some(reason), None))
    }

    pub fn raise_input_stuck(&self, message: &MessageId) -> Result<()> {
        self.write(|tx| raise(tx, message, NoticeKind::InputStuck, None, None))
    }

    pub fn raise_for_session(
        &self,
        session: SessionId,
        kind: NoticeKind,
        detail: Option<&str>,
    ) -> Result<()> {
        self.write(|tx| raise_for_session(tx, session, kind, detail))
    }

    /// Raises a `stalled` notice for each origin that is waiting for a turn of this session. With
    /// `queued`, also does so for each origin with a pending message. Returns false if nobody is
    /// waiting.
    pub fn raise_stalled(&self, session: SessionId, detail: &str, queued: bool) -> Result<bool> {
        let sql = "SELECT id, min(seq) FROM messages WHERE session = ?1
                   AND (turn = 'running' OR (?2 AND settled_at IS NULL AND reason IS NOT 'scheduled'))
                   GROUP BY origin";
        self.write(|tx| {
            let ids: Vec<MessageId> = all(tx, sql, params![session, queued], |row| row.get(0))?;
            ids.iter().try_for_each(|id| raise(tx, id, NoticeKind::Stalled, None, Some(detail)))?;
            Ok(!ids.is_empty())
        })
    }

    /// Marks these notices about sessions or jobs as seen.
    pub fn dismiss_session_notices(&self, ids: &[i64]) -> Result<()> {
        let sql = "UPDATE notices SET seen = 1
                   WHERE message IS NULL AND id IN (SELECT value FROM json_each(?1))";
        self.write(|tx| change(tx, sql, [Json(ids)]).map(drop))
    }

    /// Marks these messages' notices as seen, and cancels any not yet sent.
    pub fn dismiss_notices(&self, messages: &[MessageId]) -> Result<()> {
        self.write(|tx| messages.iter().try_for_each(|message| dismiss(tx, message)))
    }

    pub fn unseen_notices(&self) -> Result<Vec<Notice>> {
        self.read(|db| all(db, &format!("{SELECT} WHERE NOT seen ORDER BY n.id"), [], convert))
    }

    /// Makes every unsent notice due soon, whatever its retry time was.
    pub fn make_notices_due(&self) -> Result<()> {
        let sql = "UPDATE notices SET due = ?1 WHERE due > ?1";
        self.write(|tx| change(tx, sql, [now() + GRACE_MS]).map(drop))
    }

    pub fn next_notice_due(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT due FROM notices WHERE due IS NOT NULL ORDER BY due LIMIT 1";
        self.read(|db| one(db, sql, [], |row| row.get(0).map(|Time(due)| due)))
    }

    pub fn due_notices<C: DeserializeOwned>(&self) -> Result<Vec<DueNotice<C>>> {
        self.read(|db| {
            all(
                db,
                &format!("{SELECT} WHERE due <= ?1 ORDER BY due, n.id"),
                [now() + TOGETHER_MS],
                |row| {
                    Ok(DueNotice {
                        notice: convert(row)?,
                        origin: json(row, "origin")?,
                        tries: row.get("tries")?,
                        done: json(row, "done")?,
                    })
                },
            )
        })
    }

    /// Records which channels have carried a notice, and when to retry the others. `None` means
    /// never.
    pub fn reschedule_notice<C: Serialize>(
        &self,
        notice: &DueNotice<C>,
        retry: Option<Duration>,
    ) -> Result<()> {
        let sql = "UPDATE notices SET done = ?2, tries = ?3, due = ?4
                   WHERE id = ?1 AND due IS NOT NULL";
        let due = retry.map(|delay| now() + delay.as_millis() as i64);
        let values = params![notice.notice.id, Json(&notice.done), notice.tries, due];
        self.write(|tx| change(tx, sql, values).map(drop))
    }
}
