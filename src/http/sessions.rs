//! Routes about sessions.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;

use super::describe::is_resuming;
use super::{App, Body, Reply, Shared};
use crate::api::{
    Answer, Answered, Explanation, Interrupted, List, Read, ScreenUpdate, SessionInfo, SessionRef,
    Target, Text, Wait, Waited, WatchScreen,
};
use crate::model::text::quoted;
use crate::model::{Error, ErrorKind, InputState, Proof, Reason, Result, SessionState, digest};
use crate::session::exited;
use crate::store::SessionRow;
use crate::tmux::TmuxError;
use crate::watch::{CaptureTime, LiveSession, Reachability};

const PEEK: Duration = Duration::from_secs(3);

impl App {
    /// A target on this host.
    pub(super) async fn find(&self, target: &Target) -> Result<Arc<LiveSession>> {
        let mut target = target.clone();
        self.require_local(&mut target).await?;
        self.sessions.find(&target.socket, &target.target, target.agent.as_deref()).await
    }

    /// Finds a server's agents, and brings their states up to date.
    pub(super) async fn look_over(&self, socket: &Path) -> Result<()> {
        let (watcher, began) = (&self.sessions.watcher, CaptureTime::now());
        match self.sessions.panes(socket).await {
            Ok(panes) => {
                self.sessions.discover(&panes)?;
                watcher.refresh_server(socket, began, &panes).await;
            }
            Err(failure @ TmuxError::Spawn(_)) => return Err(failure.into()),
            Err(failure)
                if matches!(failure, TmuxError::NoServer(_)) || !watcher.on(socket).is_empty() =>
            {
                watcher.lost(socket, &failure);
            }
            Err(failure) => return Err(failure.into()),
        }
        Ok(())
    }

    pub(super) fn listed(&self, wanted: impl Fn(&SessionRow) -> bool) -> Result<Vec<SessionInfo>> {
        let store = self.sessions.store();
        let notices = store.unseen_notices()?;
        // The notices of a removed session's messages stay in `queue`.
        let rows = store.sessions()?.into_iter().filter(|row| !row.removed && wanted(row));
        let sessions = rows.map(|row| self.describe(row, &notices));
        Ok(sessions
            .filter(|s| {
                s.state != SessionState::Exited || s.origin.is_some() || !s.notices.is_empty()
            })
            .collect())
    }
}

pub async fn list(app: Shared, Body(List { socket, all }): Body<List>) -> Reply<Vec<SessionInfo>> {
    app.look_over(&socket).await?;
    if all {
        app.sessions.mark_exited_on_other_servers(&socket);
    }
    app.listed(|row| all || row.session.pane.socket == socket).map(Json)
}

pub async fn explain(app: Shared, Body(mut target): Body<Target>) -> Reply<Explanation> {
    if let Some(remote) = app.locate_target(&mut target).await? {
        return remote.explain(&app).await.map(Json);
    }

    let live = app.find(&target).await?;
    let snapshot = live.refresh_until_settled().await;
    let store = app.sessions.store();
    let session = app.info(live.id)?;
    let obstacle = match (snapshot.presence, snapshot.obstacle) {
        (Reachability::Held(reason), _) | (_, Some(reason)) => Some(reason),
        _ if session.input == InputState::Draft => Some(Reason::Draft),
        _ => snapshot.typing.then_some(Reason::Typing),
    };
    let how = if live.session.detected { "was detected as" } else { "was declared to be" };
    let who = format!("process {} in {} {how} {}", session.pid, session.pane, session.agent);
    let mut queue = store.outstanding()?;
    queue.retain(|receipt| receipt.session_id == live.id);
    Ok(Json(Explanation {
        session,
        evidence: [who]
            .into_iter()
            .chain(snapshot.evidence.clone())
            .chain(snapshot.unread())
            .collect(),
        obstacle,
        mode: snapshot.reading.mode.as_ref().map(|mode| mode.name.clone()),
        proof: if live.transcript().is_some() { Proof::Transcript } else { Proof::Screen },
        transcript: live.transcript().and_then(|transcript| transcript.location()),
        queue,
    }))
}

