//! Submitting text that is in the box and belongs to no delivery.

use std::sync::Arc;
use std::time::Duration;

use super::driver::SavedDelivery;
use super::keys::{KeyInput, held, until, write};
use super::state::Stage;
use crate::agent::{BoxContent, Extent, InputBox, OurText};
use crate::model::{
    Error, ErrorKind, MessageId, MessageState, Proof, Reason, Result, Verdict, digest,
};
use crate::store::Store;
use crate::watch::{LiveSession, QueueHold, Snapshot};

/// A message that was given up on while its text was out of sight, and is now all that the box holds.
pub struct StuckMessage {
    pub id: MessageId,
    ours: OurText,
    /// An Enter of its delivery may not have been read yet.
    unread: bool,
    /// Its delivery sent probes, and no later submit has erased them.
    probed: bool,
}

/// Names what a box holds, however it is wrapped.
pub fn fingerprint(input: &InputBox) -> String {
    digest(input.text.split_whitespace().collect::<String>(), 8)
}

pub fn stranded(live: &LiveSession, snapshot: &Snapshot) -> Result<Option<StuckMessage>> {
    let store = &live.context().store;
    // The agent or a person put these back in the box on purpose.
    let returned = [Reason::Recalled, Reason::BlockedByHook, Reason::UnknownCommand, Reason::Draft];
    let last = store.last_unknown(live.id)?;
    let Some(receipt) = last.filter(|last| last.reason.is_some_and(|why| !returned.contains(&why)))
    else {
        return Ok(None);
    };
    let Some(SavedDelivery { progress, paste: Some(paste), .. }) = store.progress(&receipt.id)?
    else {
        return Ok(None);
    };
    // Anyone who has been there since may have fetched it from the agent's history.
    let alone =
        snapshot.pane.as_ref().is_some_and(|pane| pane.session_activity <= paste.at.as_second());
    let Some(flight) =
        progress.flight.filter(|flight| alone && !flight.touched && flight.stage != Stage::Erasing)
    else {
        return Ok(None);
    };
    let message = store.message(&receipt.id)?;
    let text = paste.text(&live.profile(), &message);
    Ok(match text.shown_in(&snapshot.reading, flight.probes) {
        BoxContent::Ours(ours)
            if matches!(ours.extent, Extent::Whole | Extent::Tail)
                && !ours.in_dialog
                && (ours.synced || ours.probes == 0) =>
        {
            let unread = flight.live_submit && !ours.synced;
            Some(StuckMessage { id: receipt.id, ours, unread, probed: flight.probes > 0 })
        }
        _ => None,
    })
}

