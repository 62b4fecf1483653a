//! Erases what a delivery or a stop has left in the input box. That can be:
//! - probes that followed an Enter which turned out to have worked;
//! - a copy of the text that was sent;
//! - an exit command that showed too late to be submitted.

use std::sync::Arc;
use std::time::Instant;

use super::keys::{KeyInput, write};
use super::state::{Attempt, Stage, UserKeys};
use crate::agent::{BoxContent, Extent, PreparedText, trailing_probes};
use crate::model::Reachability;
use crate::watch::{LiveSession, Snapshot};

pub struct Cleanup {
    text: Arc<PreparedText>,
    /// The number of the latest probe, or 0 for an exit command.
    probes: u8,
    /// When a person pressed the last key that the agent is known to have read.
    key_at: Option<i64>,
    /// A person may have changed the text, so only probes may be erased.
    touched: bool,
    since: Instant,
    erasure: Erasure,
    /// What the box showed in the last snapshot. The box has shown the same since `shown_since`.
    last_shown: Option<BoxContent>,
    shown_since: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Erasure {
    NotBegun,
    /// The erasing keys have been sent. No more are sent until the box changes.
    KeysSent,
    /// The box has changed since the keys were sent. They may have erased only part of the text, or
    /// a dialog may have taken them.
    BoxChanged,
}

impl Cleanup {
    /// A cleanup for a text that no probe has followed, such as an exit command.
    pub fn new(text: &Arc<PreparedText>, key_at: Option<i64>) -> Self {
        let now = Instant::now();
        Self {
            text: Arc::clone(text),
            probes: 0,
            key_at,
            touched: false,
            since: now,
            erasure: Erasure::NotBegun,
            last_shown: None,
            shown_since: now,
        }
    }

    /// The cleanup that a delivery needs if its proof arrived after a probe and before the next
    /// Enter.
    pub fn after_delivery(text: &Arc<PreparedText>, attempt: &Attempt) -> Option<Self> {
        let erasure = match attempt.stage {
            Stage::Probing => Erasure::NotBegun,
            Stage::RemovingProbes | Stage::Erasing if attempt.probes > 0 => Erasure::BoxChanged,
            _ => return None,
        };
        let touched = attempt.touched || attempt.user_keys != UserKeys::Read;
        let probes = attempt.probes;
        Some(Self { probes, touched, erasure, ..Self::new(text, attempt.key_at) })
    }

    /// Takes one step, and returns true when the cleanup is finished. No message may be pasted
    /// until then.
    pub async fn step(&mut self, live: &LiveSession) -> bool {
        let timing = &live.profile().timing;
        let overdue = self.since.elapsed() >= timing.give_up;
        let snapshot = live.refresh().await;
        if snapshot.reachability != Reachability::Reachable {
            return overdue || live.has_exited();
        }
        let shown = self.observe(&snapshot);
        if self.keys_to_erase(live, &snapshot).is_some() {
            let erase =
                |snapshot: &Snapshot| Ok(self.keys_to_erase(live, snapshot).map(KeyInput::Keys));
            if let Ok((_, true)) = write(live, erase).await {
                self.erasure = Erasure::KeysSent;
            }
            return overdue;
        }
        match shown {
            BoxContent::Empty if self.erasure != Erasure::NotBegun => true,
            BoxContent::Empty if self.probes == 0 => overdue,
            // If the probe has not shown within `see`, the program has dropped it.
            BoxContent::Empty => self.shown_since.elapsed() >= timing.see,
            BoxContent::Ours(ours)
                if self.touched && ours.synced && ours.extent != Extent::Nothing =>
            {
                true
            }
            BoxContent::Ours(_) => overdue || snapshot.key_at() > self.key_at,
            // At a plain prompt, the program's question is drawn a moment before the probe that
            // follows it.
            BoxContent::Foreign | BoxContent::Hidden
                if self.probes > 0 && live.profile().has_plain_prompt() =>
            {
                self.shown_since.elapsed() >= timing.see
            }
            BoxContent::Hidden => overdue,
            BoxContent::Mixed | BoxContent::Foreign => true,
        }
    }

    fn observe(&mut self, snapshot: &Snapshot) -> BoxContent {
        let shown = self.text.shown_in(&snapshot.parsed, self.probes);
        let before = self.last_shown.replace(shown);
        // A key that a person pressed while the box was hidden went to the dialog that hid the box.
        if before == Some(BoxContent::Hidden) && snapshot.key_at() > self.key_at {
            (self.key_at, self.touched) = (snapshot.key_at(), true);
        }
        if before != Some(shown) {
            self.shown_since = Instant::now();
            if self.erasure == Erasure::KeysSent {
                self.erasure = Erasure::BoxChanged;
            }
        }
        shown
    }

    fn keys_to_erase(&self, live: &LiveSession, snapshot: &Snapshot) -> Option<String> {
        let keys = &live.profile().keys;
        let ours = match self.text.shown_in(&snapshot.parsed, self.probes) {
            _ if self.erasure == Erasure::KeysSent || snapshot.key_at() > self.key_at => {
                return None;
            }
            BoxContent::Ours(ours) => ours,
            // Probes that are left after a program's question would become part of a person's
            // answer.
            BoxContent::Foreign | BoxContent::Hidden if live.profile().has_plain_prompt() => {
                let count = trailing_probes(&snapshot.cursor_row(), self.probes)?;
                return Some(keys.backspace.repeat(count));
            }
            _ => return None,
        };
        match ours.extent {
            Extent::Nothing if ours.synced => Some(keys.backspace.repeat(ours.probes.into())),
            _ if self.touched => None,
            // Claude Code 2.1.197 puts a sent text back in its box if it reads a probe together
            // with the Enter.
            _ if ours.synced || self.erasure == Erasure::BoxChanged => Some(keys.erase(ours.rows)),
            Extent::Whole if self.probes == 0 => Some(keys.erase(ours.rows)),
            _ => None,
        }
    }
}
