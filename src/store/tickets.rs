//! Tickets and their inputs. Each step of a ticket is one transaction, which includes the step's
//! messages and posts.
//!
//! The table `remarks` holds each `TicketInput`, and its column `fate` holds the input's state.

use rusqlite::params;
use serde::Serialize;

use super::columns::{Json, all, change, json, one};
use super::{SourceTx, Store};
use crate::model::{
    MessageId, NamedSession, RequestId, Result, Thread, Ticket, TicketInput, TicketInputState,
    TicketKind,
};

const ALIASED: &str = "SELECT name FROM aliases WHERE alias = ?1";

impl Store {
    /// The ticket that is open for the session that this request has spawned.
    pub fn open_ticket_of(&self, token: &RequestId) -> Result<Option<Ticket>> {
        let sql = "SELECT ticket FROM tickets WHERE ticket ->> 'token' = ?1 AND ticket ->> 'stage' != 'closed'";
        self.read(|db| one(db, sql, [token.as_str()], |row| json(row, "ticket")))
    }

    pub fn has_open_issue(&self, token: &RequestId) -> Result<bool> {
        Ok(self.open_ticket_of(token)?.is_some_and(|ticket| ticket.kind == TicketKind::Issue))
    }

    /// The name of the session for whose pull request the ticket of this name stands.
    pub fn session_of_pull_request(&self, ticket: &str) -> Result<Option<String>> {
        let Some((project, number)) = Thread::split_name(ticket) else { return Ok(None) };
        let sql =
            "SELECT name FROM tickets JOIN charters ON charter ->> 'token' = ticket ->> 'token'
                   WHERE project = ?1 AND number = ?2 AND ticket ->> 'kind' = 'pull_request'";
        self.read(|db| one(db, sql, params![project, i64::from(number)], |row| row.get(0)))
    }

    /// The name of the ticket that `alias` stands for.
    pub fn aliased(&self, alias: &str) -> Result<Option<String>> {
        self.read(|db| one(db, ALIASED, [alias], |row| row.get(0)))
    }
}

