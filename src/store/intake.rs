//! Stores new messages, after checking for repeated ids and keys and for the limits.

use rusqlite::{Connection, params};
use sha2::{Digest, Sha256};

use super::columns::{Json, change, one};
use super::messages::receipt;
use super::{NewEvent, Store, now};
use super::{attachments, resends};
use crate::model::{
    AttachedFile, ErrorKind, EventKind, MAX_PENDING_BYTES, MAX_PENDING_MESSAGES, Message,
    MessageId, MessageState, Reason, Receipt, Result, SessionId, key,
};

/// Selects the message with key ?3 in the pane of session ?2, unless that message has failed or was
/// cancelled. The match is by pane, so a key still holds after the agent or its profile has
/// changed.
const KEYED: &str = "messages m JOIN sessions t ON t.id = m.session JOIN sessions s ON s.id = ?2
    WHERE m.key = ?3 AND m.state NOT IN ('failed', 'cancelled') AND t.pane = s.pane
    AND t.record ->> '$.pane.server_pid' = s.record ->> '$.pane.server_pid'
    AND t.record ->> '$.pane.server_start' = s.record ->> '$.pane.server_start'";

impl Store {
    /// The message that holds this key in the session's pane, unless that message has failed or was
    /// cancelled.
    pub fn message_with_key(&self, session: SessionId, key: &str) -> Result<Option<MessageId>> {
        let sql = format!("SELECT m.id FROM {KEYED} LIMIT ?1");
        self.read(|db| one(db, &sql, params![1, session, key], |row| row.get(0)))
    }

    /// Stores all of the messages or none. For a repeated id or key, returns the first message's
    /// receipt.
    pub fn enqueue(&self, messages: &[Message]) -> Result<Vec<Receipt>> {
        self.write(|tx| {
            let store = |message| {
                let id = admit(tx, message, MAX_PENDING_BYTES)?;
                receipt(tx, &id)
            };
            messages.iter().map(store).collect()
        })
    }
}

/// Stores one message and returns its id, or the id of the earlier message that it repeats.
pub(super) fn admit(db: &Connection, message: &Message, max_bytes: i64) -> Result<MessageId> {
    let digest = Sha256::digest(&message.text).to_vec();
    if let Some(first) = repeat_of(db, message, &digest)? {
        return Ok(first);
    }
    let bytes = message.text.len() as i64;
    let attached: usize = message.files.iter().map(|file| file.content.len()).sum();
    check_limits(db, message, bytes + attached as i64, max_bytes)?;
    let reason = message.due_at.map(|_| Reason::Scheduled);
    let sql = "INSERT INTO messages (id, session, digest, bytes, key, manner, origin, changes,
                                     warnings, created_at, expires_at, state, reason, due_at, attachments)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, 'queued', ?12, ?13, ?14)";
    let values = params![
        message.id,
        message.session,
        digest,
        bytes,
        message.key,
        Json(message.options),
        Json(&message.origin),
        Json(&message.changes),
        Json(&message.warnings),
        now(),
        message.expires_at.as_millisecond(),
        reason,
        message.due_at.map(|at| at.as_millisecond()),
        Json(AttachedFile::describe_all(&message.files)),
    ];
    change(db, sql, values)?;
    let seq = db.last_insert_rowid();
    change(db, "INSERT INTO texts VALUES (?1, ?2)", params![seq, message.text])?;
    attachments::add(db, seq, &message.files)?;
    if message.due_at.is_none() {
        queue_for_other_host(db, seq, message.session)?;
    }
    NewEvent::new(EventKind::Queued, MessageState::Queued, reason).of_message(db, &message.id)?;
    if let Some(original) = message.key.as_deref().and_then(key::original) {
        resends::share_result(db, &original)?;
    }
    Ok(message.id.clone())
}

/// Queues the message for sending over the fleet, if its session is on another host.
pub(super) fn queue_for_other_host(db: &Connection, seq: i64, session: SessionId) -> Result<()> {
    let sql = "INSERT INTO letters (message, host) SELECT ?1, host FROM sessions WHERE id = ?2 AND host NOT NULL";
    change(db, sql, params![seq, session]).map(drop)
}

