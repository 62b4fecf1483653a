//! What any source does with the store, in one transaction with its own rows.

use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, all, change, json, one};
use super::{Happening, Store, charters, intake, messages, notices};
use crate::model::{Charter, MAX_PENDING_BYTES, Message, MessageId, Notice, Receipt, Result};

/// One project's part of the store, inside a transaction.
pub struct Docket<'a> {
    pub(super) db: &'a Connection,
    pub(super) project: &'a str,
}

impl Store {
    pub fn docket<T>(&self, project: &str, work: impl FnOnce(&Docket) -> Result<T>) -> Result<T> {
        self.write(|db| work(&Docket { db, project }))
    }
}

impl Docket<'_> {
    pub fn memo<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let sql = "SELECT memo FROM memos WHERE project = ?1 AND key = ?2";
        one(self.db, sql, [self.project, key], |row| json(row, "memo"))
    }

    /// The memos whose key begins with `prefix`, oldest first.
    pub fn memos<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>> {
        let sql = "SELECT key, memo FROM memos WHERE project = ?1 AND instr(key, ?2) = 1
                   ORDER BY rowid";
        all(self.db, sql, [self.project, prefix], |row| Ok((row.get(0)?, json(row, "memo")?)))
    }

    pub fn put_memo(&self, key: &str, memo: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO memos VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET memo = ?3 WHERE memo != ?3";
        change(self.db, sql, params![self.project, key, Json(memo)]).map(drop)
    }

    pub fn drop_memo(&self, key: &str) -> Result<()> {
        let sql = "DELETE FROM memos WHERE project = ?1 AND key = ?2";
        change(self.db, sql, [self.project, key]).map(drop)
    }

    pub fn log(&self, name: &str, happening: &Happening) -> Result<()> {
        happening.of_name(self.db, Some(name))
    }

    pub fn charter(&self, name: &str) -> Result<Option<Charter>> {
        charters::get(self.db, name)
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
