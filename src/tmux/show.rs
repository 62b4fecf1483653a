//! Finds the panes that people are looking at, and shows them a line of text. A pane's program
//! receives no input from this.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;

use super::{PaneState, Tmux, TmuxError};
use crate::model::PaneId;
use crate::model::text::printable;

/// For how many seconds after attaching or pressing a key a person counts as being at a client.
const PRESENT_AFTER_KEY: i64 = 60;

/// The clients of one tmux server.
#[derive(Default)]
pub struct Clients {
    pub count: usize,
    /// The active pane of each client that has had a key press in the last minute.
    pub viewed_panes: Vec<PaneId>,
}

fn viewed_pane(client: &str, now: i64) -> Option<PaneId> {
    let (pane, key_at) = client.split_once(' ')?;
    (now - key_at.parse::<i64>().ok()? <= PRESENT_AFTER_KEY).then(|| pane.parse().ok())?
}

impl Tmux {
    pub async fn clients(&self) -> Result<Clients, TmuxError> {
        let output =
            self.run(&["list-clients", "-F", "#{pane_id} #{client_activity}"], &[]).await?;
        let now = jiff::Timestamp::now().as_second();
        let viewed_panes = output.lines().filter_map(|line| viewed_pane(line, now)).collect();
        Ok(Clients { count: output.lines().count(), viewed_panes })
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

#[cfg(test)]
mod tests {
    use super::viewed_pane;

    #[test]
    fn a_terminal_that_was_left_open_shows_its_pane_to_nobody() {
        assert_eq!(viewed_pane("%3 1000", 1060), "%3".parse().ok());
        assert_eq!(viewed_pane("%3 1000", 1061), None);
    }
}
