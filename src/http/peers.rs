//! Keeping agents from waiting on each other, and from talking for ever.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::Json;

use super::{Body, Reply, Shared};
use crate::api::peers::{FindByKey, Peer, PeerCheck, PeerHints};
use crate::api::{CallerPane, SessionRef};
use crate::model::{ErrorKind, Origin, Receipt, RequestId, Result, SessionId, key};

const LEASE: Duration = Duration::from_secs(5);
const WINDOW: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Peers(Mutex<Traffic>);

#[derive(Default)]
struct Traffic {
    /// Who waits for whom, and when it last said so.
    waits: HashMap<RequestId, (SessionId, SessionId, Instant)>,
    /// Between whom each message of the last hour went. Agents that have no name count as one.
    sent: Vec<([Option<SessionId>; 2], Instant)>,
}

impl Traffic {
    /// Whether `from` is `to`, or waits for it through any others.
    fn leads(&self, from: SessionId, to: SessionId) -> bool {
        let (mut reached, mut at) = (vec![from], 0);
        while let Some(&waiter) = reached.get(at) {
            let next: Vec<_> = self
                .waits
                .values()
                .filter(|(who, whom, _)| *who == waiter && !reached.contains(whom))
                .map(|(_, whom, _)| *whom)
                .collect();
            reached.extend(next);
            at += 1;
        }
        reached.contains(&to)
    }

    fn admit(&mut self, approach: PeerCheck, to: SessionId, name: &str, most: usize) -> Result<()> {
        self.waits.retain(|_, (.., at)| at.elapsed() < LEASE);
        self.sent.retain(|(_, at)| at.elapsed() < WINDOW);
        let (from, refuse) = (approach.from, |why: String| Err(ErrorKind::Refused.because(why)));
        let pair = [from.min(Some(to)), from.max(Some(to))];
        if from == Some(to) {
            return refuse(format!("{name} is you"));
        } else if approach.waits && from.is_some_and(|from| self.leads(to, from)) {
            let unsent = if approach.sends {
                ". Nothing was sent; you may send without `reply`"
            } else {
                ""
            };
            return refuse(format!(
                "{name} is itself waiting for you, so you would both wait for ever. End your turn with your answer to it{unsent}"
            ));
        } else if approach.sends
            && self.sent.iter().filter(|(between, _)| *between == pair).count() >= most
        {
            return refuse(format!(
                "you and {name} have exchanged {most} messages within an hour, which is the limit. Nothing was sent. Do not try again; tell your user"
            ));
        }
        self.sent.extend(approach.sends.then(|| (pair, Instant::now())));
        self.waits.extend(
            from.filter(|_| approach.waits)
                .map(|from| (approach.token, (from, to, Instant::now()))),
        );
        Ok(())
    }
}

pub async fn name(
    app: Shared,
    Body(PeerHints { pid, conversation }): Body<PeerHints>,
) -> Reply<Option<Peer>> {
    let row = app.sessions.agent_of_process(pid, conversation.as_deref()).await?;
    Ok(Json(row.map(|row| {
        let target = row.shown_name().to_owned();
        let pane = row.session.pane;
        Peer {
            id: row.id,
            address: app.fleet.settings().map(|fleet| format!("{}/{target}", fleet.host)),
            target: Some(target),
            name: row.name,
            pane: CallerPane { socket: pane.socket, server_pid: pane.server_pid, pane: pane.id },
        }
    })))
}

pub async fn repeat(
    app: Shared,
    Body(FindByKey { mut to, key, text, from }): Body<FindByKey>,
) -> Reply<Option<Receipt>> {
    let store = app.sessions.store();
    let session = match app.locate_target(&mut to).await? {
        Some(remote) => Some(app.queue_for(&remote)?),
        None => match app.find(&to).await {
            Ok(live) => Some(live.id),
            Err(error) if error.kind == ErrorKind::Ambiguous => None,
            Err(_) => app.sessions.remembered(&to.socket, &to.target)?.pop(),
        },
    };
    let Some(session) = session else {
        return Ok(Json(None));
    };
    let keyed = |key| store.keyed(session, key)?.map(|id| store.message(&id)).transpose();
    let is_from_sender = |origin: &Origin| matches!(origin, Origin::Local { sender } if sender.as_ref().and_then(|sender| sender.session) == from);
    let first = match keyed(&key)? {
        Some(first) => Some(first),
        None => keyed(key::without_owner(&key))?.filter(|first| is_from_sender(&first.origin)),
    };
    let first =
        first.filter(|first| first.text.split_once("\n\n").is_some_and(|(_, body)| body == text));
    first.map(|first| store.receipt(&first.id)).transpose().map(Json)
}

pub async fn admit(app: Shared, Body(mut approach): Body<PeerCheck>) -> Reply<SessionId> {
    let here = |id| app.sessions.row(id).map(|row| (id, row.name));
    let (to, name) = match (app.locate_whom(&mut approach.to).await?, &approach.to) {
        (Some(remote), _) => (app.queue_for(&remote)?, format!("{}/{}", remote.host, remote.name)),
        (None, SessionRef::Session(id)) => here(*id)?,
        (None, SessionRef::Target(target)) => here(app.find(target).await?.id)?,
    };
    let most = app.sessions.context().settings().config.mcp.max_messages;
    app.peers
        .0
        .lock()
        .expect("no panic holds this lock")
        .admit(approach, to, &name, most)
        .map(|()| Json(to))
}

pub async fn release(app: Shared, Body(token): Body<RequestId>) -> Json<()> {
    app.peers.0.lock().expect("no panic holds this lock").waits.remove(&token);
    Json(())
}
