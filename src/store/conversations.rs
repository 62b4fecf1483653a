//! The conversations that each session has been in. A trigger keeps their table current.

use std::path::PathBuf;

use jiff::Timestamp;

use super::Store;
use super::columns::{Time, all};
use super::messages::receipt;
use crate::model::{Receipt, Result, SessionId};

/// One conversation of one session.
#[derive(Debug, Clone)]
pub struct SessionConversation {
    pub session: SessionId,
    /// The session's name, as it is shown to a person.
    pub session_name: String,
    pub profile: String,
    /// Where the session's agent keeps its records.
    pub root: PathBuf,
    pub name: String,
    pub is_current: bool,
    /// When ackmux first found the session in the conversation, which can be after its first records.
    pub since: Timestamp,
    /// When the session left the conversation, or its agent exited.
    pub until: Option<Timestamp>,
}

impl Store {
    pub fn conversations(&self) -> Result<Vec<SessionConversation>> {
        let sql = "SELECT s.id, coalesce(s.record ->> '$.location.target', s.name), s.record ->> 'profile',
                   s.record ->> 'records' AS root, c.name, c.left_at IS NULL,
                   coalesce(c.left_at, iif(s.state = 'exited', s.state_since, NULL)), c.entered_at
                   FROM conversations c JOIN sessions s ON s.id = c.session
                   WHERE root NOT NULL ORDER BY s.id";
        self.read(|db| {
            all(db, sql, [], |row| {
                Ok(SessionConversation {
                    session: row.get(0)?,
                    session_name: row.get(1)?,
                    profile: row.get(2)?,
                    root: row.get::<_, String>(3)?.into(),
                    name: row.get(4)?,
                    is_current: row.get(5)?,
                    since: row.get::<_, Time>(7)?.0,
                    until: row.get::<_, Option<Time>>(6)?.map(|time| time.0),
                })
            })
        })
    }

    /// The receipt of the message that this transcript record proves, without the reply.
    pub fn receipt_of_record(&self, record: &str) -> Result<Option<Receipt>> {
        let id = self.message_proven_by(record)?;
        let receipt = id.map(|id| self.read(|db| receipt(db, &id))).transpose()?;
        Ok(receipt.map(|receipt| Receipt { reply: None, ..receipt }))
    }
}
