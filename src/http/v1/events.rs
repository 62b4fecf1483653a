//! Routes for events, by the page or as a stream.

use std::time::Duration;

use axum::Json;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::{StreamExt, stream};

use super::extract::{Api, Query, Reply};
use crate::api::v1::EventQuery;
use crate::api::{EventPage, ListEvents};
use crate::model::{ErrorKind, Event, EventFilter, Result};
use crate::service::LONGEST_HOLD;

/// Reads the first page of events. If the query has no `after`, the page has the newest events, and
/// `latest` is their number.
async fn first_page(api: &Api, filter: EventQuery, latest: u32) -> Result<EventPage> {
    let EventQuery { after, kind, session, message, job } = filter;
    let (kinds, limit) = (Vec::from_iter(kind), after.is_none().then_some(latest));
    let filter = EventFilter { after, kinds, message, job, limit, ..EventFilter::default() };
    let target = session.map(|session| api.target(session, None)).transpose()?;
    api.call(ListEvents { target, filter, discover: false, hold: Duration::ZERO }).await
}

/// Read up to 1,000 events, oldest first
#[utoipa::path(get, path = "/v1/events", tag = "events", operation_id = "events",
    params(EventQuery),
    responses((status = 200, body = Vec<Event>)))]
pub async fn page(api: Api, Query(filter): Query<EventQuery>) -> Reply<Vec<Event>> {
    Ok(Json(first_page(&api, filter, 100).await?.events))
}

/// Follow the events. Each has its `seq` as its id, its kind as its name, and an Event as its data
#[utoipa::path(get, path = "/v1/events/stream", tag = "events", operation_id = "follow_events",
    params(EventQuery, ("Last-Event-ID" = Option<i64>, Header, description = "Goes on after this `seq`")),
    responses((status = 200, content_type = "text/event-stream", body = String)))]
pub async fn stream(
    api: Api,
    headers: HeaderMap,
    Query(mut filter): Query<EventQuery>,
) -> Result<impl IntoResponse> {
    if let Some(last) = headers.get("last-event-id") {
        let last = last.to_str().ok().and_then(|last| last.parse().ok());
        filter.after = Some(last.ok_or_else(|| {
            ErrorKind::Usage.because("Last-Event-ID must be the `seq` of an event")
        })?);
    }
    let EventPage { events, next } = first_page(&api, filter, 0).await?;
    let later = stream::unfold((api, next), async |(api, filter)| {
        let request = ListEvents { target: None, filter, discover: false, hold: LONGEST_HOLD };
        let EventPage { events, next } = api.call(request).await.ok()?;
        Some((events, (api, next)))
    });
    let frame = |event: Event| {
        sse::Event::default()
            .id(event.seq.to_string())
            .event(event.kind.to_string())
            .json_data(&event)
    };
    Ok(Sse::new(stream::iter([events]).chain(later).flat_map(stream::iter).map(frame))
        .keep_alive(KeepAlive::default()))
}
