//! Changing one ticket inside a transaction.

use std::sync::Arc;

use super::ProjectRunner;
use super::comments::{self, Cause, LossKind};
use crate::model::{
    EventKind, EventOutcome, NamedSession, OutcomeWord, PostAction, Priority, Reaction, Result,
    Thread, Ticket, TicketInput, TicketInputState, TicketStage,
};
use crate::store::{NewEvent, SourceTx};
use crate::watch::LiveSession;

pub struct TicketTx<'a> {
    pub runner: &'a ProjectRunner,
    pub source_tx: &'a SourceTx<'a>,
    pub ticket: Ticket,
}

impl<'a> TicketTx<'a> {
    /// Runs `work` on the ticket, and stores the ticket if `work` has changed it.
    pub fn open<T>(
        runner: &'a ProjectRunner,
        source_tx: &'a SourceTx<'a>,
        ticket: Ticket,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut ticket_tx = Self { runner, source_tx, ticket: ticket.clone() };
        let result = work(&mut ticket_tx)?;
        if ticket_tx.ticket != ticket {
            source_tx.put_ticket(&ticket_tx.ticket)?;
        }
        if ticket.stage == TicketStage::Waiting && ticket_tx.ticket.stage != TicketStage::Waiting {
            source_tx.retract(&ticket_tx.waiting_key())?;
        }
        Ok(result)
    }

    pub fn waiting_key(&self) -> String {
        format!("waiting:{}", self.ticket.number)
    }

    pub fn named_session(&self) -> Result<Option<NamedSession>> {
        self.source_tx.session_of(&self.ticket)
    }

    /// The ticket's agent, if it is running.
    pub fn agent(&self) -> Result<Option<Arc<LiveSession>>> {
        Ok(self
            .named_session()?
            .and_then(|named_session| self.runner.watcher.get(named_session.session?)))
    }

    pub fn inputs(&self, states: &[TicketInputState]) -> Result<Vec<TicketInput>> {
        self.source_tx.inputs(self.ticket.number, states, None)
    }

    pub fn count(&self, states: &[TicketInputState]) -> Result<u32> {
        self.source_tx.count_inputs(self.ticket.number, states)
    }

    /// Makes an input due again, and resets its count of tries.
    pub fn requeue(&self, input: TicketInput) -> Result<()> {
        if let Some(message) = &input.message {
            self.source_tx.dismiss_notices(message)?;
        }
        self.source_tx.update_input(&TicketInput {
            state: TicketInputState::Due,
            tries: 0,
            message: None,
            ..input
        })
    }

    /// Makes the ticket wait for an agent, and resets its count of failed starts.
    pub fn request_agent(&mut self) {
        let ticket = &mut self.ticket;
        (ticket.stage, ticket.failed_starts, ticket.retry_at) = (TicketStage::Waiting, 0, None);
    }

    pub fn post(
        &self,
        key: Option<&str>,
        priority: Priority,
        thread: Thread,
        body: String,
    ) -> Result<()> {
        self.source_tx.post(self.ticket.number, key, priority, &PostAction::Say { thread, body })
    }

    pub fn say(&self, thread: Thread, body: String) -> Result<()> {
        self.post(None, Priority::Normal, thread, body)
    }

    pub fn react(&self, reaction_target: Option<&str>, reaction: Reaction) -> Result<()> {
        reaction_target.map_or(Ok(()), |reaction_target| {
            let action =
                PostAction::React { reaction_target: reaction_target.to_owned(), reaction };
            self.source_tx.post(self.ticket.number, None, Priority::Normal, &action)
        })
    }

    pub fn log(
        &self,
        kind: EventKind,
        intended: impl OutcomeWord,
        outcome: impl OutcomeWord,
        why: impl ToString,
    ) -> Result<()> {
        self.source_tx.log(&self.ticket.name(), &NewEvent::action(kind, intended, outcome, why))
    }

    /// Marks the inputs as given up, and queues one comment about all of them. The comment is
    /// posted only after the transaction has committed.
    pub fn give_up(
        &self,
        inputs: Vec<TicketInput>,
        tries: u32,
        loss: LossKind,
        cause: Cause,
    ) -> Result<()> {
        let state = if loss == LossKind::NeverSeen {
            TicketInputState::Lost
        } else {
            TicketInputState::Doubtful
        };
        let links: Vec<_> = inputs.iter().map(|input| input.link.clone()).collect();
        let thread = if let [only] = &inputs[..] { only.thread } else { self.ticket.number };
        for input in inputs {
            let why = format!("{}, after {tries} tries: {}", input.link, cause.describe());
            self.log(EventKind::TicketGiveUp, EventOutcome::Delivered, state, why)?;
            self.source_tx.update_input(&TicketInput { state, ..input })?;
        }
        self.post(None, Priority::High, thread, comments::gave_up(&links, tries, loss, cause))
    }
}
