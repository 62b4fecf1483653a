//! Routes that act on several sessions at once.

use std::time::Duration;

use axum::Json;
use futures_util::future::{join_all, select_all};
use futures_util::{FutureExt, StreamExt, stream};

use super::extract::{Api, Body, NoBody, Query, Reply};
use super::{messages, seconds, sessions};
use crate::api::selection::{MAX_CONCURRENT, SelectSessions, Selection, SessionFilter};
use crate::api::v1::{Batch, BatchQuery, BatchResult, BatchWaitQuery, NewBatchMessage};
use crate::api::{
    Interrupt, Interrupted, Read, Recipient, Remove, Resume, Resumed, SendMessage, Stop, Target,
    Text, Waited,
};
use crate::model::{
    ErrorKind, Receipt, RemoveOptions, Removed, Result, SessionState, StartOptions, Stopped,
};
use crate::service::Handle;

async fn select(api: &Api, query: BatchQuery, filter: SessionFilter) -> Result<Vec<Target>> {
    let selection = match (query.targets, query.tags, query.all) {
        (Some(list), None, false) => Selection::List(list),
        (None, Some(tags), false) => {
            Selection::Tagged(tags.split(',').map(str::to_owned).collect(), filter)
        }
        (None, None, true) => Selection::All(filter),
        _ => return Err(ErrorKind::Usage.because("give one of `targets`, `tags` and `all`")),
    };
    let socket = api.socket(query.socket)?;
    let targets =
        api.call(SelectSessions { socket: socket.clone(), selection, caller: None }).await?;
    Ok(targets.into_iter().map(|target| Target::new(socket.clone(), target)).collect())
}

fn outcome<T>(name: String, result: Result<T>) -> BatchResult<T> {
    match result {
        Ok(result) => BatchResult { name, result: Some(result), error: None },
        Err(error) => BatchResult { name, result: None, error: Some(error) },
    }
}

/// Runs an operation for each session. One failure stops none of the others.
async fn for_each<O: Handle>(
    api: Api,
    query: BatchQuery,
    filter: SessionFilter,
    request: fn(Target) -> O,
) -> Reply<Batch<O::Reply>> {
    // A caller that may not do this gets one refusal, and not one for each session.
    api.check_permissions(&request(api.target(String::new(), None)?)).await?;
    let calls = select(&api, query, filter).await?.into_iter().map(|target| {
        let api = api.for_target(&target.target);
        async move { outcome(target.target.clone(), api.call(request(target)).await) }
    });
    Ok(Json(Batch {
        results: stream::iter(calls.collect::<Vec<_>>()).buffered(MAX_CONCURRENT).collect().await,
    }))
}

/// Store a message for each of several sessions. Either all of the messages are stored, or none
#[utoipa::path(post, path = "/v1/batch/messages", tag = "batch", operation_id = "batch_send",
    params(BatchQuery),
    request_body = NewBatchMessage, responses((status = 200, body = Vec<Receipt>)))]
pub async fn send(
    api: Api,
    Query(query): Query<BatchQuery>,
    Body(new): Body<NewBatchMessage>,
) -> Reply<Vec<Receipt>> {
    let targets = select(&api, query, SessionFilter::Running).await?;
    let Some(first) = targets.first().cloned() else {
        return Ok(Json(Vec::new()));
    };
    let recipient = |Target { target, .. }| {
        let id = api.for_target(&target).id().message_id();
        Recipient::new(target, id)
    };
    let request = SendMessage {
        to: targets.into_iter().map(recipient).collect(),
        key: new.key,
        due_at: messages::due_at(new.delay, new.at)?,
        files: new.files,
        ..SendMessage::new(api.id().message_id(), first, new.text)
    };
    api.reply(request).await
}

/// Wait until all of several sessions are in a state, or with `any` until one is
#[utoipa::path(get, path = "/v1/batch/wait", tag = "batch", operation_id = "batch_wait",
    params(BatchWaitQuery),
    responses((status = 200, body = Batch<Waited>)))]
