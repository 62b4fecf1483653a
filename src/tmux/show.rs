//! Finds the panes that people are looking at, and shows them a line of text. A pane's program
//! receives no input from this.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;

use super::{PaneState, Tmux, TmuxError};
use crate::model::PaneId;
use crate::model::text::printable;

impl Tmux {
    /// Returns the active pane of each client, which is the pane that its person is looking at.
    pub async fn active_panes(&self) -> Result<Vec<PaneId>, TmuxError> {
        let output = self.run(&["list-clients", "-F", "#{pane_id}"], &[]).await?;
        Ok(output.lines().flat_map(str::parse).collect())
    }

    /// Like `active_panes`, for only the clients that have had a key press since the given time.
    pub async fn panes_in_use(&self, since: jiff::Timestamp) -> Result<Vec<PaneId>, TmuxError> {
        let output =
            self.run(&["list-clients", "-F", "#{pane_id} #{client_activity}"], &[]).await?;
        let in_use = |line: &str| {
            let (pane, key_at) = line.split_once(' ')?;
            (key_at.parse::<i64>().ok()? >= since.as_second()).then(|| pane.parse().ok())?
        };
        Ok(output.lines().filter_map(in_use).collect())
    }

    /// Shows a line in the status bar of each client of the pane's session, until that client's
    /// next key.
    pub async fn flash(&self, pane: &PaneState, line: &str) -> Result<(), TmuxError> {
        let id = pane.address.id.to_string();
        let list = ["list-clients", "-t", &id, "-F", "#{client_name}"];
        // `#` starts a format, `%` a time, and a final `;` would end the command.
        let line = printable(line).replace('#', "##").replace('%', "%%") + " ";
        for client in self.run(&list, &[]).await?.lines() {
            let show = |flag, target| ["display-message", "-d", "0", flag, target, "--", &line];
            // 3.2a does not accept a client's name here. Given the pane, that version picks one of
            // the pane's clients.
            if self.run(&show("-c", client), &[]).await.is_err()
                && let Err(failure) = self.run(&show("-t", &id), &[]).await
            {
                // The client may have detached since the listing, and 3.7 refuses a read-only
                // client.
                tracing::debug!("cannot show a notice to a tmux client: {failure}");
            }
        }
        Ok(())
    }
}

impl PaneState {
    /// Prints a line on the pane's terminal, as a background job would.
    pub fn print(&self, line: &str) -> io::Result<()> {
        let flags = OFlags::NOCTTY | OFlags::NONBLOCK;
        OpenOptions::new()
            .write(true)
            .custom_flags(flags.bits().cast_signed())
            .open(&self.tty)?
            .write_all(format!("\r\n{}\r\n", printable(line)).as_bytes())
    }
}
