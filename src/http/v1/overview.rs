//! Routes for the overview of all sessions, and for what a new session can be.

use serde::Deserialize;
use utoipa::IntoParams;

use super::extract::{Api, NoQuery, Query, Reply};
use super::seconds;
use crate::api::overview::{ListSpawnChoices, Overview, SpawnChoices, WatchOverview};
use crate::model::SessionId;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct OverviewQuery {
    /// The `digest` of the overview that you have. Without it, the reply comes at once.
    #[param(required = false)]
    known: String,
    /// For how many seconds to wait for a change. More than 30 counts as 30.
    #[param(required = false)]
    wait: u32,
    /// The `id` of the session whose `details` you want.
    session: Option<SessionId>,
    /// A person is looking at the result, so no push is sent while this request is open.
    #[param(required = false)]
    looking: bool,
    /// Has no effect here.
    #[serde(rename = "socket")]
    _socket: Option<String>,
}

/// Follow the sessions of every tmux server and every host
#[utoipa::path(get, path = "/v1/overview", tag = "web", operation_id = "overview",
    params(OverviewQuery), responses((status = 200, body = Overview)))]
pub async fn watch(api: Api, Query(query): Query<OverviewQuery>) -> Reply<Overview> {
    let OverviewQuery { known, wait, session, looking, .. } = query;
    api.reply(WatchOverview { known, hold: seconds(wait), session, looking }).await
}

/// List the known projects, and the agents that can be started
#[utoipa::path(get, path = "/v1/spawn-choices", tag = "web", operation_id = "spawn_choices",
    responses((status = 200, body = SpawnChoices)))]
pub async fn spawn_choices(api: Api, _: NoQuery) -> Reply<SpawnChoices> {
    api.reply(ListSpawnChoices).await
}
