//! How a poll reports what it finds. Each call is at most one transaction, and is safe to
//! repeat.

use std::collections::HashSet;

use jiff::Timestamp;
use url::Url;

use super::tracker::Pull;
use super::tx::TicketTx;
use super::{PollPosition, ProjectRunner, TrackerEvent, comments, outbox};
use crate::model::{
    Error, EventKind, EventOutcome, LinkedPull, PostAction, Priority, Result, Thread, Ticket,
    TicketStage, digest,
};
use crate::store::NewEvent;

/// A request for an agent on a ticket, from a user who is allowed to give the agent instructions.
pub struct StartRequest {
    /// Identifies this request, so that a repeat is ignored.
    pub key: String,
    pub number: Thread,
    pub url: Url,
    pub reaction_target: Option<String>,
    /// Other names by which the ticket can be given as a target.
    pub aliases: Vec<String>,
    pub by: String,
    pub since: Timestamp,
    pub title: String,
    pub body: String,
}

/// Whether a comment or a review may reach the agent.
pub enum CommentPermission {
    Allowed,
    AuthorNotAllowed,
    /// The author is allowed, but the user with this name has edited the text, and is not.
    EditorNotAllowed(String),
    EditorUnknown,
    Deleted,
}

impl CommentPermission {
    pub fn is_allowed(&self) -> bool {
        matches!(self, Self::Allowed)
    }
}

/// The key under which a project's poll position is stored.
const POSITION_KEY: &str = "place";
/// The start of the keys under which webhook events wait for the next poll.
const WEBHOOK_PREFIX: &str = "hook:";

/// The methods through which a poll reads and changes the tickets of one project.
#[derive(Clone, Copy)]
pub struct Intake<'a> {
    pub(super) runner: &'a ProjectRunner,
}

/// Reading tickets.
impl Intake<'_> {
    pub fn ticket(&self, number: Thread) -> Result<Option<Ticket>> {
        self.runner.source_tx(|source_tx| source_tx.ticket(number))
    }

    /// The ticket whose issue or pull request has this thread.
    pub fn ticket_at(&self, thread: Thread) -> Result<Option<Ticket>> {
        self.runner.source_tx(|source_tx| source_tx.ticket_for_thread(thread))
    }

    /// The tickets that have not reached the stage `Closed`.
    pub fn tickets(&self) -> Result<Vec<Ticket>> {
        self.runner.source_tx(|source_tx| source_tx.tickets())
    }

    /// For each issue number, its ticket if there is one.
    pub fn tickets_numbered(
        &self,
        numbers: impl Iterator<Item = Thread>,
    ) -> Result<Vec<Option<Ticket>>> {
        self.runner.source_tx(|source_tx| numbers.map(|number| source_tx.ticket(number)).collect())
    }

    /// For each pull request, the ticket to which it belongs, or else the issue that works on its branch.
    /// Gitea renames the branch of a pull request when that branch is deleted.
    pub fn tickets_of_pulls(&self, pulls: &[Pull]) -> Result<Vec<Option<Ticket>>> {
        self.runner.source_tx(|source_tx| {
            let ticket = |pull: &Pull| match source_tx.ticket_for_thread(pull.number)? {
                None => source_tx.ticket_for_branch(&pull.branch),
                linked => Ok(linked),
            };
            pulls.iter().map(ticket).collect()
        })
    }

    /// Whether a request or event with this key has been stored or skipped.
    pub fn is_known(&self, key: &str) -> Result<bool> {
        self.runner.source_tx(|source_tx| source_tx.has_input_key(key))
    }

    /// Returns and forgets the tickets on which a comment has failed with "not found".
    pub fn take_missing(&self) -> HashSet<Thread> {
        std::mem::take(&mut self.runner.missing.lock())
    }
}

/// The state of polling.
impl Intake<'_> {
    /// `None` before the first poll.
    pub fn position(&self) -> Result<Option<PollPosition>> {
        self.runner.source_tx(|source_tx| source_tx.saved_state(POSITION_KEY))
    }

    pub fn save_position(&self, position: &PollPosition) -> Result<()> {
        self.runner.source_tx(|source_tx| source_tx.save_state(POSITION_KEY, position))
    }

    /// Stores the first position, with the keys of the events before it, which are never delivered.
    pub fn save_first_position(&self, position: &PollPosition, history: &[String]) -> Result<()> {
        self.runner.source_tx(|source_tx| {
            history.iter().try_for_each(|key| source_tx.mark_skipped(key))?;
            source_tx.save_state(POSITION_KEY, position)
        })
    }

    /// Stores the position after a whole poll, and deletes the webhook events that the poll has
    /// handled.
    pub fn finish_poll(&self, position: &PollPosition, webhook_keys: &[String]) -> Result<()> {
        self.runner.source_tx(|source_tx| {
            webhook_keys.iter().try_for_each(|key| source_tx.delete_state(key))?;
            source_tx.save_state(POSITION_KEY, position)
        })
    }

    /// Stores a webhook request for the next poll. A repeated request must have the same `id`.
    /// `event` is `None` if the request holds no new comment or review.
    pub fn store_webhook(
        &self,
        id: &str,
        kind: impl ToString,
        event: Option<TrackerEvent>,
    ) -> Result<()> {
        self.runner.source_tx(|source_tx| {
            source_tx.save_state(&format!("{WEBHOOK_PREFIX}{id}"), &event)?;
            let stored = NewEvent::action(
                EventKind::TicketWebhook,
                EventOutcome::Stored,
                EventOutcome::Stored,
                kind,
            );
            source_tx.log(&self.runner.project, &stored)
        })
    }

    /// The stored webhook requests, oldest first, each with its key for `finish_poll`.
    pub fn webhook_events(&self) -> Result<Vec<(String, Option<TrackerEvent>)>> {
        self.runner.source_tx(|source_tx| source_tx.saved_states(WEBHOOK_PREFIX))
    }

    /// Starts the next poll early.
    pub fn request_poll(&self) {
        self.runner.poll_requested.notify_one();
    }

    /// Records why an optional part of polling fails, or with `None` that the part works again.
    pub fn set_warning(&self, warning: Option<Error>) {
        let earlier = std::mem::replace(&mut *self.runner.warning.lock(), warning.clone());
        if let Some(warning) = warning.filter(|_| earlier.is_none()) {
            self.runner.report(&NewEvent::action(
                EventKind::TicketPoll,
                EventOutcome::Polled,
                EventOutcome::Partial,
                warning,
            ));
        }
    }
}

