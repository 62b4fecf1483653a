//! The routes for programs, under `/v1`. Each only translates, and calls the handler that our own
//! front ends reach.

mod events;
mod idempotency;
mod jobs;
mod messages;
mod metrics;
mod no_body;
mod openapi;
mod outside;
mod sessions;
mod tcp;

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::{self, FromRequestParts};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::de::DeserializeOwned;

use self::no_body::NoBody;
pub use self::tcp::serve as serve_tcp;
use super::App;
use crate::api::Target;
use crate::config::canonical_socket;
use crate::model::{Error, ErrorKind, Result};

#[derive(Default)]
pub struct Public {
    /// The idempotency keys of the requests that are running.
    running: Mutex<HashSet<String>>,
    /// A lock for each project, held through its drift check.
    projects: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    address: Mutex<Option<Result<SocketAddr>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic holds this lock")
}

impl Public {
    /// Where it listens on TCP, or why it does not, if the settings ask for that.
    pub fn address(&self) -> Option<Result<SocketAddr>> {
        lock(&self.address).clone()
    }
}

pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    Router::new()
        .route("/v1/messages", get(messages::pending).post(messages::send))
        .route("/v1/messages/{id}", get(messages::status))
        .route("/v1/messages/{id}/cancel", post(messages::cancel))
        .route("/v1/messages/{id}/resend", post(messages::resend))
        .route("/v1/sessions", get(sessions::list).post(sessions::spawn))
        .route("/v1/sessions/{target}", get(sessions::explain).delete(sessions::remove))
        .route("/v1/sessions/{target}/reply", get(sessions::reply))
        .route("/v1/sessions/{target}/screen", get(sessions::screen))
        .route("/v1/sessions/{target}/wait", get(sessions::wait))
        .route("/v1/sessions/{target}/answer", post(sessions::answer))
        .route("/v1/sessions/{target}/interrupt", post(sessions::interrupt))
        .route("/v1/sessions/{target}/stop", post(sessions::stop))
        .route("/v1/sessions/{target}/resume", post(sessions::resume))
        .route("/v1/fleet", get(sessions::fleet))
        .route("/v1/jobs", get(jobs::list).post(jobs::run))
        .route("/v1/jobs/{id}", get(jobs::show))
        .route("/v1/jobs/{id}/cancel", post(jobs::cancel))
        .route("/v1/jobs/{id}/approve", post(jobs::approve))
        .route("/v1/projects/{id}/drift-check", post(jobs::drift_check))
        .route("/v1/origins/{origin}/messages", post(outside::send))
        .route("/v1/origins/{origin}/news", get(outside::news))
        .route("/v1/origins/{origin}/ack", post(outside::acknowledge))
        .route("/v1/events", get(events::page))
        .route("/v1/events/stream", get(events::stream))
        .route("/v1/openapi.json", get(openapi::document))
        .route("/healthz", get(metrics::health))
        .route("/metrics", get(metrics::metrics))
        .route_layer(from_fn_with_state(Arc::clone(app), idempotency::once))
        .method_not_allowed_fallback(async || {
            refusal(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method")
        })
        .fallback(async || {
            ErrorKind::NotFound
                .because("there is no such route")
                .hint("/v1/openapi.json lists them")
        })
}

/// For what has a status of its own in HTTP.
fn refusal(status: StatusCode, why: &str) -> Response {
    (status, ErrorKind::Refused.because(why)).into_response()
}

/// A part of the path, or the query, whose faults are answered as our other errors are.
pub struct Part<T>(T);
pub struct Query<T>(T);
/// Refuses any parameter, for a route that has none. `socket` passes, since a client may add that to all
/// of its requests, and these routes are the same for every tmux server.
type NoQuery = Query<crate::api::public::SocketQuery>;

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Part<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|rejection| ErrorKind::Usage.because(rejection.body_text()))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|rejection| ErrorKind::Usage.because(rejection.body_text()))
    }
}

impl App {
    fn socket_or_own(&self, socket: Option<PathBuf>) -> Result<PathBuf> {
        let sound = |path: &PathBuf| {
            path.is_absolute() && !path.as_os_str().as_encoded_bytes().contains(&0)
        };
        match socket {
            Some(path) if !sound(&path) => {
                Err(ErrorKind::Usage.because("`socket` is an absolute path"))
            }
            socket => Ok(socket.map_or_else(|| self.socket.clone(), canonical_socket)),
        }
    }

    fn target(&self, target: String, socket: Option<PathBuf>) -> Result<Target> {
        Ok(Target { socket: self.socket_or_own(socket)?, target, agent: None })
    }
}

fn seconds(count: u32) -> std::time::Duration {
    std::time::Duration::from_secs(count.into())
}
