//! Reads messages and their receipts.

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Row, params};

use super::columns::{Time, all, json, one, time};
use super::{Store, now};
use crate::model::{
    Attachment, AttachmentForm, Error, ErrorKind, Message, MessageId, MessageState, PaneStatus,
    Reason, Receipt, Result, SendOptions, SessionId, WaitFacts, WaitStatus, key,
};

const RECEIPTS: &str = "SELECT m.*, s.name, s.pane, s.waiting, s.dialog, r.text AS reply,
    s.state AS session_state, s.state_since,
    (SELECT charter FROM charters WHERE session = s.id) AS charter, s.host, l.taken, l.scene,
    s.record -> 'location' AS location
    FROM messages m JOIN sessions s ON s.id = m.session LEFT JOIN replies r ON r.message = m.seq
    LEFT JOIN letters l ON l.message = m.seq";

/// One of a session's latest messages.
pub struct RecentRow {
    pub receipt: Receipt,
    /// The first characters of the text.
    pub start: String,
    /// The key of the transcript's record that proves the delivery.
    pub record: Option<String>,
}

/// The message that a session's delivery task should work on next.
#[derive(Debug, Clone, PartialEq)]
pub struct NextMessage {
    pub id: MessageId,
    pub queued: bool,
    /// The sender has asked to cancel the message.
    pub cancel: bool,
    /// When the first of the session's queued messages expires.
    pub next_expiry: Option<Timestamp>,
}

/// The reason and the pane's status for a message whose session is on this host.
fn local_status(row: &Row, state: MessageState) -> rusqlite::Result<(Option<Reason>, PaneStatus)> {
    let options: SendOptions = json(row, "manner")?;
    let facts = WaitFacts {
        state,
        reason: row.get("reason")?,
        turn: row.get("turn")?,
        may_dismiss_dialog: options.dismiss_dialog && !row.get::<_, bool>("dismissed")?,
        queue_reason: row.get("waiting")?,
        session_state: row.get("session_state")?,
        session_state_age: SignedDuration::from_millis(now() - row.get::<_, i64>("state_since")?),
        session_dialog: json(row, "dialog")?,
        named_session: json(row, "charter")?,
    };
    let WaitStatus { reason, dialog, needs_person } = facts.status();
    Ok((reason, PaneStatus { pane: row.get("pane")?, dialog, needs_person }))
}

