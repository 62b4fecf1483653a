//! The web page's devices and pairing codes. Only the hash of a key or a code is stored.

use jiff::Timestamp;
use rusqlite::{Row, params};

use super::columns::{all, change, one, time};
use super::{Store, now};
use crate::model::{Device, DeviceAccess, Result, random_word};

fn convert(row: &Row) -> rusqlite::Result<Device> {
    Ok(Device {
        id: row.get("id")?,
        name: row.get("name")?,
        access: row.get("access")?,
        paired_at: time(row, "paired_at")?,
        seen_at: time(row, "seen_at")?,
    })
}

/// A browser that presents a pairing code.
pub struct NewDevice<'a> {
    pub code_hash: &'a str,
    pub key_hash: &'a str,
    /// Used unless the code came with a name.
    pub name: &'a str,
    /// The browser's id, if it is paired already. That device then gets the new key.
    pub replaces: Option<&'a str>,
}

impl Store {
    pub fn add_pairing_code(
        &self,
        code_hash: &str,
        access: DeviceAccess,
        name: Option<&str>,
        expires_at: Timestamp,
    ) -> Result<()> {
        self.write(|tx| {
            change(tx, "DELETE FROM pairing_codes WHERE expires_at <= ?1", [now()])?;
            let values = params![code_hash, access, name, expires_at.as_millisecond()];
            change(tx, "INSERT INTO pairing_codes VALUES (?1, ?2, ?3, ?4)", values).map(drop)
        })
    }

    pub fn delete_pairing_codes(&self) -> Result<()> {
        self.write(|tx| change(tx, "DELETE FROM pairing_codes", []).map(drop))
    }

    /// Uses up the code and adds the device, in one transaction. Returns `None` if the code is
    /// unknown, used or expired.
    pub fn pair_device(&self, new: &NewDevice) -> Result<Option<Device>> {
        let take = "DELETE FROM pairing_codes WHERE code_hash = ?1 AND expires_at > ?2
                    RETURNING access, name";
        let add = "INSERT INTO devices VALUES (?1, ?2, coalesce(?3, ?4), ?5, ?6, ?6)
                   ON CONFLICT (id) DO UPDATE SET key_hash = ?2, name = coalesce(?3, name),
                   access = ?5, paired_at = ?6, seen_at = ?6 RETURNING *";
        self.write(|tx| {
            let code: Option<(DeviceAccess, Option<String>)> =
                one(tx, take, params![new.code_hash, now()], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let Some((access, chosen_name)) = code else {
                return Ok(None);
            };
            let id = new.replaces.map_or_else(|| random_word(8), str::to_owned);
            one(tx, add, params![id, new.key_hash, chosen_name, new.name, access, now()], convert)
        })
    }

    pub fn device_with_key(&self, key_hash: &str) -> Result<Option<Device>> {
        self.read(|db| one(db, "SELECT * FROM devices WHERE key_hash = ?1", [key_hash], convert))
    }

    pub fn mark_device_seen(&self, id: &str) -> Result<()> {
        let sql = "UPDATE devices SET seen_at = ?2 WHERE id = ?1";
        self.write(|tx| change(tx, sql, params![id, now()]).map(drop))
    }

    /// Oldest first.
    pub fn devices(&self) -> Result<Vec<Device>> {
        self.read(|db| all(db, "SELECT * FROM devices ORDER BY paired_at, id", [], convert))
    }

    pub fn delete_devices(&self, devices: &[Device]) -> Result<()> {
        self.write(|tx| {
            devices.iter().try_for_each(|device| {
                change(tx, "DELETE FROM devices WHERE id = ?1", [&device.id]).map(drop)
            })
        })
    }
}
