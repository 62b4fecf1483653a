//! The client of the daemon's socket. The client distinguishes a request that was never sent from a
//! request that got no answer, because the daemon may have acted on the second kind.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;

use super::{
    AGENT_HEADER, CallMode, Caller, DaemonInfo, Failure, HANDSHAKE_PATH, HEALTH_PATH, LongRequest,
    Op, QUIT_PATH, launch, version,
};
use crate::config::Home;
use crate::model::{Error, ErrorKind, RequestId, Result};

const HANDSHAKE: Duration = Duration::from_secs(5);
/// Longer than any request should take.
const REQUEST: Duration = Duration::from_secs(60);
/// How many times a request is sent, if the daemon dies before each answer.
const TRIES: usize = 5;

/// Why a request got no answer.
enum NoResponse {
    /// The request was never sent.
    NotListening,
    /// The request was never sent, because this process may not use the socket. Another daemon
    /// would not help.
    Forbidden(io::Error),
    Dropped,
    Timeout,
}

pub struct Client {
    home: Home,
    /// The tmux server to pass to the daemon, if this client has to start one.
    tmux: PathBuf,
    caller: Caller,
    has_shaken_hands: AtomicBool,
    on_first_handshake: Mutex<Option<fn(&DaemonInfo)>>,
}

impl Client {
    pub fn new(home: Home, tmux: &Path) -> Self {
        let greeted = AtomicBool::new(false);
        Self {
            home,
            tmux: tmux.to_owned(),
            caller: Caller::User,
            has_shaken_hands: greeted,
            on_first_handshake: Mutex::default(),
        }
    }

    /// Makes the daemon apply an agent's permissions to this client's requests.
    pub fn for_agent(self) -> Self {
        Self { caller: Caller::Agent(None), ..self }
    }

    /// Calls `report` once, for the first daemon that this client is about to use.
    pub fn on_first_handshake(self, report: fn(&DaemonInfo)) -> Self {
        Self { on_first_handshake: Mutex::new(Some(report)), ..self }
    }

    /// Returns the running daemon, if there is one. Never starts a daemon.
    pub async fn daemon(&self) -> Result<Option<DaemonInfo>> {
        match self
            .exchange(&self.caller, Method::GET, HANDSHAKE_PATH, Bytes::new(), HANDSHAKE)
            .await
        {
            Ok(info) => decode(&info?).map(Some),
            Err(NoResponse::NotListening | NoResponse::Dropped) => Ok(None),
            Err(NoResponse::Forbidden(cause)) => Err(self.forbidden(&cause)),
            Err(NoResponse::Timeout) => {
                Err(self.error_with_log_hint(ErrorKind::Daemon, "the daemon does not answer"))
            }
        }
    }

    /// Returns whether a daemon can read its store and answer within `deadline`.
    pub async fn is_healthy(&self, deadline: Duration) -> bool {
        matches!(
            self.exchange(&self.caller, Method::GET, HEALTH_PATH, Bytes::new(), deadline).await,
            Ok(Ok(_))
        )
    }

    /// Returns a daemon that is at least as new as this program. An older daemon is replaced, which
    /// loses nothing.
    pub async fn ensure_daemon(&self) -> Result<DaemonInfo> {
        let began = Instant::now();
        while began.elapsed() < HANDSHAKE * 2 {
            match self.daemon().await? {
                Some(info) if info.version >= version() => {
                    self.has_shaken_hands.store(true, Ordering::Relaxed);
                    let mut report = self.on_first_handshake.lock();
                    report.take().inspect(|report| report(&info));
                    return Ok(info);
                }
                Some(older) => self.stop(&older).await?,
                None => launch::start(&self.home, &self.tmux).await?,
            }
        }
        Err(self.error_with_log_hint(ErrorKind::Daemon, "the daemon did not start listening"))
    }

