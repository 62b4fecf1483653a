//! The sessions on this host.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::columns::{Json, Time, all, change, json, one, time};
use super::{NewEvent, Store, notices, now};
use crate::model::{
    AgentRun, Dialog, EventKind, Location, NamedSession, ProcessId, Reason, Result, SessionId,
    SessionState,
};

#[derive(Debug, Clone)]
pub struct SessionRow {
    pub id: SessionId,
    pub name: String,
    pub run: AgentRun,
    pub state: SessionState,
    pub since: Timestamp,
    pub waiting: Option<Reason>,
    /// How many of the session's messages have no verdict yet, without those that wait for their time.
    pub pending: u32,
    /// Whether the text in the input box belongs to a message in flight.
    pub sending: bool,
    /// Whether a turn that one of the session's messages started or joined is still running.
    pub running: bool,
    pub named_session: Option<NamedSession>,
    /// The conversation in which the agent was last seen.
    pub conversation: Option<String>,
    pub stuck_input: Option<StuckInput>,
    /// `None` for a named session.
    pub location: Option<Location>,
    /// The session had a name, which was removed after its agent had exited.
    pub removed: bool,
    pub tags: Vec<String>,
    /// The start of the conversation's latest prompt.
    pub topic: Option<String>,
    /// When the session's last turn ended.
    pub finished_at: Option<Timestamp>,
    /// The session is idle, and no person has seen its last turn.
    pub unread: bool,
}

impl SessionRow {
    /// The target to show to a person or an agent. Unlike `name`, this is never a position such as
    /// `dev:2.1`, which tmux may renumber.
    pub fn shown_name(&self) -> &str {
        self.location.as_ref().map_or(&self.name, |location| &location.target)
    }
}

/// Text that has stayed in a session's input box, and what has been done about that text. It is
/// stored in the column `sessions.leftover`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StuckInput {
    pub digest: String,
    pub submits: u32,
    /// All tries to submit the text are used up, and a notice has said so.
    pub reported: bool,
}

/// Selects the sessions on this host. Besides an `AgentRun`, the JSON in `record` may hold
/// `location` and `removed`.
const SELECT: &str =
    "SELECT *, record -> 'location' AS location, record -> 'removed' NOT NULL AS removed,
    (SELECT charter FROM charters WHERE session = sessions.id) AS charter,
    (SELECT count(*) FROM messages INDEXED BY messages_pending
     WHERE session = sessions.id AND settled_at IS NULL AND reason IS NOT 'scheduled') AS pending,
    EXISTS (SELECT 1 FROM messages INDEXED BY messages_followed WHERE session = sessions.id
            AND followed AND state = 'sending' AND reason IS NOT 'draft') AS sending,
    EXISTS (SELECT 1 FROM messages INDEXED BY messages_followed WHERE session = sessions.id
            AND followed AND turn = 'running') AS running
    FROM (SELECT * FROM sessions WHERE host IS NULL) sessions";

fn convert(row: &Row) -> rusqlite::Result<SessionRow> {
    Ok(SessionRow {
        location: json(row, "location")?,
        removed: row.get("removed")?,
        id: row.get("id")?,
        name: row.get("name")?,
        run: json(row, "record")?,
        state: row.get("state")?,
        since: time(row, "state_since")?,
        waiting: row.get("waiting")?,
        pending: row.get("pending")?,
        sending: row.get("sending")?,
        running: row.get("running")?,
        named_session: json(row, "charter")?,
        conversation: row.get("conversation")?,
        stuck_input: json(row, "leftover")?,
        tags: json(row, "tags")?,
        topic: row.get("topic")?,
        finished_at: row.get::<_, Option<Time>>("finished_at")?.map(|time| time.0),
        unread: row.get("unread")?,
    })
}

impl Store {
    pub fn add_session(&self, name: &str, session: &AgentRun) -> Result<SessionId> {
        let sql = "INSERT INTO sessions (name, pane, record, state, state_since)
                   VALUES (?1, ?2, ?3, 'unknown', ?4)";
        self.write(|tx| {
            change(tx, sql, params![name, session.pane.id, Json(session), now()])?;
            Ok(SessionId(tx.last_insert_rowid()))
        })
    }

    /// Stores where the session's agent keeps its records, unless the session has another agent by now.
    pub fn set_records_root(&self, id: SessionId, process: ProcessId, root: &Path) -> Result<()> {
        let sql = "UPDATE sessions SET record = json_set(record, '$.records', ?3)
                   WHERE id = ?1 AND record ->> '$.process.pid' = ?2";
        self.write(|tx| change(tx, sql, params![id, process.pid, root.to_string_lossy()]).map(drop))
    }

    pub fn session(&self, id: SessionId) -> Result<Option<SessionRow>> {
        self.read(|db| one(db, &format!("{SELECT} WHERE id = ?1"), [id], convert))
    }

    pub fn sessions(&self) -> Result<Vec<SessionRow>> {
        self.read(|db| all(db, &format!("{SELECT} ORDER BY id"), [], convert))
    }

    pub fn set_tags(&self, id: SessionId, tags: &[String]) -> Result<()> {
        let sql = "UPDATE sessions SET tags = ?2 WHERE id = ?1 AND tags != ?2";
        self.write(|tx| change(tx, sql, params![id, Json(tags)]).map(drop))
    }

