//! The daemon's HTTP routes. They find out who is calling, and pass each request to `service/`.
//!
//! The routes under `/own` serve ackmux's own commands, on the socket only. The routes under `/v1`
//! are for other programs, on the socket and on TCP. The web page is served on TCP, and uses only `/v1`.

mod own;
mod page;
mod v1;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json, Router};
use tokio::sync::Notify;

pub use self::v1::serve_tcp;
use crate::api::{Caller, DaemonInfo, Failure};
use crate::model::{Error, ErrorKind, MAX_ATTACHED_BYTES, MAX_MESSAGE_BYTES};
use crate::service::Service;

/// JSON may need six bytes for each byte of a message, and Base64 four for three of a file.
const MAX_BODY: usize = 7 * MAX_MESSAGE_BYTES + MAX_ATTACHED_BYTES.div_ceil(3 << 20) * (4 << 20);

/// What all routes share.
pub struct App {
    pub service: Arc<Service>,
    /// Notified when a client asks the daemon to exit.
    pub quit: Notify,
    info: DaemonInfo,
    v1: v1::State,
}

impl App {
    pub fn new(service: Arc<Service>, info: DaemonInfo) -> Arc<Self> {
        Arc::new(Self { service, quit: Notify::new(), info, v1: v1::State::default() })
    }
}

/// Returns the routes of the daemon's socket. Only the daemon's own user can connect to that
/// socket.
pub fn socket_router(app: Arc<App>) -> Router {
    own::routes()
        .merge(v1::routes(&app))
        .layer(Extension(Caller::User))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(app)
}

fn body_too_large() -> Error {
    ErrorKind::Limit.because(format!("the body is over {} MiB", MAX_BODY >> 20))
}

/// Turns axum's refusal of a body into one of our errors.
fn body_error(status: StatusCode, text: String) -> Error {
    match status {
        StatusCode::PAYLOAD_TOO_LARGE => body_too_large(),
        _ => ErrorKind::Usage.because(text),
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.kind {
            ErrorKind::Usage => StatusCode::BAD_REQUEST,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Ambiguous | ErrorKind::NoAgent | ErrorKind::Refused => StatusCode::CONFLICT,
            ErrorKind::Limit | ErrorKind::Config => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Store | ErrorKind::Daemon => StatusCode::INTERNAL_SERVER_ERROR,
            ErrorKind::Tmux | ErrorKind::Git | ErrorKind::Service | ErrorKind::Start => {
                StatusCode::BAD_GATEWAY
            }
            ErrorKind::Timeout | ErrorKind::Unconfirmed => StatusCode::GATEWAY_TIMEOUT,
        };
        (status, Json(Failure { error: self })).into_response()
    }
}
