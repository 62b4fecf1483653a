//! What happens if another program polls the same bot. Each new poll ends the one that is waiting,
//! so two programs would take turns, and each message would reach either of them. One must stop.

use std::time::Duration;

use parking_lot::Mutex;

use super::Telegram;
use crate::chat::{Bridge, Retry, SendError};
use crate::model::Result;

/// One conflict may be a user's own `curl`, or a poll from before a restart.
const CONFLICTS_BEFORE_PAUSE: u32 = 3;
const PAUSE_MINUTES: u64 = 5;
/// Polling that has gone on for this long shows that the other program has stopped or paused.
const UNDISTURBED: Duration = Duration::from_mins(1);

/// How many times in a row another program has ended the polling.
#[derive(Default)]
pub struct Conflicts(Mutex<u32>);

impl Conflicts {
    /// Counts a conflict that has come after polling for `lasted`. Returns the error with the pause
    /// before the next poll.
    pub fn count(
        &self,
        bridge: &Bridge,
        lasted: Duration,
        conflict: SendError,
    ) -> Result<SendError> {
        let count = {
            let mut count = self.0.lock();
            *count = if lasted >= UNDISTURBED { 1 } else { count.saturating_add(1) };
            *count
        };
        if count < CONFLICTS_BEFORE_PAUSE {
            return Ok(conflict);
        } else if count == CONFLICTS_BEFORE_PAUSE {
            bridge.tell_bound_chats::<Telegram>(&format!(
                "Another program polls this bot too, so some of your messages may have gone to it. This ackmux now stops listening, and tries again every {PAUSE_MINUTES} minutes. Use one bot for each machine."
            ))?;
        }
        Ok(SendError {
            error: conflict.error.hint(format!(
                "ackmux has stopped polling for {PAUSE_MINUTES} minutes; use one bot for each machine"
            )),
            retry: Retry::After(Duration::from_mins(PAUSE_MINUTES)),
        })
    }
}
