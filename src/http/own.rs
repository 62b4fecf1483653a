//! The routes under `/own`: one for each operation, and three about the daemon's process.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};

use super::{App, body_error};
use crate::api::{AGENT_HEADER, Caller, DaemonInfo, HANDSHAKE_PATH, HEALTH_PATH, QUIT_PATH};
use crate::model::{Result, SessionId};
use crate::service::{self, Operation};

pub fn routes() -> Router<Arc<App>> {
    let daemon = Router::new()
        .route(HANDSHAKE_PATH, get(handshake))
        .route(HEALTH_PATH, get(health))
        .route(QUIT_PATH, post(quit));
    service::operations().fold(daemon, |router, operation| {
        router.route(
            operation.path,
            post(move |app, headers, body| call(operation, app, headers, body)),
        )
    })
}

async fn call(
    operation: &Operation,
    app: State<Arc<App>>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<impl IntoResponse + use<>> {
    let body = body.map_err(|rejection| body_error(rejection.status(), rejection.body_text()))?;
    let caller = match headers.get(AGENT_HEADER) {
        Some(id) => Caller::Agent(id.to_str().ok().and_then(|id| id.parse().ok()).map(SessionId)),
        None => Caller::User,
    };
    let reply = operation.call(Arc::clone(&app.service), caller, &body).await?;
    Ok(([("content-type", "application/json")], reply))
}

/// Every command begins with this request, so each command works with the settings as they are
/// saved now.
async fn handshake(app: State<Arc<App>>) -> Json<DaemonInfo> {
    let service = &app.service;
    let settings_error = service.settings_files.refresh(&service.context).await.err();
    let parent = rustix::process::getppid().map(|pid| pid.as_raw_pid());
    let http = service.web.listening.borrow().clone().transpose();
    Json(DaemonInfo {
        settings_error,
        store_error: service.store().check_writable().err(),
        http_error: http.as_ref().err().cloned(),
        http: http.unwrap_or(None),
        web: service.web.page_url(),
        supervisor_pid: app.info.supervisor_pid.filter(|pid| Some(*pid) == parent),
        ..app.info.clone()
    })
}

/// Hangs if the store hangs, so that the supervisor restarts the daemon. An error of the store is
/// ignored, because a restart would not fix it.
async fn health(app: State<Arc<App>>) -> Json<()> {
    let _ = app.service.store().next_notice_due();
    Json(())
}

async fn quit(app: State<Arc<App>>) -> Json<()> {
    app.quit.notify_one();
    Json(())
}
