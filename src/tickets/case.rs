//! One ticket, open for change inside a transaction.

use std::sync::Arc;

use super::Desk;
use super::words::{self, Cause, Doubt};
use crate::model::{
    Charter, Deed, EventKind, Fate, Reaction, Remark, Result, Stage, Ticket, Urgency,
};
use crate::store::{Docket, Happening};
use crate::watch::Watched;

pub struct Case<'a> {
    pub desk: &'a Desk,
    pub docket: &'a Docket<'a>,
    pub ticket: Ticket,
}

impl<'a> Case<'a> {
    pub fn open<T>(
        desk: &'a Desk,
        docket: &'a Docket<'a>,
        ticket: Ticket,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut case = Self { desk, docket, ticket: ticket.clone() };
        let result = work(&mut case)?;
        if case.ticket != ticket {
            docket.put_ticket(&case.ticket)?;
        }
        if ticket.stage == Stage::Waiting && case.ticket.stage != Stage::Waiting {
            docket.retract(&case.waiting_key())?;
        }
        Ok(result)
    }

    pub fn waiting_key(&self) -> String {
        format!("waiting:{}", self.ticket.number)
    }

    /// That of the session which was spawned for it, and of no other by that name.
    pub fn charter(&self) -> Result<Option<Charter>> {
        let charter = self.docket.charter(&self.ticket.name())?;
        Ok(charter.filter(|charter| charter.token == self.ticket.token))
    }

    /// Its agent, if that is running.
    pub fn agent(&self) -> Result<Option<Arc<Watched>>> {
        Ok(self.charter()?.and_then(|charter| self.desk.sessions.watcher.get(charter.session?)))
    }

    pub fn remarks(&self, fates: &[Fate]) -> Result<Vec<Remark>> {
        self.docket.remarks(self.ticket.number, fates, None)
    }

    pub fn count(&self, fates: &[Fate]) -> Result<u32> {
        self.docket.count(self.ticket.number, fates)
    }

    /// Makes it due, with no try counted.
    pub fn renew(&self, remark: Remark) -> Result<()> {
        if let Some(message) = &remark.message {
            self.docket.dismiss_notices(message)?;
        }
        self.docket.put_remark(&Remark { fate: Fate::Due, tries: 0, message: None, ..remark })
    }

    /// Asks for an agent, with no failed start counted.
    pub fn wake(&mut self) {
        let ticket = &mut self.ticket;
        (ticket.stage, ticket.failed_starts, ticket.retry_at) = (Stage::Waiting, 0, None);
    }

    pub fn post(
        &self,
        key: Option<&str>,
        urgency: Urgency,
        thread: u64,
        body: String,
    ) -> Result<()> {
        self.docket.post(self.ticket.number, key, urgency, &Deed::Say { thread, body })
    }

    pub fn say(&self, thread: u64, body: String) -> Result<()> {
        self.post(None, Urgency::Usual, thread, body)
    }

    pub fn react(&self, anchor: Option<&str>, reaction: Reaction) -> Result<()> {
        anchor.map_or(Ok(()), |anchor| {
            let deed = Deed::React { anchor: anchor.to_owned(), reaction };
            self.docket.post(self.ticket.number, None, Urgency::Usual, &deed)
        })
    }

    pub fn log(
        &self,
        kind: EventKind,
        meant: &str,
        outcome: &str,
        why: impl ToString,
    ) -> Result<()> {
        self.docket.log(&self.ticket.name(), &Happening::action(kind, meant, outcome, why))
    }

    /// Records that they are given up on. Their one notice is posted once that is on disk.
    pub fn give_up(
        &self,
        remarks: Vec<Remark>,
        tries: u32,
        doubt: Doubt,
        cause: Cause,
    ) -> Result<()> {
        let fate = if doubt == Doubt::NeverSeen { Fate::Lost } else { Fate::Doubtful };
        let links: Vec<_> = remarks.iter().map(|remark| remark.link.clone()).collect();
        let thread = if let [only] = &remarks[..] { only.thread } else { self.ticket.number };
        for remark in remarks {
            let why = format!("{}, after {tries} tries: {}", remark.link, cause.describe());
            self.log(EventKind::TicketGiveUp, "delivered", &fate.to_string(), why)?;
            self.docket.put_remark(&Remark { fate, ..remark })?;
        }
        self.post(None, Urgency::Loss, thread, words::gave_up(&links, tries, doubt, cause))
    }
}