pub async fn read(app: Shared, Body(Read { mut target, screen }): Body<Read>) -> Reply<Text> {
    if let Some(remote) = app.locate_target(&mut target).await? {
        return remote.read(&app, screen).await.map(Json);
    }

    let live = app.find(&target).await?;
    let row = app.sessions.row(live.id)?;
    let session = row.name;
    let refuse = |why: &str| {
        let hint = format!("`ackmux read {} --screen` shows its screen", quoted(&session));
        ErrorKind::Refused.because(format!("{session} {why}")).hint(hint)
    };
    let snapshot = live.refresh().await;
    let text = match live.transcript() {
        _ if screen && live.has_exited() => {
            app.sessions.last_screen(&live).await?.ok_or_else(|| exited(&session))?
        }
        _ if screen => {
            snapshot.pane.as_ref().ok_or_else(|| {
                ErrorKind::Tmux
                    .because(format!("cannot see {session}: {}", snapshot.evidence.join("; ")))
            })?;
            snapshot.screen()
        }
        None => return Err(refuse("has no transcript that we can read")),
        Some(transcript) => tokio::task::block_in_place(|| {
            transcript.last_reply(&snapshot.screen(), row.conversation.as_deref())
        })
        .map_err(|error| refuse(&format!("has a transcript that cannot be read: {error}")))?
        .ok_or_else(|| refuse("has not replied in this conversation"))?,
    };
    Ok(Json(Text { session, text }))
}

pub async fn wait(app: Shared, Body(Wait { mut whom, until, hold }): Body<Wait>) -> Reply<Waited> {
    if let Some(remote) = app.locate_whom(&mut whom).await? {
        return remote.wait(&app, until, hold).await.map(Json);
    }
    let session = match whom {
        SessionRef::Session(id) => id,
        SessionRef::Target(target) => match app.find(&target).await {
            Ok(live) => live.id,
            Err(error) if matches!(error.kind, ErrorKind::Ambiguous | ErrorKind::Usage) => {
                return Err(error);
            }
            // An agent may have exited just before the wait for that began.
            Err(error) => {
                app.sessions.remembered(&target.socket, &target.target)?.pop().ok_or(error)?
            }
        },
    };
    let live = app.sessions.watcher.get(session);
    let _interest = live.as_ref().map(LiveSession::fast_poll);
    let ask = || {
        let row = app.sessions.row(session)?;
        let back = row.state == SessionState::Exited && is_resuming(&row);
        let (open, state) =
            (row.pending > 0 || row.running, if back { SessionState::Starting } else { row.state });
        let reached = until.contains(&state) && !(state == SessionState::Idle && open);
        let session = SessionInfo { state, ..app.describe(row, &[]) };
        Ok(Waited { session, reached })
    };
    if let Some(live) = &live {
        live.refresh().await;
    }
    let over = |waited: &Waited| waited.reached || waited.session.state == SessionState::Exited;
    app.hold(hold, ask, over).await.map(Json)
}

pub async fn answer(
    app: Shared,
    Body(Answer { mut target, choice }): Body<Answer>,
) -> Reply<Answered> {
    if let Some(remote) = app.locate_target(&mut target).await? {
        return remote.answer(&app, choice).await.map(Json);
    }

    let live = app.find(&target).await?;
    let session = app.sessions.row(live.id)?.name;
    let (dialog, next) =
        app.sessions.delivery.answer(&live, choice).await.map_err(naming(&session))?;
    Ok(Json(Answered { session, dialog, next }))
}

pub async fn interrupt(app: Shared, Body(target): Body<Target>) -> Reply<Interrupted> {
    let live = app.find(&target).await?;
    let session = app.sessions.row(live.id)?.name;
    let interrupted = app.sessions.delivery.interrupt(&live).await.map_err(naming(&session))?;
    Ok(Json(Interrupted { session, interrupted }))
}

/// Answers once the screen differs from the one that is known, or after a while.
pub async fn peek(
    app: Shared,
    Body(WatchScreen { session, known }): Body<WatchScreen>,
) -> Reply<ScreenUpdate> {
    if let Some(remote) = app.locate_session(session)? {
        return remote.peek(&app, known).await.map(Json);
    }
    let peeked =
        |capture: &str| ScreenUpdate { digest: digest(capture, 8), capture: capture.to_owned() };
    let Some(live) = app.sessions.watcher.get(session) else {
        let last = app.sessions.watcher.ended(session, app.sessions.row(session)?.session)?;
        let peeked = peeked(&app.sessions.last_screen(&last).await?.unwrap_or_default());
        tokio::time::sleep(if peeked.digest == known { PEEK } else { Duration::ZERO }).await;
        return Ok(Json(peeked));
    };
    let (_interest, mut changes) = (live.fast_poll(), live.changes());
    let changed = async {
        while digest(&*live.latest().capture, 8) == known && changes.changed().await.is_ok() {}
    };
    let _ = tokio::time::timeout(PEEK, changed).await;
    Ok(Json(peeked(&live.latest().capture)))
}

/// Delivery knows no names, so its hints say TARGET.
pub fn naming(session: &str) -> impl FnOnce(Error) -> Error {
    move |mut error| {
        let commands = error.hints.iter_mut().filter(|hint| hint.contains("`ackmux"));
        commands.for_each(|hint| *hint = hint.replace("TARGET", &quoted(session)));
        error
    }
}
