//! The comments and reactions that have yet to be posted to a tracker.

use jiff::Timestamp;
use rusqlite::params;

use super::columns::{Json, change, json, one, time};
use super::{SourceTx, now};
use crate::model::{Post, PostAction, Priority, Result, Thread, random_word};

impl SourceTx<'_> {
    /// Queues a post, unless a post with the same key is already stored.
    pub fn post(
        &self,
        ticket: Thread,
        key: Option<&str>,
        priority: Priority,
        action: &PostAction,
    ) -> Result<()> {
        let sql = "INSERT INTO posts (project, ticket, key, marker, urgency, created_at, due, deed)
                   SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?6, ?7
                   WHERE NOT EXISTS (SELECT 1 FROM posts WHERE project = ?1 AND key = ?3)";
        let (ticket, marker) = (i64::from(ticket), random_word(20));
        let values =
            params![self.project, ticket, key, marker, priority as u8, now(), Json(action)];
        change(self.db, sql, values).map(drop)
    }

    /// Deletes a post that is no longer true, and frees its key.
    pub fn retract(&self, key: &str) -> Result<()> {
        let sql = "DELETE FROM posts WHERE project = ?1 AND key = ?2";
        change(self.db, sql, [self.project, key]).map(drop)
    }

    /// The most urgent post that is due now, or else the post that will be due first. A comment waits for
    /// an earlier one on its thread, unless it is more urgent, or the earlier one has failed ten times.
    pub fn next_post(&self) -> Result<Option<Post>> {
        let sql = "WITH ready AS NOT MATERIALIZED (
                     SELECT id, urgency, due FROM posts p WHERE project = ?1 AND due IS NOT NULL
                     AND NOT EXISTS (SELECT 1 FROM posts e WHERE e.project = ?1 AND e.due IS NOT NULL
                       AND e.urgency <= p.urgency AND e.id < p.id AND e.ticket = p.ticket AND e.tries < 10
                       AND e.deed ->> 'thread' = p.deed ->> 'thread'))
                   SELECT * FROM posts WHERE id = coalesce(
                     (SELECT id FROM ready WHERE due <= ?2 ORDER BY urgency, id LIMIT 1),
                     (SELECT id FROM ready ORDER BY due LIMIT 1))";
        one(self.db, sql, params![self.project, now()], |row| {
            Ok(Post {
                id: row.get("id")?,
                ticket: row.get::<_, i64>("ticket")?.into(),
                marker: row.get("marker")?,
                action: json(row, "deed")?,
                tries: row.get("tries")?,
                created_at: time(row, "created_at")?,
                due: time(row, "due")?,
            })
        })
    }

    /// Sets the time of a post's next try. `None` marks the post as done.
    pub fn reschedule(&self, post: i64, tries: u32, due: Option<Timestamp>) -> Result<()> {
        let sql = "UPDATE posts SET tries = ?2, due = ?3 WHERE id = ?1";
        change(self.db, sql, params![post, tries, due.map(|due| due.as_millisecond())]).map(drop)
    }

    /// Counts the waiting posts whose key begins with `prefix`.
    pub fn unposted(&self, prefix: &str) -> Result<u32> {
        let sql = "SELECT count(*) FROM posts WHERE project = ?1 AND due IS NOT NULL
                   AND instr(coalesce(key, '-'), ?2) = 1";
        Ok(one(self.db, sql, [self.project, prefix], |row| row.get(0))?.unwrap_or(0))
    }
}
