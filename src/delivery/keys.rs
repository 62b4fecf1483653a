//! Helpers for the requests that press keys outside a delivery: answer, interrupt, quit and submit.
//!
//! Each write is decided on a fresh snapshot, and its effect is checked in later snapshots.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Error, ErrorKind, Reachability, Reason, Result};
use crate::tmux::{Buffer, WriteResult};
use crate::watch::{LiveSession, Snapshot};

/// How long to wait for the effect of a key, or for a pause in a person's typing.
const TIMEOUT: Duration = Duration::from_secs(5);
const RECHECK: Duration = Duration::from_millis(10);

pub enum KeyInput {
    Keys(String),
    Paste(Vec<String>),
}

/// Takes snapshots until one passes `test`. On a timeout, or if the agent exits, the error is the
/// last snapshot.
pub async fn wait_for(
    live: &LiveSession,
    mut test: impl FnMut(&Snapshot) -> bool,
) -> Result<Arc<Snapshot>, Arc<Snapshot>> {
    let began = Instant::now();
    loop {
        let snapshot = live.refresh().await;
        if test(&snapshot) {
            return Ok(snapshot);
        } else if began.elapsed() >= TIMEOUT || snapshot.reachability == Reachability::Gone {
            return Err(snapshot);
        }
        tokio::time::sleep(RECHECK).await;
    }
}

/// Takes a fresh snapshot, and writes the input that `decide` returns for it. Returns that
/// snapshot, and whether anything was written.
///
/// If the guard refuses the write, nothing was written, so `decide` is asked again with a new
/// snapshot. If `decide` returns `None`, nothing is written.
pub async fn write(
    live: &LiveSession,
    decide: impl Fn(&Snapshot) -> Result<Option<KeyInput>>,
) -> Result<(Arc<Snapshot>, bool)> {
    let began = Instant::now();
    let tmux = live.tmux();
    loop {
        let snapshot = live.refresh().await;
        let pane = match (snapshot.reachability, &snapshot.pane) {
            (Reachability::Reachable, Some(pane)) => pane,
            (Reachability::Held(reason), _) => return Err(refused(reason)),
            _ => return Err(refused(Reason::AgentExited)),
        };
        let buffer = Buffer::generate();
        let outcome = match decide(&snapshot)? {
            None => return Ok((snapshot, false)),
            Some(_) if snapshot.typing => WriteResult::Refused,
            Some(KeyInput::Keys(keys)) => tmux.press(pane, &buffer, &keys).await,
            Some(KeyInput::Paste(pieces)) => {
                tmux.load(&buffer, &pieces).await?;
                tmux.paste(pane, &buffer, None).await
            }
        };
        match outcome {
            WriteResult::Written => return Ok((snapshot, true)),
            WriteResult::Refused if began.elapsed() < TIMEOUT => {
                tokio::time::sleep(RECHECK * 5).await
            }
            WriteResult::Refused if snapshot.typing => return Err(refused(Reason::Typing)),
            WriteResult::Refused => return Err(refused(Reason::NotSettled)),
            WriteResult::Uncertain => {
                return Err(unconfirmed("tmux did not confirm that the key was sent"));
            }
        }
    }
}

/// Stands for the session's name in a hint, until `Delivery::ask` fills in the name. No text from a
/// screen can contain this character.
pub const SESSION: char = '\0';

pub fn refused(reason: Reason) -> Error {
    ErrorKind::Refused
        .because(reason.describe())
        .hint(format!("`ackmux explain {SESSION}` shows the pane's state"))
}

pub fn unconfirmed(what: &str) -> Error {
    ErrorKind::Unconfirmed
        .because(what)
        .hint(format!("check the pane with `ackmux read {SESSION} --screen` before you try again"))
}
