//! Follows a job's turn on the screen when no transcript records that turn.

use std::time::Duration;

use super::JobRunner;
use crate::model::{MessageState, Proof, Receipt, Result, SessionState, Turn};

const TICK: Duration = Duration::from_millis(100);

/// Whether the message has been delivered, and only the screen can show how its turn goes.
pub(super) fn is_only_on_screen(receipt: &Receipt) -> bool {
    receipt.state == MessageState::Delivered
        && receipt.proof == Some(Proof::Screen)
        && matches!(receipt.turn, None | Some(Turn::Unknown))
}

impl JobRunner {
    /// Waits until the agent stays idle, and returns how the message's turn appears to have ended.
    pub(super) async fn follow_on_screen(&self, receipt: &Receipt) -> Result<Turn> {
        let Some(live) = self.jobs.watcher.get(receipt.session_id) else {
            return Ok(Turn::Unknown);
        };
        let (_awaited, profile) = (live.mark_awaited(), live.profile());
        // Hold the queue. The next message's turn would look like more of this turn, and cancelling
        // the job would interrupt it.
        let _hold = live.hold_queue();
        let (mut has_worked, mut idle_for) = (false, Duration::ZERO);
        loop {
            let state = live.latest().state;
            has_worked |= matches!(state, SessionState::Working | SessionState::Blocked);
            // A turn may be slow to appear at all, and an agent may look idle between two steps of
            // a turn.
            let min_idle = if has_worked { profile.timing.see } else { profile.timing.record };
            match state {
                SessionState::Exited => return Ok(Turn::Unknown),
                SessionState::Limited => return Ok(Turn::Error),
                SessionState::Idle if idle_for >= min_idle => break,
                // Count idle time in ticks, not by the clock, so that time during which the daemon
                // was stopped and saw nothing does not end the turn.
                SessionState::Idle => idle_for += TICK,
                _ => idle_for = Duration::ZERO,
            }
            tokio::time::sleep(TICK).await;
        }
        let interrupted = self.jobs.store().was_interrupted_since_delivery(&receipt.id)?;
        Ok(if interrupted { Turn::Interrupted } else { Turn::Completed })
    }
}
