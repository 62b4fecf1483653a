//! Operations that look at sessions.

use std::sync::Arc;
use std::time::Duration;

use super::describe::is_resuming;
use super::locate::{Located, Lookup};
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::{
    Explain, Explanation, FindSession, ListEverywhere, ListSessions, MarkRead, Read, ReadTurn,
    ScreenUpdate, SessionInfo, Text, Wait, Waited, WatchScreen,
};
use crate::model::text::quoted;
use crate::model::{
    ErrorKind, InputState, Notice, Proof, Reachability, Reason, Result, SessionId, SessionState,
    digest,
};
use crate::session::observe_conversation;
use crate::session::{exited_error, pane};
use crate::store::SessionRow;

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<ListSessions>(),
    Operation::of::<ListEverywhere>(),
    Operation::of::<FindSession>(),
    Operation::of::<Explain>(),
    Operation::of::<Read>(),
    Operation::of::<MarkRead>(),
    Operation::of::<Wait>(),
    Operation::of::<WatchScreen>(),
];

/// How long `WatchScreen` waits for the screen to change.
const SCREEN_HOLD: Duration = Duration::from_secs(3);

impl Service {
    /// Returns the sessions that pass the filter `wanted`, and all unseen notices. An exited session
    /// is included only if it is a named session or has an unseen notice.
    pub(super) fn listed_rows(
        &self,
        wanted: impl Fn(&SessionRow) -> bool,
    ) -> Result<(Vec<SessionRow>, Vec<Notice>)> {
        let (notices, mut rows) = (self.store().unseen_notices()?, self.store().sessions()?);
        let is_listed = |row: &SessionRow| {
            self.watcher.get(row.id).is_some()
                || row.named_session.is_some()
                || notices.iter().any(|notice| notice.session_id == Some(row.id))
        };
        // A removed session is never listed. The notices of its messages stay in `queue`.
        rows.retain(|row| !row.removed && wanted(row) && is_listed(row));
        Ok((rows, notices))
    }

    /// Describes the sessions that `listed_rows` returns.
    pub(super) async fn list_sessions(
        &self,
        wanted: impl Fn(&SessionRow) -> bool,
    ) -> Result<Vec<SessionInfo>> {
        let (rows, notices) = self.listed_rows(wanted)?;
        self.history.await_summaries(&rows).await;
        Ok(rows.into_iter().map(|row| self.describe(row, &notices)).collect())
    }

    /// Whether a tmux client shows the session's pane, and has had a key press in the last minute.
    pub async fn is_person_at_pane(&self, id: SessionId) -> bool {
        let Some(live) = self.watcher.get(id) else {
            return false;
        };
        let clients = pane::clients(&self.context, &live.run.pane.socket).await;
        clients.is_ok_and(|clients| clients.viewed_panes.contains(&live.run.pane.id))
    }
}

impl Handle for ListSessions {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<SessionInfo>> {
        service.directory.refresh_server(&self.socket).await?;
        if self.all {
            service.directory.mark_exited_on_other_servers(&self.socket);
        }
        service.list_sessions(|row| self.all || row.run.pane.socket == self.socket).await
    }
}

impl Handle for ListEverywhere {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<SessionInfo>> {
        let name = self.name.map(|name| service.directory.resolve_alias(&name)).transpose()?;
        service.directory.discover_everywhere().await;
        service.watcher.refresh_all().await;
        service
            .list_sessions(|row| {
                (row.named_session.is_some() || row.state != SessionState::Exited)
                    && name
                        .as_ref()
                        .is_none_or(|name| row.name == *name || row.shown_name() == name)
            })
            .await
    }
}

impl Handle for FindSession {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<SessionId> {
        service.id_of(&service.locate(&call.caller, self.0, Lookup::Wait).await?)
    }
}

impl Handle for Explain {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Explanation> {
        let live = match service.locate(&call.caller, self.0, Lookup::Inspect).await? {
            Located::Remote(remote) => return remote.explain(service).await,
            Located::Local(live) => live,
        };
        let snapshot = live.refresh_until_settled().await;
        let session = service.session_info(live.id)?;
        let obstacle = match (snapshot.reachability, snapshot.obstacle) {
            (Reachability::Held(reason), _) | (_, Some(reason)) => Some(reason),
            _ if session.input == InputState::Draft => Some(Reason::Draft),
            _ => snapshot.typing.then_some(Reason::Typing),
        };
        let how = if live.run.detected { "was detected as" } else { "was declared to be" };
        let who = format!("process {} in {} {how} {}", session.pid, session.pane, session.agent);
        let polled = live.reason_to_poll().filter(|_| !live.has_exited());
        let polled = polled.map(|why| format!("the pane is polled, because {why}"));
        let mut queue = service.store().outstanding()?;
        queue.retain(|receipt| receipt.session_id == live.id);
        Ok(Explanation {
            session,
            evidence: [who]
                .into_iter()
                .chain(snapshot.evidence.clone())
                .chain(snapshot.unrecognised_screen_facts())
                .chain(polled)
                .collect(),
            obstacle,
            mode: snapshot.parsed.mode.as_ref().map(|mode| mode.name.clone()),
            proof: if live.transcript().is_some() { Proof::Transcript } else { Proof::Screen },
            transcript: live.transcript().and_then(|transcript| transcript.location()),
            queue,
        })
    }
}

