//! Removing what is left in the box after a delivery or a stop: probes that followed an Enter which
//! turned out to have worked, and an exit command that showed too late.

use std::sync::Arc;
use std::time::Instant;

use super::hands::{Stroke, write};
use crate::agent::{Extent, Prepared, Shown};
use crate::watch::{Sight, Watched};

pub struct Stray {
    text: Arc<Prepared>,
    /// With none, it is the text itself that is to go.
    probes: u8,
    /// A person's latest key that is known to have been read.
    key_at: Option<i64>,
    since: Instant,
    /// Keys that erase have gone out.
    erased: bool,
    /// What the box showed at the last look, and since when.
    last_shown: Option<Shown>,
    shown_since: Instant,
}

impl Stray {
    pub fn new(text: &Arc<Prepared>, probes: u8, key_at: Option<i64>) -> Self {
        let (text, since) = (Arc::clone(text), Instant::now());
        Self { text, probes, key_at, since, erased: false, last_shown: None, shown_since: since }
    }

    /// For a delivery that has already seen its probes, and has begun to erase them or its text.
    pub fn partly_erased(self) -> Self {
        Self { erased: true, ..self }
    }

    /// Returns true once there is nothing more to do. Until then no message may follow.
    pub async fn tidy(&mut self, watched: &Watched) -> bool {
        let timing = &watched.profile().timing;
        let overdue = self.since.elapsed() >= timing.give_up;
        let erase = |sight: &Sight| Ok(self.keys_to_erase(watched, sight).map(Stroke::Keys));
        let Ok((sight, wrote)) = write(watched, erase).await else {
            return overdue || watched.has_exited();
        };
        let shown = self.text.shown_in(&sight.reading, self.probes);
        if self.last_shown.replace(shown) != Some(shown) {
            self.shown_since = Instant::now();
        }
        self.erased |= wrote;
        match shown {
            Shown::Empty if self.probes == 0 => self.erased || overdue,
            // A probe that has not shown by now was dropped.
            Shown::Empty => self.erased || self.shown_since.elapsed() >= timing.see,
            Shown::Ours(_) => overdue || sight.key_at() > self.key_at,
            Shown::Hidden => overdue,
            Shown::Mixed | Shown::Foreign => true,
        }
    }

    fn keys_to_erase(&self, watched: &Watched, sight: &Sight) -> Option<String> {
        let keys = &watched.profile().keys;
        let shown = self.text.shown_in(&sight.reading, self.probes);
        // Keys go again only after a change, as when a dialog has opened and may have taken them.
        let is_waiting_for_keys = self.erased && self.last_shown == Some(shown);
        let ours = match shown {
            Shown::Ours(ours) if !is_waiting_for_keys => ours,
            _ => return None,
        };
        let untouched = sight.key_at() <= self.key_at;
        // A person's key while the box was hidden went to the dialog that hid it.
        let was_hidden = self.last_shown == Some(Shown::Hidden);
        match ours.extent {
            Extent::Nothing if ours.synced && (untouched || was_hidden) => {
                Some(keys.backspace.repeat(ours.probes.into()))
            }
            _ if !untouched => None,
            // Claude Code 2.1.197 puts a sent text back in its box if it reads a probe with the Enter.
            _ if ours.synced || self.erased => Some(keys.erase(ours.rows)),
            Extent::Whole if self.probes == 0 => Some(keys.erase(ours.rows)),
            _ => None,
        }
    }
}
