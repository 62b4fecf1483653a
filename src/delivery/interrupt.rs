//! Ending the running turn on request.

use std::time::Instant;

use super::hands::{Stroke, held, unconfirmed, until, write};
use super::ledger::{Ledger, Standing};
use crate::agent::{Extent, Prepared, Shown};
use crate::model::{ErrorKind, EventKind, MessageId, Reason, Result, SessionState};
use crate::store::Happening;
use crate::watch::{Sight, Watched};

/// OpenCode forgets a first Escape 5 s after any Escape, so the two of an earlier interruption can each
/// undo one of ours.
const MAX_ROUNDS: u8 = 3;

/// Returns false if no turn was running.
pub async fn interrupt(watched: &Watched, ledger: &Ledger) -> Result<bool> {
    let profile = watched.profile();
    let escape = |modal: bool| {
        let key = &profile.keys.escape;
        move |sight: &Sight| match sight.obstacle_to_commands() {
            None => Ok(None),
            Some(Reason::Busy) if sight.reading.input.is_some() => {
                Ok((sight.reading.escape_is_modal == modal).then(|| Stroke::Keys(key.clone())))
            }
            Some(Reason::Dialog | Reason::Limited) => Err(ErrorKind::Refused
                .because("a dialog is open, and Escape would answer it")
                .hint("answer it with `ackmux answer TARGET LABEL`, or close it with --dismiss")),
            Some(_) => Err(ErrorKind::Refused
                .because("no running turn is recognised on its screen, so Escape could do anything")
                .hint("stop it in the pane; `ackmux explain TARGET` shows what was recognised")),
        }
    };
    if ledger.is_busy() {
        // A turn is recorded a moment before it shows.
        let began = Instant::now();
        let shows =
            |sight: &Sight| sight.obstacle.is_some_and(|reason| reason != Reason::NotSettled);
        let _ = until(watched, |sight| shows(sight) || began.elapsed() >= profile.timing.see).await;
    }
    watched.settled_look().await;
    let mut rounds = 1;
    let (before, mut position) = loop {
        if write(watched, escape(true)).await?.1 {
            let left = until(watched, |sight| !sight.reading.escape_is_modal).await;
            left.map_err(|_| unconfirmed("the first of two Escapes had no effect"))?;
            // Two in quick succession mean something else.
            tokio::time::sleep(profile.timing.dialog).await;
        }
        let position = watched.transcript().map(|t| t.tip()).unwrap_or_default();
        match write(watched, escape(false)).await? {
            (seen, true) => break (seen, position),
            (seen, false) if seen.obstacle_to_commands().is_none() => return Ok(false),
            _ if rounds < MAX_ROUNDS => rounds += 1,
            _ => {
                return Err(unconfirmed(
                    "it forgets each first Escape, so the turn is still running",
                ));
            }
        }
    };

    // What waited in the agent's own queue starts a new turn at once, so it may never look idle.
    let ended = |sight: &Sight| {
        let mut recorded = false;
        if let Some(transcript) = watched.transcript() {
            // Should it be unreadable, the state still tells.
            let _ = transcript
                .read(&mut position, false, &mut |entry| recorded |= entry.record.is_end());
        }
        recorded || matches!(sight.state, SessionState::Idle | SessionState::Exited)
    };
    let ended = until(watched, ended).await;
    let outcome = if ended.is_ok() { "ended" } else { "unconfirmed" };
    let store = &watched.context().store;
    store.log_session(watched.id, &Happening::new(EventKind::TurnInterrupt, outcome, None))?;
    ended.map_err(|_| unconfirmed("Escape went out, but the turn has not ended"))?;

    if before.reading.input.as_ref().is_some_and(|input| input.empty) {
        let key_at = before.key_at();
        let taken =
            ledger.accounts.iter().filter(|account| !matches!(account.standing, Standing::Sent(_)));
        // The prompt comes back with the next frame, or not at all.
        tokio::time::sleep(profile.timing.settle).await;
        for account in taken {
            withdraw(watched, &account.id, &account.text, key_at).await?;
        }
    }
    Ok(true)
}

/// Removes a prompt of ours that the agent has put back in its box, unless a person has been there.
async fn withdraw(
    watched: &Watched,
    id: &MessageId,
    text: &Prepared,
    key_at: Option<i64>,
) -> Result<()> {
    let profile = watched.profile();
    let shown = |sight: &Sight| text.shown_in(&sight.reading, 0);
    let complete = |shown| matches!(shown, Shown::Ours(ours) if ours.extent != Extent::Part);
    if !complete(shown(&*watched.look().await)) {
        return Ok(());
    }
    let erase = |sight: &Sight| match shown(sight) {
        _ if sight.key_at() > key_at => Err(held(Reason::Typing)),
        Shown::Ours(ours) => Ok(Some(Stroke::Keys(profile.keys.erase(ours.rows)))),
        _ => Ok(None),
    };
    let emptied = loop {
        match write(watched, erase).await {
            Ok((seen, true))
                if until(watched, |sight| shown(sight) != shown(&seen)).await.is_ok() => {}
            Ok((seen, _)) => break shown(&seen) == Shown::Empty,
            Err(_) => break false,
        }
    };
    let outcome = if emptied { "removed" } else { "left" };
    let withdrawal = Happening::new(EventKind::Withdrawal, outcome, None);
    watched.context().store.log_message(id, &withdrawal)?;
    match emptied {
        true => Ok(()),
        false => Err(unconfirmed("the turn has ended, but its prompt is still in the input box")),
    }
}
