//! Routes for projects and their teams.

use std::path::PathBuf;

use super::extract::{Api, Body, NoQuery, Query, Reply};
use crate::api::projects::{RevokeTrust, Revoked, ShowProject, TeamDown, TeamUp, TrustProject};
use crate::api::v1::{FolderQuery, ProjectFolder, SocketQuery, TrustedFile};
use crate::model::{ErrorKind, ProjectInfo, Result, StartOptions, TeamResult};

fn absolute(folder: PathBuf) -> Result<PathBuf> {
    Some(folder)
        .filter(|folder| folder.is_absolute())
        .ok_or_else(|| ErrorKind::Usage.because("`folder` must be an absolute path"))
}

/// Read a project's `.ackmux.toml`, its hash, and whether it is trusted
#[utoipa::path(get, path = "/v1/project", tag = "projects", operation_id = "show_project",
    params(FolderQuery),
    responses((status = 200, body = ProjectInfo)))]
pub async fn show(api: Api, Query(query): Query<FolderQuery>) -> Reply<ProjectInfo> {
    api.reply(ShowProject { folder: absolute(query.folder)? }).await
}

/// Let a project's file take effect, if it still has the hash that you have read
#[utoipa::path(post, path = "/v1/project/trust", tag = "projects", operation_id = "trust_project",
    request_body = TrustedFile, responses((status = 200, body = ProjectInfo)))]
pub async fn trust(api: Api, _: NoQuery, Body(file): Body<TrustedFile>) -> Reply<ProjectInfo> {
    api.reply(TrustProject { folder: absolute(file.folder)?, hash: file.hash }).await
}

/// Keep a project's file from taking effect
#[utoipa::path(post, path = "/v1/project/revoke", tag = "projects", operation_id = "revoke_trust",
    request_body = ProjectFolder, responses((status = 200, body = Revoked)))]
pub async fn revoke(api: Api, _: NoQuery, Body(project): Body<ProjectFolder>) -> Reply<Revoked> {
    api.reply(RevokeTrust { folder: absolute(project.folder)? }).await
}

/// Start the team's missing sessions, and resume those that have exited. Each has its own result
#[utoipa::path(post, path = "/v1/project/up", tag = "projects", operation_id = "up",
    params(SocketQuery),
    request_body = ProjectFolder, responses((status = 200, body = Vec<TeamResult>)))]
pub async fn up(
    api: Api,
    Query(query): Query<SocketQuery>,
    Body(project): Body<ProjectFolder>,
) -> Reply<Vec<TeamResult>> {
    let (folder, socket) = (absolute(project.folder)?, api.socket(query.socket)?);
    api.reply(TeamUp { folder, socket, start: StartOptions::default(), caller_pane: None }).await
}

/// Stop the team's sessions. Each has its own result
#[utoipa::path(post, path = "/v1/project/down", tag = "projects", operation_id = "down",
    request_body = ProjectFolder, responses((status = 200, body = Vec<TeamResult>)))]
pub async fn down(
    api: Api,
    _: NoQuery,
    Body(project): Body<ProjectFolder>,
) -> Reply<Vec<TeamResult>> {
    api.reply(TeamDown { folder: absolute(project.folder)? }).await
}
