//! `ackmux top`: a live dashboard. It follows the daemon's events, and adds no logic of its own.

mod actions;
mod board;
mod commands;
mod detail;
mod draw;
mod editor;
mod feed;
mod input;
mod pager;
mod terminal;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};

use self::board::Board;
use self::input::Request;
use self::terminal::Terminal;
use crate::api::{Client, SessionInfo};
use crate::model::text::printable;
use crate::model::{ErrorKind, Result};

/// How often to redraw when nothing happens, so that the ages stay current.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

pub enum AfterAttach {
    ComeBack,
    Quit,
}

/// Runs the dashboard. `attach` has the terminal to itself while it runs.
pub async fn run(
    client: &Client,
    socket: &Path,
    attach: impl AsyncFn(&SessionInfo) -> Result<AfterAttach>,
) -> Result<()> {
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
    let (mut board, mut actions) = (Board::default(), FuturesUnordered::new());
    let ((update_sender, mut updates), shown) =
        (mpsc::unbounded_channel(), watch::Sender::new(board.shown()));
    let mut feed = pin!(feed::run(client, socket, shown.subscribe(), update_sender));
    let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    'dashboard: loop {
        let mut terminal = Terminal::take_over().map_err(broken)?;
        let session = loop {
            shown
                .send_if_modified(|known| std::mem::replace(known, board.shown()) != board.shown());
            terminal.screen.draw(|frame| draw::draw(frame, &mut board, colour)).map_err(broken)?;
            actions
                .extend(board.due_actions().into_iter().map(|action| action.run(client, socket)));
            crate::hooks::at("drawn").await;
            tokio::select! {
                event = terminal.events.next() => {
                    match event.and_then(io::Result::ok).map_or(Request::Quit, |event| board.handle_event(event)) {
                        Request::Quit => break 'dashboard,
                        Request::Attach(session) => break session,
                        Request::Do(action) => actions.push(action.run(client, socket)),
                        Request::Nothing => {}
                    }
                }
                Some(update) = updates.recv() => board.apply(update),
                Some(outcome) = actions.next() => board.finish(outcome),
                () = &mut feed => {}
                () = tokio::time::sleep(REDRAW_INTERVAL) => {}
                _ = term.recv() => break 'dashboard,
                _ = hang_up.recv() => break 'dashboard,
            }
        };
        drop(terminal);
        let mut attached = pin!(attach(&session));
        let after = loop {
            tokio::select! {
                after = &mut attached => break after,
                Some(outcome) = actions.next() => board.finish(outcome),
            }
        };
        match after {
            Ok(AfterAttach::Quit) => break,
            Ok(AfterAttach::ComeBack) => {}
            Err(error) => board.status_line = format!("error: {error}"),
        }
    }
    // Finish the actions that were started just before quitting, so that none is dropped half-way.
    while let Some(outcome) = actions.next().await {
        for line in outcome.lines {
            let _ = writeln!(io::stderr(), "{}", printable(&line));
        }
    }
    Ok(())
}
