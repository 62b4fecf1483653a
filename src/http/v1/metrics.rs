//! Routes for monitoring: a health check, and metrics.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde_json::{Value, json};
use strum::VariantNames;

use super::extract::Reply;
use crate::http::App;
use crate::model::{EventFilter, JobState, MessageState, Result, SessionState};

/// Check that the store can be read and written. This route needs no token
#[utoipa::path(get, path = "/healthz", tag = "metrics", security(()), responses((status = 200, body = Value)))]
pub async fn health(app: State<Arc<App>>) -> Reply<Value> {
    let store = app.service.store();
    store.next_notice_due()?;
    store.check_writable().map(|()| Json(json!({"ok": true})))
}

fn single(name: &str, kind: &str, help: &str, value: impl std::fmt::Display) -> String {
    format!("# HELP ackmux_{name} {help}\n# TYPE ackmux_{name} {kind}\nackmux_{name} {value}\n")
}

/// Writes a row for every state, also with a count of 0, so that no series appears and disappears.
fn by_state<S: VariantNames + ToString>(
    name: &str,
    help: &str,
    counts: impl Iterator<Item = (S, u32)>,
) -> String {
    let counts: Vec<_> = counts.map(|(state, count)| (state.to_string(), count)).collect();
    let row = |state: &&str| {
        let count: u32 =
            counts.iter().filter(|(has, _)| has == state).map(|(_, count)| count).sum();
        format!("ackmux_{name}{{state=\"{state}\"}} {count}\n")
    };
    format!(
        "# HELP ackmux_{name} {help}\n# TYPE ackmux_{name} gauge\n{}",
        S::VARIANTS.iter().map(row).collect::<String>()
    )
}

/// Read the metrics, in Prometheus's text format
#[utoipa::path(get, path = "/metrics", tag = "metrics", responses((status = 200, content_type = "text/plain", body = String)))]
pub async fn metrics(app: State<Arc<App>>) -> Result<impl IntoResponse> {
    let store = app.service.store();
    let (oldest, mut sessions) = (store.oldest_pending()?, store.sessions()?);
    sessions.retain(|row| row.state != SessionState::Exited || row.named_session.is_some());
    let page = [
        by_state(
            "sessions",
            "Sessions that run or have a name.",
            sessions.iter().map(|row| (row.state, 1)),
        ),
        by_state::<MessageState>(
            "messages",
            "Messages in the store.",
            store.count_messages_by_state()?.into_iter(),
        ),
        by_state::<JobState>(
            "jobs",
            "Jobs in the store.",
            store.count_jobs_by_state()?.into_iter(),
        ),
        single(
            "oldest_pending_seconds",
            "gauge",
            "The age of the oldest message with no verdict.",
            oldest.map_or(0, |at| at.duration_until(Timestamp::now()).as_secs()),
        ),
        single(
            "notices_unseen",
            "gauge",
            "Notices that nobody has seen.",
            store.unseen_notices()?.len(),
        ),
        single(
            "events_total",
            "counter",
            "Events.",
            store.events(&EventFilter { limit: Some(0), ..EventFilter::default() })?.1,
        ),
        single(
            "start_time_seconds",
            "gauge",
            "When this daemon started.",
            app.info.started_at.as_second(),
        ),
    ];
    Ok(([("content-type", "text/plain; version=0.0.4")], page.concat()))
}
