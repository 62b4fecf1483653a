//! The HTTP client for all outside services.

use std::time::Duration;

use reqwest::{Client, redirect};
use url::Url;

use crate::config::is_local;
use crate::model::{Error, ErrorKind, Result};

/// Installs the cryptography provider for rustls. Call this before any use of TLS.
pub fn install_tls_provider() {
    // The call fails only if a provider is already installed.
    #[expect(
        deprecated,
        reason = "aws-lc adds a post-quantum key exchange, but minutes to each build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn client(service: &Url, timeout: Duration) -> Result<Client> {
    install_tls_provider();
    let builder = Client::builder().user_agent(concat!("ackmux/", env!("CARGO_PKG_VERSION")));
    // Follow no redirects. A redirected POST would become a GET and look like a success, and an API
    // key would be sent to the new address.
    let builder = builder.redirect(redirect::Policy::none()).timeout(timeout);
    let builder = if is_local(service) { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| unreachable(service, error))
}

/// Converts a failed request into an error. The error leaves out the request's URL, which may
/// contain a token.
pub fn unreachable(service: &Url, error: reqwest::Error) -> Error {
    let kind = if error.is_timeout() { ErrorKind::Timeout } else { ErrorKind::Service };
    let (cause, origin) =
        (anyhow::Error::from(error.without_url()), service.origin().ascii_serialization());
    kind.because(format!("cannot reach {origin}: {}", cause.root_cause()))
}
