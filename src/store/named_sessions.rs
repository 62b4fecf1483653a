//! Named sessions, and the runs of their agents. The table `charters` holds each `NamedSession`.

use rusqlite::{Connection, params};

use super::columns::{Json, all, change, json, one};
use super::progress::fail_queued;
use super::{NewEvent, Store, notices, now};
use crate::model::{
    AgentRun, ErrorKind, EventKind, LifecycleState, NamedSession, NoticeKind, Reason, Result,
    SessionId, SessionState,
};

pub(super) fn get(db: &Connection, name: &str) -> Result<Option<NamedSession>> {
    one(db, "SELECT charter FROM charters WHERE name = ?1", [name], |row| json(row, "charter"))
}

fn put(db: &Connection, named_session: &NamedSession) -> Result<()> {
    let sql = "INSERT INTO charters VALUES (?1, ?2, ?3)
               ON CONFLICT (name) DO UPDATE SET session = ?2, charter = ?3";
    change(db, sql, params![named_session.name, named_session.session, Json(named_session)])?;
    let sql = "UPDATE sessions SET name = ?2, record = json_remove(record, '$.location')
               WHERE id = ?1 AND (name != ?2 OR record -> 'location' NOT NULL)";
    change(db, sql, params![named_session.session, named_session.name]).map(drop)
}

fn update(
    db: &Connection,
    name: &str,
    edit: impl FnOnce(&mut NamedSession),
) -> Result<NamedSession> {
    let removed = || ErrorKind::NotFound.because(format!("{name} has been removed"));
    let mut named_session = get(db, name)?.ok_or_else(removed)?;
    edit(&mut named_session);
    put(db, &named_session).map(|()| named_session)
}

pub(super) fn is_named(db: &Connection, session: SessionId) -> Result<bool> {
    Ok(one(db, "SELECT 1 FROM charters WHERE session = ?1", [session], |_| Ok(()))?.is_some())
}

impl Store {
    pub fn named_session(&self, name: &str) -> Result<Option<NamedSession>> {
        self.read(|db| get(db, name))
    }

    pub fn named_sessions(&self) -> Result<Vec<NamedSession>> {
        self.read(|db| {
            all(db, "SELECT charter FROM charters ORDER BY rowid", [], |row| json(row, "charter"))
        })
    }

    pub fn is_named(&self, session: SessionId) -> Result<bool> {
        self.read(|db| is_named(db, session))
    }

    /// Stores a named session. If an earlier session had the name, its queued messages and its
    /// schedules move to the new session. If the new session had another name, that name is dropped.
    pub fn put_named_session(&self, named_session: &NamedSession) -> Result<()> {
        let inherit = "UPDATE messages SET session = ?2 WHERE ?2 NOT NULL AND state = 'queued'
                       AND session = (SELECT session FROM charters WHERE name = ?1)";
        let inherit_schedules = "UPDATE schedules SET session = ?2 WHERE ?2 NOT NULL
                                 AND session = (SELECT session FROM charters WHERE name = ?1)";
        let give_up = "DELETE FROM charters WHERE session = ?2 AND name != ?1";
        self.write(|tx| {
            if let Some(earlier) = get(tx, &named_session.name)?.and_then(|earlier| earlier.session)
            {
                notices::mark_stale(tx, earlier)?;
            }
            change(tx, inherit, params![named_session.name, named_session.session])?;
            change(tx, inherit_schedules, params![named_session.name, named_session.session])?;
            change(tx, give_up, params![named_session.name, named_session.session])?;
            put(tx, named_session)
        })
    }

    pub fn update_named_session(
        &self,
        name: &str,
        edit: impl FnOnce(&mut NamedSession),
    ) -> Result<NamedSession> {
        self.write(|tx| update(tx, name, edit))
    }

    /// Renames a session, also in the open jobs that it works on or is going to work on.
    pub fn rename_named_session(&self, old: &NamedSession, name: &str) -> Result<()> {
        let jobs = "UPDATE jobs SET job = json_set(job, '$.session', ?1) WHERE ended_at IS NULL
                    AND (job ->> 'session_id' = ?2 OR conduct ->> 'spawner' = ?3)";
        let merges = "UPDATE merges SET merge = json_set(merge, '$.session', ?1)
                      WHERE ended_at IS NULL AND merge ->> 'session_id' = ?2";
        self.write(|tx| {
            change(tx, "UPDATE charters SET name = ?2 WHERE name = ?1", [&old.name, name])?;
            change(tx, jobs, params![name, old.session, old.token.as_str()])?;
            change(tx, merges, params![name, old.session])?;
            update(tx, name, |named_session| {
                let previous = std::mem::replace(&mut named_session.name, name.to_owned());
                named_session.first_name.get_or_insert(previous);
            })
            .map(drop)
        })
    }

    /// Records that a named session has a new run of its agent.
    pub fn begin_run(&self, name: &str, session: &AgentRun) -> Result<SessionId> {
        let sql = "INSERT INTO sessions (id, name, pane, record, state, state_since)
                   VALUES (?1, ?2, ?3, ?4, 'starting', ?5)
                   ON CONFLICT (id) DO UPDATE SET pane = ?3, record = ?4, state = 'starting',
                   state_since = ?5, dialog = NULL, leftover = NULL RETURNING id";
        self.write(|tx| {
            let known = get(tx, name)?.and_then(|named_session| named_session.session);
            let values = params![known, name, session.pane.id, Json(session), now()];
            let id = one(tx, sql, values, |row| row.get(0))?.expect("an upsert returns its row");
            update(tx, name, |named_session| named_session.session = Some(id))?;
            notices::mark_stale(tx, id)?;
            NewEvent::new(EventKind::SessionState, SessionState::Starting, None)
                .of_session(tx, id)?;
            Ok(id)
        })
    }

    /// Records and reports that a named session's agent has exited without being asked to.
    pub fn mark_died(&self, name: &str, session: SessionId) -> Result<()> {
        self.write(|tx| {
            update(tx, name, |named_session| named_session.lifecycle = LifecycleState::Died)?;
            notices::raise_for_session(tx, session, NoticeKind::Exited, None)
        })
    }

    /// Removes a session's name, and ends its schedules. If the agent has `exited`, the session's
    /// queued messages fail.
    pub fn remove_named_session(&self, named_session: &NamedSession, exited: bool) -> Result<()> {
        self.write(|tx| {
            change(tx, "DELETE FROM charters WHERE name = ?1", [&named_session.name])?;
            change(tx, "DELETE FROM schedules WHERE session = ?1", [named_session.session])?;
            let Some(session) = named_session.session.filter(|_| exited) else {
                return Ok(());
            };
            let sql = "UPDATE sessions SET record = json_set(record, '$.removed', json('true'))
                       WHERE id = ?1";
            change(tx, sql, [session])?;
            notices::mark_stale(tx, session)?;
            fail_queued(tx, session, jiff::Timestamp::MAX, Reason::AgentExited)
        })
    }
}