    /// Stops a daemon, and waits until it has gone.
    pub async fn stop(&self, daemon: &DaemonInfo) -> Result<()> {
        // The daemon may exit before it has answered.
        let _ = self.exchange(&self.caller, Method::POST, QUIT_PATH, Bytes::new(), HANDSHAKE).await;
        let began = Instant::now();
        while self.daemon().await?.is_some_and(|now| now.pid == daemon.pid) {
            if began.elapsed() > HANDSHAKE {
                return Err(self.error_with_log_hint(ErrorKind::Daemon, "the daemon did not stop"));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// Runs an operation in the daemon, which is started or upgraded first if need be.
    pub async fn call<O: Op>(&self, op: &O) -> Result<O::Reply> {
        self.call_as(&self.caller, op).await
    }

    /// Runs an operation for `caller`, instead of for the client's usual caller.
    pub async fn call_as<O: Op>(&self, caller: &Caller, op: &O) -> Result<O::Reply> {
        match O::MODE {
            CallMode::Repeatable => decode(&self.post(caller, O::PATH, encode(op)?, TRIES).await?),
            CallMode::Once => decode(&self.post(caller, O::PATH, encode(op)?, 1).await?),
            CallMode::LongRunning => {
                let body = encode(&LongRequest { token: RequestId::generate(), request: op })?;
                loop {
                    if let Some(reply) =
                        decode(&self.post(caller, O::PATH, body.clone(), TRIES).await?)?
                    {
                        return Ok(reply);
                    }
                }
            }
        }
    }

    /// Posts a request at most `tries` times. The error is `Unconfirmed` if the daemon may have
    /// acted on it.
    async fn post(&self, caller: &Caller, path: &str, body: Bytes, tries: usize) -> Result<Bytes> {
        let mut made = 0;
        for _ in 0..TRIES {
            if !self.has_shaken_hands.load(Ordering::Relaxed) {
                self.ensure_daemon().await.map_err(|error| match made {
                    0 => error,
                    _ => Error { kind: ErrorKind::Unconfirmed, ..error },
                })?;
            }
            match self.exchange(caller, Method::POST, path, body.clone(), REQUEST).await {
                Ok(answer) => return answer,
                // The request was not sent. If the socket is forbidden, the next try's handshake
                // returns that error.
                Err(NoResponse::NotListening | NoResponse::Forbidden(_)) => {}
                Err(NoResponse::Dropped) => made += 1,
                Err(NoResponse::Timeout) => made = tries,
            }
            self.has_shaken_hands.store(false, Ordering::Relaxed);
            if made >= tries {
                break;
            }
        }
        let kind = if made > 0 { ErrorKind::Unconfirmed } else { ErrorKind::Daemon };
        Err(self.error_with_log_hint(kind, "the daemon did not answer"))
    }

    async fn exchange(
        &self,
        caller: &Caller,
        method: Method,
        path: &str,
        body: Bytes,
        deadline: Duration,
    ) -> Result<Result<Bytes>, NoResponse> {
        let talk = async {
            let stream =
                UnixStream::connect(self.home.socket()).await.map_err(|error| {
                    match error.kind() {
                        io::ErrorKind::PermissionDenied => NoResponse::Forbidden(error),
                        _ => NoResponse::NotListening,
                    }
                })?;
            let mut request = Request::builder();
            if let Caller::Agent(session) = caller {
                request = request
                    .header(AGENT_HEADER, session.map(|id| id.0.to_string()).unwrap_or_default());
            }
            let request = request
                .method(method)
                .uri(path)
                .header("host", "ackmux")
                .header("content-type", "application/json")
                .body(Full::new(body))
                .expect("the paths are valid");
            send(stream, request).await.map_err(|_| NoResponse::Dropped)
        };
        let (success, body) =
            tokio::time::timeout(deadline, talk).await.map_err(|_| NoResponse::Timeout)??;
        Ok(match success {
            true => Ok(body),
            false => decode(&body).and_then(|Failure { error }| Err(error)),
        })
    }

    fn forbidden(&self, cause: &io::Error) -> Error {
        let socket = self.home.socket().display();
        ErrorKind::Daemon
            .because(format!(
                "this command may not connect to the daemon's socket {socket}: {cause}"
            ))
            .with_sandbox_hint(cause)
    }

    fn error_with_log_hint(&self, kind: ErrorKind, what: &str) -> Error {
        let log = self.home.log_file();
        kind.because(what).hint(format!("see {}", log.display())).hint(Error::DOCTOR_HINT)
    }
}

fn encode(request: &impl Serialize) -> Result<Bytes> {
    serde_json::to_vec(request)
        .map(Bytes::from)
        .map_err(|error| ErrorKind::Usage.because(error.to_string()))
}

fn decode<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    serde_json::from_slice(reply).map_err(|_| {
        ErrorKind::Unconfirmed
            .because("the daemon's answer is not one that this ackmux understands")
            .hint("`ackmux daemon status` shows its version; use the newer ackmux")
    })
}

async fn send(stream: UnixStream, request: Request<Full<Bytes>>) -> hyper::Result<(bool, Bytes)> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let response = sender.send_request(request).await?;
    Ok((response.status().is_success(), response.collect().await?.to_bytes()))
}