    /// `at` is the time of the prompt, from which `retention` counts.
    pub fn set_topic(&self, id: SessionId, topic: Option<&str>, at: Timestamp) -> Result<()> {
        let sql = "UPDATE sessions SET topic = ?2, topic_at = ?3 WHERE id = ?1 AND topic IS NOT ?2";
        self.write(|tx| change(tx, sql, params![id, topic, at.as_millisecond()]).map(drop))
    }

    /// The sessions that have not exited, or that have messages that are still pending or followed.
    pub fn open_sessions(&self) -> Result<Vec<SessionRow>> {
        let sql = format!(
            "{SELECT} WHERE state != 'exited' OR pending > 0
             OR id IN (SELECT session FROM messages WHERE followed) ORDER BY id"
        );
        self.read(|db| all(db, &sql, [], convert))
    }

    /// The named sessions whose agent has exited, if the exit has not been handled yet or messages
    /// are waiting.
    pub fn exited_named_sessions(&self) -> Result<Vec<SessionRow>> {
        let sql = format!(
            "{SELECT} WHERE id IN (SELECT session FROM charters) AND state = 'exited'
             AND (pending > 0 OR charter ->> 'course' = 'running')"
        );
        self.read(|db| all(db, &sql, [], convert))
    }

    /// Changes a session's conversation from `before` to `now`. Does nothing if a proof has changed
    /// the conversation in the meantime.
    pub fn move_conversation(
        &self,
        id: SessionId,
        before: Option<&str>,
        now: Option<&str>,
    ) -> Result<()> {
        let sql = "UPDATE sessions SET conversation = ?3
                   WHERE id = ?1 AND conversation IS ?2 AND conversation IS NOT ?3";
        self.write(|tx| change(tx, sql, params![id, before, now]).map(drop))
    }

    /// The conversations that other sessions are in, or would be resumed in.
    pub fn conversations_besides(&self, id: SessionId) -> Result<Vec<String>> {
        let sql = "SELECT conversation FROM sessions WHERE id != ?1 AND conversation NOT NULL
                   AND (state != 'exited' OR id IN (SELECT session FROM charters))";
        self.read(|db| all(db, sql, [id], |row| row.get(0)))
    }

    pub fn set_stuck_input(&self, id: SessionId, input: Option<&StuckInput>) -> Result<()> {
        let sql = "UPDATE sessions SET leftover = ?2 WHERE id = ?1 AND leftover IS NOT ?2";
        self.write(|tx| change(tx, sql, params![id, input.map(Json)]).map(drop))
    }

    /// Renames a session after its position in tmux. Does nothing for a named session.
    pub fn rename_session(&self, id: SessionId, name: &str) -> Result<()> {
        let sql = "UPDATE sessions SET name = ?2 WHERE id = ?1 AND name != ?2
                   AND NOT EXISTS (SELECT 1 FROM charters WHERE session = ?1)";
        self.write(|tx| change(tx, sql, params![id, name]).map(drop))
    }

    /// Records where a session is in tmux. Does nothing for a named session. With `only_update`,
    /// also does nothing for a session that has no location yet.
    pub fn set_location(
        &self,
        id: SessionId,
        location: &Location,
        only_update: bool,
    ) -> Result<()> {
        let sql = "SELECT record -> 'location' AS location FROM sessions
                   WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM charters WHERE session = ?1)";
        let stored: Option<Option<Location>> =
            self.read(|db| one(db, sql, [id], |row| json(row, "location")))?;
        if stored.is_none_or(|stored| stored.map_or(only_update, |stored| stored == *location)) {
            return Ok(());
        }
        let sql = "UPDATE sessions SET record = json_set(record, '$.location', json(?2))
                   WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM charters WHERE session = ?1)";
        self.write(|tx| change(tx, sql, params![id, Json(location)]).map(drop))
    }

    /// Gives the stored dialog the id of `dialog`, if both have the same text. A new daemon finds an
    /// open dialog under a new id, and that must not count as a new dialog.
    pub fn update_dialog_id(&self, id: SessionId, dialog: &Dialog) -> Result<()> {
        let sql = "UPDATE sessions SET dialog = ?2 WHERE id = ?1 AND dialog ->> 'detail' = ?3";
        self.write(|tx| change(tx, sql, params![id, Json(dialog), dialog.detail]).map(drop))
    }

    /// Records a new state, or a new dialog in the same state. An exit is final.
    pub fn set_session_state(
        &self,
        id: SessionId,
        state: SessionState,
        dialog: Option<&Dialog>,
    ) -> Result<()> {
        let sql = "UPDATE sessions SET state = ?2, dialog = ?3, state_since = ?4
                   WHERE id = ?1 AND state != 'exited' AND (state != ?2 OR dialog IS NOT ?3)";
        self.write(|tx| {
            if change(tx, sql, params![id, state, dialog.map(Json), now()])? {
                NewEvent::new(EventKind::SessionState, state, None).of_session(tx, id)?;
                notices::mark_stale(tx, id)?;
            }
            Ok(())
        })
    }

    /// Records what the session's queued messages wait for.
    pub fn set_waiting(&self, id: SessionId, reason: Option<Reason>) -> Result<()> {
        let sql = "UPDATE sessions SET waiting = ?2 WHERE id = ?1 AND waiting IS NOT ?2";
        self.write(|tx| change(tx, sql, params![id, reason]).map(drop))
    }
}
