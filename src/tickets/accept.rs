//! What a new request for an agent, a comment or a failed check does to its ticket.

use jiff::{SignedDuration, Timestamp};

use super::command::{self, Command};
use super::tx::TicketTx;
use super::{CommentPermission, StartRequest, TrackerEvent, TrackerEventKind, comments, prompt};
use crate::model::{
    EventKind, EventOutcome, Priority, Reaction, Result, Thread, TicketInput, TicketInputKind,
    TicketInputState, TicketStage,
};

impl TicketTx<'_> {
    pub fn claim(&mut self, request: StartRequest) -> Result<()> {
        let name = self.ticket.name();
        // The new opening prompt replaces an earlier opening prompt that was never delivered.
        if let Some(earlier) = self
            .source_tx
            .opening(self.ticket.number)?
            .filter(|earlier| earlier.message.is_none() || earlier.state == TicketInputState::Lost)
        {
            self.source_tx
                .update_input(&TicketInput { state: TicketInputState::Done, ..earlier })?;
        }
        self.request_agent();
        self.ticket.label = Some(self.runner.settings().label.clone());
        (self.ticket.since, self.ticket.paused) = (request.since, false);
        self.source_tx.alias(
            &[&request.aliases[..], &[name.clone(), request.url.to_string()]].concat(),
            &name,
        )?;
        let text = prompt::opening(&self.ticket, &request, &self.runner.tracked);
        let input = TicketInput {
            key: request.key,
            ticket: request.number,
            thread: self.ticket.number,
            kind: TicketInputKind::Opening,
            link: request.url,
            reaction_target: request.reaction_target,
            state: TicketInputState::Due,
            tries: 0,
            message: None,
        };
        self.source_tx.add_input(&input, &text)?;
        self.log(
            EventKind::TicketClaim,
            EventOutcome::Claimed,
            EventOutcome::Claimed,
            format!("{} has asked for an agent", request.by),
        )
    }

    pub fn store_event(
        &mut self,
        event: TrackerEvent,
        permission: &CommentPermission,
    ) -> Result<()> {
        let (author, mut body) = event.kind.author_and_body().unwrap_or_default();
        let refusal = match permission {
            CommentPermission::Allowed => None,
            CommentPermission::AuthorNotAllowed => Some(format!("{author} is not an allowed user")),
            CommentPermission::EditorNotAllowed(editor) => {
                Some(format!("it was edited by {editor}, who is not an allowed user"))
            }
            CommentPermission::EditorUnknown => {
                Some("it was edited, and the editor is not known".to_owned())
            }
            CommentPermission::Deleted => Some("it has been deleted".to_owned()),
        };
        if let Some(refusal) = refusal {
            self.source_tx.mark_skipped(&event.key)?;
            // The author is allowed to instruct the agent, and would assume that the text was
            // delivered. So post a comment that says otherwise.
            if matches!(
                permission,
                CommentPermission::EditorNotAllowed(_) | CommentPermission::EditorUnknown
            ) {
                let body = comments::not_passed_on(&event.link, &refusal);
                self.post(None, Priority::High, event.thread, body)?;
            }
            let why = format!("{}: {refusal}", event.link);
            return self.log(
                EventKind::TicketComment,
                EventOutcome::Stored,
                EventOutcome::Ignored,
                why,
            );
        }
        self.react(event.reaction_target.as_deref(), Reaction::Stored)?;
        if let Some((command, rest)) = command::parse(body) {
            let edited = matches!(event.kind, TrackerEventKind::Comment { edited: true, .. });
            self.run_command(command, edited, author, event.thread)?;
            if edited || command == Command::Unknown || rest.trim().is_empty() {
                return self.source_tx.mark_skipped(&event.key);
            }
            body = rest;
        }

        self.count_round(event.thread)?;
        let held = self.ticket.paused
            || matches!(self.ticket.stage, TicketStage::Stopping | TicketStage::Stopped);
        let kind = match event.kind {
            TrackerEventKind::Comment { .. } => TicketInputKind::Comment,
            TrackerEventKind::Review { .. } => TicketInputKind::Review,
            TrackerEventKind::Checks { .. } => TicketInputKind::Check,
        };
        if self.ticket.stage == TicketStage::Failed && !held && kind != TicketInputKind::Check {
            self.request_agent();
        }
        let text = prompt::for_event(&self.ticket, &event, body, &self.runner.tracked);
        self.log(
            EventKind::TicketComment,
            EventOutcome::Stored,
            if held { EventOutcome::Held } else { EventOutcome::Stored },
            &event.link,
        )?;
        let input = TicketInput {
            key: event.key,
            ticket: self.ticket.number,
            thread: event.thread,
            kind,
            link: event.link,
            reaction_target: event.reaction_target,
            state: if held { TicketInputState::Held } else { TicketInputState::Due },
            tries: 0,
            message: None,
        };
        self.source_tx.add_input(&input, &text)
    }

    /// Counts a round of answer and comment, and pauses the ticket after too many rounds in an
    /// hour. Two programs that answer each other would otherwise never stop.
    fn count_round(&mut self, thread: Thread) -> Result<()> {
        let (now, max_rounds) = (Timestamp::now(), self.runner.settings().max_rounds);
        self.ticket
            .rounds
            .retain(|round| now.duration_since(*round) < SignedDuration::from_hours(1));
        if std::mem::take(&mut self.ticket.answered) {
            self.ticket.rounds.push(now);
        }
        if self.ticket.rounds.len() > max_rounds && !self.ticket.paused {
            self.ticket.paused = true;
            self.log(
                EventKind::TicketCommand,
                EventOutcome::Running,
                EventOutcome::Paused,
                format!("over {max_rounds} rounds in an hour"),
            )?;
            self.say(thread, comments::capped(max_rounds))?;
        }
        Ok(())
    }
}
