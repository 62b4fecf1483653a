//! The routes under `/v1` on TCP, where any program or web page on the machine could knock.

use std::io::Write;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::http::uri::Authority;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use super::{lock, refusal};
use crate::config::{Config, HttpSettings, required_secret, secret};
use crate::http::{App, MAX_BODY};
use crate::listener::{Clients, HttpServer};
use crate::model::{Error, ErrorKind, Result, digest};
use crate::runtime::run_while_configured;

const SHORTEST_TOKEN: usize = 16;
const AGAIN: Duration = Duration::from_secs(2);

struct Guard {
    settings: HttpSettings,
    token: SecretString,
}

/// Listens while the settings ask for it. A reload that changes them, or finds another token, ends
/// every connection.
pub async fn serve(app: Arc<App>) {
    let pick = |config: &Config| {
        let token = config.http.as_ref().and_then(|settings| token(&app, settings).ok());
        (config.http.clone(), token.map(|token| digest(token.expose_secret(), 32)))
    };
    let run = |(settings, _token_digest)| keep_listening(&app, settings);
    run_while_configured(app.sessions.context(), pick, run).await;
}

async fn keep_listening(app: &Arc<App>, settings: Option<HttpSettings>) {
    *lock(&app.public.address) = None;
    let Some(settings) = settings else { return };
    loop {
        let error = listen(app, &settings).await;
        *lock(&app.public.address) = Some(Err(error));
        tokio::time::sleep(AGAIN).await;
    }
}

/// The one that the settings name, or else one that is made once.
fn token(app: &App, settings: &HttpSettings) -> Result<SecretString> {
    let file = settings.token_file.clone().unwrap_or_else(|| app.home.token_file());
    if let Some(variable) = &settings.token_env {
        return required_secret(variable, settings.token_file.as_deref());
    } else if settings.token_file.is_none() && !file.exists() {
        let make = || -> std::io::Result<()> {
            let (mut bytes, mut new) =
                ([0; 32], tempfile::NamedTempFile::new_in(app.home.state_dir())?);
            getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
            writeln!(new, "{}", hex::encode(bytes))?;
            new.as_file().sync_all()?;
            new.persist(&file).map(drop).map_err(|error| error.error)
        };
        make().map_err(|error| {
            ErrorKind::Config.because(format!("cannot write {}: {error}", file.display()))
        })?;
    }
    Ok(secret(None, Some(&file))?.expect("a file gives a secret or an error"))
}

async fn listen(app: &Arc<App>, settings: &HttpSettings) -> Error {
    let token = match token(app, settings) {
        Ok(token) if token.expose_secret().len() >= SHORTEST_TOKEN => token,
        Ok(_) => {
            return ErrorKind::Config.because(format!(
                "the token under [http] is shorter than {SHORTEST_TOKEN} characters"
            ));
        }
        Err(error) => return error,
    };
    let listener = match TcpListener::bind(settings.listen).await {
        Ok(listener) => listener,
        Err(error) => {
            return ErrorKind::Config
                .because(format!("cannot listen on {}: {error}", settings.listen));
        }
    };
    *lock(&app.public.address) = listener.local_addr().ok().map(Ok);
    let guard = from_fn_with_state(Arc::new(Guard { settings: settings.clone(), token }), admit);
    let router = super::routes(app)
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(guard)
        .with_state(Arc::clone(app));
    match HttpServer::new(router, Clients::Anyone).serve(listener).await {}
}

impl Guard {
    fn refusal(&self, request: &Request) -> Option<Response> {
        let header =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = header("host").unwrap_or_default();
        let foreign = |origin: &str| {
            origin
                .split_once("://")
                .is_none_or(|(_, authority)| !authority.eq_ignore_ascii_case(host))
        };
        let given = header("authorization").and_then(|value| value.split_once(' '));
        let known = given.is_some_and(|(scheme, token)| {
            let equal = token.trim().as_bytes().ct_eq(self.token.expose_secret().as_bytes());
            scheme.eq_ignore_ascii_case("bearer") && equal.into()
        });
        Some(if !host.parse::<Authority>().is_ok_and(|authority| self.is_ours(authority.host())) {
            refusal(
                StatusCode::FORBIDDEN,
                "that Host is not this machine's, nor among `hosts` under [http]",
            )
        } else if header("origin").is_some_and(foreign) {
            refusal(StatusCode::FORBIDDEN, "requests from a web page are refused")
        } else if !known && request.uri().path() != "/healthz" {
            let refusal = refusal(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong");
            ([("www-authenticate", "Bearer")], refusal).into_response()
        } else {
            return None;
        })
    }

    /// A page on the web can point a name of its own at this machine, but cannot take one of these.
    fn is_ours(&self, host: &str) -> bool {
        let own = |address: IpAddr| address.is_loopback() || address == self.settings.listen.ip();
        host.trim_matches(['[', ']']).parse().is_ok_and(own)
            || self
                .settings
                .hosts
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .any(|known| known.eq_ignore_ascii_case(host))
    }
}

async fn admit(guard: State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match guard.refusal(&request) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}
