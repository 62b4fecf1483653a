//! Transactions for the sources of messages, such as chat and tickets. A source changes its own
//! rows and enqueues its messages in one transaction, so that a crash neither loses nor doubles a
//! message.

use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, all, change, json, one};
use super::{NewEvent, Store, intake, messages, named_sessions, notices};
use crate::model::{
    MAX_PENDING_BYTES, Message, MessageId, NamedSession, Notice, Receipt, Result, SessionId,
};

/// A transaction on the rows of one project, such as one repository or one chat service.
pub struct SourceTx<'a> {
    pub(super) db: &'a Connection,
    pub(super) project: &'a str,
}

impl Store {
    pub fn source_tx<T>(
        &self,
        project: &str,
        work: impl FnOnce(&SourceTx) -> Result<T>,
    ) -> Result<T> {
        self.write(|db| work(&SourceTx { db, project }))
    }

    /// Like `source_tx`, for work that only reads.
    pub fn read_source<T>(
        &self,
        project: &str,
        work: impl FnOnce(&SourceTx) -> Result<T>,
    ) -> Result<T> {
        self.read(|db| work(&SourceTx { db, project }))
    }
}

impl SourceTx<'_> {
    pub fn saved_state<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let sql = "SELECT memo FROM memos WHERE project = ?1 AND key = ?2";
        one(self.db, sql, [self.project, key], |row| json(row, "memo"))
    }

    /// The saved values whose key begins with `prefix`, oldest first. They are kept in the table
    /// `memos`.
    pub fn saved_states<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>> {
        let sql = "SELECT key, memo FROM memos WHERE project = ?1 AND instr(key, ?2) = 1
                   ORDER BY rowid";
        all(self.db, sql, [self.project, prefix], |row| Ok((row.get(0)?, json(row, "memo")?)))
    }

    pub fn save_state(&self, key: &str, value: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO memos VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET memo = ?3 WHERE memo != ?3";
        change(self.db, sql, params![self.project, key, Json(value)]).map(drop)
    }

    pub fn delete_state(&self, key: &str) -> Result<()> {
        let sql = "DELETE FROM memos WHERE project = ?1 AND key = ?2";
        change(self.db, sql, [self.project, key]).map(drop)
    }

    pub fn log(&self, name: &str, new_event: &NewEvent) -> Result<()> {
        new_event.of_name(self.db, Some(name))
    }

    pub fn named_session(&self, name: &str) -> Result<Option<NamedSession>> {
        named_sessions::get(self.db, name)
    }

    /// Returns the name of a named session, or `None` for any other session.
    pub fn name_of(&self, session: SessionId) -> Result<Option<String>> {
        one(self.db, "SELECT name FROM charters WHERE session = ?1", [session], |row| row.get(0))
    }

    pub fn enqueue(&self, message: &Message) -> Result<MessageId> {
        intake::admit(self.db, message, MAX_PENDING_BYTES)
    }

    pub fn receipt(&self, id: &MessageId) -> Result<Receipt> {
        messages::receipt(self.db, id)
    }

    pub fn notices(&self, id: &MessageId) -> Result<Vec<Notice>> {
        notices::of_message(self.db, id)
    }

    pub fn dismiss_notices(&self, id: &MessageId) -> Result<()> {
        notices::dismiss(self.db, id)
    }
}
