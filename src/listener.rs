//! Serves HTTP on a socket or a port. Every listener of the daemon has the same deadlines and a cap
//! on its connections, so that silent clients cannot use up the open files that delivery needs.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use futures_util::StreamExt;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, getrlimit};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf, sink};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, Sleep};

/// How long a client may take to send a request's headers, to send its body, and to read more of
/// a reply. The handler's own time does not count.
const DEADLINE: Duration = Duration::from_secs(10);

/// Who can connect. This decides the listener's share of the daemon's open files.
#[derive(Clone, Copy)]
pub enum Clients {
    /// The user's own commands, on the private socket.
    User,
    /// Any program that can reach a port.
    Anyone,
}

impl Clients {
    fn max_connections(self) -> usize {
        let files = getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok());
        let files: usize = files.unwrap_or(usize::MAX);
        match self {
            Self::User => (files / 4).clamp(1, 2048),
            Self::Anyone => (files / 16).clamp(1, 256),
        }
    }
}

/// Dropping the server ends its connections.
pub struct HttpServer {
    router: Router,
    max_connections: usize,
    connections: JoinSet<hyper::Result<()>>,
}

impl HttpServer {
    pub fn new(router: Router, clients: Clients) -> Self {
        let router = router.layer(from_fn(limit_body_time));
        Self { router, max_connections: clients.max_connections(), connections: JoinSet::new() }
    }

    /// Accepts connections for ever. At the cap, a new connection waits in the kernel's queue,
    /// where it uses none of the daemon's open files.
    pub async fn serve(&mut self, mut listener: impl Listener) -> Infallible {
        loop {
            while self.connections.try_join_next().is_some() {}
            if self.connections.len() >= self.max_connections {
                self.connections.join_next().await;
            }
            let stream = WriteDeadline { stream: listener.accept().await.0, stalled: None };
            self.connections.spawn(serve_connection(stream, self.router.clone()));
        }
    }
}

async fn serve_connection(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
) -> hyper::Result<()> {
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(DEADLINE);
    http.serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router)).await?;
    // The rest of a refused body is read and dropped. Closing with unread input would reset the
    // connection, and a client that is still sending would never see the refusal.
    let _ = tokio::time::timeout(DEADLINE, tokio::io::copy(&mut stream, &mut sink())).await;
    Ok(())
}

/// Answers 408 if the handler is still waiting for the request's body at the deadline.
async fn limit_body_time(request: Request, next: Next) -> Response {
    let (deadline, late) = (Instant::now() + DEADLINE, Arc::new(Notify::new()));
    let request = request.map(|body| {
        let state = (body.into_data_stream(), Arc::clone(&late));
        let chunks = futures_util::stream::unfold(state, move |(mut chunks, late)| async move {
            let Ok(chunk) = tokio::time::timeout_at(deadline, chunks.next()).await else {
                late.notify_one();
                return std::future::pending().await;
            };
            Some((chunk?, (chunks, late)))
        });
        Body::from_stream(chunks.fuse())
    });
    tokio::select! {
        response = next.run(request) => response,
        () = late.notified() => {
            let error = crate::model::ErrorKind::Limit.because("the request's body came too slowly");
            let body = axum::Json(serde_json::json!({"error": error}));
            (StatusCode::REQUEST_TIMEOUT, [("connection", "close")], body).into_response()
        }
    }
}

/// A connection whose write fails once the client has read nothing for `DEADLINE`.
struct WriteDeadline<S> {
    stream: S,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WriteDeadline<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(cx, bytes) {
            self.stalled = None;
            return Poll::Ready(written);
        }
        let timer = self.stalled.get_or_insert_with(|| Box::pin(tokio::time::sleep(DEADLINE)));
        ready!(timer.as_mut().poll(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for WriteDeadline<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}
