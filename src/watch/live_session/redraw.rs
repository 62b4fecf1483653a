//! Asks an agent to draw its whole screen again when the screen may be garbled.
//!
//! An agent and tmux can disagree on the width of a script such as Hindi. A row then overflows, and an
//! agent that draws only what has changed puts every later row one too low. The screen stays garbled,
//! and messages wait, until the agent draws all of it again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Reachability, SessionState};
use crate::watch::Snapshot;

/// How long a screen must stay the same before it counts as possibly garbled.
const MIN_STILL_TIME: Duration = Duration::from_millis(500);

/// Decides when to ask for a redraw. It asks only once for one screen, because a screen that is not
/// garbled looks the same afterwards.
#[derive(Default)]
pub(super) struct RedrawTimer {
    /// The latest capture that may be garbled, and when it was first seen.
    suspect: Option<(Arc<str>, Instant)>,
    /// The capture for which a redraw was last asked.
    asked_for: Option<Arc<str>>,
}

impl RedrawTimer {
    /// Takes in the latest snapshot, and returns whether to ask for a redraw now.
    pub fn is_due(&mut self, snapshot: &Snapshot) -> bool {
        let capture = &snapshot.capture;
        if !may_be_garbled(snapshot) || self.asked_for.as_ref() == Some(capture) {
            self.suspect = None;
            return false;
        }
        self.suspect.take_if(|(seen, _)| seen != capture);
        let (_, since) = self.suspect.get_or_insert_with(|| (Arc::clone(capture), Instant::now()));
        let is_due = since.elapsed() >= MIN_STILL_TIME;
        if is_due {
            self.asked_for = Some(Arc::clone(capture));
        }
        is_due
    }
}

/// A garbled screen can show no box, an old footer that says that the agent is working, or old text
/// in the box. So only a dialog, or the empty box of an idle agent, is above suspicion.
fn may_be_garbled(snapshot: &Snapshot) -> bool {
    let has_empty_box = snapshot.parsed.input.as_ref().is_some_and(|input| input.empty);
    let is_understood = match snapshot.state {
        SessionState::Idle | SessionState::Limited => has_empty_box,
        SessionState::Starting => true,
        _ => false,
    };
    snapshot.reachability == Reachability::Reachable
        && !snapshot.typing
        && snapshot.dialog.is_none()
        && !is_understood
}
