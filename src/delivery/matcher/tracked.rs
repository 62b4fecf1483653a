//! What the transcript has shown about one message.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use crate::agent::PreparedText;
use crate::agent::transcript::{Entry, Ownership, Record};
use crate::delivery::state::Evidence;
use crate::model::{AttachmentForm, MessageId, Reason, Turn};

#[derive(Debug, Clone, PartialEq)]
pub enum MatchState {
    /// The text has been pasted, and has no record yet.
    Sent(Evidence),
    /// The text waits in the agent's own queue.
    Accepted,
    /// The delivery has given up, but a late record would still count as proof.
    Unknown(Reason),
    /// The message is `unknown` for good: no later record can be its proof.
    Closed(Reason),
    /// The message was proven before a restart, and the replay has not yet reached its record.
    Replaying {
        record: String,
    },
    Recorded(Recorded),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Recorded {
    pub record: String,
    pub altered: bool,
    /// How each attached file has arrived.
    pub attachment_forms: Vec<AttachmentForm>,
    pub turn: Turn,
    pub reply: Option<String>,
    pub conversation: String,
    /// The id of the latest part of the answer, and whether that part could be the turn's last.
    pub(super) answer: Option<(Option<String>, bool)>,
    /// The answers from a conversation with a second writer that no link ties to any prompt. `None`
    /// until there is such an answer, or such an end of a turn.
    pub(super) unlinked_answers: Option<Vec<String>>,
    /// The keys of the prompt's record, and of the records that descend from the prompt.
    descendants: HashSet<String>,
}

impl Recorded {
    pub(super) fn new(record: &str, conversation: &str, altered: bool) -> Self {
        Self {
            record: record.to_owned(),
            altered,
            attachment_forms: Vec::new(),
            turn: Turn::Running,
            reply: None,
            conversation: conversation.to_owned(),
            answer: None,
            unlinked_answers: None,
            descendants: HashSet::from([record.to_owned()]),
        }
    }

    /// Whether an entry is part of this turn. If one process writes the conversation, every entry
    /// is. If two do, only the links between the records tell their turns apart.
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

    /// Remembers an answer or an end that may belong to this turn or to the second writer's.
    pub(super) fn note_if_unlinked(&mut self, entry: &Entry) {
        if self.conversation != entry.conversation || !entry.second_writer || entry.parent.is_some()
        {
            return;
        }
        match &entry.record {
            Record::Answer { text, .. } => {
                self.unlinked_answers.get_or_insert_default().push(text.clone())
            }
            Record::End(_) => drop(self.unlinked_answers.get_or_insert_default()),
            _ => {}
        }
    }

    pub(super) fn is_answered(&self, command: bool) -> bool {
        self.answer.as_ref().map_or(command, |(_, last)| *last)
    }

    /// Ends a turn whose end was not recorded. If `interrupted` is set, a turn without an answer
    /// counts as interrupted.
    pub(super) fn close(&mut self, command: bool, interrupted: bool) {
        self.turn = match (self.is_answered(command), interrupted) {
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
    /// When the text was pasted. A prompt that was submitted earlier cannot be this message.
    pub since: Timestamp,
    pub state: MatchState,
}

impl TrackedMessage {
    pub(super) fn is_proven_by(&self, entry: &Entry) -> bool {
        matches!(entry.record, Record::Prompt { .. })
            && matches!(&self.state, MatchState::Recorded(recorded) if recorded.record == entry.key)
    }

    /// Whether this message shows that the entry belongs to this session, though the agent has not
    /// named the entry's conversation.
    pub(super) fn expects(&self, entry: &Entry) -> bool {
        match (&self.state, &entry.record) {
            (MatchState::Replaying { record }, _) => *record == entry.key,
            (MatchState::Recorded(recorded), _) => recorded.conversation == entry.conversation,
            (MatchState::Unknown(_), _) => entry.ownership == Ownership::Bound,
            // The text is known to be in this agent's queue, so the conversation that records it is
            // this agent's.
            (MatchState::Accepted, Record::Prompt { text, joins: true, .. }) => {
                self.text.is_recorded_as(text)
            }
            _ => false,
        }
    }

    pub(super) fn running(&mut self) -> Option<&mut Recorded> {
        match &mut self.state {
            MatchState::Recorded(recorded) if recorded.turn == Turn::Running => Some(recorded),
            _ => None,
        }
    }

    pub(super) fn could_be(&self, entry: &Entry) -> bool {
        // Compare whole milliseconds, because transcripts are no more precise.
        entry.at.is_none_or(|at| at.as_millisecond() >= self.since.as_millisecond())
    }
}
