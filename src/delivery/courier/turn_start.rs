//! Telling, without a record, whether our Enter has begun a turn.
//!
//! That decides two verdicts: `failed` where the screen then says that a hook has blocked the prompt,
//! and `delivered` by the screen where the agent's records are in a form that is not understood.

use std::time::Duration;

use crate::agent::transcript::Transcript;
use crate::agent::{Prepared, Shown};
use crate::delivery::state::{Flight, TheirKeys};
use crate::model::Reason;
use crate::watch::{Sight, Watched};

/// How many times `timing.record` a running turn may take to record its prompt. An agent's first
/// turn can be slow to start.
const SLOW_TURN: u32 = 3;

/// How the agent stood at the paste. It is not stored, so after a crash no turn counts as begun.
pub struct TurnStart {
    was_busy: bool,
    status_stamp: Option<i64>,
    /// How often the screen showed the text, as it does when the same text was sent before.
    copies: usize,
    began: bool,
}

impl TurnStart {
    pub fn at_paste(watched: &Watched, text: &Prepared, sight: &Sight) -> Self {
        Self {
            was_busy: sight.obstacle.is_some(),
            status_stamp: status_stamp(watched),
            copies: text.copies_in(&sight.screen()),
            began: false,
        }
    }

    /// Updates `began` from a new look at the pane.
    pub fn observe(
        &mut self,
        watched: &Watched,
        text: &Prepared,
        sight: &Sight,
        shown: Shown,
        flight: &Flight,
    ) {
        // After a person's key, a turn may be one of theirs.
        let alone = !flight.touched
            && flight.their_keys == TheirKeys::Read
            && sight.key_at() <= flight.key_at;
        if self.began || !flight.live_submit || !alone {
            return;
        }
        let echoed = || text.copies_in(&sight.screen()) > self.copies;
        self.began = match shown {
            // A turn that was running shows what waits in the agent's own queue, too.
            Shown::Empty if self.was_busy => sight.obstacle.is_none() && echoed(),
            _ if self.was_busy => false,
            Shown::Empty => {
                sight.obstacle == Some(Reason::Busy)
                    || status_stamp(watched) != self.status_stamp
                    || echoed()
            }
            Shown::Hidden => sight.obstacle == Some(Reason::Dialog) && echoed(),
            Shown::Ours(_) | Shown::Mixed | Shown::Foreign => false,
        };
    }

    /// Whether the screen says that one of the agent's hooks has blocked this very prompt.
    pub fn was_blocked_by_hook(&self, sight: &Sight) -> bool {
        self.began && sight.reading.blocked_by_hook
    }

    /// How long after the Enter the screen may count as the proof, if it may at all.
    ///
    /// `unknown_records` is set where the transcript has grown, and none of that was understood.
    pub fn screen_proof_after(
        &self,
        watched: &Watched,
        sight: &Sight,
        unknown_records: bool,
    ) -> Option<Duration> {
        // Where its records are understood, a missing one means that the text went somewhere else.
        // A running turn may write other records first, so only a finished one shows a change of form.
        let changed = unknown_records && sight.obstacle.is_none();
        let understood = watched.transcript().is_some_and(Transcript::is_legible) && !changed;
        if !self.began || understood || sight.reading.blocked_by_hook {
            return None;
        }
        let timing = &watched.profile().timing;
        Some(match sight.obstacle {
            _ if watched.transcript().is_none_or(Transcript::has_missed_prompt) => timing.see,
            Some(Reason::Busy | Reason::NotSettled) => timing.record.saturating_mul(SLOW_TURN),
            _ => timing.record,
        })
    }
}

fn status_stamp(watched: &Watched) -> Option<i64> {
    Some(watched.transcript()?.status()?.stamp)
}
