//! `ackmux top`: a live dashboard. It follows the daemon's events, and adds no logic of its own.

mod actions;
mod board;
mod draw;
mod feed;
mod keys;
mod preview;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};

use self::board::Board;
use self::keys::KeyResult;
use crate::api::{Client, SessionInfo};
use crate::model::text::printable;
use crate::model::{ErrorKind, Result};

/// How often to redraw when nothing happens, so that the ages stay current.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

/// Restores the terminal when dropped, including when a panic unwinds.
struct Screen(ratatui::DefaultTerminal);

impl Drop for Screen {
    fn drop(&mut self) {
        // Errors are ignored, because the terminal may have been closed.
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = ratatui::try_restore();
    }
}

/// Runs the dashboard. Returns the session that the user wants to attach to, if any.
pub async fn run(client: &Client, socket: &Path) -> Result<Option<SessionInfo>> {
    let broken =
        |error: io::Error| ErrorKind::Refused.because(format!("cannot use the terminal: {error}"));
    if !io::stdout().is_terminal() {
        return Err(ErrorKind::Usage
            .because("top needs a terminal")
            .hint("`ackmux list` and `ackmux events --follow` work in a pipe"));
    }
    client.ensure_daemon().await?;
    let (mut term, mut hang_up) = (
        signal(SignalKind::terminate()).map_err(broken)?,
        signal(SignalKind::hangup()).map_err(broken)?,
    );
    let mut screen = Screen(ratatui::try_init().map_err(broken)?);
    // Without bracketed paste, pasted text would be read as key presses.
    execute!(io::stdout(), EnableBracketedPaste).map_err(broken)?;
    let (key_sender, mut keys) = mpsc::unbounded_channel();
    std::thread::spawn(
        move || while event::read().is_ok_and(|event| key_sender.send(event).is_ok()) {},
    );

    let ((update_sender, mut updates), chosen) =
        (mpsc::unbounded_channel(), watch::Sender::new(None));
    let mut feed = std::pin::pin!(feed::run(client, socket, chosen.subscribe(), update_sender));
    let (mut board, mut actions) = (Board::default(), FuturesUnordered::new());
    let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let attach = loop {
        chosen.send_if_modified(|known| std::mem::replace(known, board.selected) != board.selected);
        screen.0.draw(|frame| draw::draw(frame, &board, colour)).map_err(broken)?;
        crate::hooks::at("drawn").await;
        tokio::select! {
            event = keys.recv() => match event.map_or(KeyResult::Quit, |event| board.handle_event(event)) {
                KeyResult::Quit => break None,
                KeyResult::Attach(session) => break Some(*session),
                KeyResult::Do(action) => actions.push(action.run(client)),
                KeyResult::Nothing => {}
            },
            Some(update) = updates.recv() => board.apply(update),
            Some(outcome) = actions.next() => board.status_line = outcome,
            () = &mut feed => {}
            () = tokio::time::sleep(REDRAW_INTERVAL) => {}
            _ = term.recv() => break None,
            _ = hang_up.recv() => break None,
        }
    };
    drop(screen);
    // Finish the actions that were started just before quitting, so that none is dropped half-way.
    while let Some(outcome) = actions.next().await {
        let _ = writeln!(io::stderr(), "{}", printable(&outcome));
    }
    Ok(attach)
}
