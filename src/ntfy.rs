//! Publishes one push to an ntfy server.

use std::time::Duration;

use reqwest::StatusCode;
use secrecy::ExposeSecret;
use serde_json::json;
use url::Url;

use crate::config::{NtfySettings, required_secret, secret};
use crate::http_client;
use crate::model::text::printable;
use crate::model::{ErrorKind, Result};

const TIMEOUT: Duration = Duration::from_secs(10);
/// An ntfy server turns a message of more than 4,096 bytes into an attached file, or refuses it.
const MAX_MESSAGE_BYTES: usize = 2_000;
const DEFAULT_PRIORITY: u8 = 3;
const HIGH_PRIORITY: u8 = 4;

pub struct Push {
    pub title: String,
    pub message: String,
    /// What a tap on the push opens.
    pub link: Option<Url>,
    pub is_urgent: bool,
}

pub async fn publish(settings: &NtfySettings, push: &Push) -> Result<()> {
    let mut message = printable(&push.message).into_owned();
    if message.len() > MAX_MESSAGE_BYTES {
        message.replace_range(message.floor_char_boundary(MAX_MESSAGE_BYTES).., "…");
    }
    // The push goes as JSON, so that no text of an agent's becomes part of a header.
    let body = json!({
        "topic": settings.topic,
        "title": printable(&push.title),
        "message": message,
        "click": push.link,
        "priority": if push.is_urgent { HIGH_PRIORITY } else { DEFAULT_PRIORITY },
    });
    let (server, file) = (&settings.server, settings.token_file.as_deref());
    let token = match &settings.token_env {
        Some(variable) => Some(required_secret(variable, file)?),
        None => secret(None, file)?,
    };
    let mut request = http_client::client(server, TIMEOUT)?.post(server.clone()).json(&body);
    if let Some(token) = token {
        request = request.bearer_auth(token.expose_secret());
    }
    let response = request.send().await.map_err(|error| http_client::unreachable(server, error))?;
    let (status, origin) = (response.status(), server.origin().ascii_serialization());
    // The server's own words are left out, because they could quote the topic.
    let refusal = ErrorKind::Service.because(format!("{origin} has refused the push: {status}"));
    match status {
        _ if status.is_success() => Ok(()),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(refusal.hint(
            "set `token_file` or `token_env` under [ntfy] to a token that may write to the topic",
        )),
        _ => Err(refusal),
    }
}
