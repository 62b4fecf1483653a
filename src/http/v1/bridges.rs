//! The status of the chat services and the trackers.

use axum::Json;

use super::extract::{Api, NoQuery, Reply};
use crate::api::chat::ListBridges;
use crate::api::tickets::{ShowTickets, TrackerReports};
use crate::api::v1::Bridges;

/// Read the status of each chat service and repository that is set up
#[utoipa::path(get, path = "/v1/bridges", tag = "bridges", operation_id = "bridges", responses((status = 200, body = Bridges)))]
pub async fn status(api: Api, _: NoQuery) -> Reply<Bridges> {
    let TrackerReports { github, gitea, gitlab } = api.call(ShowTickets).await?;
    Ok(Json(Bridges { chat: api.call(ListBridges).await?, github, gitea, gitlab }))
}
