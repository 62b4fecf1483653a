//! Operations for agents that talk to other agents. They keep two agents from waiting for each
//! other, and from exchanging messages without end.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::locate::{Located, Lookup};
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::CallerPane;
use crate::api::peers::{CheckPeer, EndPeerWait, FindByKey, IdentifyPeer, Peer};
use crate::model::{ErrorKind, Origin, Receipt, RequestId, Result, SessionId, key};

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<IdentifyPeer>(),
    Operation::of::<FindByKey>(),
    Operation::of::<CheckPeer>(),
    Operation::of::<EndPeerWait>(),
];

/// A wait that its agent has not renewed for this long is over.
const WAIT_LEASE: Duration = Duration::from_secs(5);
/// The period over which `[mcp] max_messages` counts.
const MESSAGE_WINDOW: Duration = Duration::from_hours(1);

#[derive(Default)]
pub struct Peers(Mutex<Traffic>);

#[derive(Default)]
struct Traffic {
    /// For each tool call and each agent that the call waits for: the waiting agent, and when the
    /// wait was last renewed.
    waits: HashMap<(RequestId, SessionId), (SessionId, Instant)>,
    /// The two agents and the time of each recent message. All senders that ackmux cannot identify
    /// count as one.
    sent: Vec<([Option<SessionId>; 2], Instant)>,
}

impl Traffic {
    /// Returns whether `from` is `to`, or waits for `to` directly or through other agents.
    fn waits_for(&self, from: SessionId, to: SessionId) -> bool {
        let (mut reached, mut at) = (vec![from], 0);
        while let Some(&waiter) = reached.get(at) {
            let next: Vec<_> = self
                .waits
                .iter()
                .filter(|((_, whom), (who, _))| *who == waiter && !reached.contains(whom))
                .map(|((_, whom), _)| *whom)
                .collect();
            reached.extend(next);
            at += 1;
        }
        reached.contains(&to)
    }

    /// Records a message or a wait, unless it would deadlock or go past the limit.
    fn admit(&mut self, request: CheckPeer, to: SessionId, name: &str, limit: usize) -> Result<()> {
        self.waits.retain(|_, (_, at)| at.elapsed() < WAIT_LEASE);
        self.sent.retain(|(_, at)| at.elapsed() < MESSAGE_WINDOW);
        let (from, refuse) = (request.from, |why: String| Err(ErrorKind::Refused.because(why)));
        let pair = [from.min(Some(to)), from.max(Some(to))];
        if from == Some(to) {
            return refuse(format!("{name} is you"));
        } else if request.waits && from.is_some_and(|from| self.waits_for(to, from)) {
            let unsent =
                if request.sends { ". Nothing was sent; you may send without `reply`" } else { "" };
            return refuse(format!(
                "{name} is itself waiting for you, so you would both wait for ever. Answer that agent by ending your turn with the answer{unsent}"
            ));
        } else if request.sends
            && self.sent.iter().filter(|(between, _)| *between == pair).count() >= limit
        {
            return refuse(format!(
                "you and {name} have exchanged {limit} messages within an hour, which is the limit. Nothing was sent. Do not try again; tell your user"
            ));
        }
        self.sent.extend(request.sends.then(|| (pair, Instant::now())));
        self.waits.extend(
            from.filter(|_| request.waits)
                .map(|from| ((request.token, to), (from, Instant::now()))),
        );
        Ok(())
    }
}

impl Handle for IdentifyPeer {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Option<Peer>> {
        let row =
            service.directory.agent_of_process(self.pid, self.conversation.as_deref()).await?;
        Ok(row.map(|row| {
            let target = row.shown_name().to_owned();
            let pane = row.run.pane;
            Peer {
                id: row.id,
                address: service.fleet.settings().map(|fleet| format!("{}/{target}", fleet.host)),
                target: Some(target),
                name: row.name,
                pane: CallerPane {
                    socket: pane.socket,
                    server_pid: pane.server_pid,
                    pane: pane.id,
                },
            }
        }))
    }
}

impl Handle for FindByKey {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Option<Receipt>> {
        let (Self { to, key, text, from }, store) = (self, service.store());
        // If the target is wrong, the send that follows this request says so.
        let Ok(recipient) = service.locate(&call.caller, to, Lookup::Wait).await else {
            return Ok(None);
        };
        let session = service.id_of(&recipient)?;
        let with_key =
            |key| store.message_with_key(session, key)?.map(|id| store.message(&id)).transpose();
        let is_from_sender = |origin: &Origin| matches!(origin, Origin::Local { sender } if sender.as_ref().and_then(|sender| sender.session) == from);
        let first = match with_key(&key)? {
            Some(first) => Some(first),
            None => {
                with_key(key::without_owner(&key))?.filter(|first| is_from_sender(&first.origin))
            }
        };
        let first = first
            .filter(|first| first.text.split_once("\n\n").is_some_and(|(_, body)| body == text));
        first.map(|first| store.receipt(&first.id)).transpose()
    }
}

impl Handle for CheckPeer {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Send]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<SessionId> {
        let peer = service.locate(&call.caller, self.to.clone(), Lookup::Inspect).await?;
        let name = match &peer {
            Located::Local(live) => service.store().require_session(live.id)?.name,
            Located::Remote(remote) => remote.to_string(),
        };
        let (id, limit) =
            (service.id_of(&peer)?, service.context.settings().config.mcp.max_messages);
        service.peers.0.lock().admit(self, id, &name, limit).map(|()| id)
    }
}

impl Handle for EndPeerWait {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Send]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<()> {
        service.peers.0.lock().waits.retain(|(token, _), _| *token != self.0);
        Ok(())
    }
}