impl SourceTx<'_> {
    fn tickets_where(&self, condition: &str, value: impl Serialize) -> Result<Vec<Ticket>> {
        let sql = format!("SELECT ticket FROM tickets WHERE project = ?1 AND {condition}");
        all(self.db, &sql, params![self.project, Json(value)], |row| json(row, "ticket"))
    }

    pub fn ticket(&self, number: Thread) -> Result<Option<Ticket>> {
        Ok(self.tickets_where("number = ?2 ->> '$'", number)?.pop())
    }

    /// The ticket that has this number, or whose pull request has this number.
    pub fn ticket_for_thread(&self, thread: Thread) -> Result<Option<Ticket>> {
        let alias = format!("{}{thread}", self.project);
        let name: Option<String> = one(self.db, ALIASED, [alias], |row| row.get(0))?;
        name.as_deref()
            .and_then(Thread::split_name)
            .map_or(Ok(None), |(_, number)| self.ticket(number))
    }

    /// The issue that works on this branch. A pull request's ticket does not count, because the
    /// user may give a later branch the same name.
    pub fn ticket_for_branch(&self, branch: &str) -> Result<Option<Ticket>> {
        let condition =
            "ticket ->> 'branch' = ?2 ->> '$' AND ticket ->> 'kind' IS NOT 'pull_request'";
        Ok(self.tickets_where(condition, branch)?.pop())
    }

    /// The ticket's session. Another session that merely has the ticket's name does not count.
    pub fn session_of(&self, ticket: &Ticket) -> Result<Option<NamedSession>> {
        let sql = "SELECT charter FROM charters WHERE charter ->> 'token' = ?1";
        one(self.db, sql, [ticket.token.as_str()], |row| json(row, "charter"))
    }

    /// The project's tickets that are not closed, in the order in which they were claimed.
    pub fn tickets(&self) -> Result<Vec<Ticket>> {
        let sql = "SELECT ticket FROM tickets
                   WHERE project = ?1 AND ticket ->> 'stage' != 'closed' ORDER BY rowid";
        all(self.db, sql, [self.project], |row| json(row, "ticket"))
    }

    pub fn put_ticket(&self, ticket: &Ticket) -> Result<()> {
        let sql = "INSERT INTO tickets VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET ticket = ?3 WHERE ticket != ?3";
        change(self.db, sql, params![self.project, i64::from(ticket.number), Json(ticket)])
            .map(drop)
    }

    pub fn alias(&self, aliases: &[String], name: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO aliases SELECT value, ?2 FROM json_each(?1)";
        change(self.db, sql, params![Json(aliases), name]).map(drop)
    }

    pub fn has_input_key(&self, key: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM remarks WHERE project = ?1 AND key = ?2";
        Ok(one(self.db, sql, [self.project, key], |_| Ok(()))?.is_some())
    }

    /// Records a key that has nothing to deliver, so that the key is recognised if it comes again.
    pub fn mark_skipped(&self, key: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO remarks (project, key, ticket, fate, remark)
                   VALUES (?1, ?2, 0, 'done', 'null')";
        change(self.db, sql, [self.project, key]).map(drop)
    }

    pub fn add_input(&self, input: &TicketInput, text: &str) -> Result<()> {
        let sql = "INSERT INTO remarks (project, key, ticket, fate, remark, text)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        let ticket = i64::from(input.ticket);
        let values = params![self.project, input.key, ticket, input.state, Json(input), text];
        change(self.db, sql, values).map(drop)
    }

    /// Updates an input, and deletes its text once the input is done. The ticket's opening keeps
    /// its text, for the next agent that the ticket gets.
    pub fn update_input(&self, input: &TicketInput) -> Result<()> {
        let sql = "UPDATE remarks SET fate = ?3, remark = ?4,
                   text = iif(?3 = 'done' AND ?4 ->> 'kind' != 'opening', NULL, text)
                   WHERE project = ?1 AND key = ?2";
        change(self.db, sql, params![self.project, input.key, input.state, Json(input)]).map(drop)
    }

    pub fn text_of(&self, input: &TicketInput) -> Result<String> {
        let sql = "SELECT text FROM remarks WHERE project = ?1 AND key = ?2";
        Ok(self.db.query_row(sql, [self.project, &input.key], |row| row.get(0))?)
    }

    /// The first `limit` of a ticket's inputs that are in one of these states.
    pub fn inputs(
        &self,
        ticket: Thread,
        states: &[TicketInputState],
        limit: Option<u32>,
    ) -> Result<Vec<TicketInput>> {
        let sql = "SELECT remark FROM remarks INDEXED BY remarks_fate WHERE project = ?1
                   AND ticket = ?2 AND fate IN (SELECT value FROM json_each(?3))
                   ORDER BY seq LIMIT coalesce(?4, -1)";
        let values = params![self.project, i64::from(ticket), Json(states), limit];
        all(self.db, sql, values, |row| json(row, "remark"))
    }

    pub fn count_inputs(&self, ticket: Thread, states: &[TicketInputState]) -> Result<u32> {
        let sql = "SELECT count(*) FROM remarks WHERE project = ?1 AND ticket = ?2
                   AND fate IN (SELECT value FROM json_each(?3))";
        let values = params![self.project, i64::from(ticket), Json(states)];
        Ok(one(self.db, sql, values, |row| row.get(0))?.unwrap_or(0))
    }

    pub fn opening(&self, ticket: Thread) -> Result<Option<TicketInput>> {
        let sql = "SELECT remark FROM remarks INDEXED BY remarks_fate WHERE project = ?1
                   AND ticket = ?2 AND remark ->> 'kind' = 'opening' ORDER BY seq DESC LIMIT 1";
        one(self.db, sql, params![self.project, i64::from(ticket)], |row| json(row, "remark"))
    }

    /// Whether a message joined the turn of an earlier message from the same origin, and got the
    /// same reply. A resend that was never typed carries its original's reply, and does not count
    /// as sharing that reply.
    pub fn shares_reply(&self, id: &MessageId) -> Result<bool> {
        let sql = "SELECT 1 FROM messages m JOIN replies mine ON mine.message = m.seq
                   JOIN events arrived ON arrived.message = m.id AND arrived.kind = 'message.delivered'
                   JOIN events ended ON ended.seq > arrived.seq AND ended.kind = 'turn.ended'
                   JOIN messages o ON o.id = ended.message AND o.origin = m.origin AND o.seq < m.seq
                   JOIN replies theirs ON theirs.message = o.seq AND theirs.text = mine.text
                   WHERE m.id = ?1 AND m.record NOT NULL LIMIT 1";
        Ok(one(self.db, sql, [id], |_| Ok(()))?.is_some())
    }
}
