//! Tells a dialog that needs a person from a dialog that is answered at once, as by `--trust`.

use std::time::{Duration, Instant};

use super::Snapshot;
use crate::model::SessionState;

/// Measures how long a session has been blocked without a break.
///
/// Unlike [`Snapshot::lasting_dialog`], the timer also runs while the dialog cannot be read or does
/// not have the focus.
#[derive(Default)]
pub struct BlockedTimer {
    since: Option<Instant>,
}

impl BlockedTimer {
    /// Takes in the latest snapshot, and returns whether the session has been blocked for `age`.
    pub fn has_lasted(&mut self, snapshot: &Snapshot, age: Duration) -> bool {
        let is_blocked = snapshot.state == SessionState::Blocked;
        self.since = is_blocked.then(|| self.since.unwrap_or_else(Instant::now));
        self.since.is_some_and(|since| since.elapsed() >= age)
    }
}
