//! The HTTP client for all outside services.

use std::time::Duration;

use reqwest::{Client, redirect};
use url::Url;

use crate::config::is_local;
use crate::model::{Error, ErrorKind, Result};

/// It must come before any use of TLS.
pub fn choose_cryptography() {
    // It fails only if that has been done before.
    #[expect(
        deprecated,
        reason = "aws-lc adds a post-quantum key exchange, but minutes to each build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn client(service: &Url, timeout: Duration) -> Result<Client> {
    choose_cryptography();
    let builder = Client::builder().user_agent(concat!("ackmux/", env!("CARGO_PKG_VERSION")));
    // A redirected write would become a read, and pass for done; and a key would go along.
    let builder = builder.redirect(redirect::Policy::none()).timeout(timeout);
    let builder = if is_local(service) { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| unreachable(service, error))
}

/// It leaves out the request's URL, which may hold a token.
pub fn unreachable(service: &Url, error: reqwest::Error) -> Error {
    let kind = if error.is_timeout() { ErrorKind::Timeout } else { ErrorKind::Service };
    let (cause, origin) =
        (anyhow::Error::from(error.without_url()), service.origin().ascii_serialization());
    kind.because(format!("cannot reach {origin}: {}", cause.root_cause()))
}
