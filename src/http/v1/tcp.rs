//! Serving `/v1` and the web page on TCP, where any program or web page on the machine can connect.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn_with_state, map_response};
use tokio::net::TcpListener;
use tower_http::compression::{CompressionLayer, CompressionLevel};

use super::access::{Access, authenticate};
use super::tokens::Tokens;
use crate::config::{Config, HttpSettings};
use crate::http::{App, MAX_BODY, page};
use crate::listener::{Clients, HttpServer};
use crate::model::{Error, ErrorKind};
use crate::runtime::run_while_configured;

/// The pause before another try at listening.
const RETRY: Duration = Duration::from_secs(2);

/// Listens while the settings or `ackmux web` ask for it. A reload that changes the settings or a
/// token ends every connection.
pub async fn serve(app: Arc<App>) {
    let pick = |config: &Config| {
        let tokens = config
            .http
            .as_ref()
            .and_then(|settings| Tokens::load(&app.service.home, settings).ok());
        (config.http.clone(), tokens.map(|tokens| tokens.fingerprint()))
    };
    let run = |(settings, _fingerprint)| serve_with(&app, settings);
    run_while_configured(&app.service.context, pick, run).await;
}

/// Without an `[http]` table, the listener follows the web page's address, and takes no token.
async fn serve_with(app: &Arc<App>, settings: Option<HttpSettings>) {
    let web = &app.service.web;
    web.listening.send_replace(None);
    if let Some(settings) = &settings {
        return keep_listening(app, settings.listen, Some(settings)).await;
    }
    let mut addresses = web.address.subscribe();
    loop {
        let listen = addresses.borrow_and_update().as_ref().map(|address| address.listen);
        let changed = addresses.wait_for(|new| new.as_ref().map(|new| new.listen) != listen);
        let changed = async { drop(changed.await) };
        match listen {
            Some(listen) => tokio::select! {
                () = keep_listening(app, listen, None) => {}
                () = changed => {}
            },
            None => changed.await,
        }
        web.listening.send_replace(None);
    }
}

async fn keep_listening(app: &Arc<App>, address: SocketAddr, settings: Option<&HttpSettings>) {
    loop {
        let error = listen(app, address, settings).await;
        app.service.web.listening.send_replace(Some(Err(error)));
        tokio::time::sleep(RETRY).await;
    }
}

/// Returns only if it cannot listen.
async fn listen(app: &Arc<App>, address: SocketAddr, settings: Option<&HttpSettings>) -> Error {
    let service = Arc::clone(&app.service);
    let tokens = match settings.map(|settings| Tokens::load(&service.home, settings)).transpose() {
        Ok(tokens) => tokens,
        Err(error) => return error,
    };
    let listener = match TcpListener::bind(address).await {
        Ok(listener) => listener,
        Err(error) => {
            return ErrorKind::Config.because(format!("cannot listen on {address}: {error}"));
        }
    };
    service.web.listening.send_replace(listener.local_addr().ok().map(Ok));
    let hosts = settings.map(|settings| settings.hosts.clone()).unwrap_or_default();
    let access = Arc::new(Access { service, own_ip: address.ip(), hosts, tokens });
    let router = super::routes(app)
        .merge(page::routes())
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(from_fn_with_state(access, authenticate))
        .layer(map_response(page::add_security_headers))
        .layer(CompressionLayer::new().quality(CompressionLevel::Precise(3)))
        .with_state(Arc::clone(app));
    match HttpServer::new(router, Clients::Anyone).serve(listener).await {}
}
