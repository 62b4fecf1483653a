//! Decides whether a request on TCP is accepted, and who its caller is.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use url::Url;

use super::devices::PAIRING_PATH;
use super::refusal;
use super::tokens::Tokens;
use crate::api::Caller;
use crate::http::page;
use crate::model::Result;
use crate::service::Service;

/// What a request on TCP is checked against.
pub struct Access {
    pub service: Arc<Service>,
    /// The address on which the daemon listens.
    pub own_ip: IpAddr,
    /// The `hosts` under `[http]`.
    pub hosts: Vec<String>,
    /// `None` without an `[http]` table.
    pub tokens: Option<Tokens>,
}

impl Access {
    /// Returns whether a `Host` header names this machine. This check stops DNS rebinding: a web
    /// page can make its own domain resolve to this machine, but its requests still have that
    /// domain as their `Host`.
    fn is_own_host(&self, header: &str, proxy: Option<&Url>) -> bool {
        let Ok(authority) = header.parse::<Authority>() else {
            return false;
        };
        let host = authority.host();
        let is_own = |address: IpAddr| address.is_loopback() || address == self.own_ip;
        let names = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        host.trim_matches(['[', ']']).parse().is_ok_and(is_own)
            || names
                .chain(proxy.and_then(Url::host_str))
                .any(|name| name.eq_ignore_ascii_case(host))
    }

    /// Returns whether an `Origin` header is the page's own. That is the address given with `--url`,
    /// or else one of this machine's names with the very port to which the request was sent.
    fn is_own_origin(&self, origin: &str, host: &str, proxy: Option<&Url>) -> bool {
        let authority = origin.split_once("://").map_or("", |(_, authority)| authority);
        proxy.is_some_and(|url| url.origin().ascii_serialization() == origin)
            || (authority.eq_ignore_ascii_case(host) && self.is_own_host(authority, None))
    }

    /// Returns why a request is refused whatever its token is.
    fn fault_of_headers(&self, headers: &HeaderMap) -> Option<&'static str> {
        let proxy = self.service.web.address.borrow().as_ref().and_then(|page| page.url.clone());
        let host = header(headers, "host").unwrap_or_default();
        if !self.is_own_host(host, proxy.as_ref()) {
            return Some(
                "the Host header names neither this machine nor one of the `hosts` under [http], nor the host given to `ackmux web --url`",
            );
        }
        let is_foreign = |origin: &str| !self.is_own_origin(origin, host, proxy.as_ref());
        header(headers, "origin")
            .is_some_and(is_foreign)
            .then_some("requests from a web page are refused, except from the address given to `ackmux web --url`")
    }

    fn caller(&self, bearer: &str) -> Result<Option<Caller>> {
        match self.tokens.as_ref().and_then(|tokens| tokens.caller(bearer)) {
            Some(caller) => Ok(Some(caller)),
            None => Ok(self.service.device_with_key(bearer)?.map(Caller::Device)),
        }
    }

    /// The page's own files hold no data, and a browser must load them before it can pair.
    fn needs_no_token(&self, path: &str) -> bool {
        let is_page_on = self.service.web.address.borrow().is_some();
        path == "/healthz" || (is_page_on && (path == PAIRING_PATH || page::has_file(path)))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn bearer(headers: &HeaderMap) -> Option<String> {
    let (scheme, token) = header(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

fn unauthorized() -> Response {
    let refusal = refusal(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong");
    ([("www-authenticate", "Bearer")], refusal).into_response()
}

/// Refuses a request from another site or without a token, and otherwise notes its caller in the
/// request. Cookies are never read, because a browser sends them to every port of a host.
pub async fn authenticate(
    access: State<Arc<Access>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    if let Some(fault) = access.fault_of_headers(request.headers()) {
        return Ok(refusal(StatusCode::FORBIDDEN, fault));
    }
    let key = bearer(request.headers()).unwrap_or_default();
    let caller = if key.is_empty() { None } else { access.caller(&key)? };
    let is_device = matches!(caller, Some(Caller::Device(_)));
    match caller {
        Some(caller) => _ = request.extensions_mut().insert(caller),
        None if access.needs_no_token(request.uri().path()) => {}
        None => return Ok(unauthorized()),
    }
    Ok(match is_device && request.method() == Method::GET {
        true => run_until_revoked(Arc::clone(&access), key, request, next).await,
        false => next.run(request).await,
    })
}

/// Ends a device's waiting request or event stream as soon as its key no longer works.
async fn run_until_revoked(
    access: Arc<Access>,
    key: String,
    request: Request,
    next: Next,
) -> Response {
    let response = tokio::select! {
        response = next.run(request) => response,
        () = access.service.until_key_is_refused(&key) => {
            return access.caller(&key).map(|_| unauthorized()).into_response();
        }
    };
    if response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != "text/event-stream") {
        return response;
    }
    let refused = async move { access.service.until_key_is_refused(&key).await };
    response.map(|body| Body::from_stream(body.into_data_stream().take_until(refused)))
}
