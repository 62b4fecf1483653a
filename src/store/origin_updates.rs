//! The updates for an outside program. They are made from the events of the program's messages,
//! starting after the last event that the program has acknowledged.

use rusqlite::params;

use super::columns::{all, time};
use super::{SourceTx, Store};
use crate::model::{EventKind, NoticeKind, OriginUpdate, OriginUpdateKind, Result};

const PROJECT: &str = "outside";
const PAGE: u32 = 100;

impl SourceTx<'_> {
    fn origin_updates(
        &self,
        origin: &str,
        through: i64,
        limit: Option<u32>,
    ) -> Result<Vec<OriginUpdate>> {
        let sql = "SELECT e.*, m.key, iif(e.kind = 'turn.ended', (SELECT text FROM replies WHERE message = m.seq), NULL) AS reply
                   FROM messages m JOIN events e ON e.message = m.id
                   WHERE m.origin ->> 'kind' = 'outside' AND m.origin ->> 'name' = ?1 AND e.seq > ?2 AND e.seq <= ?3
                   AND (e.kind IN ('message.delivered', 'message.cancelled', 'notice.raised')
                        OR (e.kind = 'turn.ended' AND e.outcome IN ('completed', 'unknown')))
                   ORDER BY e.seq LIMIT coalesce(?4, -1)";
        let after: i64 = self.saved_state(origin)?.unwrap_or(0);
        all(self.db, sql, params![origin, after, through, limit], |row| {
            let kind = match row.get("kind")? {
                EventKind::Delivered => OriginUpdateKind::Delivered,
                EventKind::Cancelled => OriginUpdateKind::Cancelled,
                EventKind::TurnEnded => OriginUpdateKind::Reply,
                _ => OriginUpdateKind::Notice,
            };
            let key: Option<String> = row.get("key")?;
            Ok(OriginUpdate {
                seq: row.get("seq")?,
                at: time(row, "at")?,
                kind,
                message: row.get("message")?,
                key: key.and_then(|key| Some(key.split_once('/')?.1.to_owned())),
                session: row.get("session")?,
                notice: (kind == OriginUpdateKind::Notice)
                    .then(|| row.get::<_, NoticeKind>("outcome"))
                    .transpose()?,
                reason: row.get("reason")?,
                text: row.get("reply")?,
            })
        })
    }
}

impl Store {
    pub fn origin_updates(&self, origin: &str) -> Result<Vec<OriginUpdate>> {
        self.source_tx(PROJECT, |source_tx| {
            let mut updates = source_tx.origin_updates(origin, i64::MAX, Some(PAGE))?;
            for update in updates.iter_mut().filter(|update| update.notice.is_some()) {
                let notices = source_tx.notices(&update.message)?;
                let notice = notices.iter().rfind(|notice| {
                    Some(notice.kind) == update.notice && notice.reason == update.reason
                });
                update.text = notice.map(|notice| notice.summary());
            }
            Ok(updates)
        })
    }

    /// Acknowledges the updates up to the `seq` in `through`, and dismisses their notices. The
    /// cursor moves only to the last update that exists, so future updates cannot be acknowledged.
    pub fn acknowledge(&self, origin: &str, through: i64) -> Result<()> {
        self.source_tx(PROJECT, |source_tx| {
            let read = source_tx.origin_updates(origin, through, None)?;
            let mut told =
                read.iter().filter(|update| update.notice.is_some()).map(|update| &update.message);
            told.try_for_each(|message| source_tx.dismiss_notices(message))?;
            read.last().map_or(Ok(()), |last| source_tx.save_state(origin, &last.seq))
        })
    }
}
