//! Detects, without a transcript record, whether our Enter has begun a turn.
//!
//! Two verdicts depend on that: `failed` if the screen then says that a hook has blocked the
//! prompt, and `delivered` with screen proof if ackmux does not understand the format of the
//! agent's records.

use std::time::Duration;

use crate::agent::transcript::Transcript;
use crate::agent::{BoxContent, PreparedText};
use crate::delivery::state::{Attempt, UserKeys};
use crate::model::Reason;
use crate::watch::{LiveSession, Snapshot};

/// A running turn may take this many times `timing.record` to record its prompt, because an agent's
/// first turn can be slow to start.
const SLOW_TURN_FACTOR: u32 = 3;

/// The agent's state at the paste, and whether a turn has begun since. This is not stored, so after
/// a crash no turn counts as begun.
pub struct TurnStart {
    was_busy: bool,
    status_stamp: Option<i64>,
    /// How many copies of the text the screen showed at the paste. An earlier send of the same text
    /// leaves a copy.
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

    /// Updates `began` from a new snapshot.
    pub fn observe(
        &mut self,
        live: &LiveSession,
        text: &PreparedText,
        snapshot: &Snapshot,
        shown: BoxContent,
        attempt: &Attempt,
    ) {
        // After a person's key, a new turn could be the person's.
        let no_user_input = !attempt.touched
            && attempt.user_keys == UserKeys::Read
            && snapshot.key_at() <= attempt.key_at;
        if self.began || !attempt.enter_pending || !no_user_input {
            return;
        }
        let echoed = || text.copies_in(&snapshot.screen()) > self.copies;
        self.began = match shown {
            // A busy agent also shows text that only waits in its own queue, so the copy counts
            // only once the agent is ready again.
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

    /// Whether the screen says that one of the agent's hooks has blocked this prompt, as opposed to
    /// an earlier prompt.
    pub fn was_blocked_by_hook(&self, snapshot: &Snapshot) -> bool {
        self.began && snapshot.parsed.blocked_by_hook
    }

    /// How long after the Enter the screen counts as proof, or `None` if the screen cannot count.
    ///
    /// `unknown_records` is set if the transcript has grown and none of the new records was
    /// understood.
    pub fn screen_proof_after(
        &self,
        live: &LiveSession,
        snapshot: &Snapshot,
        unknown_records: bool,
    ) -> Option<Duration> {
        // If the agent's records are understood, a missing record means that the text went
        // somewhere else. A running turn may write other records first, so only a finished turn can
        // show that the format has changed.
        let changed = unknown_records && snapshot.obstacle.is_none();
        let understood = live.transcript().is_some_and(Transcript::format_known) && !changed;
        if !self.began || understood || snapshot.parsed.blocked_by_hook {
            return None;
        }
        let timing = &live.profile().timing;
        Some(match snapshot.obstacle {
            _ if live.transcript().is_none_or(Transcript::has_missed_prompt) => timing.see,
            Some(Reason::Busy | Reason::NotSettled) => {
                timing.record.saturating_mul(SLOW_TURN_FACTOR)
            }
            _ => timing.record,
        })
    }
}

fn status_stamp(live: &LiveSession) -> Option<i64> {
    Some(live.transcript()?.status()?.stamp)
}
