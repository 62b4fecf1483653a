//! Interrupts the running turn by pressing Escape, or the profile's `keys.interrupt`.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::keys::{KeyInput, SESSION, refused, unconfirmed, wait_for, write};
use super::matcher::{MatchState, RecordMatcher};
use crate::agent::{BoxContent, Extent, PreparedText};
use crate::model::{
    ErrorKind, EventKind, EventOutcome, MessageId, Reason, Result, SessionState, Turn,
};
use crate::store::NewEvent;
use crate::watch::{LiveSession, Snapshot};

/// How many times to try the pair of Escapes. OpenCode forgets a first Escape 5 s after any Escape,
/// so each of the two Escapes of an earlier interruption can undo one of ours.
const MAX_ROUNDS: u8 = 3;

/// Keeps two batches of erasing keys from reaching the agent together, which could look like a paste.
const ERASE_PAUSE: Duration = Duration::from_millis(100);

/// The most waits in a row for the effect of the erasing keys. On a busy machine, an agent may need
/// a whole wait for each batch.
const MAX_ERASE_WAITS: usize = 4;

/// Interrupts the running turn. Returns false if no turn was running.
pub async fn interrupt(live: &LiveSession, matcher: &RecordMatcher) -> Result<bool> {
    let profile = live.profile();
    let key = profile.keys.interrupt.as_ref().unwrap_or(&profile.keys.escape);
    let escape = |modal: bool| move |snapshot: &Snapshot| key_to_press(snapshot, key, modal);
    if matcher.is_busy() {
        // A turn is recorded a moment before it shows on the screen.
        let began = Instant::now();
        let shows = |snapshot: &Snapshot| {
            snapshot.obstacle.is_some_and(|reason| reason != Reason::NotSettled)
        };
        let _ = wait_for(live, |snapshot| shows(snapshot) || began.elapsed() >= profile.timing.see)
            .await;
    }
    // An idle agent may redraw its screen several times in a row, as Copilot CLI does at its start.
    let settled = wait_for(live, |snapshot| snapshot.obstacle != Some(Reason::NotSettled)).await;
    if settled.is_ok_and(|snapshot| snapshot.obstacle_to_commands().is_none()) {
        return Ok(false);
    }
    let mut rounds = 1;
    let (before, mut position) = loop {
        if write(live, escape(true)).await?.1 {
            let left = wait_for(live, |snapshot| !snapshot.parsed.escape_is_modal).await;
            // The agent may have forgotten the Escape before any capture showed its effect.
            if left.is_err() && profile.signs.escape_is_armed.is_some() && rounds < MAX_ROUNDS {
                rounds += 1;
                continue;
            }
            left.map_err(|_| unconfirmed("the first of two Escapes had no effect"))?;
            // Two Escapes in quick succession have a different meaning to some agents.
            tokio::time::sleep(profile.timing.escape_gap.unwrap_or(profile.timing.dialog)).await;
        }
        let position = live.transcript().map(|t| t.end_position()).unwrap_or_default();
        match write(live, escape(false)).await? {
            (seen, true) => break (seen, position),
            (seen, false) if seen.obstacle_to_commands().is_none() => return Ok(false),
            _ if rounds < MAX_ROUNDS => rounds += 1,
            _ => {
                return Err(unconfirmed(
                    "the agent keeps forgetting the first Escape, so the turn is still running",
                ));
            }
        }
    };

    let (pressed_at, interrupted_at) = (tokio::time::Instant::now(), Timestamp::now());
    // A prompt that waited in the agent's own queue starts a new turn at once, so the agent may
    // never look idle. The transcript still records the end.
    let (mut is_end_recorded, since) = (false, position.since);
    let ended = |snapshot: &Snapshot| {
        if let Some(transcript) = live.transcript() {
            // An agent may rewrite its transcript, which is then read again with its older ends.
            let is_new = |at: Timestamp| at.as_millisecond() >= since.as_millisecond();
            // If the transcript cannot be read, the session's state decides.
            let _ = transcript.read(&mut position, false, &mut |entry| {
                is_end_recorded |= entry.record.is_end() && entry.at.is_none_or(is_new);
            });
        }
        is_end_recorded || matches!(snapshot.state, SessionState::Idle | SessionState::Exited)
    };
    let ended = wait_for(live, ended).await;
    // This task handles no other request in the meantime, so no second key can follow too soon.
    tokio::time::sleep_until(pressed_at + profile.timing.interrupt_gap).await;
    let outcome = if ended.is_ok() { EventOutcome::Ended } else { EventOutcome::Unconfirmed };
    let store = &live.context().store;
    store.log_session(live.id, &NewEvent::new(EventKind::TurnInterrupt, outcome, None))?;
    ended.map_err(|_| unconfirmed("the interrupting key was sent, but the turn has not ended"))?;
    // Some agents record no end for an interrupted turn, which would then be marked as finished.
    store.mark_turn_read(live.id, interrupted_at)?;

    if before.parsed.has_empty_box() {
        let key_at = before.key_at();
        let taken =
            matcher.messages.iter().filter(|tracked| !matches!(tracked.state, MatchState::Sent(_)));
        // If the agent puts the prompt back in the box, it does so with the next frame.
        tokio::time::sleep(profile.timing.settle).await;
        // An unanswered prompt can take longer to return to the box, because an agent may first take
        // it out of its transcript, as Copilot CLI does.
        if profile.record.silent_end == Some(Turn::Interrupted) && matcher.awaits_answer() {
            let began = Instant::now();
            let _ = wait_for(live, |snapshot| {
                snapshot.parsed.has_text_in_box()
                    || (snapshot.state == SessionState::Idle
                        && began.elapsed() >= profile.timing.see)
            })
            .await;
        }
        for tracked in taken {
            erase_returned_prompt(live, &tracked.id, &tracked.text, key_at).await?;
        }
    }
    Ok(true)
}

