//! Listing a server's panes. It is done often and for many, so it asks only for what tmux has at hand.

use std::path::Path;

use super::{Tmux, TmuxError};
use crate::model::{PaneAddress, random_word};

const FIELDS: [&str; 13] = [
    "#{pid}",
    "#{start_time}",
    "#{pane_id}",
    "#{pane_pid}",
    "#{session_name}",
    "#{window_index}",
    "#{window_name}",
    "#{automatic-rename}",
    "#{pane_index}",
    "#{pane_dead}",
    "#{pane_in_mode}",
    "#{pane_input_off}",
    "#{window_activity}",
];

/// A pane as a listing gives it.
#[derive(Debug, Clone, PartialEq)]
pub struct PaneListing {
    pub address: PaneAddress,
    pub session: String,
    pub window_index: u32,
    pub window_name: String,
    /// tmux renames the window after whichever program runs in it.
    pub renames_itself: bool,
    pub index: u32,
    pub dead: bool,
    pub in_mode: bool,
    pub input_off: bool,
    /// The second of the window's latest output.
    pub output_at: i64,
}

impl PaneListing {
    pub(super) fn parse<'a>(
        socket: &Path,
        fields: &mut impl Iterator<Item = &'a str>,
    ) -> Option<Self> {
        let mut next = || fields.next();
        let address = PaneAddress {
            socket: socket.to_owned(),
            server_pid: next()?.parse().ok()?,
            server_start: next()?.parse().ok()?,
            id: next()?.parse().ok()?,
            pid: next()?.parse().ok()?,
        };
        Some(Self {
            address,
            session: next()?.to_owned(),
            window_index: next()?.parse().ok()?,
            window_name: next()?.to_owned(),
            renames_itself: next()? == "1",
            index: next()?.parse().ok()?,
            dead: next()? != "0",
            in_mode: next()? != "0",
            input_off: next()? != "0",
            output_at: next()?.parse().ok()?,
        })
    }

    /// The exact tmux target, as a person would write it.
    pub fn target(&self) -> String {
        format!("{}:{}.{}", self.session, self.window_index, self.index)
    }

    /// Whether it is dead, in a mode, or closed to input.
    pub fn holds(&self) -> [bool; 3] {
        [self.dead, self.in_mode, self.input_off]
    }
}

/// Separators that no name or screen can hold, since they are random.
pub(super) struct Layout {
    pub record: String,
    field: String,
}

impl Layout {
    pub fn mint() -> Self {
        let word = random_word(8);
        Self { record: format!("<{word}>"), field: format!("|{word}|") }
    }

    /// The format of a place, and of `more` after it.
    pub fn format(&self, more: &[&str]) -> String {
        let fields = FIELDS.iter().chain(more).flat_map(|field| [*field, &self.field]);
        self.record.clone() + &fields.collect::<String>()
    }

    pub fn fields<'a>(&'a self, record: &'a str) -> impl Iterator<Item = &'a str> {
        record.split(&self.field)
    }
}

impl Tmux {
    /// Every pane. One that is linked into several sessions appears once for each.
    pub async fn panes(&self) -> Result<Vec<PaneListing>, TmuxError> {
        self.list(&[]).await
    }

    /// The panes that have had output in that second or since, or that would not take any input.
    pub async fn active_since(&self, second: i64) -> Result<Vec<PaneListing>, TmuxError> {
        let held = "#{!=:#{pane_dead}#{pane_in_mode}#{pane_input_off},000}";
        self.list(&["-f", &format!("#{{||:#{{e|>=:#{{window_activity}},{second}}},{held}}}")]).await
    }

    pub(super) async fn list(&self, filter: &[&str]) -> Result<Vec<PaneListing>, TmuxError> {
        let layout = Layout::mint();
        let format = layout.format(&[]);
        let output =
            match self.run(&[&["list-panes", "-a", "-F", &format], filter].concat(), &[]).await {
                // A server that has no session yet, or no longer.
                Err(TmuxError::Command(said)) if said == "no current target" => String::new(),
                other => other?,
            };
        let parse = |record| PaneListing::parse(&self.socket, &mut layout.fields(record));
        Ok(output.split(&layout.record).filter_map(parse).collect())
    }
}
