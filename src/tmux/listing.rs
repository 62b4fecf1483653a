//! Lists a server's panes. Listings are frequent and cover many panes, so they ask only for fields
//! that tmux can give without extra work.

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

/// One pane in the output of `list-panes`.
#[derive(Debug, Clone, PartialEq)]
pub struct PaneListing {
    pub address: PaneAddress,
    pub session: String,
    pub window_index: u32,
    pub window_name: String,
    /// tmux's `automatic-rename` is on, so the window is named after whichever program runs in it.
    pub renames_itself: bool,
    pub index: u32,
    pub dead: bool,
    pub in_mode: bool,
    pub input_off: bool,
    /// The time of the window's latest output, in Unix seconds.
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

    /// Returns the three flags that keep input from reaching the pane: dead, in a mode, and input
    /// off.
    pub fn input_blockers(&self) -> [bool; 3] {
        [self.dead, self.in_mode, self.input_off]
    }
}

/// The separators between records and between fields in tmux's output. They are random, so that no
/// name or screen can contain them.
pub(super) struct Separators {
    pub record: String,
    field: String,
}

impl Separators {
    pub fn generate() -> Self {
        let word = random_word(8);
        Self { record: format!("<{word}>"), field: format!("|{word}|") }
    }

    /// Returns the tmux format for a [`PaneListing`], followed by the fields in `more`.
    pub fn format(&self, more: &[&str]) -> String {
        let fields = FIELDS.iter().chain(more).flat_map(|field| [*field, &self.field]);
        self.record.clone() + &fields.collect::<String>()
    }

    pub fn fields<'a>(&'a self, record: &'a str) -> impl Iterator<Item = &'a str> {
        record.split(&self.field)
    }
}

impl Tmux {
    /// Lists every pane. A pane that is linked into several sessions appears once for each session.
    pub async fn panes(&self) -> Result<Vec<PaneListing>, TmuxError> {
        self.list(&[]).await
    }

    /// Lists the panes that have had output in or after the given Unix second, and the panes that
    /// cannot take input.
    pub async fn active_since(&self, second: i64) -> Result<Vec<PaneListing>, TmuxError> {
        let takes_no_input = "#{!=:#{pane_dead}#{pane_in_mode}#{pane_input_off},000}";
        self.list(&[
            "-f",
            &format!("#{{||:#{{e|>=:#{{window_activity}},{second}}},{takes_no_input}}}"),
        ])
        .await
    }

    pub(super) async fn list(&self, filter: &[&str]) -> Result<Vec<PaneListing>, TmuxError> {
        let separators = Separators::generate();
        let format = separators.format(&[]);
        let output =
            match self.run(&[&["list-panes", "-a", "-F", &format], filter].concat(), &[]).await {
                // tmux gives this error if the server has no sessions.
                Err(TmuxError::Command(message)) if message == "no current target" => String::new(),
                other => other?,
            };
        let parse = |record| PaneListing::parse(&self.socket, &mut separators.fields(record));
        Ok(output.split(&separators.record).filter_map(parse).collect())
    }
}
