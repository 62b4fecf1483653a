//! The chat bridges' `inbox` and `outbox` tables: what has come from a chat, and what has yet to be
//! sent to one. The column `inbox.letter` holds an `InboxItem`.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, all, change, json, one};
use super::{SourceTx, now};
use crate::model::Result;

impl SourceTx<'_> {
    /// Adds an item to the inbox. Returns false if the key is already there.
    pub fn receive(&self, key: &str, item: Option<&impl Serialize>) -> Result<bool> {
        let sql = "INSERT INTO inbox (project, key, at, letter) SELECT ?1, ?2, ?3, ?4
                   WHERE NOT EXISTS (SELECT 1 FROM inbox WHERE project = ?1 AND key = ?2)";
        change(self.db, sql, params![self.project, key, now(), item.map(Json)])
    }

    pub fn has_received(&self, key: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM inbox WHERE project = ?1 AND key = ?2";
        Ok(one(self.db, sql, [self.project, key], |_| Ok(()))?.is_some())
    }

    /// The inbox items that still need work, oldest first.
    pub fn open_inbox_items<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let sql = "SELECT letter FROM inbox INDEXED BY inbox_open
                   WHERE project = ?1 AND letter IS NOT NULL ORDER BY seq";
        all(self.db, sql, [self.project], |row| json(row, "letter"))
    }

    /// Updates an inbox item. `None` marks the item as done, and keeps its key.
    pub fn update_inbox_item(&self, key: &str, item: Option<&impl Serialize>) -> Result<()> {
        let sql =
            "UPDATE inbox SET letter = ?3 WHERE project = ?1 AND key = ?2 AND letter IS NOT ?3";
        change(self.db, sql, params![self.project, key, item.map(Json)]).map(drop)
    }

    pub fn add_to_outbox(&self, lane: &str, item: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO outbox (project, lane, item) VALUES (?1, ?2, ?3)";
        change(self.db, sql, params![self.project, lane, Json(item)]).map(drop)
    }

    /// The lanes of the outbox that have an item waiting.
    pub fn lanes(&self) -> Result<Vec<String>> {
        all(self.db, "SELECT DISTINCT lane FROM outbox WHERE project = ?1", [self.project], |row| {
            row.get(0)
        })
    }

    pub fn first_in_lane<T: DeserializeOwned>(&self, lane: &str) -> Result<Option<(i64, T)>> {
        let sql =
            "SELECT id, item FROM outbox WHERE project = ?1 AND lane = ?2 ORDER BY id LIMIT 1";
        one(self.db, sql, [self.project, lane], |row| Ok((row.get(0)?, json(row, "item")?)))
    }

    pub fn remove_from_outbox(&self, id: i64) -> Result<()> {
        change(self.db, "DELETE FROM outbox WHERE id = ?1", [id]).map(drop)
    }

    pub fn outbox_len(&self) -> Result<u32> {
        Ok(self.db.query_row(
            "SELECT count(*) FROM outbox WHERE project = ?1",
            [self.project],
            |row| row.get(0),
        )?)
    }
}
