//! Calls of Slack's Web API.

use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::string_of;
use crate::config::{SlackSettings, required_secret};
use crate::http_client;
use crate::model::{ErrorKind, Result};
use crate::runtime::{Retry, SendError, Sent};

const TIMEOUT: Duration = Duration::from_secs(30);
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(5);
/// The error codes that may go away with time. Those in `TOKEN_ERRORS` are retried too, because the
/// token may be replaced.
const TRANSIENT_ERRORS: [&str; 5] =
    ["internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited"];
const TOKEN_ERRORS: [&str; 6] = [
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
];
/// The error codes for a channel or thread that the bot can no longer read.
const GONE_ERRORS: [&str; 3] = ["channel_not_found", "thread_not_found", "not_in_channel"];

pub struct Api {
    settings: SlackSettings,
    client: OnceCell<Client>,
}

impl Api {
    pub fn new(settings: SlackSettings) -> Self {
        Self { settings, client: OnceCell::new() }
    }

    pub async fn client(&self) -> Result<&Client> {
        self.client
            .get_or_try_init(async || http_client::client(&self.settings.api_url, TIMEOUT))
            .await
    }

    fn bot_token(&self) -> Result<SecretString> {
        required_secret(&self.settings.bot_token_env, self.settings.bot_token_file.as_deref())
    }

    pub async fn call(&self, method: &str, fields: Value) -> Sent<Value> {
        self.call_as(&self.bot_token()?, method, fields).await
    }

    /// Asks for a WebSocket URL. The URL holds a secret ticket, and works for one connection.
    pub async fn socket_url(&self) -> Sent<Url> {
        let token =
            required_secret(&self.settings.app_token_env, self.settings.app_token_file.as_deref())?;
        let url =
            string_of(&self.call_as(&token, "apps.connections.open", json!({})).await?["url"]);
        self.slack_url(&url.replacen("ws", "http", 1))
    }

    async fn call_as(&self, token: &SecretString, method: &str, fields: Value) -> Sent<Value> {
        let mut url = self.settings.api_url.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().push(method);
        // The fields go as a form, because not every method accepts JSON.
        let given = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let form: Vec<_> = given
            .map(|(name, value)| {
                (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            })
            .collect();
        let response = self
            .send(
                method,
                self.client().await?.post(url).bearer_auth(token.expose_secret()).form(&form),
            )
            .await?;
        let status = response.status().as_u16();
        let body = response.bytes().await;
        let body = body.map_err(|error| http_client::unreachable(&self.settings.api_url, error))?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !reply["ok"].is_boolean() {
            return Err(crate::chat::not_json_error("Slack", status).into());
        }
        let code: String = string_of(&reply["error"])
            .chars()
            .take_while(|c| c.is_ascii_lowercase() || *c == '_')
            .take(60)
            .collect();
        let kind = if GONE_ERRORS.contains(&code.as_str()) {
            ErrorKind::NotFound
        } else {
            ErrorKind::Service
        };
        let error = kind.because(format!("Slack answered {method} with {code}"));
        match code.as_str() {
            _ if reply["ok"] == true => Ok(reply),
            "already_reacted" => Ok(reply),
            code if TRANSIENT_ERRORS.contains(&code) => Err(error.into()),
            code if TOKEN_ERRORS.contains(&code) => Err(error.hint("the app token begins with xapp-, and the bot token with xoxb-; one is wrong, or has been revoked").into()),
            "missing_scope" => Err(SendError { error: error.hint("`ackmux slack manifest` has the scopes that the app needs"), retry: Retry::Never }),
            _ => Err(SendError { error, retry: Retry::Never }),
        }
    }

    /// Parses a URL that Slack has given, and refuses any host but Slack's, so that no token is
    /// sent elsewhere.
    fn slack_url(&self, url: &str) -> Sent<Url> {
        let is_slack = |url: &Url| {
            url.scheme() == "https"
                && url.domain().is_some_and(|host| {
                    host.ends_with(".slack.com") || host.ends_with(".slack-gov.com")
                })
        };
        let url = Url::parse(url)
            .ok()
            .filter(|url| is_slack(url) || url.origin() == self.settings.api_url.origin());
        url.ok_or_else(|| SendError {
            error: ErrorKind::Refused
                .because("the address is not one of Slack's, so it is not fetched"),
            retry: Retry::Never,
        })
    }

    pub async fn put(&self, url: &str, text: &str) -> Sent {
        self.send(
            "the upload",
            self.client()
                .await?
                .post(self.slack_url(url)?)
                .timeout(TRANSFER_TIMEOUT)
                .body(text.to_owned()),
        )
        .await
        .map(drop)
    }

    pub async fn file(&self, url: &str) -> Sent<Response> {
        let request = self.client().await?.get(self.slack_url(url)?).timeout(TRANSFER_TIMEOUT);
        let request = request.bearer_auth(self.bot_token()?.expose_secret());
        self.send_with("the file", request, Retry::Never).await
    }

    pub async fn send(&self, what: &str, request: RequestBuilder) -> Sent<Response> {
        self.send_with(what, request, Retry::Soon).await
    }

    /// `if_refused` applies to a failure that is neither a rate limit nor a server error.
    async fn send_with(
        &self,
        what: &str,
        request: RequestBuilder,
        if_refused: Retry,
    ) -> Sent<Response> {
        let response = request
            .send()
            .await
            .map_err(|error| http_client::unreachable(&self.settings.api_url, error))?;
        let pause = response
            .headers()
            .get("retry-after")
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let retry = match (response.status().as_u16(), pause) {
            (101 | 200, _) => return Ok(response),
            (_, Some(seconds)) => Retry::After(Duration::from_secs(seconds)),
            (429 | 500.., _) => Retry::Soon,
            _ => if_refused,
        };
        Err(SendError {
            error: ErrorKind::Service
                .because(format!("Slack answered {what} with {}", response.status())),
            retry,
        })
    }
}