/// Submits what the box holds, or with `only`, that text alone. Returns whether it then left the box.
///
/// `unanswered` is the screen on which the last such Enter had no effect.
pub async fn submit(
    live: &Arc<LiveSession>,
    only: Option<&str>,
    unanswered: &mut Option<Arc<str>>,
) -> Result<bool> {
    let profile = live.profile();
    let snapshot = live.refresh_until_settled().await;
    let stranded = stranded(live, &snapshot)?;
    let mut wanted = fingerprint(draft(&snapshot, only)?);
    let unread = stranded.as_ref().is_some_and(|stranded| stranded.unread)
        || unanswered.as_ref() == Some(&snapshot.capture);
    // The probes sent after the delivery's last Enter have not shown, so the agent is not reading its input.
    let stalled = stranded.as_ref().is_some_and(|stranded| stranded.unread && stranded.probed);
    // The check for stuck input and a resend pass `only`; a person's `ackmux submit` does not.
    let automatic = only.is_some();
    if unread && profile.keys.submit_doubles {
        return Err(unread_enter_error("this agent would then send the text twice"));
    } else if stalled && automatic {
        return Err(unread_enter_error("a second could then answer a dialog"));
    }
    let unknown = live.context().store.last_unknown(live.id)?;
    let is_ours = stranded.is_some();
    if let Some(StuckMessage { id, ours: OurText { probes: probes @ 1.., .. }, .. }) = stranded {
        let keys = profile.keys.backspace.repeat(probes.into());
        write(live, |snapshot| {
            draft(snapshot, Some(&wanted)).map(|_| Some(KeyInput::Keys(keys.clone())))
        })
        .await?;
        let bare = |snapshot: &Snapshot| matches!(self::stranded(live, snapshot), Ok(Some(StuckMessage { ours, .. })) if ours.probes == 0);
        let snapshot = until(live, bare).await.map_err(|_| held(Reason::NotSettled))?;
        forget_probes(&live.context().store, &id)?;
        wanted = fingerprint(draft(&snapshot, None)?);
        // As in a delivery: Enter may still find the probes that the screen no longer shows.
        tokio::time::sleep(profile.timing.grace.max(profile.timing.submit_gap)).await;
    }
    let enter = |snapshot: &Snapshot| {
        let command = profile.text.command.is_match(&draft(snapshot, Some(&wanted))?.text);
        Ok(Some(KeyInput::Keys(profile.keys.enter(command))))
    };
    write(live, enter).await?;
    let gone = |snapshot: &Snapshot| match &snapshot.reading.input {
        Some(input) => input.empty,
        None => snapshot.obstacle.is_some_and(|reason| reason != Reason::NotSettled),
    };
    let after = until(live, gone).await;
    *unanswered = after.as_ref().err().map(|last| Arc::clone(&last.capture));
    // The box is also gone when the agent has died or tmux is silent, and the Enter may then be unread.
    let emptied = after.is_ok_and(|snapshot| snapshot.reading.input.is_some());
    let is_ours = is_ours && (emptied || live.transcript().is_some());
    if let Some(unknown) = unknown.filter(|_| unanswered.is_none()) {
        let (live, hold) = (Arc::clone(live), live.hold_queue());
        tokio::spawn(async move {
            if let Err(error) = await_proof(&live, &unknown.id, is_ours, hold).await {
                tracing::error!(message = %unknown.id, "cannot record a late submit: {error}");
            }
        });
    }
    Ok(unanswered.is_none())
}

/// Stores that a message's probes are erased, since erased probes look the same as unread ones.
fn forget_probes(store: &Store, id: &MessageId) -> Result<()> {
    let Some(mut saved) = store.progress::<SavedDelivery>(id)? else {
        return Ok(());
    };
    if let Some(flight) = &mut saved.progress.flight {
        flight.probes = 0;
    }
    store.set_progress_of_unknown(id, &saved)
}

fn unread_enter_error(danger: &str) -> Error {
    ErrorKind::Refused
        .because(format!("an earlier Enter may be unread, and {danger}"))
        .hint("`ackmux attach TARGET` takes you to it")
}

/// Holds the queue until the record of an `unknown` message has had time to come, because a resend of
/// that message may be next. `is_ours` is set where the submitted text was certainly that message.
async fn await_proof(
    live: &LiveSession,
    id: &MessageId,
    is_ours: bool,
    _hold: QueueHold,
) -> Result<()> {
    const RECHECK: Duration = Duration::from_millis(20);
    let store = &live.context().store;
    if live.transcript().is_none() {
        return if is_ours {
            store.set_verdict(id, Verdict::Delivered(Proof::Screen))
        } else {
            Ok(())
        };
    }
    let proven = async {
        while store.receipt(id)?.state == MessageState::Unknown {
            tokio::time::sleep(RECHECK).await;
        }
        Ok(())
    };
    match tokio::time::timeout(live.profile().timing.record, proven).await {
        Ok(result) => result,
        Err(_) if is_ours => store.give_up_resends(id),
        Err(_) => Ok(()),
    }
}

/// The text in an idle agent's box.
fn draft<'a>(snapshot: &'a Snapshot, only: Option<&str>) -> Result<&'a InputBox> {
    let refuse = |why: &str| {
        ErrorKind::Refused.because(why).hint("`ackmux read TARGET --screen` shows the pane")
    };
    match (snapshot.obstacle, &snapshot.reading.input) {
        (Some(reason), _) => Err(held(reason)),
        (None, None) => Err(held(Reason::NotSettled)),
        (None, Some(input)) if input.text.trim().is_empty() => {
            Err(refuse("its input box is empty; suggested text is never submitted"))
        }
        (None, Some(input)) if input.doubtful => {
            Err(refuse("its screen has no colour, so the text in its box may be a suggestion"))
        }
        (None, Some(input)) if only.is_some_and(|only| only != fingerprint(input)) => {
            Err(refuse("the text in its box has changed"))
        }
        (None, Some(input)) => Ok(input),
    }
}
