//! A message's receipt, and the rules for interpreting a receipt, which all front ends and engines
//! share.
//!
//! Code that acts on a receipt asks for its [`Outcome`] or its [`NextStep`], and only chooses the
//! words. Whether a message is safe to send again is decided in [`Outcome::next_step`] alone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Attachment, Dialog, Error, ErrorKind, HostName, Location, MessageId, MessageState, PaneId,
    Proof, Reason, SessionId, TextChange, Turn,
};

/// Everything that is known about the delivery of a message. A receipt never holds the message's
/// text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Receipt {
    pub id: MessageId,
    pub session: String,
    pub session_id: SessionId,
    /// The session's host, if the session is on another machine.
    pub host: Option<HostName>,
    /// The session's pane. Missing only until another host has taken the message.
    pub pane: Option<PaneId>,
    /// Set if the session has no name of its own and its tmux session has, or had, other panes.
    #[serde(default)]
    pub location: Option<Location>,
    pub state: MessageState,
    pub proof: Option<Proof>,
    pub reason: Option<Reason>,
    pub turn: Option<Turn>,
    pub reply: Option<String>,
    /// The dialog that holds up the message or its turn.
    pub dialog: Option<Dialog>,
    /// True if the message or its turn cannot go on until a person acts: the agent is blocked or at
    /// a limit (even if its dialog could not be read), or the session has to be resumed.
    pub needs_person: bool,
    pub changes: Vec<TextChange>,
    pub warnings: Vec<String>,
    /// How many times the text was pasted.
    pub attempts: u32,
    pub key: Option<String>,
    pub bytes: u32,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    pub expires_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub settled_at: Option<Timestamp>,
    /// Set for a message that was sent for a later time. Until then, its reason is `scheduled`.
    #[serde(default)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub due_at: Option<Timestamp>,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
}

/// What has happened to a message so far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The message has no verdict yet. The reason says what the message is waiting for.
    Pending(Option<Reason>),
    /// The agent has the message. The turn is `None` if no transcript records it.
    Delivered(Proof, Option<Turn>),
    /// The agent certainly did not get the message.
    NotDelivered(Reason),
    /// The agent may have the message, but nothing proves that. The reason is `None` if the store
    /// failed while a client was asking about the message.
    Unconfirmed(Option<Reason>),
    /// The sender took the message back before the agent got it.
    Cancelled,
}

/// What the sender of a message should do now. Each front end says this in its own words.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NextStep {
    /// Wait for the message or its turn. Sending the message again would deliver it twice.
    Wait,
    /// Have a person answer the agent's dialog or deal with its limit, and then wait.
    Unblock,
    /// Resume the session, and then wait. The message stays in the session's queue.
    Resume,
    /// Nothing arrived and nothing will, so the message is safe to send again.
    Resend,
    /// Look at the agent's screen before sending the message again, because it may have arrived.
    LookFirst,
}

impl Outcome {
    /// The next step that follows from the outcome alone, or `None` if nothing is left to do.
    /// [`Receipt::next_step`] also knows whether a wait needs a person.
    pub fn next_step(self) -> Option<NextStep> {
        match self {
            Self::Pending(_) | Self::Delivered(_, Some(Turn::Running)) => Some(NextStep::Wait),
            Self::Delivered(..) => None,
            Self::NotDelivered(_) | Self::Cancelled => Some(NextStep::Resend),
            Self::Unconfirmed(_) => Some(NextStep::LookFirst),
        }
    }
}

impl Receipt {
    /// When the message has joined its queue, or will.
    pub fn queued_at(&self) -> Timestamp {
        self.due_at.unwrap_or(self.created_at)
    }

    pub fn outcome(&self) -> Outcome {
        match self.state {
            MessageState::Queued | MessageState::Sending | MessageState::Accepted => {
                Outcome::Pending(self.reason)
            }
            // The store always sets a proof on a delivered message and a reason on a failed
            // message. The defaults match those in `RemoteReceipt::verdict`.
            MessageState::Delivered => {
                Outcome::Delivered(self.proof.unwrap_or(Proof::Screen), self.turn)
            }
            MessageState::Failed => Outcome::NotDelivered(self.reason.unwrap_or(Reason::Refused)),
            MessageState::Unknown => Outcome::Unconfirmed(self.reason),
            MessageState::Cancelled => Outcome::Cancelled,
        }
    }

