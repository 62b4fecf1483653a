use axum::Json;

use super::{Body, Reply, Shared};
use crate::api::{EventPage, Events};
use crate::model::EventFilter;

const DISCOVER: std::time::Duration = std::time::Duration::from_secs(2);

pub async fn events(app: Shared, Body(request): Body<Events>) -> Reply<EventPage> {
    let mut filter = request.filter;
    if let Some(id) = &filter.message {
        app.sessions.store().receipt(id)?;
    }
    if let Some(target) = request.target {
        filter.sessions = app.find_all(target).await?;
    }
    let ask = || app.sessions.store().events(&filter);
    // An agent that is started by hand makes no event until it has been found.
    let discover = async {
        loop {
            tokio::time::sleep(DISCOVER).await;
            app.sessions.discover_everywhere().await;
        }
    };
    let (events, after) = tokio::select! {
        page = app.hold(request.hold, ask, |(events, _)| !events.is_empty()) => page?,
        never = discover, if request.discover => never,
    };
    let next = EventFilter { after: Some(after), limit: None, ..filter };
    Ok(Json(EventPage { events, next }))
}
