//! Submits text that is in the input box while no delivery is in flight. This serves `ackmux
//! submit`, the check for stuck input, and resends.

use std::sync::Arc;
use std::time::Duration;

use super::driver::SavedDelivery;
use super::keys::{KeyInput, SESSION, refused, wait_for, write};
use super::state::Stage;
use crate::agent::{BoxContent, Extent, InputBox, OurText};
use crate::model::{
    Error, ErrorKind, MessageId, MessageState, Proof, Reason, Result, Verdict, digest,
};
use crate::store::Store;
use crate::watch::{LiveSession, QueueHold, Snapshot};

/// A message that ended `unknown`, and whose text is now all that the input box holds.
pub struct StuckMessage {
    pub id: MessageId,
    ours: OurText,
    /// The agent may not have read an Enter that the delivery sent.
    enter_unread: bool,
    /// The delivery sent probes, and no later submit has erased them.
    probed: bool,
}

/// A hash of the text in the box. It ignores white space, so line wrapping does not change it.
pub fn fingerprint(input: &InputBox) -> String {
    digest(input.text.split_whitespace().collect::<String>(), 8)
}

/// Returns the session's last `unknown` message, if the box holds its text and no person has used
/// the pane since the paste.
pub fn stuck_message(live: &LiveSession, snapshot: &Snapshot) -> Result<Option<StuckMessage>> {
    let store = &live.context().store;
    // With these reasons, the agent or a person put the text in the box on purpose.
    let deliberate =
        [Reason::Recalled, Reason::BlockedByHook, Reason::UnknownCommand, Reason::Draft];
    let last = store.last_unknown(live.id)?;
    let Some(receipt) =
        last.filter(|last| last.reason.is_some_and(|why| !deliberate.contains(&why)))
    else {
        return Ok(None);
    };
    let Some(SavedDelivery { progress, paste: Some(paste), .. }) = store.progress(&receipt.id)?
    else {
        return Ok(None);
    };
    // A person who has used the tmux session since the paste may have fetched the text from the
    // agent's history.
    let no_user_activity =
        snapshot.pane.as_ref().is_some_and(|pane| pane.session_activity <= paste.at.as_second());
    let Some(attempt) = progress
        .current_attempt
        .filter(|attempt| no_user_activity && !attempt.touched && attempt.stage != Stage::Erasing)
    else {
        return Ok(None);
    };
    let message = store.message(&receipt.id)?;
    let text = paste.text(&live.profile(), &message);
    Ok(match text.shown_in(&snapshot.parsed, attempt.probes) {
        BoxContent::Ours(ours)
            if matches!(ours.extent, Extent::Whole | Extent::Tail)
                && !ours.in_dialog
                && (ours.synced || ours.probes == 0) =>
        {
            let enter_unread = attempt.enter_pending && !ours.synced;
            Some(StuckMessage { id: receipt.id, ours, enter_unread, probed: attempt.probes > 0 })
        }
        _ => None,
    })
}