/// Changing tickets.
impl Intake<'_> {
    pub fn claim(&self, request: StartRequest) -> Result<()> {
        let StartRequest { number, since, .. } = request;
        let project = &self.runner.project;
        self.runner.source_tx(|source_tx| {
            if source_tx.has_input_key(&request.key)? {
                return Ok(());
            }
            let ticket = source_tx.ticket(number)?.unwrap_or_else(|| {
                // The name includes a hash of the project, because two projects may share a clone.
                let branch = format!("ackmux/issue-{}-{}", number.number(), digest(project, 2));
                Ticket::new(project.clone(), number, request.url.clone(), branch, since)
            });
            TicketTx::open(self.runner, source_tx, ticket, |ticket_tx| ticket_tx.claim(request))
        })
    }

    /// Records that a request for an agent is refused. With `tell`, a comment on the issue gives
    /// the reason.
    pub fn refuse(&self, key: &str, number: Thread, why: &str, tell: bool) -> Result<()> {
        self.runner.source_tx(|source_tx| {
            source_tx.mark_skipped(key)?;
            let refusal = NewEvent::action(
                EventKind::TicketClaim,
                EventOutcome::Claimed,
                EventOutcome::Refused,
                why,
            );
            source_tx.log(&self.runner.name(number), &refusal)?;
            let action = PostAction::Say { thread: number, body: comments::refused(why) };
            if tell { source_tx.post(number, None, Priority::High, &action) } else { Ok(()) }
        })
    }

    pub fn close(&self, number: Thread, why: &str) -> Result<()> {
        if !self.ticket(number)?.is_some_and(|ticket| ticket.stage.is_open()) {
            return Ok(());
        }
        self.runner.update_ticket(number, |ticket_tx| {
            ticket_tx.ticket.stage = TicketStage::Closing;
            ticket_tx.log(EventKind::TicketClose, EventOutcome::Closed, EventOutcome::Closing, why)
        })
    }

    pub fn link(&self, number: Thread, pull: LinkedPull, aliases: &[String]) -> Result<()> {
        self.runner.update_ticket(number, |ticket_tx| {
            let name = ticket_tx.ticket.name();
            ticket_tx.source_tx.alias(&[self.runner.name(pull.number)], &name)?;
            ticket_tx.ticket.pulls.retain(|known| known.number != pull.number);
            ticket_tx.ticket.pulls.push(pull);
            ticket_tx.ticket.pulls.sort_by_key(|pull| pull.number);
            ticket_tx.source_tx.alias(aliases, &name)
        })
    }

    /// Keeps the events that are new, are on an open ticket, and are neither empty nor ackmux's own
    /// comments.
    pub fn filter_new(&self, events: Vec<TrackerEvent>) -> Result<Vec<TrackerEvent>> {
        self.runner.source_tx(|source_tx| {
            let mut new_events = Vec::new();
            for event in events {
                let empty = |(_, body): (_, &str)| body.trim().is_empty() || outbox::is_ours(body);
                let open = |ticket: Ticket| ticket.stage.is_open() && event.at >= ticket.since;
                if !event.kind.author_and_body().is_some_and(empty)
                    && source_tx.ticket_for_thread(event.thread)?.is_some_and(open)
                    && !source_tx.has_input_key(&event.key)?
                {
                    new_events.push(event);
                }
            }
            Ok(new_events)
        })
    }

    /// Stores events in order. An event that is not allowed is only recorded as skipped.
    pub fn store_events(&self, new_events: Vec<(TrackerEvent, CommentPermission)>) -> Result<()> {
        self.runner.source_tx(|source_tx| {
            for (event, permission) in new_events {
                if let Some(ticket) = source_tx.ticket_for_thread(event.thread)?
                    && !source_tx.has_input_key(&event.key)?
                {
                    TicketTx::open(self.runner, source_tx, ticket, |ticket_tx| {
                        ticket_tx.store_event(event, &permission)
                    })?;
                }
            }
            Ok(())
        })
    }
}
