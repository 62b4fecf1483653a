//! Decides when to ask an agent to draw its whole screen again, because the screen may be garbled.
//!
//! An agent and tmux can disagree on the width of Hindi or Thai text. A row then overflows, and an
//! agent that draws only what has changed puts every later row one too low. The screen stays garbled,
//! and messages wait, until the agent draws all of it again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Reachability, SessionState};
use crate::retry::Backoff;
use crate::watch::Snapshot;

/// How long a screen must stay the same before a redraw is asked for. The time grows with each
/// request, so that a slow spinner does not cause a redraw for each of its frames.
const STILL_TIME: Backoff =
    Backoff { first: Duration::from_millis(500), max: Duration::from_secs(30) };

/// The requests for a redraw since the screen was last trusted.
#[derive(Default)]
pub(super) struct RedrawTimer {
    /// The latest capture, and when it was first seen.
    still: Option<(Arc<str>, Instant)>,
    /// The capture that caused the last request. A redraw does not change a correct screen, so
    /// asking again for the same capture would never end.
    asked_for: Option<Arc<str>>,
    requests: u32,
}

impl RedrawTimer {
    /// Takes in the latest snapshot, and returns whether to ask for a redraw now.
    pub fn is_due(&mut self, snapshot: &Snapshot) -> bool {
        if is_trusted(snapshot) {
            *self = Self::default();
            return false;
        }
        let capture = &snapshot.capture;
        self.still.take_if(|(seen, _)| seen != capture);
        let (_, since) = self.still.get_or_insert_with(|| (Arc::clone(capture), Instant::now()));
        let is_due = since.elapsed() >= STILL_TIME.delay(self.requests + 1)
            && self.asked_for.as_ref() != Some(capture)
            && snapshot.reachability == Reachability::Reachable
            && !snapshot.typing;
        if is_due {
            self.asked_for = Some(Arc::clone(capture));
            self.requests += 1;
        }
        is_due
    }
}

/// A garbled screen can show no box, an old footer that says that the agent is working, or old text
/// in the box. So trust only a dialog, a starting agent, or the empty box of an idle or limited agent.
fn is_trusted(snapshot: &Snapshot) -> bool {
    match snapshot.state {
        _ if snapshot.dialog.is_some() => true,
        SessionState::Starting => true,
        SessionState::Idle | SessionState::Limited => snapshot.parsed.has_empty_box(),
        _ => false,
    }
}
