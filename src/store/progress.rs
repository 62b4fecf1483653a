//! Moves a message from state to state. Each move is one transaction, which includes the move's
//! event and notice.

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, all, change, json, one};
use super::messages::{has_same_text_in_flight, receipt};
use super::named_sessions::is_named;
use super::{NewEvent, Store, attachments, hosts, notices, now, remote_messages, resends};
use crate::model::{
    AttachmentForm, EventKind, MessageId, MessageState, NoticeKind, Proof, Reason, Receipt, Result,
    SessionId, TextChange, Turn, Verdict,
};

/// The state of a delivery that has no verdict yet, as `Store::advance` saves it.
pub struct DeliveryStep<'a, P> {
    /// Whether any of the text may be in the pane.
    pub in_flight: bool,
    pub conversation: Option<&'a str>,
    pub attempts: u32,
    pub dismissed: bool,
    pub reason: Option<Reason>,
    pub progress: &'a P,
    pub changes: &'a [TextChange],
    pub new_event: Option<NewEvent>,
}

/// A message for which the transcript is still being read, for its record or the end of its turn.
pub struct Followed {
    pub id: MessageId,
    pub state: MessageState,
    pub record: Option<String>,
}

impl Store {
    /// Saves a step of a delivery. Returns false, and writes nothing, if the message has been
    /// cancelled or has expired. Does the same if the step would paste the text while the same text
    /// is on its way to a session whose record could be mistaken for this message's.
    pub fn advance<P: Serialize>(&self, id: &MessageId, step: &DeliveryStep<P>) -> Result<bool> {
        let sql = "UPDATE messages SET state = iif(?2, 'sending', 'queued'), followed = ?2,
                   attempts = ?3, reason = ?4, progress = ?5, changes = ?6, dismissed = ?7,
                   conversation = ?8
                   WHERE id = ?1 AND state IN ('queued', 'sending')";
        let others = "UPDATE sessions SET waiting = ?2
                      WHERE id = (SELECT session FROM messages WHERE id = ?1)";
        let (progress, changes) = (Json(step.progress), Json(step.changes));
        let values = params![
            id,
            step.in_flight,
            step.attempts,
            step.reason,
            progress,
            changes,
            step.dismissed,
            step.conversation
        ];
        self.write(|tx| {
            let begins = step.in_flight && receipt(tx, id)?.state == MessageState::Queued;
            let held = begins && has_same_text_in_flight(tx, id, step.conversation)?;
            let advanced = !held && change(tx, sql, values)?;
            if advanced && (step.in_flight || step.dismissed) {
                change(tx, others, params![id, step.reason.unwrap_or(Reason::Busy)])?;
            }
            if let Some(new_event) = step.new_event.as_ref().filter(|_| advanced) {
                new_event.of_message(tx, id)?;
            }
            Ok(advanced)
        })
    }

    pub fn progress<P: DeserializeOwned>(&self, id: &MessageId) -> Result<Option<P>> {
        let sql = "SELECT progress FROM messages WHERE id = ?1";
        self.read(|db| Ok(one(db, sql, [id], |row| json(row, "progress"))?.flatten()))
    }

    pub fn set_progress_of_unknown<P: Serialize>(
        &self,
        id: &MessageId,
        progress: &P,
    ) -> Result<()> {
        let sql = "UPDATE messages SET progress = ?2 WHERE id = ?1 AND state = 'unknown'";
        self.write(|tx| change(tx, sql, params![id, Json(progress)]).map(drop))
    }

    pub fn followed(&self, session: SessionId) -> Result<Vec<Followed>> {
        let sql = "SELECT id, state, record FROM messages INDEXED BY messages_followed
                   WHERE session = ?1 AND followed ORDER BY seq";
        self.read(|db| {
            all(db, sql, [session], |row| {
                let (id, state, record) = (row.get(0)?, row.get(1)?, row.get(2)?);
                Ok(Followed { id, state, record })
            })
        })
    }