/// Submits the text in the box, and returns whether the text then left the box. If `only` is set,
/// the text must have that fingerprint.
///
/// `ignored_enter_screen` holds the screen on which this function's last Enter had no effect. While
/// the screen stays the same, that Enter may be unread.
pub async fn submit(
    live: &Arc<LiveSession>,
    only: Option<&str>,
    ignored_enter_screen: &mut Option<Arc<str>>,
) -> Result<bool> {
    let profile = live.profile();
    let snapshot = live.refresh_until_settled().await;
    let stuck = stuck_message(live, &snapshot)?;
    let mut wanted = fingerprint(submittable_input(&snapshot, only)?);
    let enter_unread = stuck.as_ref().is_some_and(|stuck| stuck.enter_unread)
        || ignored_enter_screen.as_ref() == Some(&snapshot.capture);
    // The probes that followed the delivery's last Enter have not shown, so the agent is not
    // reading its input.
    let stalled = stuck.as_ref().is_some_and(|stuck| stuck.enter_unread && stuck.probed);
    // The check for stuck input and a resend pass `only`. A person's `ackmux submit` does not.
    let automatic = only.is_some();
    if enter_unread && profile.keys.submit_doubles {
        return Err(unread_enter_error("this agent would then send the text twice"));
    } else if stalled && automatic {
        return Err(unread_enter_error("a second Enter could then answer a dialog"));
    }
    let unknown = live.context().store.last_unknown(live.id)?;
    let is_ours = stuck.is_some();
    if let Some(StuckMessage { id, ours: OurText { probes: probes @ 1.., .. }, .. }) = stuck {
        let keys = profile.keys.backspace.repeat(probes.into());
        write(live, |snapshot| {
            submittable_input(snapshot, Some(&wanted)).map(|_| Some(KeyInput::Keys(keys.clone())))
        })
        .await?;
        let probes_gone = |snapshot: &Snapshot| matches!(self::stuck_message(live, snapshot), Ok(Some(StuckMessage { ours, .. })) if ours.probes == 0);
        let snapshot =
            wait_for(live, probes_gone).await.map_err(|_| refused(Reason::NotSettled))?;
        forget_probes(&live.context().store, &id)?;
        wanted = fingerprint(submittable_input(&snapshot, None)?);
        // Wait as a delivery does: an early Enter could send probes that the screen no longer
        // shows.
        tokio::time::sleep(profile.timing.grace.max(profile.timing.submit_gap)).await;
    }
    let enter = |snapshot: &Snapshot| {
        let command =
            profile.text.command.is_match(&submittable_input(snapshot, Some(&wanted))?.text);
        Ok(Some(KeyInput::Keys(profile.keys.enter(command))))
    };
    write(live, enter).await?;
    let gone = |snapshot: &Snapshot| match &snapshot.parsed.input {
        Some(input) => input.empty,
        None => snapshot.obstacle.is_some_and(|reason| reason != Reason::NotSettled),
    };
    let after = wait_for(live, gone).await;
    *ignored_enter_screen = after.as_ref().err().map(|last| Arc::clone(&last.capture));
    // The box also disappears when the agent dies or tmux stops answering, and the Enter may then
    // be unread.
    let emptied = after.is_ok_and(|snapshot| snapshot.parsed.input.is_some());
    let is_ours = is_ours && (emptied || live.transcript().is_some());
    if let Some(unknown) = unknown.filter(|_| ignored_enter_screen.is_none()) {
        let (live, hold) = (Arc::clone(live), live.hold_queue());
        tokio::spawn(async move {
            if let Err(error) = await_proof(&live, &unknown.id, is_ours, hold).await {
                tracing::error!(message = %unknown.id, "cannot record a late submit: {error}");
            }
        });
    }
    Ok(ignored_enter_screen.is_none())
}

/// Stores that a message's probes have been erased, because on the screen, erased probes look the
/// same as unread probes.
fn forget_probes(store: &Store, id: &MessageId) -> Result<()> {
    let Some(mut saved) = store.progress::<SavedDelivery>(id)? else {
        return Ok(());
    };
    if let Some(attempt) = &mut saved.progress.current_attempt {
        attempt.probes = 0;
    }
    store.set_progress_of_unknown(id, &saved)
}

fn unread_enter_error(danger: &str) -> Error {
    ErrorKind::Refused
        .because(format!("an earlier Enter may be unread, and {danger}"))
        .hint(format!("`ackmux attach {SESSION}` takes you to the pane"))
}

/// Holds the queue until the record of an `unknown` message has had time to appear, because a
/// resend of that message may be next in the queue.
///
/// `is_ours` is set if the submitted text was certainly that message.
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

/// Returns the input box if the agent is idle and the box holds text that may be submitted.
fn submittable_input<'a>(snapshot: &'a Snapshot, only: Option<&str>) -> Result<&'a InputBox> {
    let refuse = |why: &str| {
        ErrorKind::Refused
            .because(why)
            .hint(format!("`ackmux read {SESSION} --screen` shows the pane"))
    };
    match (snapshot.obstacle, &snapshot.parsed.input) {
        (Some(reason), _) => Err(refused(reason)),
        (None, None) => Err(refused(Reason::NotSettled)),
        (None, Some(input)) if input.text.trim().is_empty() => {
            Err(refuse("the input box is empty; suggested text is never submitted"))
        }
        (None, Some(input)) if input.may_be_suggestion => Err(refuse(
            "the screen has no colour, so the text in the input box may be a suggestion",
        )),
        (None, Some(input)) if only.is_some_and(|only| only != fingerprint(input)) => {
            Err(refuse("the text in the input box has changed"))
        }
        (None, Some(input)) => Ok(input),
    }
}
