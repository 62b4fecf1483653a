//! Telling, without a record, whether our Enter has begun a turn.
//!
//! That decides two verdicts: `failed` where the screen then says that a hook has blocked the prompt,
//! and `delivered` by the screen where the agent's records are in a form that is not understood.

use std::time::Duration;

use crate::agent::transcript::Transcript;
use crate::agent::{BoxContent, PreparedText};
use crate::delivery::state::{Attempt, UserKeys};
use crate::model::Reason;
use crate::watch::{LiveSession, Snapshot};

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
    pub fn at_paste(live: &LiveSession, text: &PreparedText, snapshot: &Snapshot) -> Self {
        Self {
            was_busy: snapshot.obstacle.is_some(),
            status_stamp: status_stamp(live),
            copies: text.copies_in(&snapshot.screen()),
            began: false,
        }
    }

    /// Updates `began` from a new look at the pane.
    pub fn observe(
        &mut self,
        live: &LiveSession,
        text: &PreparedText,
        snapshot: &Snapshot,
        shown: BoxContent,
        flight: &Attempt,
    ) {
        // After a person's key, a turn may be one of theirs.
        let alone = !flight.touched
            && flight.their_keys == UserKeys::Read
            && snapshot.key_at() <= flight.key_at;
        if self.began || !flight.live_submit || !alone {
            return;
        }
        let echoed = || text.copies_in(&snapshot.screen()) > self.copies;
        self.began = match shown {
            // A turn that was running shows what waits in the agent's own queue, too.
            BoxContent::Empty if self.was_busy => snapshot.obstacle.is_none() && echoed(),
            _ if self.was_busy => false,
            BoxContent::Empty => {
                snapshot.obstacle == Some(Reason::Busy)
                    || status_stamp(live) != self.status_stamp
                    || echoed()
            }
            BoxContent::Hidden => snapshot.obstacle == Some(Reason::Dialog) && echoed(),
            BoxContent::Ours(_) | BoxContent::Mixed | BoxContent::Foreign => false,
        };
    }

    /// Whether the screen says that one of the agent's hooks has blocked this very prompt.
    pub fn was_blocked_by_hook(&self, snapshot: &Snapshot) -> bool {
        self.began && snapshot.reading.blocked_by_hook
    }

    /// How long after the Enter the screen may count as the proof, if it may at all.
    ///
    /// `unknown_records` is set where the transcript has grown, and none of that was understood.
    pub fn screen_proof_after(
        &self,
        live: &LiveSession,
        snapshot: &Snapshot,
        unknown_records: bool,
    ) -> Option<Duration> {
        // Where its records are understood, a missing one means that the text went somewhere else.
        // A running turn may write other records first, so only a finished one shows a change of form.
        let changed = unknown_records && snapshot.obstacle.is_none();
        let understood = live.transcript().is_some_and(Transcript::format_known) && !changed;
        if !self.began || understood || snapshot.reading.blocked_by_hook {
            return None;
        }
        let timing = &live.profile().timing;
        Some(match snapshot.obstacle {
            _ if live.transcript().is_none_or(Transcript::has_missed_prompt) => timing.see,
            Some(Reason::Busy | Reason::NotSettled) => timing.record.saturating_mul(SLOW_TURN),
            _ => timing.record,
        })
    }
}

fn status_stamp(live: &LiveSession) -> Option<i64> {
    Some(live.transcript()?.status()?.stamp)
}
