//! Sessions.

use axum::Extension;
use serde_json::Value;

use super::{NoBody, NoQuery, Part, Query, seconds};
use crate::api::fleet::FleetView;
use crate::api::public::{NewSession, Scope, SocketQuery, Until};
use crate::api::{
    Answer, Answered, Explanation, Interrupted, List, LongRequest, Read, Remove, Resume, Resumed,
    SessionInfo, SessionRef, Spawn, Spawned, Stop, Text, Wait, Waited,
};
use crate::http::long_request::finish;
use crate::http::{Body, LONGEST_HOLD, Reply, Shared, lifecycle, sessions as own};
use crate::model::{
    DialogAnswer, ErrorKind, RemoveOptions, Removed, RequestId, SpawnRequest, StartOptions, Stopped,
};

/// How long past its `wait` a request may take to read a state, as when tmux does not answer.
const TIME_TO_LOOK: std::time::Duration = std::time::Duration::from_secs(2);

/// List the agents
#[utoipa::path(get, path = "/v1/sessions", operation_id = "list",
    params(Scope),
    responses((status = 200, body = Vec<SessionInfo>)))]
pub async fn list(
    app: Shared,
    Query(Scope { socket, all }): Query<Scope>,
) -> Reply<Vec<SessionInfo>> {
    own::list(app.clone(), Body(List { socket: app.socket_or_own(socket)?, all })).await
}

/// List the other hosts, and their agents
#[utoipa::path(get, path = "/v1/fleet", operation_id = "fleet", responses((status = 200, body = FleetView)))]
pub async fn fleet(app: Shared, _: NoQuery) -> Reply<FleetView> {
    crate::http::fleet::view(app, Body(true)).await
}

/// Start an agent, and wait until it is ready or blocked
#[utoipa::path(post, path = "/v1/sessions", operation_id = "spawn",
    params(SocketQuery),
    request_body = NewSession, responses((status = 200, body = Spawned)))]
pub async fn spawn(
    app: Shared,
    Extension(token): Extension<RequestId>,
    Query(place): Query<SocketQuery>,
    Body(new): Body<NewSession>,
) -> Reply<Value> {
    if !new.cwd.is_absolute() {
        return Err(ErrorKind::Usage.because("`cwd` is an absolute path"));
    }
    let order = SpawnRequest {
        token: token.clone(),
        name: new.name,
        socket: app.socket_or_own(place.socket)?,
        agent: new.agent,
        folder: new.cwd,
        args: new.args.into_iter().map(Into::into).collect(),
        worktree: new.worktree,
        setup: None,
        upstream: false,
        protect: false,
        start: StartOptions { trust: new.trust, ..StartOptions::default() },
    };
    let request = || Spawn { order: order.clone(), prompt: new.prompt.clone(), caller: None };
    finish(|| {
        lifecycle::spawn(
            app.clone(),
            Body(LongRequest { token: token.clone(), request: request() }),
        )
    })
    .await
}

/// Read a state, the evidence for it, and the queue
#[utoipa::path(get, path = "/v1/sessions/{target}", operation_id = "explain",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded"), SocketQuery),
    responses((status = 200, body = Explanation)))]
pub async fn explain(
    app: Shared,
    Part(name): Part<String>,
    Query(place): Query<SocketQuery>,
) -> Reply<Explanation> {
    own::explain(app.clone(), Body(app.target(name, place.socket)?)).await
}

/// Read the last reply
#[utoipa::path(get, path = "/v1/sessions/{target}/reply", operation_id = "read",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded"), SocketQuery),
    responses((status = 200, body = Text)))]
pub async fn reply(
    app: Shared,
    Part(name): Part<String>,
    Query(place): Query<SocketQuery>,
) -> Reply<Text> {
    own::read(app.clone(), Body(Read { target: app.target(name, place.socket)?, screen: false }))
        .await
}

/// Read the screen
#[utoipa::path(get, path = "/v1/sessions/{target}/screen", operation_id = "screen",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded"), SocketQuery),
    responses((status = 200, body = Text)))]
