//! The result of one capture of a session's pane.

use std::sync::Arc;
use std::time::Duration;

use crate::agent::{ParsedScreen, Screen};
use crate::model::{Dialog, Limit, Reachability, Reason, SessionState};
use crate::tmux::PaneState;

/// What one capture of a session's pane showed.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub state: SessionState,
    pub reachability: Reachability,
    /// Why the agent is not ready for a prompt. Text in the input box does not count here.
    pub obstacle: Option<Reason>,
    pub limit: Option<Limit>,
    pub dialog: Option<Dialog>,
    /// How long `dialog` has been seen to have the focus.
    pub dialog_age: Duration,
    /// A person has just pressed a key in this pane.
    pub typing: bool,
    pub pane: Option<PaneState>,
    /// The screen as tmux captured it, with its escape sequences.
    pub capture: Arc<str>,
    pub parsed: Arc<ParsedScreen>,
    /// The reasons for `state`, as sentences for a person.
    pub evidence: Vec<String>,
}

impl Snapshot {
    /// A snapshot for when there is no screen to read.
    pub(super) fn without_screen(presence: Reachability, evidence: impl Into<String>) -> Self {
        let (state, obstacle) = match presence {
            Reachability::Gone => (SessionState::Exited, Reason::AgentExited),
            Reachability::Held(reason) => (SessionState::Unknown, reason),
            Reachability::Reachable => (SessionState::Unknown, Reason::NotSettled),
        };
        Self {
            state,
            reachability: presence,
            obstacle: Some(obstacle),
            limit: None,
            dialog: None,
            dialog_age: Duration::ZERO,
            typing: false,
            pane: None,
            capture: Arc::default(),
            parsed: Arc::default(),
            evidence: vec![evidence.into()],
        }
    }

    /// The screen as plain text.
    pub fn screen(&self) -> String {
        Screen::parse(&self.capture, 0, (0, 0)).text()
    }

    /// The cursor's row of the screen, as plain text.
    pub fn cursor_row(&self) -> String {
        let row = self.pane.as_ref().map(|pane| pane.cursor.1);
        row.and_then(|row| Some(self.screen().lines().nth(row)?.to_owned())).unwrap_or_default()
    }

    /// If nothing on the screen is recognised, returns the facts that a person needs to fix the
    /// profile.
    pub fn unrecognised_screen_facts(&self) -> Vec<String> {
        let unread =
            self.parsed.input.is_none() && self.dialog.is_none() && self.parsed.mode.is_none();
        let Some(pane) = self.pane.as_ref().filter(|_| unread) else {
            return Vec::new();
        };
        let ((x, y), screen) = (pane.cursor, self.screen());
        let cursor = if pane.cursor_shown { "cursor" } else { "hidden cursor" };
        let rows = screen.lines().enumerate().skip(y.saturating_sub(1)).take(3);
        let mut facts = vec![
            format!("the pane's title is {:?}", pane.title.trim_end()),
            format!("the {cursor} is in column {x} of row {y}, counted from 0"),
        ];
        facts.extend(rows.map(|(y, row)| format!("row {y} is {row:?}")));
        facts
    }

    /// What would keep one of the agent's own commands from running. Commands need no model, so a
    /// limit alone is no obstacle.
    pub fn obstacle_to_commands(&self) -> Option<Reason> {
        match self.obstacle {
            Some(Reason::Limited) if self.dialog.is_none() && self.parsed.input.is_some() => {
                self.parsed.working_footer.as_ref().map(|_| Reason::Busy)
            }
            obstacle => obstacle,
        }
    }

    /// Whether the text in the box may be the agent's suggestion. Without colours, a suggestion
    /// looks like a draft.
    pub fn may_show_suggestion(&self) -> bool {
        self.parsed.input.as_ref().is_some_and(|input| input.may_be_suggestion)
    }

    /// When a person last pressed a key in the pane.
    pub fn key_at(&self) -> Option<i64> {
        self.pane.as_ref()?.key_at
    }

    /// Returns the open dialog, if it has had the focus for at least `age`.
    pub fn lasting_dialog(&self, age: Duration) -> Option<&Dialog> {
        self.dialog.as_ref().filter(|_| self.dialog_age >= age)
    }

    /// Whether the two snapshots differ in a way that could change a delivery's decision.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        let key_fields = |s: &Self| (s.state, s.reachability, s.obstacle, s.typing, s.limit);
        key_fields(self) != key_fields(other)
            || self.dialog != other.dialog
            || self.parsed.input != other.parsed.input
            || self.parsed.mode != other.parsed.mode
    }
}
