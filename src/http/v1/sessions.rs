//! Routes for sessions.

use std::time::Duration;

use axum::Json;

use super::extract::{Api, Body, NoBody, NoQuery, Path, Query, Reply};
use super::seconds;
use crate::api::fleet::{FleetView, ShowFleet};
use crate::api::selection::SetTags;
use crate::api::v1::{
    ExpectedSessionQuery, ListQuery, NewSession, ScreenQuery, SocketQuery, StateQuery, TagChanges,
    TargetPath,
};
use crate::api::{
    Answer, Answered, Explain, Explanation, FindSession, Interrupt, Interrupted, ListSessions,
    Read, Remove, Resume, Resumed, ScreenUpdate, SessionInfo, Spawn, Spawned, Stop, Target, Text,
    Wait, Waited, WatchScreen,
};
use crate::model::{
    DialogAnswer, ErrorKind, PlacementKind, RemoveOptions, Removed, Result, SessionState,
    SpawnRequest, StartOptions, Stopped,
};
use crate::service::LONGEST_HOLD;

/// How long past its `wait` a request may take to read a state, as when tmux does not answer.
const TIME_TO_READ_STATE: Duration = Duration::from_secs(2);

/// List the agents
#[utoipa::path(get, path = "/v1/sessions", tag = "sessions", operation_id = "list",
    params(ListQuery),
    responses((status = 200, body = Vec<SessionInfo>)))]
pub async fn list(
    api: Api,
    Query(ListQuery { socket, all }): Query<ListQuery>,
) -> Reply<Vec<SessionInfo>> {
    api.reply(ListSessions { socket: api.socket(socket)?, all }).await
}

/// List the other hosts, and their agents
#[utoipa::path(get, path = "/v1/fleet", tag = "sessions", operation_id = "fleet", responses((status = 200, body = FleetView)))]
pub async fn fleet(api: Api, _: NoQuery) -> Reply<FleetView> {
    api.reply(ShowFleet { fresh: true }).await
}

/// Start an agent, and wait until it is ready or blocked
#[utoipa::path(post, path = "/v1/sessions", tag = "sessions", operation_id = "spawn",
    params(SocketQuery),
    request_body = NewSession, responses((status = 200, body = Spawned)))]
pub async fn spawn(
    api: Api,
    Query(query): Query<SocketQuery>,
    Body(new): Body<NewSession>,
) -> Reply<Spawned> {
    if !new.cwd.is_absolute() {
        return Err(ErrorKind::Usage.because("`cwd` must be an absolute path"));
    }
    let beside = match (new.window, new.split) {
        (Some(_), Some(_)) => {
            return Err(ErrorKind::Usage.because("give `window` or `split`, but not both"));
        }
        (window, split) => window
            .map(|pane| (PlacementKind::Window, pane))
            .or(split.map(|pane| (PlacementKind::Split, pane))),
    };
    let session = SpawnRequest {
        args: new.args.into_iter().map(Into::into).collect(),
        worktree: new.worktree,
        base: new.base,
        beside,
        tags: new.tags,
        start: StartOptions { trust: new.trust, ..StartOptions::default() },
        ..SpawnRequest::new(api.id(), new.name, api.socket(query.socket)?, new.agent, new.cwd)
    };
    api.reply(Spawn { session, prompt: new.prompt, caller_pane: None }).await
}

/// Read a session's state, the evidence for that state, and the session's queue
#[utoipa::path(get, path = "/v1/sessions/{target}", tag = "sessions", operation_id = "explain",
    params(TargetPath, SocketQuery),
    responses((status = 200, body = Explanation)))]
pub async fn explain(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
) -> Reply<Explanation> {
    let target = api.target(path.target, query.socket)?.into();
    api.reply(Explain(target)).await
}

/// Read the last reply
#[utoipa::path(get, path = "/v1/sessions/{target}/reply", tag = "sessions", operation_id = "read",
    params(TargetPath, SocketQuery),
    responses((status = 200, body = Text)))]
pub async fn reply(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
) -> Reply<Text> {
    let target = api.target(path.target, query.socket)?.into();
    api.reply(Read { target, screen: false }).await
}

/// Read the screen
#[utoipa::path(get, path = "/v1/sessions/{target}/screen", tag = "sessions", operation_id = "screen",
    params(TargetPath, SocketQuery),
    responses((status = 200, body = Text)))]
pub async fn screen(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
) -> Reply<Text> {
    let target = api.target(path.target, query.socket)?.into();
    api.reply(Read { target, screen: true }).await
}

/// Follow the screen, with its colours. It returns once the screen differs from `known`, or after 3 s
#[utoipa::path(get, path = "/v1/sessions/{target}/screen/live", tag = "sessions", operation_id = "live_screen",
    params(TargetPath, ScreenQuery),
    responses((status = 200, body = ScreenUpdate)))]
