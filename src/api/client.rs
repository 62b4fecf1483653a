use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;

use super::{DaemonInfo, Failure, LongRequest, launch, route, version};
use crate::config::Home;
use crate::model::{Error, ErrorKind, RequestId, Result};

const HANDSHAKE: Duration = Duration::from_secs(5);
/// Longer than any request should take.
const REQUEST: Duration = Duration::from_secs(60);
/// How many times a request is made, where the daemon dies before each answer.
const TRIES: usize = 5;

/// Why a request got no answer.
enum NoResponse {
    /// It was never made.
    NotListening,
    /// It was never made, since this process may not use the socket. Another daemon would not help.
    Forbidden(io::Error),
    Dropped,
    Timeout,
}

pub struct Client {
    home: Home,
    /// The tmux server that a daemon which we start should know of.
    tmux: PathBuf,
    greeted: AtomicBool,
    on_first_greeting: Mutex<Option<fn(&DaemonInfo)>>,
}

impl Client {
    pub fn new(home: Home, tmux: &Path) -> Self {
        let greeted = AtomicBool::new(false);
        Self { home, tmux: tmux.to_owned(), greeted, on_first_greeting: Mutex::default() }
    }

    /// Has `report` called once, for the first daemon that this client is about to use.
    pub fn on_first_greeting(self, report: fn(&DaemonInfo)) -> Self {
        Self { on_first_greeting: Mutex::new(Some(report)), ..self }
    }

    /// The running daemon, if there is one. It starts none.
    pub async fn daemon(&self) -> Result<Option<DaemonInfo>> {
        match self.exchange(Method::GET, route::DAEMON, Bytes::new(), HANDSHAKE).await {
            Ok(info) => info.map(Some),
            Err(NoResponse::NotListening | NoResponse::Dropped) => Ok(None),
            Err(NoResponse::Forbidden(cause)) => Err(self.forbidden(&cause)),
            Err(NoResponse::Timeout) => {
                Err(self.trouble(ErrorKind::Daemon, "the daemon does not answer"))
            }
        }
    }

    /// Whether a daemon answers in that time, from its store.
    pub async fn is_healthy(&self, deadline: Duration) -> bool {
        matches!(
            self.exchange::<()>(Method::GET, route::HEALTH, Bytes::new(), deadline).await,
            Ok(Ok(()))
        )
    }

    /// A daemon at least as new as we are: an older one is replaced, which loses nothing.
    pub async fn ensure_daemon(&self) -> Result<DaemonInfo> {
        let began = Instant::now();
        while began.elapsed() < HANDSHAKE * 2 {
            match self.daemon().await? {
                Some(info) if info.version >= version() => {
                    self.greeted.store(true, Ordering::Relaxed);
                    let mut report =
                        self.on_first_greeting.lock().expect("no panic holds this lock");
                    report.take().inspect(|report| report(&info));
                    return Ok(info);
                }
                Some(older) => self.stop(&older).await?,
                None => launch::start(&self.home, &self.tmux).await?,
            }
        }
        Err(self.trouble(ErrorKind::Daemon, "the daemon did not start listening"))
    }

    /// Stops a daemon, and waits until it has gone.
    pub async fn stop(&self, daemon: &DaemonInfo) -> Result<()> {
        // It may well exit before it has answered.
        let _ = self.exchange::<()>(Method::POST, route::QUIT, Bytes::new(), HANDSHAKE).await;
        let began = Instant::now();
        while self.daemon().await?.is_some_and(|now| now.pid == daemon.pid) {
            if began.elapsed() > HANDSHAKE {
                return Err(self.trouble(ErrorKind::Daemon, "the daemon did not stop"));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// A request that is safe to repeat, as it is if the daemon dies before it answers.
    pub async fn call<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.request(route, body, TRIES).await
    }

    /// A request that may take minutes.
    pub async fn errand<T: DeserializeOwned>(
        &self,
        route: &str,
        request: impl Serialize,
    ) -> Result<T> {
        let errand = LongRequest { token: RequestId::generate(), request };
        loop {
            if let Some(answer) = self.call(route, &errand).await? {
                return Ok(answer);
            }
        }
    }

    /// A request that must not be made twice.
    pub async fn call_once<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        self.request(route, body, 1).await
    }

    /// The error is `Unconfirmed` wherever the daemon may have acted on the request.
    async fn request<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &impl Serialize,
        tries: usize,
    ) -> Result<T> {
        let body = serde_json::to_vec(body)
            .map_err(|error| ErrorKind::Usage.because(error.to_string()))?;
        let body = Bytes::from(body);
        let mut made = 0;
        for _ in 0..TRIES {
            if !self.greeted.load(Ordering::Relaxed) {
                self.ensure_daemon().await.map_err(|error| match made {
                    0 => error,
                    _ => Error { kind: ErrorKind::Unconfirmed, ..error },
                })?;
            }
            match self.exchange(Method::POST, route, body.clone(), REQUEST).await {
                Ok(answer) => return answer,
                // The handshake of the next try reports a socket that is forbidden.
                Err(NoResponse::NotListening | NoResponse::Forbidden(_)) => {}
                Err(NoResponse::Dropped) => made += 1,
                Err(NoResponse::Timeout) => made = tries,
            }
            self.greeted.store(false, Ordering::Relaxed);
            if made >= tries {
                break;
            }
        }
        let kind = if made > 0 { ErrorKind::Unconfirmed } else { ErrorKind::Daemon };
        Err(self.trouble(kind, "the daemon did not answer"))
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Bytes,
        deadline: Duration,
    ) -> Result<Result<T>, NoResponse> {
        let talk = async {
            let stream =
                UnixStream::connect(self.home.socket()).await.map_err(|error| {
                    match error.kind() {
                        io::ErrorKind::PermissionDenied => NoResponse::Forbidden(error),
                        _ => NoResponse::NotListening,
                    }
                })?;
            let request = Request::builder()
                .method(method)
                .uri(route)
                .header("host", "ackmux")
                .header("content-type", "application/json")
                .body(Full::new(body))
                .expect("the routes are valid");
            send(stream, request).await.map_err(|_| NoResponse::Dropped)
        };
        let (success, body) =
            tokio::time::timeout(deadline, talk).await.map_err(|_| NoResponse::Timeout)??;
        let answer = match success {
            true => serde_json::from_slice(&body).map(Ok),
            false => serde_json::from_slice(&body).map(|Failure { error }| Err(error)),
        };
        Ok(answer.unwrap_or_else(|_| {
            Err(ErrorKind::Unconfirmed
                .because("the daemon's answer is not one that this ackmux understands")
                .hint("`ackmux daemon status` shows its version; use the newer ackmux"))
        }))
    }

    fn forbidden(&self, cause: &io::Error) -> Error {
        let socket = self.home.socket().display();
        ErrorKind::Daemon
            .because(format!(
                "this command may not connect to the daemon's socket {socket}: {cause}"
            ))
            .with_sandbox_hint(cause)
    }

    fn trouble(&self, kind: ErrorKind, what: &str) -> Error {
        let log = self.home.log_file();
        kind.because(what).hint(format!("see {}", log.display())).hint(Error::DOCTOR_HINT)
    }
}

async fn send(stream: UnixStream, request: Request<Full<Bytes>>) -> hyper::Result<(bool, Bytes)> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let response = sender.send_request(request).await?;
    Ok((response.status().is_success(), response.collect().await?.to_bytes()))
}
