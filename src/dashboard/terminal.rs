//! Takes over the terminal for the dashboard, and gives it back.

use std::io;

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
    EventStream,
};
use crossterm::execute;

/// Restores the terminal when dropped, including when a panic unwinds.
pub struct Terminal {
    pub screen: ratatui::DefaultTerminal,
    /// Nothing reads the terminal once this is dropped, so a tmux client gets every key.
    pub events: EventStream,
}

impl Terminal {
    pub fn take_over() -> io::Result<Self> {
        let terminal = Self { screen: ratatui::try_init()?, events: EventStream::new() };
        // Without bracketed paste, pasted text would be read as key presses.
        execute!(io::stdout(), EnableBracketedPaste, EnableMouseCapture)?;
        Ok(terminal)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // Errors are ignored, because the terminal may have been closed.
        let _ = execute!(io::stdout(), DisableBracketedPaste, DisableMouseCapture);
        let _ = ratatui::try_restore();
    }
}
