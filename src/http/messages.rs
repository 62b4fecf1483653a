//! Routes about messages that are already stored.

use std::time::Duration;

use axum::Json;

use super::{App, Body, Reply, Shared};
use crate::api::{Queue, Recent, Seen, Status, Target, WaitFor};
use crate::model::{MessageId, MessageState, Receipt, SessionId};

/// How long a cancel waits for text that is already in the pane to be withdrawn.
const WITHDRAWAL: Duration = Duration::from_secs(5);

pub async fn status(app: Shared, Body(Status { id, goal, hold }): Body<Status>) -> Reply<Receipt> {
    let ask = || app.sessions.store().receipt(&id);
    let mut receipt = app.hold(hold, ask, |receipt| goal.is_met_by(receipt)).await?;
    if goal != WaitFor::Reply {
        receipt.reply = None;
    }
    add_store_warning(&app, std::slice::from_mut(&mut receipt));
    Ok(Json(receipt))
}

/// While the store takes no write, no message moves, and what it says of a wait may be out of date.
fn add_store_warning(app: &App, receipts: &mut [Receipt]) {
    let Err(error) = app.sessions.store().check_writable() else {
        return;
    };
    for receipt in receipts.iter_mut().filter(|receipt| receipt.state.is_pending()) {
        (receipt.reason, receipt.dialog, receipt.needs_person) = (None, None, false);
        receipt.warnings.push(format!("the message is held up, since {error}"));
    }
}

pub async fn cancel(app: Shared, Body(id): Body<MessageId>) -> Reply<Receipt> {
    let store = app.sessions.store();
    app.sessions.wake(store.cancel(&id)?.session_id);
    let settled =
        |receipt: &Receipt| !matches!(receipt.state, MessageState::Queued | MessageState::Sending);
    app.hold(WITHDRAWAL, || store.receipt(&id), settled).await.map(Json)
}

pub async fn seen(app: Shared, Body(seen): Body<Seen>) -> Reply<()> {
    app.sessions.store().dismiss_session_notices(&seen.notices)?;
    app.sessions.store().dismiss_notices(&seen.messages).map(Json)
}

pub async fn queue(app: Shared, Body(target): Body<Option<Target>>) -> Reply<Queue> {
    let store = app.sessions.store();
    let (mut receipts, mut notices) = (store.outstanding()?, store.unseen_notices()?);
    if let Some(target) = target {
        let ids = app.find_all(target).await?;
        receipts.retain(|receipt| ids.contains(&receipt.session_id));
        notices.retain(|notice| notice.session_id.is_some_and(|id| ids.contains(&id)));
    }
    add_store_warning(&app, &mut receipts);
    Ok(Json(Queue { receipts, notices }))
}

pub async fn recent(app: Shared, Body(session): Body<SessionId>) -> Reply<Vec<Recent>> {
    let recent = app.sessions.store().recent(session, 50)?.into_iter();
    Ok(Json(recent.map(|(receipt, start)| Recent { receipt, start }).collect()))
}
