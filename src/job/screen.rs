//! Following a job's turn on the screen, where no transcript tells of that turn.

use std::time::Duration;

use super::JobRunner;
use crate::model::{MessageState, Proof, Receipt, Result, SessionState, Turn};

const TICK: Duration = Duration::from_millis(100);

/// Whether the message has been delivered, and only the screen can tell how its turn goes.
pub(super) fn is_only_on_screen(receipt: &Receipt) -> bool {
    receipt.state == MessageState::Delivered
        && receipt.proof == Some(Proof::Screen)
        && matches!(receipt.turn, None | Some(Turn::Unknown))
}

impl JobRunner {
    /// Waits until the agent has come to rest, and tells how the message's turn seems to have ended.
    pub(super) async fn follow_on_screen(&self, receipt: &Receipt) -> Result<Turn> {
        let Some(live) = self.jobs.watcher.get(receipt.session_id) else {
            return Ok(Turn::Unknown);
        };
        let (_interest, profile) = (live.fast_poll(), live.profile());
        // The next message's turn would be taken for more of this one, and a cancel would interrupt it.
        let _hold = live.hold_queue();
        let (mut has_worked, mut idle_for) = (false, Duration::ZERO);
        loop {
            let state = live.latest().state;
            has_worked |= matches!(state, SessionState::Working | SessionState::Blocked);
            // A turn may be slow to show at all, and an agent may look idle between two of its steps.
            let rest = if has_worked { profile.timing.see } else { profile.timing.record };
            match state {
                SessionState::Exited => return Ok(Turn::Unknown),
                SessionState::Limited => return Ok(Turn::Error),
                SessionState::Idle if idle_for >= rest => break,
                // Idle time is counted in ticks, so that time in which the daemon was stopped, and
                // saw nothing of the agent, does not end the turn.
                SessionState::Idle => idle_for += TICK,
                _ => idle_for = Duration::ZERO,
            }
            tokio::time::sleep(TICK).await;
        }
        let interrupted = self.jobs.store().was_interrupted_since_delivery(&receipt.id)?;
        Ok(if interrupted { Turn::Interrupted } else { Turn::Completed })
    }
}