pub async fn live_screen(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<ScreenQuery>,
) -> Reply<ScreenUpdate> {
    let session = api.call(FindSession(api.target(path.target, query.socket)?)).await?;
    api.reply(WatchScreen { session, known: query.known.unwrap_or_default() }).await
}

/// Wait for a state. `reached` tells whether it came
#[utoipa::path(get, path = "/v1/sessions/{target}/wait", tag = "sessions", operation_id = "wait",
    params(TargetPath, StateQuery),
    responses((status = 200, body = Waited)))]
pub async fn wait(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<StateQuery>,
) -> Reply<Waited> {
    let target = api.target(path.target, query.socket)?;
    wait_for(api, target, query.until, seconds(query.wait)).await.map(Json)
}

pub async fn wait_for(
    api: Api,
    target: Target,
    until: SessionState,
    hold: Duration,
) -> Result<Waited> {
    let hold = hold.min(LONGEST_HOLD);
    let waited = api.call(Wait { target: target.into(), until: vec![until], hold });
    tokio::time::timeout(hold + TIME_TO_READ_STATE, waited).await.unwrap_or_else(|_| {
        Err(ErrorKind::Timeout.because("the time is up, and the session's state could not be read"))
    })
}

/// Answer a dialog. Pass its id in `dialog`, so that a later dialog is not answered by mistake
#[utoipa::path(post, path = "/v1/sessions/{target}/answer", tag = "sessions", operation_id = "answer",
    params(TargetPath, SocketQuery),
    request_body = DialogAnswer, responses((status = 200, body = Answered)))]
pub async fn answer(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
    Body(choice): Body<DialogAnswer>,
) -> Reply<Answered> {
    let target = api.target(path.target, query.socket)?.into();
    api.reply(Answer { target, answer: choice }).await
}

/// Returns the target, unless the session is no longer as the query expects.
async fn expected_target(
    api: &Api,
    path: TargetPath,
    query: ExpectedSessionQuery,
) -> Result<Target> {
    let target = api.target(path.target, query.socket)?;
    if query.session_id.is_none() && query.since.is_none() {
        return Ok(target);
    }
    let session = api.call(Explain(target.clone().into())).await?.session;
    if query.session_id.is_some_and(|id| id != session.id)
        || query.since.is_some_and(|since| since != session.since)
    {
        return Err(ErrorKind::Refused.because(format!(
            "nothing was done, because {} has changed since you last saw it",
            session.name
        )));
    }
    Ok(target)
}

/// End the running turn
#[utoipa::path(post, path = "/v1/sessions/{target}/interrupt", tag = "sessions", operation_id = "interrupt",
    params(TargetPath, ExpectedSessionQuery),
    responses((status = 200, body = Interrupted)))]
pub async fn interrupt(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<ExpectedSessionQuery>,
    _: NoBody,
) -> Reply<Interrupted> {
    let target = expected_target(&api, path, query).await?.into();
    api.reply(Interrupt(target)).await
}

/// End an agent, and all that it has started
#[utoipa::path(post, path = "/v1/sessions/{target}/stop", tag = "sessions", operation_id = "stop",
    params(TargetPath, ExpectedSessionQuery),
    responses((status = 200, body = Stopped)))]
pub async fn stop(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<ExpectedSessionQuery>,
    _: NoBody,
) -> Reply<Stopped> {
    let target = expected_target(&api, path, query).await?.into();
    api.reply(Stop { target, dismiss_dialog: false }).await
}

/// Start a named session's agent again
#[utoipa::path(post, path = "/v1/sessions/{target}/resume", tag = "sessions", operation_id = "resume",
    params(TargetPath, SocketQuery),
    responses((status = 200, body = Resumed)))]
pub async fn resume(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
    _: NoBody,
) -> Reply<Resumed> {
    let target = api.target(path.target, query.socket)?.into();
    api.reply(Resume { target, fresh: false, start: StartOptions::default() }).await
}

/// Add tags to a session, and remove others
#[utoipa::path(post, path = "/v1/sessions/{target}/tags", tag = "sessions", operation_id = "set_tags",
    params(TargetPath, SocketQuery),
    request_body = TagChanges, responses((status = 200, body = SessionInfo)))]
pub async fn set_tags(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
    Body(TagChanges { add, remove }): Body<TagChanges>,
) -> Reply<SessionInfo> {
    api.reply(SetTags { target: api.target(path.target, query.socket)?, add, remove }).await
}

/// Forget a stopped session, and remove its worktree if that loses no work
#[utoipa::path(delete, path = "/v1/sessions/{target}", tag = "sessions", operation_id = "remove",
    params(TargetPath),
    responses((status = 200, body = Removed)))]
pub async fn remove(
    api: Api,
    Path(path): Path<TargetPath>,
    _: NoQuery,
    _: NoBody,
) -> Reply<Removed> {
    api.reply(Remove { name: path.target, folder: None, options: RemoveOptions::default() }).await
}