    pub fn accept(&self, id: &MessageId) -> Result<()> {
        let sql = "UPDATE messages SET state = 'accepted', reason = 'busy'
                   WHERE id = ?1 AND state = 'sending'";
        self.write(|tx| {
            if change(tx, sql, [id])? {
                let state = MessageState::Accepted;
                NewEvent::new(EventKind::Accepted, state, None).of_message(tx, id)?;
            }
            Ok(())
        })
    }

    /// Sets a verdict that no transcript record backs. The transcript is still read for a late
    /// record of an `unknown` message.
    pub fn set_verdict(&self, id: &MessageId, verdict: Verdict) -> Result<()> {
        self.write(|tx| set_verdict(tx, id, verdict).and_then(|_| resends::share_result(tx, id)))
    }

    /// Marks a message as delivered with the screen as its proof.
    pub fn mark_delivered_by_screen(
        &self,
        id: &MessageId,
        attachment_forms: &[AttachmentForm],
    ) -> Result<()> {
        self.write(|tx| {
            if set_verdict(tx, id, Verdict::Delivered(Proof::Screen))? {
                attachments::set_forms(tx, id, attachment_forms)?;
            }
            resends::share_result(tx, id)
        })
    }

    /// Marks a message as delivered, even one that was `unknown`, and claims `record` as its proof.
    pub fn mark_delivered(
        &self,
        id: &MessageId,
        record: &str,
        conversation: &str,
        pasted_at: Timestamp,
        altered: bool,
        attachment_forms: &[AttachmentForm],
    ) -> Result<()> {
        let claim = "UPDATE messages SET record = ?2, turn = 'running', followed = 1,
                     changes = iif(?3, json_insert(changes, '$[#]', 'altered_by_agent'), changes)
                     WHERE id = ?1";
        let note = "UPDATE sessions SET conversation = ?2
                    WHERE id = (SELECT session FROM messages WHERE id = ?1)";
        // The agent may have recorded its answer before the proof has named the conversation.
        let backdate =
            "UPDATE conversations SET entered_at = ?3 WHERE name = ?2 AND entered_at > ?3
                        AND session = (SELECT session FROM messages WHERE id = ?1)";
        self.write(|tx| {
            if set_verdict(tx, id, Verdict::Delivered(Proof::Transcript))? {
                change(tx, claim, params![id, record, altered])?;
                change(tx, note, params![id, conversation])?;
                change(tx, backdate, params![id, conversation, pasted_at.as_millisecond()])?;
                attachments::set_forms(tx, id, attachment_forms)?;
            }
            resends::share_result(tx, id)
        })
    }

    pub fn end_turn(&self, id: &MessageId, turn: Turn, reply: Option<&str>) -> Result<()> {
        self.write(|tx| end_turn(tx, id, turn, reply))
    }

    /// Stops looking for a late record of an unknown message.
    pub fn unfollow(&self, id: &MessageId) -> Result<()> {
        let sql = "UPDATE messages SET followed = 0 WHERE id = ?1";
        self.write(|tx| change(tx, sql, [id]).map(drop))
    }

    /// Fails the session's queued messages that expire at or before `time`.
    pub fn fail_queued(&self, session: SessionId, time: Timestamp, reason: Reason) -> Result<()> {
        self.write(|tx| fail_queued(tx, session, time, reason))
    }

    /// Fails the whole queue of an agent that has exited. All messages fail in one transaction, so
    /// that a sender's notices go out together. A named session keeps its queue, and so does a
    /// session on another host.
    pub fn fail_queue_after_exit(&self, session: SessionId) -> Result<()> {
        self.write(|tx| match is_named(tx, session)? || hosts::address(tx, session)?.is_some() {
            true => Ok(()),
            false => fail_queued(tx, session, Timestamp::MAX, Reason::AgentExited),
        })
    }

