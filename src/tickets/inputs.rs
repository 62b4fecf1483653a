//! Sending a ticket's inputs to its agent one at a time, and reporting each result on the ticket.

use jiff::Timestamp;

use super::MAX_COMMENT_BYTES;
use super::comments::{self, Cause, LossKind};
use super::tx::TicketTx;
use crate::model::text::clean;
use crate::model::{
    ErrorKind, Message, MessageId, MessageState, Origin, Outcome, Priority, Proof, Reaction,
    Reason, Receipt, Result, SessionId, TicketInput, TicketInputKind, TicketInputState, Turn,
};

/// How many times in all a failed message, or a failed start of an agent, is tried.
pub const TRIES: u32 = 3;

impl TicketTx<'_> {
    /// Updates the ticket's inputs from their receipts. Returns true while a message is still
    /// queued or being sent. The next input must wait until then, or it could overtake a retry.
    pub fn follow(&mut self) -> Result<bool> {
        let mut has_pending_message = false;
        for input in self.inputs(&[
            TicketInputState::Sent,
            TicketInputState::Proven,
            TicketInputState::Doubtful,
        ])? {
            let Some(id) = input.message.clone() else { continue };
            let receipt = match self.source_tx.receipt(&id) {
                // The message was deleted after `retention`.
                Err(error) if error.kind == ErrorKind::NotFound => {
                    self.source_tx
                        .update_input(&TicketInput { state: TicketInputState::Done, ..input })?;
                    continue;
                }
                receipt => receipt?,
            };
            for notice in self.source_tx.notices(&id)? {
                let key = format!("notice:{id}:{}", notice.id);
                let told =
                    notice.reason == Some(Reason::Dialog) && self.ticket.posted_dialog.is_some();
                if let Some(body) = comments::trouble(&input.link, &notice)
                    && !self.source_tx.has_input_key(&key)?
                {
                    self.source_tx.mark_skipped(&key)?;
                    if !told {
                        self.post(None, Priority::High, input.thread, body)?;
                    }
                }
            }
            has_pending_message |=
                matches!(receipt.state, MessageState::Queued | MessageState::Sending);
            self.advance(input, &receipt)?;
        }
        Ok(has_pending_message)
    }

    fn advance(&mut self, mut input: TicketInput, receipt: &Receipt) -> Result<()> {
        let (tries, cause) =
            (input.tries, receipt.reason.map_or(Cause::Cancelled, Cause::Delivery));
        match (input.state, receipt.outcome()) {
            (_, Outcome::Delivered(_, turn)) => {
                if input.state != TicketInputState::Proven {
                    self.acknowledge(&input, receipt)?;
                    input.state = TicketInputState::Proven;
                    self.source_tx.update_input(&input)?;
                }
                if turn == Some(Turn::Running) { Ok(()) } else { self.conclude(input, receipt) }
            }
            (TicketInputState::Sent, Outcome::NotDelivered(_)) if tries < TRIES => {
                self.source_tx.dismiss_notices(&receipt.id)?;
                self.ticket.retry_at = Some(Timestamp::now() + self.runner.backoff(tries));
                self.source_tx.update_input(&TicketInput { state: TicketInputState::Due, ..input })
            }
            (TicketInputState::Sent, Outcome::Cancelled) if !self.ticket.stage.is_open() => {
                self.source_tx.update_input(&TicketInput { state: TicketInputState::Due, ..input })
            }
            (TicketInputState::Sent, _) if receipt.is_safe_to_resend() => {
                self.give_up(vec![input], tries, LossKind::NeverSeen, cause)
            }
            (TicketInputState::Sent, Outcome::Unconfirmed(_)) => {
                self.give_up(vec![input], tries, LossKind::MaybeSeen, cause)
            }
            _ => Ok(()),
        }
    }

    fn acknowledge(&mut self, input: &TicketInput, receipt: &Receipt) -> Result<()> {
        self.ticket.thread = input.thread;
        if receipt.proof != Some(Proof::Transcript) {
            return self.say(input.thread, comments::submitted_without_proof(&input.link));
        }
        self.react(input.reaction_target.as_deref(), Reaction::Proven)?;
        let late = input.state == TicketInputState::Doubtful;
        if late || input.kind == TicketInputKind::Review {
            self.say(input.thread, comments::arrived(&input.link, late))?;
        }
        Ok(())
    }

    fn conclude(&mut self, input: TicketInput, receipt: &Receipt) -> Result<()> {
        self.ticket.answered = true;
        if let Some(reply) =
            receipt.reply.as_deref().filter(|_| receipt.turn == Some(Turn::Completed))
            && self.runner.settings().post_answers
            && !self.source_tx.shares_reply(&receipt.id)?
        {
            for part in comments::answer(Some(&input.link), reply, MAX_COMMENT_BYTES) {
                self.say(input.thread, part)?;
            }
        }
        self.source_tx.update_input(&TicketInput { state: TicketInputState::Done, ..input })
    }

    pub fn next_due(&self) -> Result<Option<TicketInput>> {
        Ok(self.source_tx.inputs(self.ticket.number, &[TicketInputState::Due], Some(1))?.pop())
    }

    pub fn send(&self, input: TicketInput, session: SessionId) -> Result<()> {
        let Ok((text, changes)) = clean(&self.source_tx.text_of(&input)?) else {
            return self.give_up(vec![input], 0, LossKind::NeverSeen, Cause::TooLong);
        };
        let origin = Origin::Ticket { name: self.ticket.name() };
        // A ticket's message never expires. Otherwise a long wait for a busy agent would use up one
        // of the input's `TRIES`.
        let expires_at = Timestamp::now() + jiff::SignedDuration::from_hours(100 * 365 * 24);
        let mut message = Message { changes, ..Message::new(session, text, origin, expires_at) };
        message.options.steer = input.kind != TicketInputKind::Opening;
        self.send_as(input, &message).map(drop)
    }

    pub fn send_as(&self, input: TicketInput, message: &Message) -> Result<MessageId> {
        let id = self.source_tx.enqueue(message)?;
        let (tries, message) = (input.tries + 1, Some(id.clone()));
        self.source_tx
            .update_input(&TicketInput { state: TicketInputState::Sent, tries, message, ..input })
            .map(|()| id)
    }
}
