//! Routes for schedules.

use super::extract::{Api, Body, NoBody, NoQuery, Path, Query, Reply};
use crate::api::schedules::{AddSchedule, ListSchedules, RemoveSchedule};
use crate::api::v1::{NewSchedule, SocketQuery};
use crate::model::{MessageId, Recurrence, Schedule, ScheduleId};

/// Send a message again and again, at an interval or by a cron line
#[utoipa::path(post, path = "/v1/schedules", tag = "schedules", operation_id = "add_schedule",
    params(SocketQuery),
    request_body = NewSchedule, responses((status = 200, body = Schedule)))]
pub async fn add(
    api: Api,
    Query(query): Query<SocketQuery>,
    Body(new): Body<NewSchedule>,
) -> Reply<Schedule> {
    let request = AddSchedule {
        id: api.id().to_string().parse()?,
        target: api.target(new.target, query.socket)?,
        text: new.text,
        command: new.command,
        recurrence: Recurrence::from_fields(new.every_seconds, new.cron, new.zone)?,
        caller_pane: None,
    };
    api.reply(request).await
}

/// List the schedules, with the next one to run first
#[utoipa::path(get, path = "/v1/schedules", tag = "schedules", operation_id = "list_schedules",
    responses((status = 200, body = Vec<Schedule>)))]
pub async fn list(api: Api, _: NoQuery) -> Reply<Vec<Schedule>> {
    api.reply(ListSchedules(None)).await
}

/// End a schedule. A message that it has already stored stays in its queue
#[utoipa::path(delete, path = "/v1/schedules/{id}", tag = "schedules", operation_id = "remove_schedule",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Schedule)))]
pub async fn remove(
    api: Api,
    Path(id): Path<ScheduleId>,
    _: NoQuery,
    _: NoBody,
) -> Reply<Schedule> {
    api.reply(RemoveSchedule(id)).await
}