fn convert(row: &Row) -> rusqlite::Result<Receipt> {
    let state: MessageState = row.get("state")?;
    let mut attachments: Vec<Attachment> = json(row, "attachments")?;
    if state == MessageState::Delivered {
        // No form is stored after `submit`, for example. Only a picture can arrive in another way
        // than as its path.
        for file in &mut attachments {
            let form = if file.is_picture { AttachmentForm::Unknown } else { AttachmentForm::Path };
            file.arrived_as.get_or_insert(form);
        }
    }
    // `taken` is NULL unless the message is for another host, and its time has come.
    let (reason, PaneStatus { pane, dialog, needs_person }) = match row.get("taken")? {
        None if row.get::<_, Option<Reason>>("reason")? == Some(Reason::Scheduled) => {
            // The placeholder of a session on another host has no pane.
            let pane = row.get("pane").ok();
            (Some(Reason::Scheduled), PaneStatus { pane, ..PaneStatus::default() })
        }
        None if row.get::<_, Option<String>>("host")?.is_some() => {
            (row.get("reason")?, PaneStatus::default())
        }
        None => local_status(row, state)?,
        Some(false) if state.is_pending() => (Some(Reason::Remote), PaneStatus::default()),
        Some(_) => (row.get("reason")?, json::<Option<_>>(row, "scene")?.unwrap_or_default()),
    };
    Ok(Receipt {
        id: row.get("id")?,
        session: row.get("name")?,
        session_id: row.get("session")?,
        host: row.get("host")?,
        pane,
        location: json(row, "location")?,
        state,
        proof: row.get("proof")?,
        reason,
        turn: row.get("turn")?,
        reply: row.get("reply")?,
        needs_person,
        dialog,
        changes: json(row, "changes")?,
        warnings: json(row, "warnings")?,
        attempts: row.get("attempts")?,
        key: row.get::<_, Option<String>>("key")?.map(|key| key::without_owner(&key).to_owned()),
        bytes: row.get("bytes")?,
        created_at: time(row, "created_at")?,
        expires_at: time(row, "expires_at")?,
        settled_at: row.get::<_, Option<Time>>("settled_at")?.map(|time| time.0),
        due_at: row.get::<_, Option<Time>>("due_at")?.map(|time| time.0),
        attachments,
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

/// SQL that finds a twin of message ?1 that meets `condition`. A twin is a message with the same
/// text, sent to another session whose transcript record could be mistaken for this message's.
fn same_text_messages(conversation: &str, condition: &str) -> String {
    format!(
        "SELECT 1 FROM messages m JOIN sessions s ON s.id = m.session
         JOIN messages twin ON twin.digest = m.digest JOIN sessions t ON t.id = twin.session
         WHERE m.id = ?1 AND t.id != s.id AND {condition}
         AND s.record ->> 'records' = t.record ->> 'records'
         AND coalesce(twin.conversation = {conversation}, s.record ->> 'folder' = t.record ->> 'folder')
         LIMIT 1"
    )
}

pub(super) fn has_same_text_in_flight(
    db: &Connection,
    id: &MessageId,
    conversation: Option<&str>,
) -> Result<bool> {
    // A twin that is stuck in its input box claims no record until it has left the box, unless its
    // agent names the conversation.
    let moving = "twin.settled_at IS NULL AND twin.state != 'queued'
                  AND (twin.state = 'accepted' OR twin.conversation = ?2
                  OR coalesce(twin.reason, 'no_record') = 'no_record')";
    let sql = same_text_messages("?2", moving);
    Ok(one(db, &sql, params![id, conversation], |_| Ok(()))?.is_some())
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

    /// A session's latest messages, newest first, each with the first 200 characters of its text.
    /// The receipts have no replies.
    pub fn recent(&self, session: SessionId, most: u32) -> Result<Vec<RecentRow>> {
        self.recent_rows("m.session = ?1 ORDER BY m.seq DESC LIMIT ?2", session, most)
    }

    /// Like `recent`, and also up to `most` earlier messages that have a notice which nobody has seen.
    pub fn recent_and_noticed(&self, session: SessionId, most: u32) -> Result<Vec<RecentRow>> {
        let selection = "m.seq IN (
            SELECT * FROM (SELECT seq FROM messages WHERE session = ?1 ORDER BY seq DESC LIMIT ?2)
            UNION SELECT * FROM (SELECT seq FROM notices CROSS JOIN messages ON seq = message
                                 WHERE NOT seen AND messages.session = ?1 ORDER BY seq DESC LIMIT ?2))
            ORDER BY m.seq DESC";
        self.recent_rows(selection, session, most)
    }

    fn recent_rows(
        &self,
        selection: &str,
        session: SessionId,
        most: u32,
    ) -> Result<Vec<RecentRow>> {
        let sql = RECEIPTS.replacen(
            "m.*,",
            "m.*, (SELECT substr(text, 1, 200) FROM texts WHERE message = m.seq) AS start,",
            1,
        );
        let sql = format!("{sql} WHERE {selection}");
        self.read(|db| {
            all(db, &sql, params![session, most], |row| {
                let receipt = Receipt { reply: None, ..convert(row)? };
                Ok(RecentRow { receipt, start: row.get("start")?, record: row.get("record")? })
            })
        })
    }

    pub fn count_messages_by_state(&self) -> Result<Vec<(MessageState, u32)>> {
        let sql = "SELECT state, count FROM state_counts WHERE of_table = 'messages'";
        self.read(|db| all(db, sql, [], |row| Ok((row.get(0)?, row.get(1)?))))
    }

    /// When the oldest message with no verdict entered its queue.
    pub fn oldest_pending(&self) -> Result<Option<Timestamp>> {
        let sql =
            "SELECT coalesce(due_at, created_at) AS at FROM messages INDEXED BY messages_pending
                   WHERE settled_at IS NULL AND reason IS NOT 'scheduled' ORDER BY at LIMIT 1";
        self.read(|db| one(db, sql, [], |row| time(row, "at")))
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
                options: json(row, "manner")?,
                key: row.get("key")?,
                origin: json(row, "origin")?,
                expires_at: time(row, "expires_at")?,
                due_at: None,
                files: Vec::new(),
            })
        };
        self.read(|db| one(db, sql, [id], convert))?.ok_or_else(|| not_found(id))
    }

    /// The message in flight, if there is one. Otherwise the first steering message, if `steer` is
    /// set. Otherwise the first queued message.
    pub fn next_message(&self, session: SessionId, steer: bool) -> Result<Option<NextMessage>> {
        let sql = "SELECT id, cancel, min(expires_at) FILTER (WHERE state = 'queued') OVER (),
                   state = 'queued'
                   FROM messages INDEXED BY messages_pending
                   WHERE session = ?1 AND settled_at IS NULL AND state != 'accepted'
                   AND reason IS NOT 'scheduled'
                   ORDER BY state != 'sending', NOT (?2 AND manner ->> 'steer'),
                            coalesce(queued_after, seq), due_at, seq LIMIT 1";
        self.read(|db| {
            one(db, sql, params![session, steer], |row| {
                Ok(NextMessage {
                    id: row.get(0)?,
                    queued: row.get(3)?,
                    cancel: row.get(1)?,
                    next_expiry: row.get::<_, Option<Time>>(2)?.map(|time| time.0),
                })
            })
        })
    }

    /// The first queued message that may still dismiss a dialog.
    pub fn message_that_may_dismiss(&self, session: SessionId) -> Result<Option<MessageId>> {
        let sql = "SELECT id FROM messages INDEXED BY messages_pending
                   WHERE session = ?1 AND settled_at IS NULL AND state = 'queued'
                   AND reason IS NOT 'scheduled' AND manner ->> 'dismiss_dialog' AND NOT dismissed ORDER BY seq LIMIT 1";
        self.read(|db| one(db, sql, [session], |row| row.get(0)))
    }

    /// Whether the same text is on its way to another session whose record could be mistaken for
    /// this message's. `conversation` is where this message's record is expected.
    pub fn has_same_text_in_flight(
        &self,
        id: &MessageId,
        conversation: Option<&str>,
    ) -> Result<bool> {
        self.read(|db| has_same_text_in_flight(db, id, conversation))
    }

    /// Whether the same text has been pasted into such a session, and was still pending when this
    /// message got its verdict, or was sent later.
    pub fn has_later_same_text(&self, id: &MessageId) -> Result<bool> {
        let condition =
            "twin.attempts > 0 AND (twin.settled_at IS NULL OR twin.settled_at >= m.settled_at)";
        let sql = same_text_messages("m.conversation", condition);
        self.read(|db| Ok(one(db, &sql, [id], |_| Ok(()))?.is_some()))
    }

    /// The session's latest pasted message, if that message ended `unknown` and has not been
    /// cancelled.
    pub fn last_unknown(&self, session: SessionId) -> Result<Option<Receipt>> {
        let sql = format!(
            "{RECEIPTS} WHERE m.state = 'unknown' AND NOT m.cancel AND m.seq =
             (SELECT seq FROM messages WHERE session = ?1 AND attempts > 0 ORDER BY seq DESC LIMIT 1)"
        );
        self.read(|db| one(db, &sql, [session], convert))
    }

    pub fn has_delivered_since(&self, session: SessionId, time: Timestamp) -> Result<bool> {
        let sql = "SELECT 1 FROM messages WHERE session = ?1 AND state = 'delivered'
                   AND settled_at >= ?2 LIMIT 1";
        self.read(|db| {
            Ok(one(db, sql, params![session, time.as_millisecond()], |_| Ok(()))?.is_some())
        })
    }

    /// The message that has already claimed this transcript record as its proof.
    pub fn message_proven_by(&self, record: &str) -> Result<Option<MessageId>> {
        let sql = "SELECT id FROM messages WHERE record = ?1";
        self.read(|db| one(db, sql, [record], |row| row.get(0)))
    }
}
