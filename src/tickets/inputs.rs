//! Sending a ticket's inputs to its agent one at a time, and reporting each result on the ticket.

use jiff::Timestamp;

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
        let mut ahead = false;
        for remark in self.remarks(&[
            TicketInputState::Sent,
            TicketInputState::Proven,
            TicketInputState::Doubtful,
        ])? {
            let Some(id) = remark.message.clone() else { continue };
            let receipt = match self.source_tx.receipt(&id) {
                // The message was deleted after `retention`.
                Err(error) if error.kind == ErrorKind::NotFound => {
                    self.source_tx
                        .put_remark(&TicketInput { fate: TicketInputState::Done, ..remark })?;
                    continue;
                }
                receipt => receipt?,
            };
            for notice in self.source_tx.notices(&id)? {
                let key = format!("notice:{id}:{}", notice.id);
                let told = notice.reason == Some(Reason::Dialog) && self.ticket.asked.is_some();
                if let Some(body) = comments::trouble(&remark.link, &notice)
                    && !self.source_tx.knows(&key)?
                {
                    self.source_tx.mark_skipped(&key)?;
                    if !told {
                        self.post(None, Priority::Loss, remark.thread, body)?;
                    }
                }
            }
            ahead |= matches!(receipt.state, MessageState::Queued | MessageState::Sending);
            self.advance(remark, &receipt)?;
        }
        Ok(ahead)
    }

    fn advance(&mut self, mut remark: TicketInput, receipt: &Receipt) -> Result<()> {
        let (tries, cause) =
            (remark.tries, receipt.reason.map_or(Cause::Cancelled, Cause::Delivery));
        match (remark.fate, receipt.outcome()) {
            (_, Outcome::Delivered(_, turn)) => {
                if remark.fate != TicketInputState::Proven {
                    self.acknowledge(&remark, receipt)?;
                    remark.fate = TicketInputState::Proven;
                    self.source_tx.put_remark(&remark)?;
                }
                if turn == Some(Turn::Running) { Ok(()) } else { self.conclude(remark, receipt) }
            }
            (TicketInputState::Sent, Outcome::NotDelivered(_)) if tries < TRIES => {
                self.source_tx.dismiss_notices(&receipt.id)?;
                self.ticket.retry_at = Some(Timestamp::now() + self.desk.backoff(tries));
                self.source_tx.put_remark(&TicketInput { fate: TicketInputState::Due, ..remark })
            }
            (TicketInputState::Sent, Outcome::Cancelled) if !self.ticket.stage.is_open() => {
                self.source_tx.put_remark(&TicketInput { fate: TicketInputState::Due, ..remark })
            }
            (TicketInputState::Sent, _) if receipt.is_safe_to_resend() => {
                self.give_up(vec![remark], tries, LossKind::NeverSeen, cause)
            }
            (TicketInputState::Sent, Outcome::Unconfirmed(_)) => {
                self.give_up(vec![remark], tries, LossKind::MaybeSeen, cause)
            }
            _ => Ok(()),
        }
    }

    fn acknowledge(&mut self, remark: &TicketInput, receipt: &Receipt) -> Result<()> {
        self.ticket.thread = remark.thread;
        if receipt.proof != Some(Proof::Transcript) {
            return self.say(remark.thread, comments::left_the_box(&remark.link));
        }
        self.react(remark.anchor.as_deref(), Reaction::Proven)?;
        let late = remark.fate == TicketInputState::Doubtful;
        if late || remark.kind == TicketInputKind::Review {
            self.say(remark.thread, comments::arrived(&remark.link, late))?;
        }
        Ok(())
    }

    fn conclude(&mut self, remark: TicketInput, receipt: &Receipt) -> Result<()> {
        self.ticket.answered = true;
        if let Some(reply) =
            receipt.reply.as_deref().filter(|_| receipt.turn == Some(Turn::Completed))
            && self.desk.policy.post_answers
            && !self.source_tx.shares_reply(&receipt.id)?
        {
            let max_bytes = self.desk.policy.tracker.max_comment_bytes;
            for part in comments::answer(Some(&remark.link), reply, max_bytes) {
                self.say(remark.thread, part)?;
            }
        }
        self.source_tx.put_remark(&TicketInput { fate: TicketInputState::Done, ..remark })
    }

    pub fn next_due(&self) -> Result<Option<TicketInput>> {
        Ok(self.source_tx.remarks(self.ticket.number, &[TicketInputState::Due], Some(1))?.pop())
    }

    pub fn send(&self, remark: TicketInput, session: SessionId) -> Result<()> {
        let Ok((text, changes)) = clean(&self.source_tx.text_of(&remark)?) else {
            return self.give_up(vec![remark], 0, LossKind::NeverSeen, Cause::Unfit);
        };
        let origin = Origin::Ticket { name: self.ticket.name() };
        // Waiting is no try, however long it lasts.
        let expires_at = Timestamp::now() + jiff::SignedDuration::from_hours(100 * 365 * 24);
        let mut message = Message { changes, ..Message::new(session, text, origin, expires_at) };
        message.manner.steer = remark.kind != TicketInputKind::Opening;
        self.send_as(remark, &message).map(drop)
    }

    pub fn send_as(&self, remark: TicketInput, message: &Message) -> Result<MessageId> {
        let id = self.source_tx.enqueue(message)?;
        let (tries, message) = (remark.tries + 1, Some(id.clone()));
        self.source_tx
            .put_remark(&TicketInput { fate: TicketInputState::Sent, tries, message, ..remark })
            .map(|()| id)
    }
}
