//! The MCP tools for schedules, which are offered only if `[mcp] allow` has `schedule`.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tool_call::Context;
use super::{Server, error_text};
use crate::api::schedules::{AddSchedule, ListSchedules, RemoveSchedule};
use crate::model::text::clean;
use crate::model::time::own_zone_name;
use crate::model::{self, Recurrence, ScheduleId};

#[derive(Deserialize, JsonSchema)]
struct Add {
    /// A `target` from `list`. It may be you.
    target: String,
    text: String,
    /// The time between two messages. Give this or `cron`.
    #[schemars(extend("format" = "int32"))]
    every_seconds: Option<u32>,
    /// Five fields, as in a crontab, in your user's time zone.
    cron: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Remove {
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct Schedule {
    id: String,
    session: String,
    text: String,
    when: String,
    next_at: String,
}

#[derive(Serialize, JsonSchema)]
struct Schedules {
    schedules: Vec<Schedule>,
}

impl From<model::Schedule> for Schedule {
    fn from(
        model::Schedule { id, session, text, recurrence, next_at, .. }: model::Schedule,
    ) -> Self {
        Self {
            id: id.to_string(),
            session,
            text,
            when: recurrence.to_string(),
            next_at: next_at.to_string(),
        }
    }
}

#[tool_router(router = schedule_tools, vis = "pub(super)")]
impl Server {
    /// Send a message to an agent again and again, until the schedule is removed. Each message costs a turn.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn schedule_add(
        &self,
        context: Context,
        Parameters(add): Parameters<Add>,
    ) -> Result<Json<Schedule>, String> {
        let add = async {
            let call = self.begin_call(context).await?;
            let target = call.target(add.target);
            let zone = add.cron.as_ref().and_then(|_| own_zone_name());
            let request = AddSchedule {
                id: ScheduleId::generate(),
                text: call.with_sender_line(&target, &clean(&add.text)?.0, false),
                target,
                command: false,
                recurrence: Recurrence::from_fields(add.every_seconds, add.cron, zone)?,
                caller_pane: call.caller(),
            };
            call.call(&request).await
        };
        Ok(Json(add.await.map_err(error_text)?.into()))
    }

    /// List the schedules, with the next one to run first.
    #[tool(annotations(read_only_hint = true))]
    async fn schedule_list(&self) -> Result<Json<Schedules>, String> {
        let schedules = self.client.call(&ListSchedules(None)).await.map_err(error_text)?;
        Ok(Json(Schedules { schedules: schedules.into_iter().map(Into::into).collect() }))
    }

    /// End a schedule that you have added.
    #[tool]
    async fn schedule_remove(
        &self,
        context: Context,
        Parameters(Remove { id }): Parameters<Remove>,
    ) -> Result<Json<Schedule>, String> {
        let request = RemoveSchedule(id.parse().map_err(error_text)?);
        let call = self.begin_call(context).await.map_err(error_text)?;
        Ok(Json(call.call(&request).await.map_err(error_text)?.into()))
    }
}
