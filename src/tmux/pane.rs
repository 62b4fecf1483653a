//! Captures panes: each pane's screen, and all the state that the guard compares.

use std::ops::Deref;
use std::path::PathBuf;

use super::listing::Separators;
use super::{PaneListing, Tmux, TmuxError, WriteMark};
use crate::model::PaneId;

/// The format for the pane's foreground command, reduced to characters that are safe inside another
/// format.
pub(super) const COMMAND: &str = "#{s/[^A-Za-z0-9]/_/:pane_current_command}";
pub(super) const MARK: &str = "#{s/[^a-z0-9+]/_/:@ackmux_mark}";

const FIELDS: [&str; 12] = [
    "#{pane_tty}",
    "#{alternate_on}",
    "#{bracket_paste_flag}",
    "#{pane_width}",
    "#{pane_height}",
    "#{cursor_x}",
    "#{cursor_y}",
    "#{cursor_flag}",
    "#{pane_title}",
    "#{session_activity}",
    COMMAND,
    MARK,
];

const CLIENTS: [&str; 3] = [
    "list-clients",
    "-F",
    "client\t#{client_readonly}\t#{pane_id}\t#{client_activity}\t#{client_control_mode}\t#{session_name}",
];

/// A tmux command line is limited to about 16 KB and, on 3.7, to 1,000 arguments.
const PANES_PER_CALL: usize = 16;

#[derive(Debug, Clone, PartialEq)]
pub struct PaneState {
    listing: PaneListing,
    pub tty: PathBuf,
    pub alternate_screen: bool,
    /// Whether the program has asked for bracketed pastes. `None` before tmux 3.7, which first
    /// reports this.
    pub bracketed_paste: Option<bool>,
    pub width: usize,
    pub height: usize,
    /// Column and row.
    pub cursor: (usize, usize),
    pub cursor_shown: bool,
    pub title: String,
    /// The time, in Unix seconds, of the latest key from a writable client that is in this pane
    /// now.
    pub key_at: Option<i64>,
    /// A writable client in control mode is attached to the pane's session. `key_at` misses that
    /// client's keys.
    pub has_control_client: bool,
    /// The time, in Unix seconds, at which a client last typed in the pane's session or attached to
    /// that session.
    pub session_activity: i64,
    pub command: String,
    pub mark: WriteMark,
    /// Set by the watcher if `command` is only a relay, such as `script`.
    pub inner_reader: Option<InnerReader>,
}

/// The process behind a relay that should receive a pane's keys. tmux cannot see that process's
/// terminal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct InnerReader {
    pub pid: i32,
    pub group: i32,
}

impl Deref for PaneState {
    type Target = PaneListing;

    fn deref(&self) -> &PaneListing {
        &self.listing
    }
}

impl PaneState {
    fn parse<'a>(
        listing: PaneListing,
        fields: &mut impl Iterator<Item = &'a str>,
        clients: &[Client],
    ) -> Option<Self> {
        let mut next = || fields.next();
        let here = clients.iter().filter(|client| client.pane == listing.address.id);
        Some(Self {
            key_at: here.map(|client| client.key_at).max(),
            has_control_client: clients
                .iter()
                .any(|client| client.control_mode && client.session == listing.session),
            listing,
            tty: next()?.into(),
            alternate_screen: next()? == "1",
            bracketed_paste: next()?.parse::<u8>().ok().map(|flag| flag == 1),
            width: next()?.parse().ok()?,
            height: next()?.parse().ok()?,
            cursor: (next()?.parse().ok()?, next()?.parse().ok()?),
            cursor_shown: next()? == "1",
            title: next()?.to_owned(),
            session_activity: next()?.parse().unwrap_or_default(),
            command: next()?.to_owned(),
            mark: WriteMark::from_option(next()?),
            inner_reader: None,
        })
    }

    /// Width and height.
    pub fn size(&self) -> (usize, usize) {
        (self.width, self.height)
    }

    /// Whether both states have the same size, cursor and title. The text on the screen is not
    /// compared.
    pub fn looks_like(&self, other: &Self) -> bool {
        let shape = |pane: &Self| (pane.size(), pane.cursor, pane.cursor_shown);
        shape(self) == shape(other) && self.title == other.title
    }
}

impl Tmux {
    /// Returns each pane's state and its screen with attributes. A pane's state and screen are from
    /// the same instant.
    ///
    /// The whole call fails if any of the panes is gone.
    pub async fn capture(&self, ids: &[PaneId]) -> Result<Vec<(PaneState, String)>, TmuxError> {
        let separators = Separators::generate();
        let format = separators.format(&FIELDS);
        let mut captures = Vec::new();
        for chunk in ids.chunks(PANES_PER_CALL) {
            let only = |id: &PaneId| (id.to_string(), format!("#{{==:#{{pane_id}},{id}}}"));
            let ids: Vec<_> = chunk.iter().map(only).collect();
            let mut arguments = CLIENTS.to_vec();
            for (id, only) in &ids {
                // `display-message` is not used, because on 3.2a a time in its format crashes the
                // server if the pane is gone.
                arguments.extend([";", "list-panes", "-t", id, "-f", only, "-F", &format]);
                arguments.extend([";", "capture-pane", "-p", "-e", "-t", id]);
            }
            let output = self.run(&arguments, &[]).await?;
            let mut records = output.split(&separators.record);
            let clients: Vec<_> =
                records.next().unwrap_or_default().lines().filter_map(Client::parse).collect();
            captures.extend(records.filter_map(|record| {
                let mut fields = separators.fields(record);
                let pane = PaneState::parse(
                    PaneListing::parse(&self.socket, &mut fields)?,
                    &mut fields,
                    &clients,
                )?;
                Some((pane, fields.next()?.strip_prefix('\n')?.to_owned()))
            }));
        }
        Ok(captures)
    }
}

/// A writable client.
struct Client<'a> {
    pane: PaneId,
    key_at: i64,
    control_mode: bool,
    session: &'a str,
}

impl<'a> Client<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.strip_prefix("client\t0\t")?.splitn(4, '\t');
        Some(Self {
            pane: fields.next()?.parse().ok()?,
            key_at: fields.next()?.parse().ok()?,
            control_mode: fields.next()? == "1",
            session: fields.next()?,
        })
    }
}