pub async fn wait(api: Api, Query(query): Query<BatchWaitQuery>) -> Reply<Batch<Waited>> {
    let BatchWaitQuery { targets, tags, all, until, any, wait, socket } = query;
    let targets =
        select(&api, BatchQuery { targets, tags, all, socket }, SessionFilter::Running).await?;
    let until = until.unwrap_or(SessionState::Idle);
    let wait_for =
        |target: &Target, hold| sessions::wait_for(api.clone(), target.clone(), until, hold);
    let mut hold = seconds(wait);
    if any {
        let mut waits: Vec<_> =
            targets.iter().map(|target| wait_for(target, hold).boxed()).collect();
        while !waits.is_empty() {
            let (first, _, others) = select_all(waits).await;
            waits = if first.is_ok_and(|waited| waited.reached) { Vec::new() } else { others };
        }
        hold = Duration::ZERO;
    }
    let waits: Vec<_> = targets.iter().map(|target| wait_for(target, hold)).collect();
    let results = targets.iter().zip(join_all(waits).await);
    Ok(Json(Batch {
        results: results.map(|(target, result)| outcome(target.target.clone(), result)).collect(),
    }))
}

/// Read the last reply of each of several sessions
#[utoipa::path(get, path = "/v1/batch/reply", tag = "batch", operation_id = "batch_read",
    params(BatchQuery),
    responses((status = 200, body = Batch<Text>)))]
pub async fn reply(api: Api, Query(query): Query<BatchQuery>) -> Reply<Batch<Text>> {
    for_each(api, query, SessionFilter::Running, |target| Read {
        target: target.into(),
        screen: false,
    })
    .await
}

/// End the running turn of each of several sessions
#[utoipa::path(post, path = "/v1/batch/interrupt", tag = "batch", operation_id = "batch_interrupt",
    params(BatchQuery),
    responses((status = 200, body = Batch<Interrupted>)))]
pub async fn interrupt(
    api: Api,
    Query(query): Query<BatchQuery>,
    _: NoBody,
) -> Reply<Batch<Interrupted>> {
    for_each(api, query, SessionFilter::Running, |target| Interrupt(target.into())).await
}

/// End several agents
#[utoipa::path(post, path = "/v1/batch/stop", tag = "batch", operation_id = "batch_stop",
    params(BatchQuery),
    responses((status = 200, body = Batch<Stopped>)))]
pub async fn stop(api: Api, Query(query): Query<BatchQuery>, _: NoBody) -> Reply<Batch<Stopped>> {
    for_each(api, query, SessionFilter::Running, |target| Stop {
        target: target.into(),
        dismiss_dialog: false,
    })
    .await
}

/// Start several agents again. `all` and `tags` select the named sessions whose agents have exited
#[utoipa::path(post, path = "/v1/batch/resume", tag = "batch", operation_id = "batch_resume",
    params(BatchQuery),
    responses((status = 200, body = Batch<Resumed>)))]
pub async fn resume(api: Api, Query(query): Query<BatchQuery>, _: NoBody) -> Reply<Batch<Resumed>> {
    let request = |target: Target| Resume {
        target: target.into(),
        fresh: false,
        start: StartOptions::default(),
    };
    for_each(api, query, SessionFilter::Exited, request).await
}

/// Forget several stopped sessions, and remove each worktree whose removal loses no work
#[utoipa::path(post, path = "/v1/batch/remove", tag = "batch", operation_id = "batch_remove",
    params(BatchQuery),
    responses((status = 200, body = Batch<Removed>)))]
pub async fn remove(api: Api, Query(query): Query<BatchQuery>, _: NoBody) -> Reply<Batch<Removed>> {
    let request = |target: Target| Remove {
        name: target.target,
        folder: None,
        options: RemoveOptions::default(),
    };
    for_each(api, query, SessionFilter::Named, request).await
}
