//! Merges. Each step of a merge is one transaction, which includes the step's event and notice.

use rusqlite::{Connection, Row, params};

use super::columns::{Json, all, change, json, one};
use super::notices::GRACE_MS;
use super::{NewEvent, Store, now};
use crate::model::{
    ErrorKind, Merge, MergeControl, MergeId, MergeState, NoticeKind, Origin, Result, SessionId,
};

/// A merge inside a transaction. Changes to its fields are saved when `Store::update_merge`
/// commits.
pub struct MergeTx<'a> {
    db: &'a Connection,
    pub merge: Merge,
    pub control: MergeControl,
}

fn convert(row: &Row) -> rusqlite::Result<(Merge, MergeControl)> {
    Ok((json(row, "merge")?, json(row, "control")?))
}

fn get(db: &Connection, id: &MergeId) -> Result<(Merge, MergeControl)> {
    one(db, "SELECT merge, control FROM merges WHERE id = ?1", [id], convert)?.ok_or_else(|| {
        ErrorKind::NotFound
            .because(format!("there is no merge {id}"))
            .hint("`ackmux merge --list` shows the merges")
    })
}

fn open_of(db: &Connection, session: SessionId) -> Result<Option<Merge>> {
    let sql = "SELECT merge FROM merges WHERE ended_at IS NULL AND merge ->> 'session_id' = ?1";
    one(db, sql, [session], |row| json(row, "merge"))
}

impl Store {
    /// Stores a new merge, unless its session has an open merge. Returns the session's open merge.
    pub fn add_merge(
        &self,
        merge: &Merge,
        control: &MergeControl,
        event: &NewEvent,
    ) -> Result<Merge> {
        self.write(|tx| {
            if let Some(open) = open_of(tx, merge.session_id)? {
                return Ok(open);
            }
            // The notice of an earlier merge that failed is now out of date.
            let stale = "UPDATE notices SET seen = 1 WHERE session = ?1 AND merge NOT NULL";
            change(tx, stale, [merge.session_id])?;
            let sql = "INSERT INTO merges (id, merge, control) VALUES (?1, ?2, ?3)";
            change(tx, sql, params![merge.id, Json(merge), Json(control)])?;
            event.of_session(tx, merge.session_id).map(|()| merge.clone())
        })
    }

    pub fn merge(&self, id: &MergeId) -> Result<(Merge, MergeControl)> {
        self.read(|db| get(db, id))
    }

    pub fn open_merge_of(&self, session: SessionId) -> Result<Option<Merge>> {
        self.read(|db| open_of(db, session))
    }

    pub fn latest_merge(&self, session: SessionId) -> Result<Option<Merge>> {
        let sql =
            "SELECT merge FROM merges WHERE merge ->> 'session_id' = ?1 ORDER BY seq DESC LIMIT 1";
        self.read(|db| one(db, sql, [session], |row| json(row, "merge")))
    }

    /// The latest merge of the last session that had this name.
    pub fn last_merge_of(&self, name: &str) -> Result<Option<Merge>> {
        let sql = "SELECT merge FROM merges
                   WHERE merge ->> 'session_id' = (SELECT max(id) FROM sessions WHERE name = ?1)
                   ORDER BY seq DESC LIMIT 1";
        self.read(|db| one(db, sql, [name], |row| json(row, "merge")))
    }

    pub fn open_merges(&self) -> Result<Vec<(Merge, MergeControl)>> {
        self.merges(0)
    }

    /// Decides that a merge is cancelled, unless its base is being moved or has moved.
    pub fn cancel_merge(&self, id: &MergeId) -> Result<()> {
        self.update_merge(id, |tx| {
            if matches!(
                tx.merge.state,
                MergeState::Waiting | MergeState::Checking | MergeState::Fixing
            ) {
                tx.control.ending.get_or_insert(MergeState::Cancelled);
            }
            Ok(())
        })
    }

    /// All open merges and the latest `ended` of the other merges, oldest first.
    pub fn merges(&self, ended: u32) -> Result<Vec<(Merge, MergeControl)>> {
        let sql = "SELECT merge, control FROM merges WHERE seq IN (SELECT seq FROM merges WHERE ended_at IS NULL
                   UNION ALL SELECT * FROM (SELECT seq FROM merges WHERE ended_at NOT NULL ORDER BY seq DESC LIMIT ?1))
                   ORDER BY seq";
        self.read(|db| all(db, sql, [ended], convert))
    }

    pub fn update_merge<T>(
        &self,
        id: &MergeId,
        edit: impl FnOnce(&mut MergeTx) -> Result<T>,
    ) -> Result<T> {
        let sql = "UPDATE merges SET merge = ?2, control = ?3, ended_at = ?4
                   WHERE id = ?1 AND (merge != ?2 OR control != ?3)";
        self.write(|db| {
            let (merge, control) = get(db, id)?;
            let mut tx = MergeTx { db, merge, control };
            let result = edit(&mut tx)?;
            let ended_at = tx.merge.ended_at.map(|at| at.as_millisecond());
            change(db, sql, params![id, Json(&tx.merge), Json(&tx.control), ended_at])?;
            Ok(result)
        })
    }

    /// Marks a merge's notice as seen. If `viewer` has requested the merge, also cancels the notice
    /// if it has not been sent yet.
    pub fn mark_merge_seen(&self, id: &MergeId, viewer: &Origin) -> Result<()> {
        let sql = "UPDATE notices SET seen = 1, due = iif(?2, NULL, due)
                   WHERE merge = (SELECT seq FROM merges WHERE id = ?1)";
        self.write(|tx| change(tx, sql, params![id, get(tx, id)?.1.origin == *viewer]).map(drop))
    }
}

impl MergeTx<'_> {
    pub fn log(&self, new_event: &NewEvent) -> Result<()> {
        new_event.of_session(self.db, self.merge.session_id)
    }

    /// Raises a notice with the merge's headline, for whoever requested the merge. A merge that has
    /// succeeded needs no attention, so its notice is sent but never listed.
    pub fn raise_notice(&self, kind: NoticeKind) -> Result<()> {
        let sql = "INSERT INTO notices (merge, session, at, kind, detail, due, seen)
                   SELECT seq, ?2, ?3, ?4, ?5, ?3 + ?6, ?4 = 'merge_completed' FROM merges WHERE id = ?1";
        let Merge { id, session_id, .. } = &self.merge;
        change(self.db, sql, params![id, session_id, now(), kind, self.merge.headline(), GRACE_MS])
            .map(drop)
    }
}