/// The earlier message with the same id or key. It is an error if that message has other text or
/// other files.
fn repeat_of(db: &Connection, message: &Message, digest: &[u8]) -> Result<Option<MessageId>> {
    let sql = &format!(
        "SELECT id, digest = ?4 FROM messages WHERE id = ?1
         UNION ALL SELECT m.id, m.digest = ?4 FROM {KEYED} LIMIT 1"
    );
    let values = params![message.id, message.session, message.key, digest];
    match one(db, sql, values, |row| Ok((row.get(0)?, row.get(1)?)))? {
        Some((first, true)) if has_same_files(db, &first, message)? => Ok(Some(first)),
        Some((first, has_same_text)) => Err(ErrorKind::Refused
            .because(format!(
                "that key belongs to message {first}, which has other {}",
                if has_same_text { "files" } else { "text" }
            ))
            .hint(format!("use another key; `ackmux status {first}` shows that message"))),
        None => Ok(None),
    }
}

fn has_same_files(db: &Connection, first: &MessageId, message: &Message) -> Result<bool> {
    let stored = attachments::files(db, first)?;
    Ok(stored.iter().map(|file| &file.content).eq(message.files.iter().map(|file| &file.content)))
}

fn check_limits(db: &Connection, message: &Message, bytes: i64, max_bytes: i64) -> Result<()> {
    let sql = "SELECT count(*) FILTER (WHERE session = ?1), coalesce(sum(bytes), 0)
               + (SELECT coalesce(sum(length(content)), 0) FROM attached_files WHERE message IN
                  (SELECT seq FROM messages INDEXED BY messages_pending WHERE settled_at IS NULL))
               FROM messages INDEXED BY messages_pending WHERE settled_at IS NULL";
    let totals = one(db, sql, [message.session], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let (count, held): (u32, i64) = totals.unwrap_or_default();
    let cause = if count >= MAX_PENDING_MESSAGES {
        "this session already has 1,000 pending messages, which is the limit"
    } else if held + bytes > max_bytes {
        "pending messages would exceed the store's limit of 1 GiB"
    } else {
        return Ok(());
    };
    Err(ErrorKind::Limit
        .because(cause)
        .hint("`ackmux queue` shows what the messages are waiting for, and `ackmux cancel ID` takes one back"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Reason, Verdict};
    use crate::store::tests::store;

    #[test]
    fn a_key_is_free_again_once_its_message_has_failed() {
        let (_dir, store, message) = store();
        let send = |text| store.enqueue(&[message(text, Some("k"))]).map(|r| r[0].id.clone());
        let first = send("one").unwrap();
        assert_eq!(send("one").unwrap(), first);
        assert_eq!(send("two").unwrap_err().kind, ErrorKind::Refused);
        store.set_verdict(&first, Verdict::Failed(Reason::Expired)).unwrap();
        assert_ne!(send("two").unwrap(), first);
    }

    #[test]
    fn a_batch_that_passes_the_count_limit_stores_nothing() {
        let (_dir, store, message) = store();
        let batch: Vec<_> = (0..=MAX_PENDING_MESSAGES).map(|_| message("x", None)).collect();
        assert_eq!(store.enqueue(&batch).unwrap_err().kind, ErrorKind::Limit);
        assert_eq!(store.outstanding().unwrap(), []);
        assert!(store.enqueue(&batch[1..]).is_ok());
    }

    #[test]
    fn only_pending_text_counts_towards_the_byte_limit() {
        let (_dir, store, message) = store();
        let send = |text| store.write(|tx| admit(tx, &message(text, None), 10));
        let first = send("123456").unwrap();
        assert_eq!(send("12345").unwrap_err().kind, ErrorKind::Limit);
        store.cancel(&first).unwrap();
        assert!(send("1234567890").is_ok());
    }

    #[test]
    fn pruning_keeps_what_is_pending() {
        let (_dir, store, message) = store();
        let both = store.enqueue(&[message("a", None), message("b", None)]).unwrap();
        store.cancel(&both[0].id).unwrap();
        store.prune(jiff::Timestamp::MAX).unwrap();
        assert_eq!(store.receipt(&both[0].id).unwrap_err().kind, ErrorKind::NotFound);
        assert_eq!(store.message(&both[1].id).unwrap().text, "b");
    }
}
