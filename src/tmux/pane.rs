//! Reading panes: what tmux knows about each, and what each shows.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Failure, Mark, Tmux};
use crate::model::{PaneAddress, PaneId, random_word};

/// The foreground command, reduced to characters that can stand in a format.
pub(super) const COMMAND: &str = "#{s/[^A-Za-z0-9]/_/:pane_current_command}";
pub(super) const MARK: &str = "#{s/[^a-z0-9+]/_/:@ackmux_mark}";

/// Fields are split at tabs, the one separator that survives every locale and version.
const FIELDS: [&str; 24] = [
    "#{pid}",
    "#{start_time}",
    "#{pane_id}",
    "#{pane_pid}",
    "#{s/[\t\n]/ /:session_name}",
    "#{window_index}",
    "#{s/[\t\n]/ /:window_name}",
    "#{pane_index}",
    "#{pane_tty}",
    "#{pane_dead}",
    "#{pane_in_mode}",
    "#{pane_input_off}",
    "#{alternate_on}",
    "#{bracket_paste_flag}",
    "#{pane_width}",
    "#{pane_height}",
    "#{cursor_x}",
    "#{cursor_y}",
    "#{cursor_flag}",
    "#{s/[\t\n]/ /:pane_title}",
    "#{window_activity}",
    "#{session_activity}",
    COMMAND,
    MARK,
];

const CLIENTS: [&str; 3] =
    ["list-clients", "-F", "client\t#{client_readonly}\t#{pane_id}\t#{client_activity}"];

/// A command line holds about 16 KB and, on 3.7, 1,000 arguments.
const PANES_PER_CALL: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Pane {
    pub address: PaneAddress,
    pub session: String,
    pub window_index: u32,
    pub window_name: String,
    pub index: u32,
    pub tty: PathBuf,
    pub dead: bool,
    pub in_mode: bool,
    pub input_off: bool,
    pub alternate_screen: bool,
    /// Whether the program has asked for bracketed pastes. Only 3.7 and later tell.
    pub bracketed_paste: Option<bool>,
    pub width: usize,
    pub height: usize,
    /// Column and row.
    pub cursor: (usize, usize),
    pub cursor_shown: bool,
    pub title: String,
    /// The second of the window's latest output.
    pub output_at: i64,
    /// The second of the latest key from a writable client that is in this pane now.
    pub key_at: Option<i64>,
    pub(super) session_activity: i64,
    pub command: String,
    pub mark: Mark,
}

impl Pane {
    fn parse(socket: &Path, line: &str, keys: &HashMap<PaneId, i64>) -> Option<Self> {
        let mut fields = line.split('\t');
        let mut next = || fields.next();
        let address = PaneAddress {
            socket: socket.to_owned(),
            server_pid: next()?.parse().ok()?,
            server_start: next()?.parse().ok()?,
            id: next()?.parse().ok()?,
            pid: next()?.parse().ok()?,
        };
        Some(Self {
            key_at: keys.get(&address.id).copied(),
            address,
            session: next()?.to_owned(),
            window_index: next()?.parse().ok()?,
            window_name: next()?.to_owned(),
            index: next()?.parse().ok()?,
            tty: next()?.into(),
            dead: next()? != "0",
            in_mode: next()? != "0",
            input_off: next()? != "0",
            alternate_screen: next()? == "1",
            bracketed_paste: next()?.parse::<u8>().ok().map(|flag| flag == 1),
            width: next()?.parse().ok()?,
            height: next()?.parse().ok()?,
            cursor: (next()?.parse().ok()?, next()?.parse().ok()?),
            cursor_shown: next()? == "1",
            title: next()?.to_owned(),
            output_at: next()?.parse().ok()?,
            session_activity: next()?.parse().unwrap_or_default(),
            command: next()?.to_owned(),
            mark: Mark::seen(next()?),
        })
    }

    /// Whether the two agree in all that shows, but for the text on the screen.
    pub fn looks_like(&self, other: &Self) -> bool {
        let shape = |pane: &Self| (pane.width, pane.height, pane.cursor, pane.cursor_shown);
        shape(self) == shape(other) && self.title == other.title
    }

    /// The exact tmux target, as a person would write it.
    pub fn place(&self) -> String {
        format!("{}:{}.{}", self.session, self.window_index, self.index)
    }
}

impl Tmux {
    /// Every pane. One that is linked into several sessions appears once for each.
    pub async fn panes(&self) -> Result<Vec<Pane>, Failure> {
        let format = FIELDS.join("\t");
        let arguments = [&CLIENTS[..], &[";", "list-panes", "-a", "-F", &format]].concat();
        let output = match self.run(&arguments, &[]).await {
            // A server that has no session yet, or no longer.
            Err(Failure::Command(said)) if said == "no current target" => String::new(),
            other => other?,
        };
        let keys = latest_keys(&output);
        let parse = |line| Pane::parse(&self.socket, line, &keys);
        Ok(output.lines().filter_map(parse).collect())
    }

    /// Each pane with its screen, attributes included, both from one instant.
    ///
    /// A pane that has vanished fails the call.
    pub async fn capture(&self, ids: &[PaneId]) -> Result<Vec<(Pane, String)>, Failure> {
        // Random, so that no screen can hold it.
        let divider = format!("{}\t", random_word(12));
        let format = format!("{divider}{}", FIELDS.join("\t"));
        let mut captures = Vec::new();
        for chunk in ids.chunks(PANES_PER_CALL) {
            let only = |id: &PaneId| (id.to_string(), format!("#{{==:#{{pane_id}},{id}}}"));
            let ids: Vec<_> = chunk.iter().map(only).collect();
            let mut arguments = CLIENTS.to_vec();
            for (id, only) in &ids {
                // Not `display-message`: on 3.2a a time in its format crashes the server if the pane is gone.
                arguments.extend([";", "list-panes", "-t", id, "-f", only, "-F", &format]);
                arguments.extend([";", "capture-pane", "-p", "-e", "-t", id]);
            }
            let output = self.run(&arguments, &[]).await?;
            let mut parts = output.split(&divider);
            let keys = latest_keys(parts.next().unwrap_or_default());
            captures.extend(parts.filter_map(|part| {
                let (line, screen) = part.split_once('\n')?;
                Some((Pane::parse(&self.socket, line, &keys)?, screen.to_owned()))
            }));
        }
        Ok(captures)
    }
}

fn latest_keys(output: &str) -> HashMap<PaneId, i64> {
    let parse = |line: &str| {
        let (pane, at) = line.strip_prefix("client\t0\t")?.split_once('\t')?;
        Some((pane.parse().ok()?, at.parse::<i64>().ok()?))
    };
    let mut keys = HashMap::new();
    for (pane, at) in output.lines().filter_map(parse) {
        let latest = keys.entry(pane).or_insert(at);
        *latest = at.max(*latest);
    }
    keys
}
