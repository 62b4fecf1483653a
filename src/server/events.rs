use axum::Json;

use super::{Body, Reply, Shared};
use crate::api::{EventPage, Events};
use crate::model::EventFilter;

pub async fn events(app: Shared, Body(request): Body<Events>) -> Reply<EventPage> {
    let mut filter = request.filter;
    if let Some(id) = &filter.message {
        app.sessions.store().receipt(id)?;
    }
    if let Some(target) = request.target {
        filter.sessions = app.sessions.find_all(&target.socket, &target.target).await?;
    }
    let ask = || app.sessions.store().events(&filter);
    let (events, after) = app.hold(request.hold, ask, |(events, _)| !events.is_empty()).await?;
    let next = EventFilter { after: Some(after), limit: None, ..filter };
    Ok(Json(EventPage { events, next }))
}
