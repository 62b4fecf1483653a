//! What the transcript has said of one message.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use crate::agent::PreparedText;
use crate::agent::transcript::{Entry, Ownership, Record};
use crate::delivery::state::Evidence;
use crate::model::{MessageId, Reason, Turn};

#[derive(Debug, Clone, PartialEq)]
pub enum MatchState {
    /// Pasted, and not yet recorded.
    Sent(Evidence),
    /// In the agent's own queue.
    Accepted,
    /// Given up on, but a late record still counts.
    Unknown(Reason),
    /// No record can be its any more.
    Closed(Reason),
    /// Proven before a restart, by a record that the replay has yet to reach.
    Replaying {
        record: String,
    },
    Recorded(Recorded),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Recorded {
    pub record: String,
    pub altered: bool,
    pub turn: Turn,
    pub reply: Option<String>,
    pub conversation: String,
    /// The id of the latest part of an answer, and whether it could be the turn's last.
    pub(super) answer: Option<(Option<String>, bool)>,
    /// The keys of the prompt's record, and of the records that descend from it.
    descendants: HashSet<String>,
}

impl Recorded {
    pub(super) fn new(record: &str, conversation: &str, altered: bool) -> Self {
        Self {
            record: record.to_owned(),
            altered,
            turn: Turn::Running,
            reply: None,
            conversation: conversation.to_owned(),
            answer: None,
            descendants: HashSet::from([record.to_owned()]),
        }
    }

    /// Whether an entry is part of this turn. With one writer, all of the conversation's entries are.
    /// With two, only the links between the records tell the writers' turns apart.
    pub(super) fn includes(&self, entry: &Entry) -> bool {
        self.conversation == entry.conversation
            && (!entry.second_writer || self.descendants.contains(&entry.key))
    }

    /// Remembers an entry that descends from the prompt, unless the entry begins a turn of its own.
    pub(super) fn follow_link(&mut self, entry: &Entry) {
        let linked = entry.parent.as_ref().is_some_and(|parent| self.descendants.contains(parent));
        if linked && !matches!(entry.record, Record::Prompt { joins: false, .. }) {
            self.descendants.insert(entry.key.clone());
        }
    }

    pub(super) fn is_answered(&self, command: bool) -> bool {
        self.answer.as_ref().map_or(command, |(_, last)| *last)
    }

    /// Ends a turn whose end was not recorded. `cut` is set where that shows it to be cut off.
    pub(super) fn close(&mut self, command: bool, cut: bool) {
        self.turn = match (self.is_answered(command), cut) {
            (true, _) => Turn::Completed,
            (false, true) => Turn::Interrupted,
            (false, false) => Turn::Unknown,
        };
    }
}

#[derive(Debug)]
pub struct TrackedMessage {
    pub id: MessageId,
    pub text: Arc<PreparedText>,
    /// When it was pasted. Nothing that was submitted earlier is it.
    pub since: Timestamp,
    pub standing: MatchState,
}

impl TrackedMessage {
    pub(super) fn is_proven_by(&self, entry: &Entry) -> bool {
        matches!(entry.record, Record::Prompt { .. })
            && matches!(&self.standing, MatchState::Recorded(recorded) if recorded.record == entry.key)
    }

    /// Whether it makes this entry the session's own, though the agent has not named its conversation.
    pub(super) fn expects(&self, entry: &Entry) -> bool {
        match (&self.standing, &entry.record) {
            (MatchState::Replaying { record }, _) => *record == entry.key,
            (MatchState::Recorded(recorded), _) => recorded.conversation == entry.conversation,
            (MatchState::Unknown(_), _) => entry.whose == Ownership::Bound,
            // The text is known to be in this agent's queue, so it comes out in its conversation.
            (MatchState::Accepted, Record::Prompt { text, joins: true }) => {
                self.text.is_recorded_as(text)
            }
            _ => false,
        }
    }

    pub(super) fn running(&mut self) -> Option<&mut Recorded> {
        match &mut self.standing {
            MatchState::Recorded(recorded) if recorded.turn == Turn::Running => Some(recorded),
            _ => None,
        }
    }

    pub(super) fn could_be(&self, entry: &Entry) -> bool {
        // Transcripts count in milliseconds.
        entry.at.is_none_or(|at| at.as_millisecond() >= self.since.as_millisecond())
    }
}
