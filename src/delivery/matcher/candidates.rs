//! Keeps candidates: records of the text in flight that could belong to another pane. A candidate
//! becomes a proof only when this pane's screen shows that the text was sent.

use super::{MatchState, RecordMatcher, TrackedMessage};
use crate::agent::transcript::{Entry, Ownership, Record};
use crate::delivery::state::Evidence;
use crate::model::MessageId;

impl RecordMatcher {
    /// Handles an entry from a conversation that the agent has not named. Returns true if the entry
    /// is a new candidate.
    pub(super) fn note_candidate(&mut self, entry: &Entry, claimed: bool) -> bool {
        let continues = |candidate: &&mut Vec<Entry>| {
            // With a second writer in the conversation, an end record could belong to the other
            // writer's turn.
            let ends = |earlier: &Entry| earlier.record.is_end() && !earlier.second_writer;
            candidate[0].conversation == entry.conversation && !candidate.iter().any(ends)
        };
        self.candidates
            .iter_mut()
            .filter(continues)
            .for_each(|candidate| candidate.push(entry.clone()));
        let (Record::Prompt { text, .. } | Record::Command(text) | Record::Enqueued(text)) =
            &entry.record
        else {
            return false;
        };
        let is_sent = |tracked: &&TrackedMessage| matches!(tracked.state, MatchState::Sent(_));
        let Some(sent) =
            self.messages.iter().find(is_sent).filter(|sent| !claimed && sent.could_be(entry))
        else {
            return false;
        };
        if sent.text.is_recorded_as(text) {
            self.candidates.push(vec![entry.clone()]);
            return true;
        }
        self.has_added_text |= sent.text.has_fragment_in(text);
        // A short text often occurs by chance in another pane's prompt, so only a distinctive text
        // counts there.
        if entry.ownership == Ownership::Bound
            || (entry.ownership == Ownership::Near && sent.text.is_distinctive())
        {
            self.note_partial_match(entry, text);
        }
        false
    }

    /// The candidate that is most likely to be this pane's.
    pub fn best_candidate(&self) -> Option<&Entry> {
        self.candidates
            .iter()
            .map(|candidate| &candidate[0])
            .max_by_key(|entry| (entry.ownership, entry.at))
    }

    /// Makes the best candidate the message's proof. Call this once the screen has shown that this
    /// pane sent the text.
    pub fn take_candidate(&mut self, id: &MessageId) {
        let best = self
            .candidates
            .iter()
            .find(|candidate| Some(&candidate[0]) == self.best_candidate())
            .cloned();
        if matches!(self.evidence(id), Evidence::None | Evidence::PartialMatch) {
            for entry in best.unwrap_or_default() {
                self.feed(&Entry { ownership: Ownership::Own, ..entry }, false);
            }
        }
        self.candidates.clear();
    }

    /// Forgets the candidates found so far, because they belong to other panes.
    pub fn drop_candidates(&mut self, id: &MessageId) {
        if matches!(self.get(id), Some(TrackedMessage { state: MatchState::Sent(_), .. })) {
            self.candidates.clear();
        }
    }
}
