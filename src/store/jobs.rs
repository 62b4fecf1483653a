//! Jobs. Each step of a job is one transaction, which includes the step's message, event and
//! notice.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::columns::{Json, all, change, json, one, time};
use super::notices::GRACE_MS;
use super::{NewEvent, Store, intake, messages, notices, now, progress};
use crate::model::{
    ErrorKind, EventKind, HostName, Job, JobControl, JobId, JobState, MAX_PENDING_BYTES,
    MAX_PENDING_MESSAGES, Message, MessageId, MessageState, NoticeKind, Origin, Result, Verdict,
};

/// A job inside a transaction. Changes to its fields are saved when `Store::update_job` commits.
pub struct JobTx<'a> {
    db: &'a Connection,
    pub job: Job,
    pub control: JobControl,
}

fn convert(row: &Row) -> rusqlite::Result<(Job, JobControl)> {
    Ok((json(row, "job")?, json(row, "conduct")?))
}

fn get(db: &Connection, id: &JobId) -> Result<(Job, JobControl)> {
    one(db, "SELECT job, conduct FROM jobs WHERE id = ?1", [id], convert)?.ok_or_else(|| {
        ErrorKind::NotFound
            .because(format!("there is no job {id}"))
            .hint("`ackmux job list` shows the jobs")
    })
}

impl Store {
    /// Stores a new job and its brief. Changes nothing if the job's id is already stored.
    pub fn add_job(&self, job: &Job, control: &JobControl, brief: &str) -> Result<()> {
        self.write(|tx| {
            let open: u32 =
                tx.query_row("SELECT count(*) FROM jobs WHERE ended_at IS NULL", [], |row| {
                    row.get(0)
                })?;
            if open >= MAX_PENDING_MESSAGES {
                return Err(
                    ErrorKind::Limit.because("1,000 jobs are open already, which is the limit")
                );
            }
            let sql = "INSERT OR IGNORE INTO jobs (id, job, conduct) VALUES (?1, ?2, ?3)";
            if change(tx, sql, params![job.id, Json(job), Json(control)])? {
                change(tx, "INSERT INTO briefs VALUES (last_insert_rowid(), ?1)", [brief])?;
            }
            Ok(())
        })
    }

    pub fn job(&self, id: &JobId) -> Result<(Job, JobControl)> {
        self.read(|db| get(db, id))
    }

    /// All open jobs and the latest `ended` of the other jobs, oldest first.
    pub fn jobs(&self, ended: u32) -> Result<Vec<(Job, JobControl)>> {
        let sql = "SELECT job, conduct FROM jobs WHERE seq IN (SELECT seq FROM jobs WHERE ended_at IS NULL
                   UNION ALL SELECT * FROM (SELECT seq FROM jobs WHERE ended_at NOT NULL ORDER BY seq DESC LIMIT ?1))
                   ORDER BY seq";
        self.read(|db| all(db, sql, [ended], convert))
    }

    /// Returns the open jobs that run on other hosts, each with its host.
    pub fn open_remote_jobs(&self) -> Result<Vec<(JobId, HostName)>> {
        let sql = "SELECT id, conduct ->> 'host' AS host FROM jobs WHERE ended_at IS NULL AND host NOT NULL";
        self.read(|db| all(db, sql, [], |row| Ok((row.get(0)?, row.get(1)?))))
    }

    /// Deletes the copy of a job that another host has refused.
    pub fn remove_job(&self, id: &JobId) -> Result<()> {
        self.write(|tx| change(tx, "DELETE FROM jobs WHERE id = ?1", [id]).map(drop))
    }

    pub fn count_jobs_by_state(&self) -> Result<Vec<(JobState, u32)>> {
        let sql =
            "SELECT json_quote(state) AS state, count FROM state_counts WHERE of_table = 'jobs'";
        self.read(|db| all(db, sql, [], |row| Ok((json(row, "state")?, row.get(1)?))))
    }

    pub fn brief(&self, id: &JobId) -> Result<String> {
        let sql = "SELECT text FROM briefs JOIN jobs ON seq = briefs.job WHERE id = ?1";
        self.read(|db| Ok(db.query_row(sql, [id], |row| row.get(0))?))
    }

    pub fn update_job<T>(
        &self,
        id: &JobId,
        edit: impl FnOnce(&mut JobTx) -> Result<T>,
    ) -> Result<T> {
        self.write(|db| {
            let (job, control) = get(db, id)?;
            let mut job_tx = JobTx { db, job, control };
            let result = edit(&mut job_tx)?;
            job_tx.save().map(|()| result)
        })
    }
}

