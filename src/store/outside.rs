//! The news for an outside program. It is the events of its messages, after those it has acknowledged.

use rusqlite::params;

use super::columns::{all, time};
use super::{Docket, Store};
use crate::model::{EventKind, NoticeKind, Result, Tiding, TidingKind};

const PROJECT: &str = "outside";
const PAGE: u32 = 100;

impl Docket<'_> {
    fn tidings(&self, origin: &str, through: i64, limit: Option<u32>) -> Result<Vec<Tiding>> {
        let sql = "SELECT e.*, m.key, iif(e.kind = 'turn.ended', (SELECT text FROM replies WHERE message = m.seq), NULL) AS reply
                   FROM messages m JOIN events e ON e.message = m.id
                   WHERE m.origin ->> 'kind' = 'outside' AND m.origin ->> 'name' = ?1 AND e.seq > ?2 AND e.seq <= ?3
                   AND (e.kind IN ('message.delivered', 'message.cancelled', 'notice.raised')
                        OR (e.kind = 'turn.ended' AND e.outcome IN ('completed', 'unknown')))
                   ORDER BY e.seq LIMIT coalesce(?4, -1)";
        let after: i64 = self.memo(origin)?.unwrap_or(0);
        all(self.db, sql, params![origin, after, through, limit], |row| {
            let kind = match row.get("kind")? {
                EventKind::Delivered => TidingKind::Delivered,
                EventKind::Cancelled => TidingKind::Cancelled,
                EventKind::TurnEnded => TidingKind::Reply,
                _ => TidingKind::Notice,
            };
            let key: Option<String> = row.get("key")?;
            Ok(Tiding {
                seq: row.get("seq")?,
                at: time(row, "at")?,
                kind,
                message: row.get("message")?,
                key: key.and_then(|key| Some(key.split_once('/')?.1.to_owned())),
                session: row.get("session")?,
                notice: (kind == TidingKind::Notice)
                    .then(|| row.get::<_, NoticeKind>("outcome"))
                    .transpose()?,
                reason: row.get("reason")?,
                text: row.get("reply")?,
            })
        })
    }
}

impl Store {
    pub fn tidings(&self, origin: &str) -> Result<Vec<Tiding>> {
        self.docket(PROJECT, |docket| {
            let mut tidings = docket.tidings(origin, i64::MAX, Some(PAGE))?;
            for tiding in tidings.iter_mut().filter(|tiding| tiding.notice.is_some()) {
                let notices = docket.notices(&tiding.message)?;
                let notice = notices.iter().rfind(|notice| {
                    Some(notice.kind) == tiding.notice && notice.reason == tiding.reason
                });
                tiding.text = notice.map(|notice| notice.summary());
            }
            Ok(tidings)
        })
    }

    /// What has yet to happen cannot be acknowledged.
    pub fn acknowledge(&self, origin: &str, through: i64) -> Result<()> {
        self.docket(PROJECT, |docket| {
            let read = docket.tidings(origin, through, None)?;
            let mut told =
                read.iter().filter(|tiding| tiding.notice.is_some()).map(|tiding| &tiding.message);
            told.try_for_each(|message| docket.dismiss_notices(message))?;
            read.last().map_or(Ok(()), |last| docket.put_memo(origin, &last.seq))
        })
    }
}