/// Returns `key` if a turn is running and the screen's `escape_is_modal` equals `modal`. Refuses if
/// the key could do something other than interrupt.
fn key_to_press(snapshot: &Snapshot, key: &str, modal: bool) -> Result<Option<KeyInput>> {
    let parsed = &snapshot.parsed;
    match snapshot.obstacle_to_commands() {
        None => Ok(None),
        Some(Reason::Busy) if parsed.input.is_some() || parsed.turn_without_box.is_some() => {
            Ok((parsed.escape_is_modal == modal).then(|| KeyInput::Keys(key.to_owned())))
        }
        Some(Reason::Dialog | Reason::Limited) => Err(ErrorKind::Refused
            .because("a dialog is open, and the interrupting key would answer it")
            .hint(format!(
                "answer it with `ackmux answer {SESSION} LABEL`, or close it with `ackmux answer {SESSION} --dismiss`"
            ))),
        Some(_) => Err(ErrorKind::Refused
            .because("no running turn is recognised on the screen, so the interrupting key could do anything")
            .hint(format!(
                "stop the turn in the pane; `ackmux explain {SESSION}` shows what was seen"
            ))),
    }
}

/// Erases a prompt of ours that the agent has put back in its box, unless a person has pressed a
/// key since `key_at`.
async fn erase_returned_prompt(
    live: &LiveSession,
    id: &MessageId,
    text: &PreparedText,
    key_at: Option<i64>,
) -> Result<()> {
    let profile = live.profile();
    let shown = |snapshot: &Snapshot| text.shown_in(&snapshot.parsed, 0);
    let complete = |shown| matches!(shown, BoxContent::Ours(ours) if ours.extent != Extent::Part);
    if !complete(shown(&*live.refresh().await)) {
        return Ok(());
    }
    let erase = |snapshot: &Snapshot| match shown(snapshot) {
        _ if snapshot.key_at() > key_at => Err(refused(Reason::Typing)),
        BoxContent::Ours(ours) => Ok(Some(KeyInput::Keys(profile.keys.erase(ours.rows)))),
        _ => Ok(None),
    };
    // Erasing identical lines from a scrolled box does not change the screen. So wait for a change
    // only from the last batch on.
    let mut lines_left = text.pieces.concat().lines().count();
    let waits = lines_left.div_ceil(profile.keys.erase_batch.max(1)).clamp(1, MAX_ERASE_WAITS);
    let changes_from = async |before: BoxContent| {
        for _ in 0..waits {
            if wait_for(live, |snapshot| shown(snapshot) != before).await.is_ok() {
                return true;
            }
        }
        false
    };
    let emptied = loop {
        let Ok((seen, has_erased)) = write(live, erase).await else {
            break false;
        };
        if has_erased {
            lines_left = lines_left.saturating_sub(profile.keys.erase_batch);
            if lines_left > 0 {
                tokio::time::sleep(ERASE_PAUSE).await;
            } else if !changes_from(shown(&seen)).await {
                break false;
            }
        } else {
            // A capture in the middle of a redraw shows neither our text nor an empty box.
            let is_drawn = |snapshot: &Snapshot| {
                matches!(shown(snapshot), BoxContent::Empty | BoxContent::Ours(_))
            };
            match wait_for(live, is_drawn).await.map(|snapshot| shown(&snapshot)) {
                Ok(BoxContent::Ours(_)) => {}
                drawn => break drawn.is_ok(),
            }
        }
    };
    let outcome = if emptied { EventOutcome::Removed } else { EventOutcome::Left };
    let withdrawal = NewEvent::new(EventKind::Withdrawal, outcome, None);
    live.context().store.log_message(id, &withdrawal)?;
    match emptied {
        true => Ok(()),
        false => Err(unconfirmed("the turn has ended, but its prompt is still in the input box")),
    }
}
