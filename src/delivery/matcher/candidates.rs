//! Records of the text in flight that could be another pane's, until the screen has decided.

use super::{MatchState, RecordMatcher, TrackedMessage};
use crate::agent::transcript::{Entry, Ownership, Record};
use crate::delivery::state::Evidence;
use crate::model::MessageId;

impl RecordMatcher {
    /// Takes in an entry of a conversation that the agent has not named. Returns true for a lead.
    pub(super) fn note_candidate(&mut self, entry: &Entry, claimed: bool) -> bool {
        let goes_on = |lead: &&mut Vec<Entry>| {
            // An end may be that of the second writer's turn.
            let ends = |earlier: &Entry| earlier.record.is_end() && !earlier.second_writer;
            lead[0].conversation == entry.conversation && !lead.iter().any(ends)
        };
        self.leads.iter_mut().filter(goes_on).for_each(|lead| lead.push(entry.clone()));
        let (Record::Prompt { text, .. } | Record::Command(text) | Record::Enqueued(text)) =
            &entry.record
        else {
            return false;
        };
        let is_sent = |account: &&TrackedMessage| matches!(account.standing, MatchState::Sent(_));
        let Some(sent) =
            self.accounts.iter().find(is_sent).filter(|sent| !claimed && sent.could_be(entry))
        else {
            return false;
        };
        if sent.text.is_recorded_as(text) {
            self.leads.push(vec![entry.clone()]);
            return true;
        }
        self.glued |= sent.text.has_trace_in(text);
        // A short text is part of many a neighbour's prompt.
        if entry.whose == Ownership::Bound
            || (entry.whose == Ownership::Near && sent.text.is_distinctive())
        {
            self.trace(entry, text);
        }
        false
    }

    /// The likeliest of the leads.
    pub fn candidate(&self) -> Option<&Entry> {
        self.leads.iter().map(|lead| &lead[0]).max_by_key(|entry| (entry.whose, entry.at))
    }

    /// The screen has shown that the likeliest lead is this pane's.
    pub fn take_candidate(&mut self, id: &MessageId) {
        let best = self.leads.iter().find(|lead| Some(&lead[0]) == self.candidate()).cloned();
        if matches!(self.evidence(id), Evidence::None | Evidence::Trace) {
            for entry in best.unwrap_or_default() {
                self.feed(&Entry { whose: Ownership::Own, ..entry }, false);
            }
        }
        self.leads.clear();
    }

    /// What has been found so far is some other pane's.
    pub fn drop_candidates(&mut self, id: &MessageId) {
        if matches!(self.get(id), Some(TrackedMessage { standing: MatchState::Sent(_), .. })) {
            self.leads.clear();
        }
    }
}
