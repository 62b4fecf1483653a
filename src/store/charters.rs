//! Named sessions, and the runs of their agents.

use rusqlite::{Connection, params};

use super::columns::{Json, all, change, json, one};
use super::progress::fail_queued;
use super::{Happening, Store, notices, now};
use crate::model::{
    Charter, Course, ErrorKind, EventKind, NoticeKind, Reason, Result, Session, SessionId,
    SessionState,
};

pub(super) fn get(db: &Connection, name: &str) -> Result<Option<Charter>> {
    one(db, "SELECT charter FROM charters WHERE name = ?1", [name], |row| json(row, "charter"))
}

fn put(db: &Connection, charter: &Charter) -> Result<()> {
    let sql = "INSERT INTO charters VALUES (?1, ?2, ?3)
               ON CONFLICT (name) DO UPDATE SET session = ?2, charter = ?3";
    change(db, sql, params![charter.name, charter.session, Json(charter)])?;
    let sql = "UPDATE sessions SET name = ?2, record = json_remove(record, '$.location')
               WHERE id = ?1 AND (name != ?2 OR record -> 'location' NOT NULL)";
    change(db, sql, params![charter.session, charter.name]).map(drop)
}

fn amend(db: &Connection, name: &str, edit: impl FnOnce(&mut Charter)) -> Result<Charter> {
    let removed = || ErrorKind::NotFound.because(format!("{name} has been removed"));
    let mut charter = get(db, name)?.ok_or_else(removed)?;
    edit(&mut charter);
    put(db, &charter).map(|()| charter)
}

pub(super) fn is_named(db: &Connection, session: SessionId) -> Result<bool> {
    Ok(one(db, "SELECT 1 FROM charters WHERE session = ?1", [session], |_| Ok(()))?.is_some())
}

impl Store {
    pub fn charter(&self, name: &str) -> Result<Option<Charter>> {
        self.read(|db| get(db, name))
    }

    pub fn charters(&self) -> Result<Vec<Charter>> {
        self.read(|db| {
            all(db, "SELECT charter FROM charters ORDER BY rowid", [], |row| json(row, "charter"))
        })
    }

    pub fn is_named(&self, session: SessionId) -> Result<bool> {
        self.read(|db| is_named(db, session))
    }

    /// Stores a charter. Where it takes the name from an earlier session, it takes that one's queue
    /// too; and a session that had another name gives that up.
    pub fn put_charter(&self, charter: &Charter) -> Result<()> {
        let inherit = "UPDATE messages SET session = ?2 WHERE ?2 NOT NULL AND state = 'queued'
                       AND session = (SELECT session FROM charters WHERE name = ?1)";
        let give_up = "DELETE FROM charters WHERE session = ?2 AND name != ?1";
        self.write(|tx| {
            if let Some(earlier) = get(tx, &charter.name)?.and_then(|earlier| earlier.session) {
                notices::outdate(tx, earlier)?;
            }
            change(tx, inherit, params![charter.name, charter.session])?;
            change(tx, give_up, params![charter.name, charter.session])?;
            put(tx, charter)
        })
    }

    pub fn amend_charter(&self, name: &str, edit: impl FnOnce(&mut Charter)) -> Result<Charter> {
        self.write(|tx| amend(tx, name, edit))
    }

    /// Records that a named session has a new run of its agent.
    pub fn begin_run(&self, name: &str, session: &Session) -> Result<SessionId> {
        let sql = "INSERT INTO sessions (id, name, pane, record, state, state_since)
                   VALUES (?1, ?2, ?3, ?4, 'starting', ?5)
                   ON CONFLICT (id) DO UPDATE SET pane = ?3, record = ?4, state = 'starting',
                   state_since = ?5, dialog = NULL, leftover = NULL RETURNING id";
        self.write(|tx| {
            let known = get(tx, name)?.and_then(|charter| charter.session);
            let values = params![known, name, session.pane.id, Json(session), now()];
            let id = one(tx, sql, values, |row| row.get(0))?.expect("an upsert returns its row");
            amend(tx, name, |charter| charter.session = Some(id))?;
            notices::outdate(tx, id)?;
            Happening::new(EventKind::SessionState, SessionState::Starting, None)
                .of_session(tx, id)?;
            Ok(id)
        })
    }

    /// Records and reports that a named session's agent has exited without being asked to.
    pub fn mourn(&self, name: &str, session: SessionId) -> Result<()> {
        self.write(|tx| {
            amend(tx, name, |charter| charter.course = Course::Died)?;
            notices::raise_for_session(tx, session, NoticeKind::Exited, None)
        })
    }

    /// Takes a session's name away. If its agent has exited, what is queued for it fails.
    pub fn forget(&self, charter: &Charter, exited: bool) -> Result<()> {
        self.write(|tx| {
            change(tx, "DELETE FROM charters WHERE name = ?1", [&charter.name])?;
            let Some(session) = charter.session.filter(|_| exited) else {
                return Ok(());
            };
            let sql = "UPDATE sessions SET record = json_set(record, '$.removed', json('true'))
                       WHERE id = ?1";
            change(tx, sql, [session])?;
            notices::outdate(tx, session)?;
            fail_queued(tx, session, jiff::Timestamp::MAX, Reason::AgentExited)
        })
    }
}
