//! Routes for reviewing and merging the work in a session's worktree.

use super::extract::{Api, Body, NoBody, NoQuery, Path, Query, Reply};
use super::seconds;
use crate::api::merges::{CancelMerge, ListMerges, ShowMerge, StartMerge};
use crate::api::review::{OpenPullRequest, Prune, SessionPath, ShowDiff, ShowPath};
use crate::api::v1::{DiffQuery, PruneSessions, SocketQuery, TargetPath, WaitQuery};
use crate::model::{
    Diff, ErrorKind, Merge, MergeId, MergeOptions, MessageId, Prunable, PullRequest,
    PullRequestOptions, Result,
};

/// Read the folder in which the agent works
#[utoipa::path(get, path = "/v1/sessions/{target}/path", tag = "review", operation_id = "path",
    params(TargetPath, SocketQuery),
    responses((status = 200, body = SessionPath)))]
pub async fn path(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
) -> Reply<SessionPath> {
    api.reply(ShowPath(api.target(path.target, query.socket)?)).await
}

/// Read the session's own work: its commits, uncommitted changes and new files
#[utoipa::path(get, path = "/v1/sessions/{target}/diff", tag = "review", operation_id = "diff",
    params(TargetPath, DiffQuery),
    responses((status = 200, body = Diff)))]
pub async fn diff(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<DiffQuery>,
) -> Reply<Diff> {
    let target = api.target(path.target, query.socket)?;
    let paths = query.path.into_iter().chain(query.old_path).collect();
    api.reply(ShowDiff { target, stat: query.stat, paths }).await
}

/// Start a merge of the session's work, or return its open merge. The reply comes at once
#[utoipa::path(post, path = "/v1/sessions/{target}/merge", tag = "review", operation_id = "merge",
    params(TargetPath, SocketQuery),
    request_body = MergeOptions, responses((status = 200, body = Merge)))]
pub async fn merge(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
    Body(options): Body<MergeOptions>,
) -> Reply<Merge> {
    let (id, target) = (api.id().merge_id(), api.target(path.target, query.socket)?);
    let started =
        api.call(StartMerge { id, target, options, env: None, caller_pane: None }).await?;
    Ok(axum::Json(started.merge))
}

/// Cancel the session's open merge
#[utoipa::path(post, path = "/v1/sessions/{target}/merge/cancel", tag = "review", operation_id = "cancel_merge",
    params(TargetPath, SocketQuery),
    responses((status = 200, body = Merge)))]
pub async fn cancel_merge(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
    _: NoBody,
) -> Reply<Merge> {
    api.reply(CancelMerge(api.target(path.target, query.socket)?)).await
}

/// List the open merges, and the latest 100 that are over
#[utoipa::path(get, path = "/v1/merges", tag = "review", operation_id = "list_merges",
    responses((status = 200, body = Vec<Merge>)))]
pub async fn list_merges(api: Api, _: NoQuery) -> Reply<Vec<Merge>> {
    api.reply(ListMerges(100)).await
}

/// Read a merge. With `wait`, first wait until the merge is over
#[utoipa::path(get, path = "/v1/merges/{id}", tag = "review", operation_id = "show_merge",
    params(("id" = MessageId, Path), WaitQuery),
    responses((status = 200, body = Merge)))]
pub async fn show_merge(
    api: Api,
    Path(id): Path<MergeId>,
    Query(query): Query<WaitQuery>,
) -> Reply<Merge> {
    api.reply(ShowMerge { id, hold: seconds(query.wait) }).await
}

/// Push the session's branch, and open a pull request unless the branch has one
#[utoipa::path(post, path = "/v1/sessions/{target}/pr", tag = "review", operation_id = "pr",
    params(TargetPath, SocketQuery),
    request_body = PullRequestOptions, responses((status = 200, body = PullRequest)))]
pub async fn pull_request(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
    Body(options): Body<PullRequestOptions>,
) -> Reply<PullRequest> {
    api.reply(OpenPullRequest {
        target: api.target(path.target, query.socket)?,
        options,
        env: None,
    })
    .await
}

/// List the sessions whose work is merged or empty
#[utoipa::path(get, path = "/v1/prune", tag = "review", operation_id = "list_prunable",
    responses((status = 200, body = Vec<Prunable>)))]
pub async fn prunable(api: Api, _: NoQuery) -> Reply<Vec<Prunable>> {
    api.reply(Prune { targets: Vec::new(), remove: false }).await
}

/// Remove the sessions whose work is merged or empty
#[utoipa::path(post, path = "/v1/prune", tag = "review", operation_id = "prune",
    params(SocketQuery),
    request_body = PruneSessions, responses((status = 200, body = Vec<Prunable>)))]
pub async fn prune(
    api: Api,
    Query(query): Query<SocketQuery>,
    Body(only): Body<PruneSessions>,
) -> Reply<Vec<Prunable>> {
    if only.sessions.as_ref().is_some_and(Vec::is_empty) {
        return Err(
            ErrorKind::Usage.because("`sessions` is empty; leave it out to prune all sessions")
        );
    }
    let targets =
        only.sessions.into_iter().flatten().map(|name| api.target(name, query.socket.clone()));
    api.reply(Prune { targets: targets.collect::<Result<_>>()?, remove: true }).await
}
