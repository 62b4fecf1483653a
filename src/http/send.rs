//! Taking messages in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::Query;
use jiff::Timestamp;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::fleet::undeclared;
use super::{App, Body, Reply, Shared};
use crate::api::{CallerPane, Resend, Send, Target};
use crate::model::text::clean;
use crate::model::{
    Error, ErrorKind, Message, MessageId, MessageState, Origin, Receipt, Result, SessionId, key,
};
use crate::session::{Purpose, check, exited};
use crate::tmux::{PaneListing, TmuxError};
use crate::watch::LiveSession;

pub const DEFAULT_EXPIRY: Duration = Duration::from_hours(24);

/// The query of a send whose client has a deadline.
#[derive(serde::Deserialize)]
pub struct SendQuery {
    /// How long tmux may take to list its panes.
    tmux_timeout_ms: Option<u64>,
}

pub async fn send(
    app: Shared,
    Query(query): Query<SendQuery>,
    Body(request): Body<Send>,
) -> Reply<Vec<Receipt>> {
    let tmux_timeout = query.tmux_timeout_ms.map_or(Duration::MAX, Duration::from_millis);
    take_in_within(&app, request, None, tmux_timeout).await.map(Json)
}

/// Without `from`, the origin is the caller's pane.
pub async fn take_in(app: &App, request: Send, from: Option<Origin>) -> Result<Vec<Receipt>> {
    take_in_within(app, request, from, Duration::MAX).await
}

/// After `tmux_timeout`, tmux counts as silent. A named session can take the message even then.
async fn take_in_within(
    app: &App,
    mut request: Send,
    from: Option<Origin>,
    tmux_timeout: Duration,
) -> Result<Vec<Receipt>> {
    let (text, changes) = clean(&request.text)?;
    let key_bytes = request.key.as_deref().map(|key| key::without_owner(key).len());
    if key_bytes.is_some_and(|bytes| !(1..=key::MAX_BYTES).contains(&bytes)) {
        return Err(ErrorKind::Usage.because("a key is 1 to 256 bytes"));
    }
    // A client that asks again gets its receipts, even if the target has gone since.
    let earlier: Vec<_> = request.to.iter().filter_map(|to| stored(app, &to.id)).collect();
    if !earlier.is_empty() {
        return Ok(earlier);
    }
    let whole = request.to.iter().map(|to| &*to.target).collect::<Vec<_>>().join(",");
    if request.to.len() > 1 && app.sessions.store().named_session(&whole)?.is_some() {
        // The commas are part of a name.
        let parts = request.to.iter().map(|to| &*to.target).collect::<Vec<_>>();
        app.sessions.check_not_a_list(&request.socket, &whole, &parts).await?;
        request.to.truncate(1);
        request.to[0].target = whole;
    } else if request.to.iter().any(|to| to.target.is_empty()) {
        return Err(ErrorKind::Usage
            .because("a target is empty")
            .hint("`ackmux list` shows the agents"));
    }
    let began = Instant::now();
    let time_left = || tmux_timeout.saturating_sub(began.elapsed());
    let panes = OnceCell::new();
    let mut sessions: Vec<(SessionId, Vec<String>, MessageId)> = Vec::new();
    for to in &request.to {
        let mut target = to.target.clone();
        let (session, warnings) = match app.locate(&request.socket, &mut target).await? {
            Some(remote) => {
                (app.queue_for(&undeclared(remote, request.agent.as_deref())?)?, Vec::new())
            }
            None => {
                let list = async || {
                    let panes = timeout(time_left(), app.sessions.panes(&request.socket)).await;
                    panes.unwrap_or(Err(TmuxError::Timeout)).map_err(Error::from)
                };
                addressee(app, &request, panes.get_or_init(list).await, &target, &text)?
            }
        };
        // Two names for one pane are one message.
        if sessions.iter().all(|(other, ..)| *other != session) {
            sessions.push((session, warnings, to.id.clone()));
        }
    }
    let panes = panes.into_inner().and_then(Result::ok).unwrap_or_default();
    let origin = match from {
        Some(origin) => origin,
        None => timeout(time_left(), origin(app, request.caller.clone(), &panes))
            .await
            .unwrap_or(Origin::Local { sender: None }),
    };
    let message = |(session, warnings, id)| Message {
        id,
        session,
        text: text.clone(),
        changes: changes.clone(),
        warnings,
        manner: request.manner,
        key: request.key.clone(),
        origin: origin.clone(),
        expires_at: after(request.expires),
    };
    let messages: Vec<_> = sessions.into_iter().map(message).collect();
    app.sessions.enqueue(&messages).await
}

/// The session that a target means, and any warnings about this text for it.
fn addressee(
    app: &App,
    request: &Send,
    panes: &Result<Vec<PaneListing>>,
    target: &str,
    text: &str,
) -> Result<(SessionId, Vec<String>)> {
    let sessions = &app.sessions;
    let error = match sessions.addressee(panes, target, request.agent.as_deref()) {
        Ok(live) => return Ok((live.id, check(&live, text, request.manner)?)),
        Err(error) => error,
    };
    // "Safe to send again" would be untrue of a repeat whose first arrived before the agent left.
    match (sessions.remembered(&request.socket, target)?.pop(), &request.key) {
        (Some(last), Some(key))
            if error.kind != ErrorKind::Ambiguous
                && sessions.store().keyed(last, key)?.is_some() =>
        {
            Ok((last, Vec::new()))
        }
        _ => Err(error),
    }
}