impl Handle for Read {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Text> {
        let live = match service.locate(&call.caller, self.target, Lookup::Inspect).await? {
            Located::Remote(remote) => return remote.read(service, self.screen).await,
            Located::Local(live) => live,
        };
        let row = service.store().require_session(live.id)?;
        let session = row.name;
        let refuse = |why: &str| {
            let hint = format!("`ackmux read {} --screen` shows its screen", quoted(&session));
            ErrorKind::Refused.because(format!("{session} {why}")).hint(hint)
        };
        let snapshot = live.refresh().await;
        let text = match live.transcript() {
            _ if self.screen && live.has_exited() => {
                pane::last_screen(&live).await?.ok_or_else(|| exited_error(&session))?
            }
            _ if self.screen && snapshot.pane.is_none() => {
                let why = snapshot.evidence.join("; ");
                return Err(ErrorKind::Tmux.because(format!("cannot see {session}: {why}")));
            }
            _ if self.screen => snapshot.screen(),
            None => return Err(refuse("has no transcript that we can read")),
            Some(transcript) => tokio::task::block_in_place(|| {
                transcript.last_reply(&snapshot.screen(), row.conversation.as_deref())
            })
            .map_err(|error| refuse(&format!("has a transcript that cannot be read: {error}")))?
            .ok_or_else(|| refuse("has not replied in this conversation"))?,
        };
        Ok(Text { session, text })
    }
}

impl Handle for MarkRead {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Send]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<()> {
        if let Some(caller) = self.caller
            && service.calling_agent(caller).await?.is_some()
        {
            return Ok(());
        }
        let session = match self.turn {
            ReadTurn::ReplyTo(id) => match service.store().receipt(&id)? {
                receipt if receipt.host.is_some() => receipt.session_id.into(),
                _ => return service.store().mark_reply_read(&id),
            },
            ReadTurn::LastOf(session) => session,
        };
        match service.locate(&call.caller, session, Lookup::Wait).await? {
            Located::Remote(remote) => remote.mark_read(service).await,
            Located::Local(live) if live.latest().state == SessionState::Working => {
                // The transcript has a turn's end a moment before the screen has come to rest.
                let latest = observe_conversation(service.store(), &live).await?;
                let ended =
                    latest.filter(|latest| latest.end.is_some()).and_then(|latest| latest.at);
                ended.map_or(Ok(()), |began_at| service.store().mark_turn_read(live.id, began_at))
            }
            Located::Local(live) => service.store().mark_read(live.id),
        }
    }
}

impl Handle for Wait {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Waited> {
        let Self { target, until, hold } = self;
        let live = match service.locate(&call.caller, target, Lookup::Wait).await? {
            Located::Remote(remote) => return remote.wait(service, until, hold).await,
            Located::Local(live) => live,
        };
        let _awaited = live.mark_awaited();
        if !live.has_exited() {
            live.refresh().await;
        }
        let read = || {
            let row = service.store().require_session(live.id)?;
            let is_coming_back = row.state == SessionState::Exited && is_resuming(&row);
            let state = if is_coming_back { SessionState::Starting } else { row.state };
            let has_open_messages = row.pending > 0 || row.running;
            let reached =
                until.contains(&state) && !(state == SessionState::Idle && has_open_messages);
            Ok(Waited { session: SessionInfo { state, ..service.describe(row, &[]) }, reached })
        };
        let is_over =
            |waited: &Waited| waited.reached || waited.session.state == SessionState::Exited;
        service.wait_until(hold, read, is_over).await
    }
}

impl Handle for WatchScreen {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<ScreenUpdate> {
        let Self { session, known } = self;
        let live = match service.locate(&call.caller, session, Lookup::Inspect).await? {
            Located::Remote(remote) => return remote.watch_screen(service, known).await,
            Located::Local(live) => live,
        };
        let update = |capture: &str| ScreenUpdate {
            digest: digest(capture, 8),
            capture: capture.to_owned(),
        };
        if live.has_exited() {
            let last = update(&pane::last_screen(&live).await?.unwrap_or_default());
            tokio::time::sleep(if last.digest == known { SCREEN_HOLD } else { Duration::ZERO })
                .await;
            return Ok(last);
        }
        let (_awaited, mut changes) = (live.mark_awaited(), live.changes());
        if known.is_empty() {
            live.refresh().await;
        }
        let changed = async {
            while digest(&*live.latest().capture, 8) == known && changes.changed().await.is_ok() {}
        };
        let _ = tokio::time::timeout(SCREEN_HOLD, changed).await;
        Ok(update(&live.latest().capture))
    }
}
