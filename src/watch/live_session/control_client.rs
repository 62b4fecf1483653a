//! Noticing a person who types through a control-mode client, as iTerm2's `tmux -CC` is.
//!
//! Such a client types with `send-keys`, which tmux does not count as a client's activity. So while one
//! is attached, a change in the input box that is not ours counts as a person's key.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::agent::ParsedScreen;
use crate::tmux::PaneState;
use crate::watch::Snapshot;

#[derive(Default)]
pub struct ControlClient {
    /// When a write of ours to the pane was first seen.
    our_write: Option<Instant>,
    /// The second of the latest key that was inferred.
    key_at: Option<i64>,
}

impl ControlClient {
    /// Compares a look with the one before, and adds any inferred key to `pane`. A change within
    /// `see` of a write of ours is taken for that write's effect.
    pub fn follow(
        &mut self,
        before: &Snapshot,
        pane: &mut PaneState,
        reading: &ParsedScreen,
        see: Duration,
    ) {
        if before.pane.as_ref().is_some_and(|earlier| earlier.mark != pane.mark) {
            self.our_write = Some(Instant::now());
        }
        let words = |reading: &ParsedScreen| {
            Some(reading.input.as_ref()?.text.split_whitespace().collect::<String>())
        };
        if pane.has_control_client
            && self.our_write.is_none_or(|at| at.elapsed() >= see)
            && words(&before.reading).zip(words(reading)).is_some_and(|(old, new)| old != new)
        {
            self.note_key();
        }
        pane.key_at = pane.key_at.max(self.key_at);
    }

    pub fn note_key(&mut self) {
        self.key_at = Some(Timestamp::now().as_second());
    }
}
