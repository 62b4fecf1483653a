//! Dismisses a usage-limit menu that is still open after the limit has reset.

use std::sync::Arc;

use jiff::Timestamp;

use super::Health;
use crate::model::{DialogAnswer, EventKind, EventOutcome};
use crate::store::NewEvent;
use crate::watch::LiveSession;

/// The id of the dialog that was last sent an Escape. Each dialog gets only one.
#[derive(Default)]
pub struct LimitState(Option<String>);

pub async fn check(health: &Health, live: &Arc<LiveSession>, state: &mut LimitState) {
    let snapshot = live.latest();
    let has_reset =
        snapshot.limit.and_then(|limit| limit.until).is_some_and(|until| until <= Timestamp::now());
    let allowed = health.context.settings().config.health.dismiss_limit_menu;
    let dialog = snapshot.dialog.as_ref().map(|dialog| dialog.id.clone());
    if !(has_reset && allowed) || dialog.is_none() || dialog == state.0 {
        return;
    }
    state.0.clone_from(&dialog);
    let answer = DialogAnswer { dismiss: true, dialog, ..DialogAnswer::default() };
    let (outcome, why) = match health.delivery.answer(live, answer).await {
        Ok(_) => (EventOutcome::Dismissed, "the usage limit has reset".to_owned()),
        Err(error) => (EventOutcome::Held, error.message),
    };
    health
        .context
        .log(live.id, &NewEvent::action(EventKind::Limit, EventOutcome::Dismissed, outcome, why));
}
