//! A reverse proxy between ackmux and a server. It logs each request, and fails on request in the ways
//! that networks and real proxies do.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::http::{self, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::sync::{Notify, RwLock};

#[derive(Clone, Copy, PartialEq)]
pub enum HttpFault {
    /// That status, with JSON that repeats the request's token.
    Status(u16),
    /// That status, with a web page.
    Html(u16),
    /// That status, with `Retry-After` in seconds.
    SlowDown(u16, u64),
    /// The request has no effect, and no answer.
    Hang,
    /// The request has its effect, and no answer.
    HangAfter,
    /// The request reaches the server only when `Proxy::release` is called.
    Held,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub url: String,
    /// 0 if the request got no answer.
    pub status: u16,
    pub at: Instant,
}

impl Request {
    /// Whether this asks for the first page of the issues that have changed.
    pub fn begins_poll(&self) -> bool {
        let (path, query) = self.url.split_once('?').unwrap_or_default();
        path.ends_with("/issues")
            && (query.contains("since=") || query.contains("updated_after="))
            && !query.split('&').any(|pair| pair.starts_with("page="))
    }
}

#[derive(Default)]
struct State {
    /// The server's host and port.
    upstream: String,
    /// Each happens once, to the next request with this method and with this text in its path.
    faults: Vec<(&'static str, &'static str, HttpFault)>,
    adds_fields: bool,
    released: Arc<Notify>,
    log: Vec<Request>,
}

pub struct Proxy {
    /// Its host and port.
    pub address: String,
    state: Arc<Mutex<State>>,
    gate: Arc<RwLock<()>>,
    _runtime: tokio::runtime::Runtime,
}

impl Default for Proxy {
    fn default() -> Self {
        let (state, gate) = (Arc::<Mutex<State>>::default(), Arc::<RwLock<()>>::default());
        let shared = (Arc::clone(&state), Arc::clone(&gate));
        let router =
            Router::new().fallback(async move |request: http::Request<Body>| {
                match relay(&shared.0, &shared.1, request).await {
                    Some(response) => response.map(Body::from),
                    None => std::future::pending().await,
                }
            });
        let (runtime, address) = crate::serve_on_loopback(router);
        Self { address, state, gate, _runtime: runtime }
    }
}

impl Proxy {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn forward_to(&self, url: &str) {
        self.state().upstream = url::Url::parse(url).unwrap().authority().to_owned();
    }

    pub(super) fn upstream(&self) -> String {
        self.state().upstream.clone()
    }

    pub fn log(&self) -> Vec<Request> {
        self.state().log.clone()
    }

    /// Makes the next request fail that has this method, and this text in its path.
    pub fn fail(&self, method: &'static str, path: &'static str, fault: HttpFault) {
        self.state().faults.push((method, path, fault));
    }

    pub fn release(&self) {
        self.state().released.notify_one();
    }

    pub fn faults_left(&self) -> usize {
        self.state().faults.len()
    }

    /// Gives every object in the server's answers a further field, as a later release might.
    pub fn add_unknown_fields(&self) {
        self.state().adds_fields = true;
    }

    /// Holds back ackmux's requests while `work` runs, so that ackmux sees all of its changes or none.
    pub fn at_once<T>(&self, work: impl FnOnce() -> T) -> T {
        let _gate = self.gate.blocking_write();
        work()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            for Request { method, url, status, .. } in &log[log.len().saturating_sub(40)..] {
                eprintln!("--- {status} {method} {url}");
            }
        }
    }
}

/// Makes one request to the server at `address`. Returns `None` if that server cannot be reached.
pub async fn fetch(address: &str, request: http::Request<Body>) -> Option<Response<Bytes>> {
    let stream = tokio::net::TcpStream::connect(address).await.ok()?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.ok()?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await.ok()?.into_parts();
    Some(Response::from_parts(head, to_bytes(Body::new(body), usize::MAX).await.ok()?))
}

async fn relay(
    state: &Mutex<State>,
    gate: &RwLock<()>,
    request: http::Request<Body>,
) -> Option<Response<Bytes>> {
    let (method, url) = (request.method().to_string(), request.uri().to_string());
    let (upstream, fault, adds_fields, released) = {
        let state = &mut *state.lock().unwrap();
        let is_due =
            |(on, path, _): &(&str, &str, _)| *on == method && request.uri().path().contains(path);
        let fault = state.faults.iter().position(is_due).map(|at| state.faults.remove(at).2);
        (state.upstream.clone(), fault, state.adds_fields, Arc::clone(&state.released))
    };
    if fault == Some(HttpFault::Held) {
        released.notified().await;
    }
    let _gate = gate.read().await;
    let answer =
        |status: u16, kind| Response::builder().status(status).header("content-type", kind);
    let page =
        |status| answer(status, "text/html").body("<!DOCTYPE html><h1>Sorry</h1>".into()).unwrap();
    let refusal = |text: String| Bytes::from(json!({"message": text}).to_string());
    let response = match fault {
        Some(HttpFault::Hang) => None,
        Some(HttpFault::HangAfter) => fetch(&upstream, request).await.and(None),
        Some(HttpFault::Html(status)) => Some(page(status)),
        Some(HttpFault::Status(status)) => {
            let text = format!("It has failed for {:?}", request.headers()["authorization"]);
            answer(status, "application/json").body(refusal(text)).ok()
        }
        Some(HttpFault::SlowDown(status, seconds)) => answer(status, "application/json")
            .header("retry-after", seconds)
            .body(refusal("You have exceeded a secondary rate limit".to_owned()))
            .ok(),
        None | Some(HttpFault::Held) => {
            Some(fetch(&upstream, request).await.unwrap_or_else(|| page(502)))
        }
    };
    let status = response.as_ref().map_or(0, |response| response.status().as_u16());
    state.lock().unwrap().log.push(Request { method, url, status, at: Instant::now() });
    let mut response = response?;
    response.headers_mut().remove("transfer-encoding");
    if adds_fields && let Ok(mut body) = serde_json::from_slice(response.body()) {
        add_fields(&mut body);
        response.headers_mut().remove("content-length");
        *response.body_mut() = body.to_string().into();
    }
    Some(response)
}

fn add_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_fields),
        Value::Object(fields) => {
            fields.values_mut().for_each(add_fields);
            fields.insert("from_a_later_release".to_owned(), json!([{"id": null}]));
        }
        _ => {}
    }
}
