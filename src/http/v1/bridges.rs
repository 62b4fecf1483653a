//! The status of the chat and GitHub bridges.

use axum::Json;

use super::extract::{Api, NoQuery, Reply};
use crate::api::chat::ListBridges;
use crate::api::tickets::ShowGithub;
use crate::api::v1::Bridges;

/// Read the status of each chat service and GitHub repository that is set up
#[utoipa::path(get, path = "/v1/bridges", tag = "bridges", operation_id = "bridges", responses((status = 200, body = Bridges)))]
pub async fn status(api: Api, _: NoQuery) -> Reply<Bridges> {
    Ok(Json(Bridges { chat: api.call(ListBridges).await?, github: api.call(ShowGithub).await? }))
}
