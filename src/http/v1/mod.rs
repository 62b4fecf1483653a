//! The routes for other programs, under `/v1`. Each translates its request to an operation.
//!
//! These routes have request types of their own, in `api/v1.rs`. So a field that only ackmux's own
//! commands use, such as a caller's environment, never becomes part of the promise to programs.

mod access;
mod batch;
mod bridges;
mod devices;
mod events;
mod extract;
mod history;
mod idempotency;
mod jobs;
mod messages;
mod metrics;
mod openapi;
mod origins;
mod overview;
mod projects;
mod review;
mod schedules;
mod sessions;
mod styled;
mod tcp;
mod tokens;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use parking_lot::Mutex;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::tcp::serve as serve_tcp;
use super::App;
use crate::model::ErrorKind;

#[derive(Default)]
pub struct State {
    /// The idempotency keys of the requests that are running.
    running: Mutex<HashSet<String>>,
}

/// The one list of routes, from which both the router and the OpenAPI document are made.
fn documented_routes() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::new()
        .routes(routes!(messages::pending, messages::send))
        .routes(routes!(messages::status))
        .routes(routes!(messages::text))
        .routes(routes!(messages::cancel))
        .routes(routes!(messages::resend))
        .routes(routes!(messages::recent))
        .routes(routes!(messages::mark_seen))
        .routes(routes!(sessions::list, sessions::spawn))
        .routes(routes!(sessions::explain, sessions::remove))
        .routes(routes!(sessions::reply))
        .routes(routes!(sessions::screen))
        .routes(routes!(sessions::live_screen))
        .routes(routes!(sessions::wait))
        .routes(routes!(sessions::answer))
        .routes(routes!(sessions::interrupt))
        .routes(routes!(sessions::stop))
        .routes(routes!(sessions::resume))
        .routes(routes!(sessions::fleet))
        .routes(routes!(sessions::set_tags))
        .routes(routes!(history::log))
        .routes(routes!(history::mark_read))
        .routes(routes!(history::search))
        .routes(routes!(history::usage))
        .routes(routes!(schedules::list, schedules::add))
        .routes(routes!(schedules::remove))
        .routes(routes!(batch::send))
        .routes(routes!(batch::wait))
        .routes(routes!(batch::reply))
        .routes(routes!(batch::interrupt))
        .routes(routes!(batch::stop))
        .routes(routes!(batch::resume))
        .routes(routes!(batch::remove))
        .routes(routes!(review::path))
        .routes(routes!(review::diff))
        .routes(routes!(review::merge))
        .routes(routes!(review::cancel_merge))
        .routes(routes!(review::list_merges))
        .routes(routes!(review::show_merge))
        .routes(routes!(review::pull_request))
        .routes(routes!(review::prunable, review::prune))
        .routes(routes!(projects::show))
        .routes(routes!(projects::trust))
        .routes(routes!(projects::revoke))
        .routes(routes!(projects::up))
        .routes(routes!(projects::down))
        .routes(routes!(jobs::list, jobs::run))
        .routes(routes!(jobs::show))
        .routes(routes!(jobs::brief))
        .routes(routes!(jobs::cancel))
        .routes(routes!(jobs::approve))
        .routes(routes!(jobs::drift_check))
        .routes(routes!(origins::send))
        .routes(routes!(origins::news))
        .routes(routes!(origins::acknowledge))
        .routes(routes!(bridges::status))
        .routes(routes!(devices::pair))
        .routes(routes!(devices::show, devices::unpair))
        .routes(routes!(overview::watch))
        .routes(routes!(overview::spawn_choices))
        .routes(routes!(styled::log))
        .routes(routes!(styled::screen))
        .routes(routes!(styled::highlight))
        .routes(routes!(events::page))
        .routes(routes!(events::stream))
        .routes(routes!(metrics::health))
        .routes(routes!(metrics::metrics))
}

pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    Router::from(documented_routes())
        .route("/v1/openapi.json", get(openapi::document))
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

/// Returns a refusal for which HTTP has a status of its own.
fn refusal(status: StatusCode, why: &str) -> Response {
    (status, ErrorKind::Refused.because(why)).into_response()
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}
