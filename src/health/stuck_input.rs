//! Detects text that stays in an idle agent's input box, and submits that text where allowed.

use std::sync::Arc;

use super::Health;
use crate::delivery::{fingerprint, stuck_message};
use crate::model::{
    EventKind, EventOutcome, MessageId, NoticeKind, Reachability, Result, SessionState,
};
use crate::store::{NewEvent, SessionRow, StuckInput};
use crate::watch::LiveSession;

#[derive(Default)]
pub struct StuckInputState {
    /// The fingerprint of the text that the previous round found.
    seen: Option<String>,
    /// The fingerprint of a text that needs no further action.
    done: Option<String>,
}

pub async fn check(
    health: &Health,
    live: &Arc<LiveSession>,
    row: &SessionRow,
    state: &mut StuckInputState,
) -> Result<()> {
    let (store, mut snapshot) = (&health.context.store, live.latest());
    let filled = snapshot.parsed.input.as_ref().filter(|input| !input.empty);
    if filled.is_some_and(|input| state.done.as_ref() != Some(&fingerprint(input)))
        && snapshot.state == SessionState::Idle
    {
        // Take a new snapshot. Otherwise two rounds could read one old snapshot, and count the text
        // as seen twice.
        snapshot = live.refresh().await;
    }
    let input = snapshot.parsed.input.as_ref();
    if row.stuck_input.is_some() && input.is_some_and(|input| input.empty) {
        store.set_stuck_input(row.id, None)?;
    }
    // Keep out of the way of a delivery, which has its own retries, and of a stop, which types the
    // exit command.
    let delivering = live.is_queue_held()
        || (row.pending > 0 && store.next_message(row.id, false)?.is_some_and(|next| !next.queued));
    let is_idle = snapshot.state == SessionState::Idle
        && snapshot.reachability == Reachability::Reachable
        && !snapshot.typing;
    let input = input.filter(|input| is_idle && !delivering && !input.text.trim().is_empty());
    let before = std::mem::replace(&mut state.seen, input.map(fingerprint));
    let (Some(input), Some(text)) =
        (input, before.filter(|before| Some(before) == state.seen.as_ref()))
    else {
        return Ok(());
    };

    let ours = stuck_message(live, &snapshot)?.map(|stranded| stranded.id);
    // Identify our own text by its message id, because an Enter that the agent takes as a newline
    // changes the fingerprint.
    let digest = ours.as_ref().map_or_else(|| text.clone(), ToString::to_string);
    let known = row.stuck_input.clone().filter(|known| known.digest == digest);
    let mut stuck = known.clone().unwrap_or(StuckInput { digest, ..StuckInput::default() });
    let config = &health.context.settings().config.health;
    let log = |new_event: NewEvent| match &ours {
        Some(id) => store.log_message(id, &new_event),
        None => store.log_session(row.id, &new_event),
    };
    // Never submit your draft in another input mode, where it could run in a shell, or with the
    // caret above its last row, where you are editing it. Doubtful text may be the agent's own
    // suggestion.
    let allowed = ours.is_some()
        || (config.submit_foreign && !input.edited_by_person && !input.may_be_suggestion);
    if known.is_none() {
        let (owner, why) = match ours {
            Some(_) => {
                (EventOutcome::Ours, "the text of an unconfirmed message is still in the input box")
            }
            None => (EventOutcome::Foreign, "your draft is still in the input box"),
        };
        store.set_stuck_input(row.id, Some(&stuck))?;
        log(NewEvent::action(
            EventKind::InputStuck,
            if allowed { EventOutcome::Submitted } else { EventOutcome::Left },
            owner,
            why,
        ))?;
    }
    if !allowed || stuck.reported {
        state.done = Some(text);
        return Ok(());
    } else if stuck.submits >= config.max_submits {
        let why = format!(
            "the text is still in the input box after {} tries to submit it",
            stuck.submits
        );
        match &ours {
            Some(id) => store.raise_input_stuck(id)?,
            None => store.raise_for_session(row.id, NoticeKind::InputStuck, None)?,
        }
        store.set_stuck_input(row.id, Some(&StuckInput { reported: true, ..stuck }))?;
        return log(NewEvent::action(
            EventKind::InputExhausted,
            EventOutcome::Submitted,
            EventOutcome::Left,
            why,
        ));
    }
    // Count the try before making it, so that a crash cannot lead to extra tries.
    stuck.submits += 1;
    store.set_stuck_input(row.id, Some(&stuck))?;
    let why = format!("the text was still in the input box; try {}", stuck.submits);
    log(submit_event(&health.delivery.submit(live, Some(text)).await, &why))
}

impl Health {
    /// Submits an `unknown` message now, if its text is all that the input box holds. A resend of
    /// that message would otherwise wait behind the text until the next checks.
    pub async fn submit_stuck_message(
        &self,
        live: &Arc<LiveSession>,
        id: &MessageId,
    ) -> Result<()> {
        let snapshot = live.refresh_until_settled().await;
        let is_in_box = stuck_message(live, &snapshot)?.is_some_and(|stranded| stranded.id == *id);
        let Some(input) = snapshot.parsed.input.as_ref().filter(|_| is_in_box) else {
            return Ok(());
        };
        let result = self.delivery.submit(live, Some(fingerprint(input))).await;
        let why = "a resend was requested while the message was still in the input box";
        self.context.store.log_message(id, &submit_event(&result, why))
    }
}

/// Builds the event for an Enter that was not part of a delivery.
pub fn submit_event(result: &Result<bool>, why: &str) -> NewEvent {
    let (outcome, why) = match result {
        Ok(true) => (EventOutcome::Submitted, why),
        Ok(false) => {
            (EventOutcome::Unconfirmed, "Enter was pressed, but the text is still in the input box")
        }
        Err(error) => (EventOutcome::Refused, &*error.message),
    };
    NewEvent::action(EventKind::InputSubmit, EventOutcome::Submitted, outcome, why)
}