    /// What the sender should do now, or `None` if the message was delivered and no turn is known
    /// to be running.
    pub fn next_step(&self) -> Option<NextStep> {
        let step = self.outcome().next_step()?;
        let has_no_agent = self.state == MessageState::Queued
            && matches!(self.reason, Some(Reason::Stopped | Reason::AgentExited));
        Some(match step {
            NextStep::Wait if self.needs_person && has_no_agent => NextStep::Resume,
            NextStep::Wait if self.needs_person => NextStep::Unblock,
            step => step,
        })
    }

    /// True only if nothing of the message has reached the agent, and nothing will.
    pub fn is_safe_to_resend(&self) -> bool {
        self.next_step() == Some(NextStep::Resend)
    }

    /// The receipt in one line, such as `queued for api: the agent is busy`. The caller passes the
    /// words for the session, since a front end may show more than the session's name.
    pub fn headline(&self, session: &str) -> String {
        let why = self.why().map_or_else(String::new, |why| format!(": {why}"));
        match self.outcome() {
            Outcome::Pending(_) => match self.state {
                MessageState::Sending => format!("sending to {session}{why}"),
                MessageState::Accepted => format!("accepted by {session}{why}"),
                _ => format!("queued for {session}{why}"),
            },
            Outcome::Delivered(proof, _) => {
                let settled_at = self.settled_at.unwrap_or(self.created_at);
                let seconds = self.queued_at().duration_until(settled_at).as_secs_f64();
                format!("delivered to {session} in {seconds:.1}s ({proof}){why}")
            }
            Outcome::NotDelivered(_) => format!("not delivered to {session}{why}"),
            Outcome::Unconfirmed(_) => format!("may not have reached {session}{why}"),
            Outcome::Cancelled => format!("cancelled {}: nothing reached {session}", self.id),
        }
    }

    /// Says what holds up the message or its turn, or why either ended badly.
    pub fn why(&self) -> Option<String> {
        if let Some(dialog) = &self.dialog {
            return Some(format!("it is asking {:?}", dialog.question));
        }
        if let Some(due_at) = self.due_at.filter(|_| self.reason == Some(Reason::Scheduled)) {
            return Some(super::time::local(due_at, "it is scheduled for %F %T %Z"));
        }
        let words = match (self.state, self.turn) {
            (_, Some(_)) if self.needs_person => "the agent is waiting for a person",
            (MessageState::Accepted, _) => "the message is in the agent's own queue",
            (_, Some(Turn::Interrupted)) => "its turn was interrupted",
            (_, Some(Turn::Unknown)) => "the transcript does not say how its turn ended",
            (_, Some(Turn::Error)) => "its turn ended in an error",
            _ => self.reason?.describe(),
        };
        Some(words.to_owned())
    }

    /// Updates the receipt after a request about its message has failed with `error`. If the store
    /// has lost the message or cannot be used, nothing guarantees any more that a pending message
    /// will be delivered, so the state becomes `unknown`.
    pub fn note_store_loss(&mut self, error: &Error) {
        if error.means_store_loss() && self.state.is_pending() {
            self.state = MessageState::Unknown;
            self.reason = (error.kind == ErrorKind::NotFound).then_some(Reason::Forgotten);
            (self.dialog, self.needs_person) = (None, false);
        }
    }

