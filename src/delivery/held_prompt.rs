//! Holds back the record of a prompt until there is evidence that the model has the prompt.
//!
//! This is for an agent with `record.before_questions`. Such an agent records a prompt, and may
//! then ask the user about the prompt before it calls the model.

use crate::agent::transcript::{Entry, Record, lowest_on_screen};
use crate::model::{SessionState, Turn};
use crate::watch::Snapshot;

/// The record of a prompt, and the entries that have followed it.
#[derive(Default)]
pub struct HeldPrompt(Vec<Entry>);

impl HeldPrompt {
    pub fn is_holding(&self) -> bool {
        !self.0.is_empty()
    }

    /// Takes the next entry, and returns the entries that the matcher may now see. `is_awaited` is
    /// set for a prompt that has the text of a message which still needs its proof.
    pub fn admit(&mut self, entry: Entry, is_awaited: bool) -> Vec<Entry> {
        // With a second writer, the entry may be the other agent's, and so says nothing about ours.
        let is_ours = !entry.second_writer;
        if is_ours && matches!(entry.record, Record::Prompt { .. }) {
            self.0.clear();
        }
        if !is_awaited && !self.is_holding() {
            return vec![entry];
        }
        // An interruption may have come while the question was open.
        let is_from_model = matches!(entry.record, Record::Answer { .. })
            || entry.record.end().is_some_and(|turn| turn != Turn::Interrupted);
        self.0.push(entry);
        if is_ours && is_from_model { std::mem::take(&mut self.0) } else { Vec::new() }
    }

    /// Returns the held entries if the screen shows that the model is answering or has answered.
    /// Forgets them if the agent is back at an empty box without either. `snapshot` must be newer
    /// than the prompt's record, and older than the latest read of the transcript.
    pub fn check_screen(&mut self, snapshot: &Snapshot) -> Vec<Entry> {
        let answers = self.0.iter().filter_map(|entry| match &entry.record {
            Record::Answer { text, .. } => Some(text.as_str()),
            _ => None,
        });
        let is_box_empty = snapshot.parsed.input.as_ref().map(|input| input.empty);
        let is_answered =
            is_box_empty != Some(false) && lowest_on_screen(answers, &snapshot.screen()).is_some();
        if snapshot.parsed.awaits_model() || is_answered {
            return std::mem::take(&mut self.0);
        } else if snapshot.state == SessionState::Idle && is_box_empty == Some(true) {
            self.0.clear();
        }
        Vec::new()
    }
}
