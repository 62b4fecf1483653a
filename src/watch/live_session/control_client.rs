//! Detects a person who types through a control-mode client, such as iTerm2's `tmux -CC`.
//!
//! Such a client types with `send-keys`, which tmux does not count as a client's activity. So while
//! a control-mode client is attached, any change in the input box that we did not make counts as a
//! person's key.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::agent::ParsedScreen;
use crate::tmux::PaneState;
use crate::watch::Snapshot;

#[derive(Default)]
pub struct ControlClient {
    /// When our latest write to the pane was first seen in a capture.
    our_write: Option<Instant>,
    /// When the latest key was inferred, in Unix seconds.
    key_at: Option<i64>,
}

impl ControlClient {
    /// Compares a capture with the previous snapshot, and adds any inferred key to `pane`. A change
    /// within `see` of one of our writes counts as the effect of that write.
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
            && !self.have_we_written_within(see)
            && words(&before.parsed).zip(words(reading)).is_some_and(|(old, new)| old != new)
        {
            self.note_key();
        }
        pane.key_at = pane.key_at.max(self.key_at);
    }

    pub fn have_we_written_within(&self, time: Duration) -> bool {
        self.our_write.is_some_and(|at| at.elapsed() < time)
    }

    pub fn note_key(&mut self) {
        self.key_at = Some(Timestamp::now().as_second());
    }
}
