//! Single keys and pastes that a person asked for, each decided on a look and checked by the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Error, ErrorKind, Reason, Result};
use crate::tmux::{Buffer, Outcome};
use crate::watch::{Presence, Sight, Watched};

/// How long the effect of a key, or a pause in someone's typing, is waited for.
const PATIENCE: Duration = Duration::from_secs(5);
const GLANCE: Duration = Duration::from_millis(10);

pub enum Stroke {
    Keys(String),
    Paste(Vec<String>),
}

/// Looks until `test` passes. The error is the last look.
pub async fn until(
    watched: &Watched,
    mut test: impl FnMut(&Sight) -> bool,
) -> Result<Arc<Sight>, Arc<Sight>> {
    let began = Instant::now();
    loop {
        let sight = watched.look().await;
        if test(&sight) {
            return Ok(sight);
        } else if began.elapsed() >= PATIENCE || sight.presence == Presence::Gone {
            return Err(sight);
        }
        tokio::time::sleep(GLANCE).await;
    }
}

/// Writes what `decide` makes of a fresh look, once, and returns that look.
///
/// If the guard refuses, nothing was written and it is decided anew. If `decide` wants nothing
/// written, that is the result.
pub async fn write(
    watched: &Watched,
    decide: impl Fn(&Sight) -> Result<Option<Stroke>>,
) -> Result<(Arc<Sight>, bool)> {
    let began = Instant::now();
    let tmux = watched.tmux();
    loop {
        let sight = watched.look().await;
        let pane = match (sight.presence, &sight.pane) {
            (Presence::Here, Some(pane)) => pane,
            (Presence::Held(reason), _) => return Err(held(reason)),
            _ => return Err(held(Reason::AgentExited)),
        };
        let buffer = Buffer::mint();
        let outcome = match decide(&sight)? {
            None => return Ok((sight, false)),
            Some(_) if sight.typing => Outcome::Refused,
            Some(Stroke::Keys(keys)) => tmux.press(pane, &buffer, &keys).await,
            Some(Stroke::Paste(pieces)) => {
                tmux.load(&buffer, &pieces).await?;
                tmux.paste(pane, &buffer).await
            }
        };
        match outcome {
            Outcome::Written => return Ok((sight, true)),
            Outcome::Refused if began.elapsed() < PATIENCE => tokio::time::sleep(GLANCE * 5).await,
            Outcome::Refused if sight.typing => return Err(held(Reason::Typing)),
            Outcome::Refused => return Err(held(Reason::NotSettled)),
            Outcome::Uncertain => {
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