impl JobTx<'_> {
    fn save(&self) -> Result<()> {
        let sql = "UPDATE jobs SET job = ?2, conduct = ?3, ended_at = ?4
                   WHERE id = ?1 AND (job != ?2 OR conduct != ?3)";
        let ended_at = self.job.ended_at.map(|at| at.as_millisecond());
        change(self.db, sql, params![self.job.id, Json(&self.job), Json(&self.control), ended_at])
            .map(drop)
    }

    pub fn log(&self, new_event: &NewEvent) -> Result<()> {
        self.save()?;
        new_event.of_job(self.db, &self.job.id)
    }

    /// When a message's text was last pasted into a pane.
    pub fn pasted_at(&self, id: &MessageId) -> Result<Option<Timestamp>> {
        let sql =
            "SELECT at FROM events WHERE message = ?1 AND +kind = ?2 ORDER BY seq DESC LIMIT 1";
        one(self.db, sql, params![id, EventKind::Sending], |row| time(row, "at"))
    }

    pub fn enqueue(&mut self, message: &Message) -> Result<()> {
        self.job.message = Some(intake::admit(self.db, message, MAX_PENDING_BYTES)?);
        Ok(())
    }

    /// Raises a notice for whoever delegated the job, in place of any earlier notices. A completion
    /// or a cancellation needs no attention, so its notice is sent but never listed.
    pub fn raise_notice(&self, kind: NoticeKind, detail: Option<&str>) -> Result<()> {
        self.dismiss_notices()?;
        if matches!(self.control.origin, Origin::Host { .. }) {
            // The delegating host raises the notice, from its copy of the job.
            return Ok(());
        }
        let sql = "INSERT INTO notices (job, at, kind, detail, due, seen)
                   SELECT seq, ?2, ?3, ?4, ?2 + ?5, ?3 IN ('job_completed', 'job_cancelled') FROM jobs WHERE id = ?1";
        change(self.db, sql, params![self.job.id, now(), kind, detail, GRACE_MS]).map(drop)
    }

    /// Hides the notices of a job that someone has ended on purpose. Whoever delegated the job is
    /// still told, unless that is a person at this machine.
    pub fn mark_end_as_requested(&self) -> Result<()> {
        match notices::is_local_person(&self.control.origin) {
            true => self.dismiss_notices(),
            false => self.unlist_notices(),
        }
    }

    /// Marks the job's notices as seen. Those not yet sent are still sent.
    pub fn unlist_notices(&self) -> Result<()> {
        let sql = "UPDATE notices SET seen = 1 WHERE job = (SELECT seq FROM jobs WHERE id = ?1) AND NOT seen";
        change(self.db, sql, [&self.job.id]).map(drop)
    }

    /// Cancels the job's message if the message is still queued. Returns false if the job has a
    /// message in any other state.
    pub fn withdraw(&mut self) -> Result<bool> {
        let Some(message) = &self.job.message else {
            return Ok(true);
        };
        let queued = messages::receipt(self.db, message)?.state == MessageState::Queued;
        if queued {
            progress::set_verdict(self.db, message, Verdict::Cancelled)?;
            self.job.message = None;
        }
        Ok(queued)
    }

    /// Marks the job's notices as seen, and cancels any not yet sent. If the job is over, does the
    /// same for its message's notices.
    pub fn dismiss_notices(&self) -> Result<()> {
        let sql = "UPDATE notices SET seen = 1, due = NULL
                   WHERE job = (SELECT seq FROM jobs WHERE id = ?1) AND (NOT seen OR due NOT NULL)";
        change(self.db, sql, [&self.job.id])?;
        let over = self.job.message.as_ref().filter(|_| self.job.state.is_over());
        over.map_or(Ok(()), |message| notices::dismiss(self.db, message))
    }
}