    /// Cancels a queued message at once. Other messages are only flagged:
    /// - a message in flight, so that its delivery withdraws the text;
    /// - an `unknown` message, so that the check for stuck input never submits its text;
    /// - a message that may have left for another host, so that the other host decides.
    pub fn cancel(&self, id: &MessageId) -> Result<Receipt> {
        self.write(|tx| cancel(tx, id).and_then(|()| receipt(tx, id)))
    }
}

pub(super) fn cancel(db: &Connection, id: &MessageId) -> Result<()> {
    let flag = || change(db, "UPDATE messages SET cancel = 1 WHERE id = ?1 AND NOT cancel", [id]);
    match receipt(db, id)?.state {
        MessageState::Queued if !remote_messages::is_posted(db, id)? => {
            set_verdict(db, id, Verdict::Cancelled).map(drop)
        }
        MessageState::Queued | MessageState::Sending | MessageState::Unknown if flag()? => {
            remote_messages::make_due(db, id)
        }
        _ => Ok(()),
    }
}

pub(super) fn end_turn(
    db: &Connection,
    id: &MessageId,
    turn: Turn,
    reply: Option<&str>,
) -> Result<()> {
    let sql = "UPDATE messages SET turn = ?2, followed = 0, progress = NULL
               WHERE id = ?1 AND turn = 'running'";
    let keep = "INSERT INTO replies SELECT seq, ?2 FROM messages WHERE id = ?1 AND ?2 NOT NULL";
    if !change(db, sql, params![id, turn])? {
        return Ok(());
    }
    change(db, keep, params![id, reply])?;
    NewEvent::new(EventKind::TurnEnded, turn, None).of_message(db, id)?;
    notices::dismiss(db, id)?;
    resends::share_result(db, id)?;
    match turn {
        Turn::Interrupted => notices::raise_interrupted(db, id),
        Turn::Error => notices::raise(db, id, NoticeKind::TurnError, None, None),
        Turn::Running | Turn::Completed | Turn::Unknown => Ok(()),
    }
}

/// A message that waits for its time fails only if its session is gone for good.
pub(super) fn fail_queued(
    db: &Connection,
    session: SessionId,
    time: Timestamp,
    reason: Reason,
) -> Result<()> {
    let sql = "SELECT id FROM messages INDEXED BY messages_pending WHERE session = ?1
               AND settled_at IS NULL AND state = 'queued' AND expires_at <= ?2
               AND (reason IS NOT 'scheduled' OR ?3 = 'agent_exited')";
    for id in all(db, sql, params![session, time.as_millisecond(), reason], |row| row.get(0))? {
        set_verdict(db, &id, Verdict::Failed(reason))?;
    }
    Ok(())
}

/// Sets a message's verdict, and returns whether the message changed. A verdict is final, except
/// that a late record can turn `unknown` into `delivered`.
pub(super) fn set_verdict(db: &Connection, id: &MessageId, verdict: Verdict) -> Result<bool> {
    let (kind, proof, notice) = match verdict {
        Verdict::Delivered(proof) => (EventKind::Delivered, Some(proof), None),
        Verdict::Failed(_) => (EventKind::Failed, None, Some(NoticeKind::Failed)),
        Verdict::Unknown(_) => (EventKind::Unknown, None, Some(NoticeKind::Unknown)),
        Verdict::Cancelled => (EventKind::Cancelled, None, None),
    };
    let sql = "UPDATE messages SET state = ?2, reason = ?3, proof = ?4, settled_at = ?5,
               followed = followed AND ?2 = 'unknown'
               WHERE id = ?1 AND (settled_at IS NULL OR (state = 'unknown' AND ?2 = 'delivered'))";
    let (state, reason) = (verdict.state(), verdict.reason());
    if !change(db, sql, params![id, state, reason, proof, now()])? {
        return Ok(false);
    }
    NewEvent::new(kind, state, reason).of_message(db, id)?;
    // The verdict makes any earlier notices about the message out of date.
    notices::dismiss(db, id)?;
    if let Some(notice) = notice {
        notices::raise(db, id, notice, reason, None)?;
    }
    Ok(true)
}
