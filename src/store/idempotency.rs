//! The responses to HTTP requests that had an `Idempotency-Key`. The table `answers` keeps them for
//! a day.

use rusqlite::params;

use super::columns::{change, one};
use super::{Store, now};
use crate::model::Result;

const KEPT_MS: i64 = 24 * 3600 * 1000;

pub struct IdempotencyRecord {
    /// A digest of the first request that used the key.
    pub request: String,
    /// When the first request was made, in milliseconds since the Unix epoch.
    pub at: i64,
    /// The stored response, once the request has succeeded.
    pub answer: Option<Vec<u8>>,
    /// Whether this request is the first with the key.
    pub first: bool,
}

impl Store {
    pub fn note_request(&self, key: &str, request: &str) -> Result<IdempotencyRecord> {
        self.write(|tx| {
            change(tx, "DELETE FROM answers WHERE at < ?1", [now() - KEPT_MS])?;
            let first = change(
                tx,
                "INSERT OR IGNORE INTO answers VALUES (?1, ?2, ?3, NULL)",
                params![key, now(), request],
            )?;
            let sql = "SELECT request, at, answer FROM answers WHERE key = ?1";
            let record = one(tx, sql, [key], |row| {
                Ok(IdempotencyRecord {
                    request: row.get(0)?,
                    at: row.get(1)?,
                    answer: row.get(2)?,
                    first,
                })
            })?;
            Ok(record.expect("it has just been inserted"))
        })
    }

    /// Stores the response for a key. `None` means that the request had no effect, and frees the
    /// key.
    pub fn note_answer(&self, key: &str, answer: Option<&[u8]>) -> Result<()> {
        self.write(|tx| match answer {
            Some(answer) => {
                change(tx, "UPDATE answers SET answer = ?2 WHERE key = ?1", params![key, answer])
                    .map(drop)
            }
            None => change(tx, "DELETE FROM answers WHERE key = ?1", [key]).map(drop),
        })
    }
}
