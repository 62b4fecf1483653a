//! Serving `/v1` on TCP, where any program or web page on the machine can connect.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::http::uri::Authority;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;

use super::refusal;
use super::tokens::Tokens;
use crate::config::{Config, HttpSettings};
use crate::http::{App, MAX_BODY};
use crate::listener::{Clients, HttpServer};
use crate::model::{Error, ErrorKind};
use crate::runtime::run_while_configured;

/// The pause before another try at listening.
const RETRY: Duration = Duration::from_secs(2);

/// Listens while the settings ask for it. A reload that changes the settings or a token ends every
/// connection.
pub async fn serve(app: Arc<App>) {
    let pick = |config: &Config| {
        let tokens = config
            .http
            .as_ref()
            .and_then(|settings| Tokens::load(&app.service.home, settings).ok());
        (config.http.clone(), tokens.map(|tokens| tokens.fingerprint()))
    };
    let run = |(settings, _fingerprint)| keep_listening(&app, settings);
    run_while_configured(&app.service.context, pick, run).await;
}

async fn keep_listening(app: &Arc<App>, settings: Option<HttpSettings>) {
    *app.v1.tcp_address.lock() = None;
    let Some(settings) = settings else { return };
    loop {
        let error = listen(app, &settings).await;
        *app.v1.tcp_address.lock() = Some(Err(error));
        tokio::time::sleep(RETRY).await;
    }
}

/// Returns only if it cannot listen.
async fn listen(app: &Arc<App>, settings: &HttpSettings) -> Error {
    let tokens = match Tokens::load(&app.service.home, settings) {
        Ok(tokens) => tokens,
        Err(error) => return error,
    };
    let listener = match TcpListener::bind(settings.listen).await {
        Ok(listener) => listener,
        Err(error) => {
            return ErrorKind::Config
                .because(format!("cannot listen on {}: {error}", settings.listen));
        }
    };
    *app.v1.tcp_address.lock() = listener.local_addr().ok().map(Ok);
    let access = Arc::new(Access { settings: settings.clone(), tokens });
    let router = super::routes(app)
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(from_fn_with_state(access, authenticate))
        .with_state(Arc::clone(app));
    match HttpServer::new(router, Clients::Anyone).serve(listener).await {}
}

/// What a request on TCP is checked against.
struct Access {
    settings: HttpSettings,
    tokens: Tokens,
}

impl Access {
    /// Returns whether a `Host` header names this machine. This check stops DNS rebinding: a web
    /// page can make its own domain resolve to this machine, but its requests still have that
    /// domain as their `Host`.
    fn is_own_host(&self, header: &str) -> bool {
        let Ok(authority) = header.parse::<Authority>() else {
            return false;
        };
        let host = authority.host();
        let is_own =
            |address: IpAddr| address.is_loopback() || address == self.settings.listen.ip();
        let mut names = self.settings.hosts.iter().map(String::as_str).chain(["localhost"]);
        host.trim_matches(['[', ']']).parse().is_ok_and(is_own)
            || names.any(|name| name.eq_ignore_ascii_case(host))
    }
}

/// Refuses a request from a web page or without a token, and otherwise notes its caller in the
/// request.
async fn authenticate(access: State<Arc<Access>>, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header("host").unwrap_or_default();
    let is_foreign = |origin: &str| {
        origin.split_once("://").is_none_or(|(_, authority)| !authority.eq_ignore_ascii_case(host))
    };
    if !access.is_own_host(host) {
        return refusal(
            StatusCode::FORBIDDEN,
            "the Host header names neither this machine nor one of the `hosts` under [http]",
        );
    } else if header("origin").is_some_and(is_foreign) {
        return refusal(StatusCode::FORBIDDEN, "requests from a web page are refused");
    }
    let bearer = header("authorization").and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    match bearer.and_then(|(_, token)| access.tokens.caller(token.trim())) {
        Some(caller) => _ = request.extensions_mut().insert(caller),
        None if request.uri().path() == "/healthz" => {}
        None => {
            let refusal = refusal(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong");
            return ([("www-authenticate", "Bearer")], refusal).into_response();
        }
    }
    next.run(request).await
}
