//! What the calls to models have cost, and the cache of drift verdicts.

use rusqlite::{Connection, params};

use super::columns::{Json, change, json, one};
use super::{Store, now};
use crate::model::{DriftReport, Result};

const DAY_MS: i64 = 24 * 3600 * 1000;

/// For today in UTC: the number of calls, their total cost, and the part of that cost that is only
/// reserved.
fn today(db: &Connection) -> Result<(u32, i64, i64)> {
    let sql = "SELECT count(*), coalesce(sum(coalesce(settled, reserved)), 0),
               coalesce(sum(reserved) FILTER (WHERE settled IS NULL), 0) FROM spend WHERE at >= ?1";
    Ok(db.query_row(sql, [now() / DAY_MS * DAY_MS], |row| row.try_into())?)
}

/// All amounts are in millionths of a US dollar.
impl Store {
    pub fn spent_today(&self) -> Result<(u32, i64, i64)> {
        self.read(today)
    }

    /// Reserves `amount` for a call and returns the reservation's id. Returns `None` if the amount
    /// would exceed the day's budget.
    pub fn reserve(&self, model: &str, amount: i64, budget: i64) -> Result<Option<i64>> {
        let sql = "INSERT INTO spend (at, model, reserved) VALUES (?1, ?2, ?3) RETURNING id";
        self.write(|tx| match amount == 0 || today(tx)?.1 + amount <= budget {
            true => one(tx, sql, params![now(), model, amount], |row| row.get(0)),
            false => Ok(None),
        })
    }

    pub fn settle_spend(&self, reservation: i64, amount: i64) -> Result<()> {
        self.write(|tx| {
            change(tx, "UPDATE spend SET settled = ?2 WHERE id = ?1", [reservation, amount])
                .map(drop)
        })
    }

    /// The cached verdict for `key`, if it is from the last 24 hours.
    pub fn cached_drift_report(&self, key: &str) -> Result<Option<DriftReport>> {
        let sql = "SELECT report FROM verdicts WHERE key = ?1 AND at BETWEEN ?2 - ?3 AND ?2";
        self.read(|db| one(db, sql, params![key, now(), DAY_MS], |row| json(row, "report")))
    }

    pub fn cache_drift_report(&self, key: &str, report: &DriftReport) -> Result<()> {
        let at = report.checked_at.as_millisecond();
        self.write(|tx| {
            change(tx, "DELETE FROM verdicts WHERE at < ?1", [now() - DAY_MS])?;
            change(tx, "REPLACE INTO verdicts VALUES (?1, ?2, ?3)", params![key, at, Json(report)])
                .map(drop)
        })
    }
}
