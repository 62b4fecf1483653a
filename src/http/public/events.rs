//! Events, by the page or as a stream.

use std::time::Duration;

use axum::Json;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::{StreamExt, stream};

use super::Query;
use crate::api::public::Filter;
use crate::api::{EventPage, Events};
use crate::http::{Body, LONGEST_HOLD, Reply, Shared, events as own};
use crate::model::{ErrorKind, Event, EventFilter, Result};

async fn first_page(app: &Shared, filter: Filter, latest: u32) -> Reply<EventPage> {
    let Filter { after, kind, session, message, job } = filter;
    let (kinds, limit) = (Vec::from_iter(kind), after.is_none().then_some(latest));
    let filter = EventFilter { after, kinds, message, job, limit, ..EventFilter::default() };
    let target = session.map(|session| app.target(session, None)).transpose()?;
    own::events(app.clone(), Body(Events { target, filter, discover: false, hold: Duration::ZERO }))
        .await
}

/// Read up to 1,000 events, oldest first
#[utoipa::path(get, path = "/v1/events", operation_id = "events",
    params(Filter),
    responses((status = 200, body = Vec<Event>)))]
pub async fn page(app: Shared, Query(filter): Query<Filter>) -> Reply<Vec<Event>> {
    Ok(Json(first_page(&app, filter, 100).await?.0.events))
}

/// Follow the events. Each has its `seq` as its id, its kind as its name, and an Event as its data
#[utoipa::path(get, path = "/v1/events/stream", operation_id = "follow_events",
    params(Filter, ("Last-Event-ID" = Option<i64>, Header, description = "Goes on after this `seq`")),
    responses((status = 200, content_type = "text/event-stream", body = String)))]
pub async fn stream(
    app: Shared,
    headers: HeaderMap,
    Query(mut filter): Query<Filter>,
) -> Result<impl IntoResponse> {
    if let Some(last) = headers.get("last-event-id") {
        let last = last.to_str().ok().and_then(|last| last.parse().ok());
        filter.after =
            Some(last.ok_or_else(|| {
                ErrorKind::Usage.because("Last-Event-ID is the `seq` of an event")
            })?);
    }
    let Json(EventPage { events, next }) = first_page(&app, filter, 0).await?;
    let later = stream::unfold((app, next), async |(app, filter)| {
        let request = Events { target: None, filter, discover: false, hold: LONGEST_HOLD };
        let Json(EventPage { events, next }) =
            own::events(app.clone(), Body(request)).await.ok()?;
        Some((events, (app, next)))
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
