//! Whether a person has seen the last turn of each session.

use jiff::Timestamp;
use rusqlite::params;

use super::columns::{all, change};
use super::{Store, now};
use crate::model::{MessageId, Result, SessionId};

impl Store {
    /// Records the end of the turn that began at the given time, unless a later turn has ended.
    pub fn mark_finished(&self, id: SessionId, began_at: Timestamp, is_read: bool) -> Result<()> {
        let sql = "UPDATE sessions SET finished_at = ?2, finished_turn_began_at = ?3,
                   read_through = iif(?4, max(?3, coalesce(read_through, 0)), read_through)
                   WHERE id = ?1 AND coalesce(finished_turn_began_at, 0) < ?3";
        let values = params![id, now(), began_at.as_millisecond(), is_read];
        self.write(|tx| change(tx, sql, values).map(drop))
    }

    /// Records that a person has seen an idle session's last turn. A turn that is still running is
    /// not marked, so that its end will be.
    pub fn mark_read(&self, id: SessionId) -> Result<()> {
        let sql = "UPDATE sessions SET read_through = max(?2, coalesce(finished_turn_began_at, 0))
                   WHERE id = ?1 AND state = 'idle'";
        self.write(|tx| change(tx, sql, params![id, now()]).map(drop))
    }

    /// Records that a person has seen the turn that began at the given time, whatever the state is.
    pub fn mark_turn_read(&self, id: SessionId, began_at: Timestamp) -> Result<()> {
        let sql =
            "UPDATE sessions SET read_through = max(?2, coalesce(read_through, 0)) WHERE id = ?1";
        self.write(|tx| change(tx, sql, params![id, began_at.as_millisecond()]).map(drop))
    }

    /// Records that a person has read the reply to a message, which may be before the end of that
    /// turn has been recorded. If another message has been typed since, only the turns that began
    /// until this message's delivery count as read. Otherwise all turns until now do.
    pub fn mark_reply_read(&self, id: &MessageId) -> Result<()> {
        let sql = "UPDATE sessions SET read_through = max(coalesce(read_through, 0), iif(
                       EXISTS (SELECT 1 FROM messages later WHERE later.session = m.session AND later.seq != m.seq
                               AND later.attempts > 0 AND coalesce(later.settled_at, ?2) > m.settled_at),
                       m.settled_at, ?2))
                   FROM messages m WHERE m.id = ?1 AND sessions.id = m.session AND m.turn != 'running'";
        self.write(|tx| change(tx, sql, params![id, now()]).map(drop))
    }

    pub fn unread_sessions(&self) -> Result<Vec<SessionId>> {
        let sql = "SELECT id FROM sessions WHERE unread ORDER BY id";
        self.read(|db| all(db, sql, [], |row| row.get(0)))
    }
}
