//! The daemon's routes. They decide nothing about delivery.

mod chat;
mod describe;
mod drift;
mod events;
mod fleet;
mod jobs;
mod lifecycle;
mod long_request;
mod messages;
mod peers;
mod public;
mod send;
mod sessions;
mod tickets;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, FromRequest, State, rejection::JsonRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use tokio::sync::Notify;

pub use self::long_request::Errands;
pub use self::peers::Peers;
pub use self::public::{Public, serve_tcp};
use crate::api::{DaemonInfo, Failure, route};
use crate::chat::Bridges;
use crate::config::Home;
use crate::drift::Checker;
use crate::fleet::Fleet;
use crate::health::Health;
use crate::job::Jobs;
use crate::model::{Error, ErrorKind, MAX_MESSAGE_BYTES, Result};
use crate::runtime::SettingsFiles;
use crate::session::Sessions;
use crate::tickets::Tickets;

/// JSON may spell each byte of a message in six.
const MAX_BODY: usize = 7 * MAX_MESSAGE_BYTES;
const LONGEST_HOLD: Duration = Duration::from_secs(30);

pub struct App {
    pub home: Home,
    pub info: DaemonInfo,
    pub settings_files: SettingsFiles,
    pub sessions: Arc<Sessions>,
    pub health: Arc<Health>,
    pub tickets: Arc<Tickets>,
    pub bridges: Arc<Bridges>,
    pub fleet: Arc<Fleet>,
    /// The tmux server of whoever has started the daemon.
    pub socket: PathBuf,
    pub jobs: Arc<Jobs>,
    pub checker: Arc<Checker>,
    pub public: Public,
    pub peers: Peers,
    pub errands: Errands,
    pub stop: Notify,
}

type Shared = State<Arc<App>>;
type Reply<T> = Result<Json<T>>;

/// A JSON body whose faults are answered as our other errors are.
struct Body<T>(T);

impl<T: serde::de::DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: axum::extract::Request, state: &S) -> Result<Self> {
        let usage = |rejection: JsonRejection| match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => ErrorKind::Limit.because("the body is over 7 MiB"),
            _ => ErrorKind::Usage.because(rejection.body_text()),
        };
        let Json(body) = Json::from_request(request, state).await.map_err(usage)?;
        Ok(Self(body))
    }
}

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route(route::DAEMON, get(greet))
        .route(route::HEALTH, get(health))
        .route(route::QUIT, post(quit))
        .route(route::RELOAD, post(reload))
        .route(route::SEND, post(send::send))
        .route(route::RESEND, post(send::resend))
        .route(route::STATUS, post(messages::status))
        .route(route::CANCEL, post(messages::cancel))
        .route(route::SEEN, post(messages::seen))
        .route(route::QUEUE, post(messages::queue))
        .route(route::LIST, post(sessions::list))
        .route(route::EXPLAIN, post(sessions::explain))
        .route(route::READ, post(sessions::read))
        .route(route::WAIT, post(sessions::wait))
        .route(route::ANSWER, post(sessions::answer))
        .route(route::INTERRUPT, post(sessions::interrupt))
        .route(route::EVENTS, post(events::events))
        .route(route::SPAWN, post(lifecycle::spawn))
        .route(route::ADOPT, post(lifecycle::adopt))
        .route(route::RESUME, post(lifecycle::resume))
        .route(route::STOP, post(lifecycle::stop))
        .route(route::REMOVE, post(lifecycle::remove))
        .route(route::PROTECT, post(lifecycle::protect))
        .route(route::SUBMIT, post(lifecycle::submit))
        .route(route::TRIAGE, post(lifecycle::triage))
        .route(route::GITHUB_STATUS, post(tickets::github_status))
        .route(route::GITHUB_CHECK, post(tickets::github_check))
        .route(route::REPLY, post(tickets::reply))
        .route(route::REPLAY, post(tickets::replay))
        .route(route::JOB_RUN, post(jobs::run))
        .route(route::JOB_LIST, post(jobs::list))
        .route(route::JOB_SHOW, post(jobs::show))
        .route(route::JOB_SEEN, post(jobs::seen))
        .route(route::JOB_PARTIES, post(jobs::parties))
        .route(route::JOB_CANCEL, post(jobs::cancel))
        .route(route::JOB_APPROVE, post(jobs::approve))
        .route(route::JOB_REPORT, post(jobs::report))
        .route(route::DRIFT, post(drift::check))
        .route(route::SPEND, post(drift::spend))
        .route(route::CHAT_STATUS, post(chat::status))
        .route(route::CHAT_PROBE, post(chat::probe))
        .route(route::FLEET, post(fleet::view))
        .route(route::PEEK, post(sessions::peek))
        .route(route::RECENT, post(messages::recent))
        .route(route::PEER_NAME, post(peers::name))
        .route(route::PEER_REPEAT, post(peers::repeat))
        .route(route::PEER_ADMIT, post(peers::admit))
        .route(route::PEER_RELEASE, post(peers::release))
        .merge(public::routes(&app))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(app)
}

/// Every command begins with this request, and so works with the settings as they are saved now.
async fn greet(app: Shared) -> Json<DaemonInfo> {
    let settings_error = app.settings_files.refresh(app.sessions.context()).await.err();
    let parent = rustix::process::getppid().map(|pid| pid.as_raw_pid());
    let http = app.public.address().transpose();
    Json(DaemonInfo {
        settings_error,
        store_error: app.sessions.store().check_writable().err(),
        http_error: http.as_ref().err().cloned(),
        http: http.unwrap_or(None),
        supervisor_pid: app.info.supervisor_pid.filter(|pid| Some(*pid) == parent),
        ..app.info.clone()
    })
}

/// It hangs if the store does. A store that fails is not mended by a restart.
async fn health(app: Shared) -> Json<()> {
    let _ = app.sessions.store().next_notice_due();
    Json(())
}

async fn quit(app: Shared) -> Json<()> {
    app.stop.notify_one();
    Json(())
}

async fn reload(app: Shared) -> Reply<()> {
    app.settings_files.reload(app.sessions.context()).await.map(Json)
}

impl App {
    /// Asks again after each commit, until the answer is `done` or `hold` has passed.
    async fn hold<T>(
        &self,
        hold: Duration,
        ask: impl Fn() -> Result<T>,
        done: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let mut commits = self.sessions.store().commits();
        let deadline = tokio::time::Instant::now() + hold.min(LONGEST_HOLD);
        loop {
            let answer = ask()?;
            if done(&answer) || tokio::time::timeout_at(deadline, commits.changed()).await.is_err()
            {
                return Ok(answer);
            }
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.kind {
            ErrorKind::Usage => StatusCode::BAD_REQUEST,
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