pub async fn resend(app: Shared, Body(mut request): Body<Resend>) -> Reply<Receipt> {
    if let Some(earlier) = stored(&app, &request.id) {
        return Ok(Json(earlier));
    }
    let (store, of) = (app.sessions.store(), &request.of);
    let (first, mut message) = (store.receipt(of)?, store.message(of)?);
    if first.state.is_pending() || first.state == MessageState::Delivered {
        return Err(ErrorKind::Refused
            .because(format!(
                "message {of} is {}, so sending it again would double it",
                first.state
            ))
            .hint(match first.state {
                MessageState::Delivered => {
                    format!("`ackmux status {of} --reply` prints its answer")
                }
                _ => format!("`ackmux status {of} --wait` follows it"),
            }));
    }
    let remote = match &mut request.to {
        Some(to) => app.locate_target(to).await?,
        None => app.locate_session(message.session)?,
    };
    let (session, warnings) = match remote {
        Some(remote) => (app.queue_for(&remote)?, Vec::new()),
        None => {
            let live = successor(&app, &first, request.to.as_ref()).await?;
            (live.id, check(&live, &message.text, message.manner)?)
        }
    };
    // Its ticket is told of the new message, and so never sends it a second time itself.
    let ticket = match &message.origin {
        Origin::Ticket { name } if session == message.session => Some(name.clone()),
        _ => None,
    };
    message.changes.retain(|change| change.is_cleaning());
    let message = Message {
        id: request.id,
        session,
        warnings,
        // So that a second resend returns this one's receipt. An unknown message keeps its own key.
        key: message
            .key
            .filter(|_| first.state != MessageState::Unknown)
            .or_else(|| Some(key::of_resend(of))),
        origin: match ticket {
            Some(_) => message.origin,
            None => origin(&app, request.caller, &[]).await,
        },
        expires_at: after(first.created_at.duration_until(first.expires_at).unsigned_abs()),
        ..message
    };
    let may_be_in_box = first.state == MessageState::Unknown;
    if may_be_in_box && session != first.session_id {
        // The sentinel would otherwise submit the first copy to the first agent.
        store.cancel(of)?;
    }
    let receipt = match ticket {
        Some(name) => store.receipt(&app.tickets.resend(&name, of, &message)?)?,
        None => app.sessions.enqueue(&[message]).await?.remove(0),
    };
    if let Some(live) = app.sessions.watcher.get(session).filter(|_| may_be_in_box) {
        let (health, of) = (Arc::clone(&app.health), of.clone());
        tokio::spawn(async move {
            if let Err(error) = health.submit_stuck_message(&live, &of).await {
                tracing::warn!("cannot submit what is left of {of} in the input box: {error}");
            }
        });
    }
    // The message is stored, so this must not turn the answer into an error.
    if let Err(error) = store.dismiss_notices(std::slice::from_ref(of)) {
        tracing::warn!("cannot dismiss the notices of {of}: {error}");
    }
    Ok(Json(receipt))
}

/// The session on this host that a message is sent to again.
async fn successor(app: &App, first: &Receipt, to: Option<&Target>) -> Result<Arc<LiveSession>> {
    let (sessions, of) = (&app.sessions, &first.id);
    match to {
        None if sessions.store().is_named(first.session_id)? => {
            sessions.named(&first.session)?.ok_or_else(|| exited(&first.session))
        }
        Some(to) if let Some(named) = sessions.named(&to.target)? => Ok(named),
        Some(to) => sessions.resolve(
            &sessions.panes(&to.socket).await?,
            &to.target,
            to.agent.as_deref(),
            Purpose::Send,
        ),
        None => sessions.watcher.get(first.session_id).ok_or_else(|| {
            ErrorKind::NoAgent
                .because(format!("the agent that {of} was for, in {}, has exited", first.session))
                .hint(format!("name a running one: `ackmux resend {of} --to TARGET`"))
        }),
    }
}

fn stored(app: &App, id: &MessageId) -> Option<Receipt> {
    app.sessions.store().receipt(id).ok()
}

pub fn after(duration: Duration) -> Timestamp {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    Timestamp::now() + duration.min(CENTURY)
}

/// `panes` saves a call where the caller is on the same server.
pub async fn origin(app: &App, caller: Option<CallerPane>, panes: &[PaneListing]) -> Origin {
    let sender = match caller {
        Some(caller) if panes.first().is_some_and(|pane| pane.address.socket == caller.socket) => {
            app.sessions.sender(panes, caller.server_pid, caller.pane)
        }
        Some(caller) => {
            let panes = app.sessions.panes(&caller.socket).await.unwrap_or_default();
            app.sessions.sender(&panes, caller.server_pid, caller.pane)
        }
        None => None,
    };
    Origin::Local { sender }
}