pub async fn screen(
    app: Shared,
    Part(name): Part<String>,
    Query(place): Query<SocketQuery>,
) -> Reply<Text> {
    own::read(app.clone(), Body(Read { target: app.target(name, place.socket)?, screen: true }))
        .await
}

/// Wait for a state. `reached` tells whether it came
#[utoipa::path(get, path = "/v1/sessions/{target}/wait", operation_id = "wait",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded"), Until),
    responses((status = 200, body = Waited)))]
pub async fn wait(
    app: Shared,
    Part(name): Part<String>,
    Query(query): Query<Until>,
) -> Reply<Waited> {
    let whom = SessionRef::Target(app.target(name, query.socket)?);
    let hold = seconds(query.wait).min(LONGEST_HOLD);
    let waited = own::wait(app, Body(Wait { whom, until: vec![query.until], hold }));
    tokio::time::timeout(hold + TIME_TO_LOOK, waited).await.unwrap_or_else(|_| {
        Err(ErrorKind::Timeout.because("the time is up, and the session's state could not be read"))
    })
}

/// Answer a dialog. Name it in `dialog`, so that no later one is answered
#[utoipa::path(post, path = "/v1/sessions/{target}/answer", operation_id = "answer",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded"), SocketQuery),
    request_body = DialogAnswer, responses((status = 200, body = Answered)))]
pub async fn answer(
    app: Shared,
    Part(name): Part<String>,
    Query(place): Query<SocketQuery>,
    Body(choice): Body<DialogAnswer>,
) -> Reply<Answered> {
    own::answer(app.clone(), Body(Answer { target: app.target(name, place.socket)?, choice })).await
}

/// End the running turn
#[utoipa::path(post, path = "/v1/sessions/{target}/interrupt", operation_id = "interrupt",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded"), SocketQuery),
    responses((status = 200, body = Interrupted)))]
pub async fn interrupt(
    app: Shared,
    Part(name): Part<String>,
    Query(place): Query<SocketQuery>,
    _: NoBody,
) -> Reply<Interrupted> {
    own::interrupt(app.clone(), Body(app.target(name, place.socket)?)).await
}

/// End an agent, and all that it has started
#[utoipa::path(post, path = "/v1/sessions/{target}/stop", operation_id = "stop",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded"), SocketQuery),
    responses((status = 200, body = Stopped)))]
pub async fn stop(
    app: Shared,
    Extension(token): Extension<RequestId>,
    Part(name): Part<String>,
    Query(place): Query<SocketQuery>,
    _: NoBody,
) -> Reply<Value> {
    let target = app.target(name, place.socket)?;
    let request = || Stop { target: target.clone(), dismiss_dialog: false };
    finish(|| {
        lifecycle::stop(app.clone(), Body(LongRequest { token: token.clone(), request: request() }))
    })
    .await
}

/// Start a named session's agent again
#[utoipa::path(post, path = "/v1/sessions/{target}/resume", operation_id = "resume",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded"), SocketQuery),
    responses((status = 200, body = Resumed)))]
pub async fn resume(
    app: Shared,
    Extension(token): Extension<RequestId>,
    Part(name): Part<String>,
    Query(place): Query<SocketQuery>,
    _: NoBody,
) -> Reply<Value> {
    let target = app.target(name, place.socket)?;
    let request =
        || Resume { target: target.clone(), fresh: false, start: StartOptions::default() };
    finish(|| {
        lifecycle::resume(
            app.clone(),
            Body(LongRequest { token: token.clone(), request: request() }),
        )
    })
    .await
}

/// Forget a stopped session, and remove its worktree if that loses no work
#[utoipa::path(delete, path = "/v1/sessions/{target}", operation_id = "remove",
    params(("target" = String, Path, description = "A name, a pane id, a tmux target or a ticket, percent-encoded")),
    responses((status = 200, body = Removed)))]
pub async fn remove(
    app: Shared,
    Extension(token): Extension<RequestId>,
    Part(name): Part<String>,
    _: NoQuery,
    _: NoBody,
) -> Reply<Value> {
    let request = || Remove { name: name.clone(), removal: RemoveOptions::default() };
    finish(|| {
        lifecycle::remove(
            app.clone(),
            Body(LongRequest { token: token.clone(), request: request() }),
        )
    })
    .await
}
