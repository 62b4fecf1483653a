//! Removing probes that followed an Enter which turned out to have worked, and an exit command
//! that showed too late.

use std::sync::Arc;
use std::time::Instant;

use super::hands::{Stroke, write};
use crate::agent::{Extent, Prepared, Shown};
use crate::watch::{Sight, Watched};

pub struct Stray {
    pub text: Arc<Prepared>,
    /// With none, it is the text itself that is to go.
    pub probes: u8,
    /// A person's latest key that is known to have been read.
    pub key_at: Option<i64>,
    pub since: Instant,
    pub erased: bool,
}

impl Stray {
    /// Returns true once there is nothing more to do. Until then no message may follow.
    pub async fn tidy(&mut self, watched: &Watched) -> bool {
        let profile = watched.profile();
        let shown = |sight: &Sight| self.text.shown_in(&sight.reading, self.probes);
        let untouched = |sight: &Sight| sight.key_at() <= self.key_at;
        let erase = |sight: &Sight| match shown(sight) {
            Shown::Ours(ours)
                if ours.extent == Extent::Nothing
                    && ours.synced
                    && untouched(sight)
                    && !self.erased =>
            {
                Ok(Some(Stroke::Keys(profile.keys.backspace.repeat(ours.probes.into()))))
            }
            Shown::Ours(ours)
                if self.probes == 0
                    && ours.extent == Extent::Whole
                    && untouched(sight)
                    && !self.erased =>
            {
                Ok(Some(Stroke::Keys(profile.keys.erase(1))))
            }
            _ => Ok(None),
        };
        let overdue = self.since.elapsed() >= profile.timing.give_up;
        let Ok((sight, wrote)) = write(watched, erase).await else {
            return overdue || watched.has_exited();
        };
        let done = match shown(&sight) {
            Shown::Empty if self.probes == 0 => self.erased || overdue,
            // A probe that has not shown by now was dropped.
            Shown::Empty => self.erased || self.since.elapsed() >= profile.timing.see,
            Shown::Ours(_) => overdue || !untouched(&sight),
            Shown::Hidden => overdue,
            Shown::Mixed | Shown::Foreign => true,
        };
        self.erased |= wrote;
        done
    }
}
