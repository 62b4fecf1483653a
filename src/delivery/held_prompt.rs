//! Holds back the record of a prompt until there is evidence that the model has the prompt.
//!
//! This is for an agent with `record.before_questions`. Such an agent records a prompt, and may
//! then ask the user about the prompt before it calls the model.

use std::time::{Duration, Instant};

use crate::agent::transcript::{Entry, Record, lowest_on_screen};
use crate::model::{SessionState, Turn};
use crate::watch::Snapshot;

/// How long the screen must show that the model is answering. A single capture could fall in the
/// middle of a redraw, for which the agent hides the cursor too.
const MIN_MODEL_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct HeldPrompt {
    /// The record of a prompt, and the entries that have followed it.
    entries: Vec<Entry>,
    /// Since when each snapshot has shown that the agent waits for its model.
    awaits_model_since: Option<Instant>,
}

impl HeldPrompt {
    pub fn is_holding(&self) -> bool {
        !self.entries.is_empty()
    }

    fn take(&mut self) -> Vec<Entry> {
        std::mem::take(self).entries
    }

    /// Takes the next entry, and returns the entries that the matcher may now see. `is_awaited` is
    /// set for a prompt that has the text of a message which still needs its proof.
    pub fn admit(&mut self, entry: Entry, is_awaited: bool) -> Vec<Entry> {
        // With a second writer, the entry may be the other agent's, and so says nothing about ours.
        let is_ours = !entry.second_writer;
        if is_ours && matches!(entry.record, Record::Prompt { .. }) {
            *self = Self::default();
        }
        if !is_awaited && !self.is_holding() {
            return vec![entry];
        }
        // An interruption may have come while the question was open.
        let is_from_model = matches!(entry.record, Record::Answer { .. })
            || entry.record.end().is_some_and(|turn| turn != Turn::Interrupted);
        self.entries.push(entry);
        if is_ours && is_from_model { self.take() } else { Vec::new() }
    }

    /// Returns the held entries if the screen shows that the model is answering or has answered.
    /// Forgets them if the agent is back at an empty box without either. `snapshot` must be newer
    /// than the prompt's record, and older than the latest read of the transcript.
    pub fn check_screen(&mut self, snapshot: &Snapshot) -> Vec<Entry> {
        let answers = self.entries.iter().filter_map(|entry| match &entry.record {
            Record::Answer { text, .. } => Some(text.as_str()),
            _ => None,
        });
        let is_box_empty = snapshot.parsed.input.as_ref().map(|input| input.empty);
        let is_answered = is_box_empty != Some(false)
            && lowest_on_screen(answers, &snapshot.screen(), snapshot.parsed.turn_begins_at)
                .is_some();
        let since = self.awaits_model_since.unwrap_or_else(Instant::now);
        self.awaits_model_since = snapshot.parsed.awaits_model().then_some(since);
        if is_answered
            || self.awaits_model_since.is_some_and(|since| since.elapsed() >= MIN_MODEL_WAIT)
        {
            return self.take();
        } else if snapshot.state == SessionState::Idle && is_box_empty == Some(true) {
            *self = Self::default();
        }
        Vec::new()
    }
}