    /// The target to show to a person or an agent. Unlike `session`, this is never a position such
    /// as `dev:2.1`, which tmux may renumber.
    pub fn shown_name(&self) -> &str {
        self.location.as_ref().map_or(&self.session, |location| &location.target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a receipt from words such as `"queued dialog person"`: the state, and then any of a
    /// reason, a proof, `turn:TURN`, and `person` for `needs_person`.
    fn receipt(words: &str) -> Receipt {
        let (state, rest) = words.split_once(' ').unwrap_or((words, ""));
        let rest = || rest.split(' ');
        Receipt {
            id: "m1".parse().unwrap(),
            session: "api".into(),
            session_id: SessionId(1),
            host: None,
            pane: None,
            location: None,
            state: state.parse().unwrap(),
            proof: rest().find_map(|word| word.parse().ok()),
            reason: rest().find_map(|word| word.parse().ok()),
            turn: rest().find_map(|word| word.strip_prefix("turn:")?.parse().ok()),
            reply: None,
            dialog: None,
            needs_person: rest().any(|word| word == "person"),
            changes: Vec::new(),
            warnings: Vec::new(),
            attempts: 0,
            key: None,
            bytes: 0,
            created_at: Timestamp::UNIX_EPOCH,
            expires_at: Timestamp::MAX,
            settled_at: Timestamp::from_millisecond(200).ok(),
            due_at: None,
            attachments: Vec::new(),
        }
    }

    #[test]
    fn each_receipt_has_one_outcome_next_step_and_headline() {
        use NextStep::{LookFirst, Resend, Resume, Unblock, Wait};
        use Outcome::{Cancelled, Delivered, NotDelivered, Pending, Unconfirmed};
        use Reason::{AgentExited, Busy, Dialog, Expired, Limited, NoRecord, Resuming, Stopped};

        let proven = |turn| Delivered(Proof::Transcript, Some(turn));
        #[rustfmt::skip]
        let table = [
            ("queued", Pending(None), Some(Wait), "queued for api"),
            ("queued busy", Pending(Some(Busy)), Some(Wait), "queued for api: the agent is busy"),
            ("queued dialog", Pending(Some(Dialog)), Some(Wait), "queued for api: a dialog is open"),
            ("queued dialog person", Pending(Some(Dialog)), Some(Unblock), "queued for api: a dialog is open"),
            ("queued limited person", Pending(Some(Limited)), Some(Unblock), "queued for api: the agent is at a usage limit or logged out"),
            ("queued stopped person", Pending(Some(Stopped)), Some(Resume), "queued for api: the session is stopped"),
            ("queued agent_exited person", Pending(Some(AgentExited)), Some(Resume), "queued for api: the agent has exited"),
            ("queued agent_exited", Pending(Some(AgentExited)), Some(Wait), "queued for api: the agent has exited"),
            ("queued resuming", Pending(Some(Resuming)), Some(Wait), "queued for api: the agent is being started again"),
            ("sending", Pending(None), Some(Wait), "sending to api"),
            ("accepted busy", Pending(Some(Busy)), Some(Wait), "accepted by api: the message is in the agent's own queue"),
            ("delivered screen", Delivered(Proof::Screen, None), None, "delivered to api in 0.2s (screen)"),
            ("delivered transcript turn:running", proven(Turn::Running), Some(Wait), "delivered to api in 0.2s (transcript)"),
            ("delivered transcript turn:running person", proven(Turn::Running), Some(Unblock), "delivered to api in 0.2s (transcript): the agent is waiting for a person"),
            ("delivered transcript turn:completed", proven(Turn::Completed), None, "delivered to api in 0.2s (transcript)"),
            ("delivered transcript turn:interrupted", proven(Turn::Interrupted), None, "delivered to api in 0.2s (transcript): its turn was interrupted"),
            ("delivered transcript turn:error", proven(Turn::Error), None, "delivered to api in 0.2s (transcript): its turn ended in an error"),
            ("delivered transcript turn:unknown", proven(Turn::Unknown), None, "delivered to api in 0.2s (transcript): the transcript does not say how its turn ended"),
            ("failed expired", NotDelivered(Expired), Some(Resend), "not delivered to api: the message expired before it could be delivered"),
            ("failed agent_exited person", NotDelivered(AgentExited), Some(Resend), "not delivered to api: the agent has exited"),
            ("cancelled", Cancelled, Some(Resend), "cancelled m1: nothing reached api"),
            ("unknown no_record", Unconfirmed(Some(NoRecord)), Some(LookFirst), "may not have reached api: the agent's transcript does not show the message"),
            ("unknown agent_exited person", Unconfirmed(Some(AgentExited)), Some(LookFirst), "may not have reached api: the agent has exited"),
            ("unknown", Unconfirmed(None), Some(LookFirst), "may not have reached api"),
        ];
        for (words, outcome, step, headline) in table {
            let receipt = receipt(words);
            assert_eq!(receipt.outcome(), outcome, "{words}");
            assert_eq!(receipt.next_step(), step, "{words}");
            assert_eq!(receipt.headline("api"), headline, "{words}");
            let nothing_arrived = words.starts_with("failed") || words == "cancelled";
            assert_eq!(receipt.is_safe_to_resend(), nothing_arrived, "{words}");
        }
    }
}
