//! Single keys and pastes that a person asked for, each decided on a look and checked by the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Error, ErrorKind, Reason, Result};
use crate::tmux::{Buffer, WriteResult};
use crate::watch::{LiveSession, Reachability, Snapshot};

/// How long the effect of a key, or a pause in someone's typing, is waited for.
const PATIENCE: Duration = Duration::from_secs(5);
const GLANCE: Duration = Duration::from_millis(10);

pub enum KeyInput {
    Keys(String),
    Paste(Vec<String>),
}

/// Looks until `test` passes. The error is the last look.
pub async fn until(
    live: &LiveSession,
    mut test: impl FnMut(&Snapshot) -> bool,
) -> Result<Arc<Snapshot>, Arc<Snapshot>> {
    let began = Instant::now();
    loop {
        let snapshot = live.refresh().await;
        if test(&snapshot) {
            return Ok(snapshot);
        } else if began.elapsed() >= PATIENCE || snapshot.presence == Reachability::Gone {
            return Err(snapshot);
        }
        tokio::time::sleep(GLANCE).await;
    }
}

/// Writes what `decide` makes of a fresh look, once, and returns that look.
///
/// If the guard refuses, nothing was written and it is decided anew. If `decide` wants nothing
/// written, that is the result.
pub async fn write(
    live: &LiveSession,
    decide: impl Fn(&Snapshot) -> Result<Option<KeyInput>>,
) -> Result<(Arc<Snapshot>, bool)> {
    let began = Instant::now();
    let tmux = live.tmux();
    loop {
        let snapshot = live.refresh().await;
        let pane = match (snapshot.presence, &snapshot.pane) {
            (Reachability::Here, Some(pane)) => pane,
            (Reachability::Held(reason), _) => return Err(held(reason)),
            _ => return Err(held(Reason::AgentExited)),
        };
        let buffer = Buffer::mint();
        let outcome = match decide(&snapshot)? {
            None => return Ok((snapshot, false)),
            Some(_) if snapshot.typing => WriteResult::Refused,
            Some(KeyInput::Keys(keys)) => tmux.press(pane, &buffer, &keys).await,
            Some(KeyInput::Paste(pieces)) => {
                tmux.load(&buffer, &pieces).await?;
                tmux.paste(pane, &buffer).await
            }
        };
        match outcome {
            WriteResult::Written => return Ok((snapshot, true)),
            WriteResult::Refused if began.elapsed() < PATIENCE => {
                tokio::time::sleep(GLANCE * 5).await
            }
            WriteResult::Refused if snapshot.typing => return Err(held(Reason::Typing)),
            WriteResult::Refused => return Err(held(Reason::NotSettled)),
            WriteResult::Uncertain => {
                return Err(unconfirmed("tmux did not say whether the key went out"));
            }
        }
    }
}

pub fn held(reason: Reason) -> Error {
    ErrorKind::Refused
        .because(reason.describe())
        .hint("`ackmux explain TARGET` shows the pane's state")
}

pub fn unconfirmed(what: &str) -> Error {
    ErrorKind::Unconfirmed
        .because(what)
        .hint("look with `ackmux read TARGET --screen` before you try again")
}
