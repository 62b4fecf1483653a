use std::sync::Arc;
use std::time::Duration;

use crate::agent::{ParsedScreen, Screen};
use crate::model::{Dialog, Limit, Reason, SessionState};
use crate::tmux::PaneState;

/// Whether a write could reach the agent at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reachability {
    Here,
    Held(Reason),
    Gone,
}

/// What one look at a session found.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub state: SessionState,
    pub presence: Reachability,
    /// Why the agent is not ready for a prompt, apart from what is in its box.
    pub obstacle: Option<Reason>,
    pub limit: Option<Limit>,
    pub dialog: Option<Dialog>,
    /// For how long that dialog has been seen to have the focus.
    pub dialog_age: Duration,
    /// A person has pressed a key in this pane just now.
    pub typing: bool,
    pub pane: Option<PaneState>,
    /// The screen as captured, and what it says.
    pub capture: Arc<str>,
    pub reading: Arc<ParsedScreen>,
    /// The grounds for `state`, for a person.
    pub evidence: Vec<String>,
}

impl Snapshot {
    /// A look that found no screen to read.
    pub(super) fn blind(presence: Reachability, evidence: impl Into<String>) -> Self {
        let (state, obstacle) = match presence {
            Reachability::Gone => (SessionState::Exited, Reason::AgentExited),
            Reachability::Held(reason) => (SessionState::Unknown, reason),
            Reachability::Here => (SessionState::Unknown, Reason::NotSettled),
        };
        Self {
            state,
            presence,
            obstacle: Some(obstacle),
            limit: None,
            dialog: None,
            dialog_age: Duration::ZERO,
            typing: false,
            pane: None,
            capture: Arc::default(),
            reading: Arc::default(),
            evidence: vec![evidence.into()],
        }
    }

    /// The screen as plain text.
    pub fn screen(&self) -> String {
        Screen::parse(&self.capture, 0, (0, 0)).text()
    }

    /// The row of the screen on which the cursor stands, as plain text.
    pub fn cursor_row(&self) -> String {
        let row = self.pane.as_ref().map(|pane| pane.cursor.1);
        row.and_then(|row| Some(self.screen().lines().nth(row)?.to_owned())).unwrap_or_default()
    }

    /// Where no box is recognised, what someone who would mend the profile needs to see.
    pub fn unread(&self) -> Vec<String> {
        let unread =
            self.reading.input.is_none() && self.dialog.is_none() && self.reading.mode.is_none();
        let Some(pane) = self.pane.as_ref().filter(|_| unread) else {
            return Vec::new();
        };
        let ((x, y), screen) = (pane.cursor, self.screen());
        let cursor = if pane.cursor_shown { "cursor" } else { "hidden cursor" };
        let rows = screen.lines().enumerate().skip(y.saturating_sub(1)).take(3);
        let mut facts = vec![
            format!("its title is {:?}", pane.title.trim_end()),
            format!("the {cursor} is in column {x} of row {y}, counted from 0"),
        ];
        facts.extend(rows.map(|(y, row)| format!("row {y} is {row:?}")));
        facts
    }

    /// What would keep one of the agent's own commands from running. They need no model.
    pub fn obstacle_to_commands(&self) -> Option<Reason> {
        match self.obstacle {
            Some(Reason::Limited) if self.dialog.is_none() && self.reading.input.is_some() => {
                self.reading.working_footer.as_ref().map(|_| Reason::Busy)
            }
            obstacle => obstacle,
        }
    }

    /// Whether the text in the box may be the agent's suggestion, on a screen that has no colour to tell.
    pub fn may_show_suggestion(&self) -> bool {
        self.reading.input.as_ref().is_some_and(|input| input.doubtful)
    }

    /// When a person last pressed a key in the pane.
    pub fn key_at(&self) -> Option<i64> {
        self.pane.as_ref()?.key_at
    }

    /// The open dialog, if it has had the focus for at least `age`.
    pub fn lasting_dialog(&self, age: Duration) -> Option<&Dialog> {
        self.dialog.as_ref().filter(|_| self.dialog_age >= age)
    }

    /// Whether a delivery could decide otherwise on this than on `other`.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        let gist = |s: &Self| (s.state, s.presence, s.obstacle, s.typing, s.limit);
        gist(self) != gist(other)
            || self.dialog != other.dialog
            || self.reading.input != other.reading.input
            || self.reading.mode != other.reading.mode
    }
}
