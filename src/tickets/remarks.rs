//! Sending a ticket's remarks, one after another, and telling the ticket how each has fared.

use jiff::Timestamp;

use super::case::Case;
use super::words::{self, Cause, Doubt};
use crate::model::text::clean;
use crate::model::{
    ErrorKind, Fate, Manner, Message, MessageId, MessageState, Origin, Proof, Reaction, Reason,
    Receipt, Remark, RemarkKind, Result, SessionId, Turn, Urgency,
};

pub const TRIES: u32 = 3;

impl Case<'_> {
    /// Takes in what has become of its messages. Returns true while one of them is ahead of the
    /// next, which must not overtake a retry.
    pub fn follow(&mut self) -> Result<bool> {
        let mut ahead = false;
        for remark in self.remarks(&[Fate::Sent, Fate::Proven, Fate::Doubtful])? {
            let Some(id) = remark.message.clone() else { continue };
            let receipt = match self.docket.receipt(&id) {
                // It is older than `retention`.
                Err(error) if error.kind == ErrorKind::NotFound => {
                    self.docket.put_remark(&Remark { fate: Fate::Done, ..remark })?;
                    continue;
                }
                receipt => receipt?,
            };
            for notice in self.docket.notices(&id)? {
                let key = format!("notice:{id}:{}", notice.id);
                let told = notice.reason == Some(Reason::Dialog) && self.ticket.asked.is_some();
                if let Some(body) = words::trouble(&remark.link, &notice)
                    && !self.docket.knows(&key)?
                {
                    self.docket.pass_over(&key)?;
                    if !told {
                        self.post(None, Urgency::Loss, remark.thread, body)?;
                    }
                }
            }
            ahead |= matches!(receipt.state, MessageState::Queued | MessageState::Sending);
            self.advance(remark, &receipt)?;
        }
        Ok(ahead)
    }

    fn advance(&mut self, mut remark: Remark, receipt: &Receipt) -> Result<()> {
        let (tries, cause) =
            (remark.tries, receipt.reason.map_or(Cause::Cancelled, Cause::Delivery));
        match (remark.fate, receipt.state) {
            (_, MessageState::Delivered) => {
                if remark.fate != Fate::Proven {
                    self.acknowledge(&remark, receipt)?;
                    remark.fate = Fate::Proven;
                    self.docket.put_remark(&remark)?;
                }
                if receipt.turn == Some(Turn::Running) {
                    Ok(())
                } else {
                    self.conclude(remark, receipt)
                }
            }
            (Fate::Sent, MessageState::Failed) if tries < TRIES => {
                self.docket.dismiss_notices(&receipt.id)?;
                self.ticket.retry_at = Some(Timestamp::now() + self.desk.backoff(tries));
                self.docket.put_remark(&Remark { fate: Fate::Due, ..remark })
            }
            (Fate::Sent, MessageState::Cancelled) if !self.ticket.stage.is_open() => {
                self.docket.put_remark(&Remark { fate: Fate::Due, ..remark })
            }
            (Fate::Sent, MessageState::Failed | MessageState::Cancelled) => {
                self.give_up(vec![remark], tries, Doubt::NeverSeen, cause)
            }
            (Fate::Sent, MessageState::Unknown) => {
                self.give_up(vec![remark], tries, Doubt::MaybeSeen, cause)
            }
            _ => Ok(()),
        }
    }

    fn acknowledge(&mut self, remark: &Remark, receipt: &Receipt) -> Result<()> {
        self.ticket.thread = remark.thread;
        if receipt.proof != Some(Proof::Transcript) {
            return self.say(remark.thread, words::left_the_box(&remark.link));
        }
        self.react(remark.anchor.as_deref(), Reaction::Proven)?;
        let late = remark.fate == Fate::Doubtful;
        if late || remark.kind == RemarkKind::Review {
            self.say(remark.thread, words::arrived(&remark.link, late))?;
        }
        Ok(())
    }

    fn conclude(&mut self, remark: Remark, receipt: &Receipt) -> Result<()> {
        self.ticket.answered = true;
        if let Some(reply) =
            receipt.reply.as_deref().filter(|_| receipt.turn == Some(Turn::Completed))
            && self.desk.policy.post_answers
            && !self.docket.shares_reply(&receipt.id)?
        {
            for part in words::answer(Some(&remark.link), reply) {
                self.say(remark.thread, part)?;
            }
        }
        self.docket.put_remark(&Remark { fate: Fate::Done, ..remark })
    }

    pub fn next_due(&self) -> Result<Option<Remark>> {
        Ok(self.docket.remarks(self.ticket.number, &[Fate::Due], Some(1))?.pop())
    }

    pub fn send(&self, remark: Remark, session: SessionId) -> Result<()> {
        let Ok((text, changes)) = clean(&self.docket.text_of(&remark)?) else {
            return self.give_up(vec![remark], 0, Doubt::NeverSeen, Cause::Unfit);
        };
        let message = Message {
            id: MessageId::mint(),
            session,
            text,
            changes,
            warnings: Vec::new(),
            manner: Manner { steer: remark.kind != RemarkKind::Opening, ..Manner::default() },
            key: None,
            origin: Origin::Ticket { name: self.ticket.name() },
            // Waiting is no try, however long it lasts.
            expires_at: Timestamp::now() + jiff::SignedDuration::from_hours(100 * 365 * 24),
        };
        self.send_as(remark, &message).map(drop)
    }

    pub fn send_as(&self, remark: Remark, message: &Message) -> Result<MessageId> {
        let id = self.docket.enqueue(message)?;
        let (tries, message) = (remark.tries + 1, Some(id.clone()));
        self.docket.put_remark(&Remark { fate: Fate::Sent, tries, message, ..remark }).map(|()| id)
    }
}
