//! Calls of Telegram's Bot API. Its URLs contain the token, so no error may include a URL.

use std::time::Duration;

use reqwest::multipart::Form;
use reqwest::{Client, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use crate::config::{TelegramSettings, required_secret};
use crate::http_client;
use crate::model::{ErrorKind, Result};
use crate::runtime::{Retry, SendError, Sent};

pub const LONG_POLL: Duration = Duration::from_secs(25);
/// The kind of the error with which a poll ends if another program has begun to poll.
pub const ANOTHER_POLL: ErrorKind = ErrorKind::Ambiguous;
const TIMEOUT: Duration = Duration::from_secs(35);
const TRANSFER_TIMEOUT: Duration = Duration::from_mins(5);

pub struct Api {
    settings: TelegramSettings,
    client: OnceCell<Client>,
}

#[derive(Deserialize)]
pub struct Bot {
    pub id: i64,
    pub username: String,
    #[serde(default)]
    pub can_read_all_group_messages: bool,
}

#[derive(Default, Deserialize)]
struct Reply {
    ok: bool,
    #[serde(default)]
    result: Value,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u64>,
    migrate_to_chat_id: Option<i64>,
}

impl Api {
    pub fn new(settings: TelegramSettings) -> Self {
        Self { settings, client: OnceCell::new() }
    }

    fn token(&self) -> Result<SecretString> {
        required_secret(&self.settings.token_env, self.settings.token_file.as_deref())
    }

    fn url(&self, before: Option<&str>, path: &str) -> Result<Url> {
        let (mut url, bot) =
            (self.settings.api_url.clone(), format!("bot{}", self.token()?.expose_secret()));
        url.path_segments_mut()
            .expect("an http URL has a path")
            .pop_if_empty()
            .extend(before)
            .push(&bot)
            .extend(path.split('/'));
        Ok(url)
    }

    async fn client(&self) -> Result<&Client> {
        self.client
            .get_or_try_init(async || http_client::client(&self.settings.api_url, TIMEOUT))
            .await
    }

    pub async fn bot(&self) -> Sent<Bot> {
        self.call("getMe", json!({})).await
    }

    pub async fn call<T: DeserializeOwned>(&self, method: &str, mut fields: Value) -> Sent<T> {
        let request = async |fields: &Value| {
            self.exchange(self.client().await?.post(self.url(None, method)?).json(fields)).await
        };
        let mut answer = request(&fields).await?;
        // A group that has become a supergroup has a new id.
        if let Some(chat) =
            answer.1.parameters.migrate_to_chat_id.filter(|_| method == "sendMessage")
        {
            fields["chat_id"] = chat.into();
            fields.as_object_mut().and_then(|fields| fields.remove("reply_parameters"));
            answer = request(&fields).await?;
        }
        let unparsable = |_| {
            ErrorKind::Service
                .because(format!("Telegram's answer to {method} is not understood"))
                .into()
        };
        serde_json::from_value(self.result(method, answer)?).map_err(unparsable)
    }

    pub async fn upload(&self, method: &str, form: Form) -> Sent {
        let request = self
            .client()
            .await?
            .post(self.url(None, method)?)
            .timeout(TRANSFER_TIMEOUT)
            .multipart(form);
        self.result(method, self.exchange(request).await?).map(drop)
    }

    pub async fn file(&self, path: &str) -> Sent<reqwest::Response> {
        let request =
            self.client().await?.get(self.url(Some("file"), path)?).timeout(TRANSFER_TIMEOUT);
        let response = request
            .send()
            .await
            .map_err(|error| http_client::unreachable(&self.settings.api_url, error))?;
        match response.status().as_u16() {
            200 => Ok(response),
            status => Err(self.send_error("the file", status, &Reply::default())),
        }
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<(u16, Reply)> {
        let lost = |error| http_client::unreachable(&self.settings.api_url, error);
        let response = request.send().await.map_err(lost)?;
        let status = response.status().as_u16();
        // Such an answer is from a proxy or a gateway. Its status says nothing about the request,
        // so the request is tried again.
        let reply = serde_json::from_slice(&response.bytes().await.map_err(lost)?)
            .map_err(|_| crate::chat::not_json_error("Telegram", status))?;
        Ok((status, reply))
    }

    fn result(&self, method: &str, (status, reply): (u16, Reply)) -> Sent<Value> {
        if reply.ok { Ok(reply.result) } else { Err(self.send_error(method, status, &reply)) }
    }

    fn send_error(&self, what: &str, status: u16, reply: &Reply) -> SendError {
        let said = self
            .token()
            .map(|token| reply.description.replace(token.expose_secret(), "…"))
            .unwrap_or_default();
        // A webhook gives 409 too, but then no poll gets any message.
        let is_another_poll = status == 409 && said.contains("other getUpdates");
        let kind = if is_another_poll { ANOTHER_POLL } else { ErrorKind::Service };
        let error = kind.because(format!(
            "Telegram answered {what} with {status}: {}",
            &said[..said.floor_char_boundary(200)]
        ));
        let (error, retry) = match (status, reply.parameters.retry_after) {
            (_, Some(seconds)) => (error, Retry::After(Duration::from_secs(seconds))),
            (409, _) => (error.hint("another program polls this bot, or it has a webhook; a bot can have only one listener"), Retry::Soon),
            (401 | 404, _) => (error.hint("the token is wrong, or has been revoked"), Retry::Soon),
            (400 | 403 | 413, _) => (error, Retry::Never),
            _ => (error, Retry::Soon),
        };
        SendError { error, retry }
    }
}
