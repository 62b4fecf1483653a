//! Requests to GitHub. Each account makes one read and one write at a time, and no request while
//! GitHub has asked for a pause.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use parking_lot::{Mutex, MutexGuard};
use reqwest::header::{ACCEPT, DATE, ETAG, HeaderMap, IF_NONE_MATCH, LINK, RETRY_AFTER};
use reqwest::{Client, Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use url::Url;

use super::token;
use crate::config::GithubSettings;
use crate::http_client;
use crate::model::{Error, ErrorKind, Quota, Result};

/// The pause that GitHub asks for when a rate limit names no time.
const DEFAULT_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(65);

/// The request locks and the rate limit that all repositories of one account share.
#[derive(Default)]
pub struct RateLimiter {
    reading: tokio::sync::Mutex<()>,
    /// When the last write ended.
    writing: tokio::sync::Mutex<Option<Instant>>,
    rate_state: Mutex<RateState>,
}

#[derive(Default)]
struct RateState {
    quota: Option<Quota>,
    paused_until: Option<Instant>,
}

pub struct Api {
    pub settings: GithubSettings,
    limiter: Arc<RateLimiter>,
    client: OnceCell<Client>,
    token: tokio::sync::Mutex<Option<SecretString>>,
}

pub struct Page<T> {
    /// `None` if the page has not changed since the ETag that was sent.
    pub body: Option<T>,
    pub etag: Option<String>,
    pub next: Option<Url>,
    /// The time of the response, by GitHub's clock.
    pub date: Timestamp,
}

impl Api {
    pub fn new(settings: GithubSettings, limiter: Arc<RateLimiter>) -> Self {
        Self { settings, limiter, client: OnceCell::new(), token: tokio::sync::Mutex::default() }
    }

    fn rate_state(&self) -> MutexGuard<'_, RateState> {
        self.limiter.rate_state.lock()
    }

    pub fn quota(&self) -> Option<Quota> {
        self.rate_state().quota
    }

    /// A URL under the repository. `path` must be trusted, and may have slashes. Each of `names` is
    /// escaped and becomes one more segment.
    pub fn url(&self, path: &str, names: &[&str]) -> Url {
        let (mut url, repo) = (self.settings.api(), &self.settings.repo);
        let ours = path.split('/').filter(|segment| !segment.is_empty());
        url.path_segments_mut()
            .expect("an http URL has a path")
            .pop_if_empty()
            .extend(["repos", &repo.owner, &repo.name])
            .extend(ours)
            .extend(names);
        url
    }

    pub fn list(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = self.url(path, &[]);
        url.query_pairs_mut().extend_pairs(query).append_pair("per_page", "100");
        url
    }

    pub async fn page<T: DeserializeOwned>(&self, url: Url, etag: Option<&str>) -> Result<Page<T>> {
        let _turn = self.limiter.reading.lock().await;
        self.request(Method::GET, url, etag, None).await
    }

    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        self.page(url, None).await?.body.ok_or_else(unexpected_not_modified)
    }

    /// Like `get`, but returns `None` if the resource does not exist.
    pub async fn find<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        found(self.get(url).await)
    }

    pub async fn all<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        let (mut all, mut next) = (Vec::new(), Some(url));
        while let Some(url) = next {
            let page: Page<Vec<T>> = self.page(url, None).await?;
            all.extend(page.body.ok_or_else(unexpected_not_modified)?);
            next = page.next;
        }
        Ok(all)
    }

    /// Runs a GraphQL query. Returns `None` if the server has no GraphQL API.
    pub async fn query<T: DeserializeOwned>(&self, query: &Value) -> Result<Option<T>> {
        let mut url = self.settings.api();
        let root = url.path().trim_end_matches('/').trim_end_matches("/v3").to_owned();
        url.set_path(&format!("{root}/graphql"));
        let _turn = self.limiter.reading.lock().await;
        Ok(found(self.request(Method::POST, url, None, Some(query)).await)?
            .and_then(|page| page.body))
    }

    pub async fn write(&self, url: Url, body: &Value) -> Result<()> {
        self.create::<Value>(url, body).await.map(drop)
    }

    /// As `write`, but returns what GitHub has created.
    pub async fn create<T: DeserializeOwned>(&self, url: Url, body: &Value) -> Result<T> {
        let mut last = self.limiter.writing.lock().await;
        if let Some(last) = *last {
            tokio::time::sleep_until(last + self.settings.write_gap).await;
        }
        let result = self.request(Method::POST, url, None, Some(body)).await;
        *last = Some(Instant::now());
        result?.body.ok_or_else(unexpected_not_modified)
    }

    /// Removes the token from a text. The token's variable is kept from agents, but an agent may
    /// have found the token in another way.
    pub async fn without_token(&self, text: &str) -> Result<String> {
        Ok(text.replace(self.token().await?.expose_secret(), "…"))
    }

    async fn client(&self) -> Result<&Client> {
        let build = async || http_client::client(&self.settings.api(), self.settings.timeout);
        self.client.get_or_try_init(build).await
    }

    async fn token(&self) -> Result<SecretString> {
        let mut token = self.token.lock().await;
        match &*token {
            Some(token) => Ok(token.clone()),
            None => Ok(token.insert(token::find(&self.settings).await?).clone()),
        }
    }

    async fn request<T: DeserializeOwned>(
        &self,
        method: Method,
        url: Url,
        etag: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Page<T>> {
        let paused_until = self.rate_state().paused_until;
        if let Some(until) = paused_until {
            tokio::time::sleep_until(until).await;
        }
        let (what, token) = (format!("{method} {}", url.path()), self.token().await?);
        let request =
            self.client().await?.request(method, url.clone()).bearer_auth(token.expose_secret());
        let mut request = request
            .header(ACCEPT, "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        if let Some(etag) = etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let bytes = response.bytes().await.map_err(|error| self.unreachable(error))?;
        let date = text(&headers, DATE.as_str())
            .and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        let date = date.unwrap_or_else(Timestamp::now);
        let quota = quota(&headers);
        if text(&headers, "x-ratelimit-resource").is_none_or(|resource| resource == "core") {
            let mut rate_state = self.rate_state();
            rate_state.quota = quota.or(rate_state.quota);
        }
        if !status.is_success() && status != StatusCode::NOT_MODIFIED {
            let message =
                serde_json::from_slice(&bytes).map_or(String::new(), ErrorBody::into_text);
            let message: String =
                message.replace(token.expose_secret(), "…").chars().take(200).collect();
            let pause = pause(status, &headers, &message, date);
            return Err(self
                .error_for_status(
                    status,
                    pause,
                    format!("GitHub answered {what} with {status}: {message}"),
                )
                .await);
        }
        let unparsable = |error: serde_json::Error| {
            let why: String = error.to_string().chars().take(200).collect();
            ErrorKind::Service
                .because(format!("GitHub's answer to {what} is not understood: {why}"))
        };
        let next =
            headers.get_all(LINK).iter().filter_map(|links| next_page(links.to_str().ok()?)).next();
        if next.as_ref().is_some_and(|next| next.origin() != url.origin()) {
            return Err(ErrorKind::Service.because(format!(
                "the next page of {what} is on another host, and ackmux does not send the token there"
            )));
        }
        Ok(Page {
            body: status
                .is_success()
                .then(|| serde_json::from_slice(&bytes))
                .transpose()
                .map_err(unparsable)?,
            etag: text(&headers, ETAG.as_str()).map(str::to_owned),
            next,
            date,
        })
    }

    async fn error_for_status(
        &self,
        status: StatusCode,
        pause: Option<Duration>,
        text: String,
    ) -> Error {
        if let Some(pause) = pause {
            self.rate_state().paused_until = Some(Instant::now() + pause);
            return ErrorKind::Service
                .because(format!("{text}; no request goes out for {}s", pause.as_secs()));
        }
        let rights = "the token needs to read and write issues and pull requests, and to read checks and statuses";
        match status {
            StatusCode::UNAUTHORIZED => {
                // Read the token again for the next request, since it may have been replaced.
                *self.token.lock().await = None;
                ErrorKind::Service.because(text).hint("the token is wrong, or has expired")
            }
            StatusCode::NOT_FOUND | StatusCode::GONE => {
                ErrorKind::NotFound.because(text).hint(format!("check `repo`; {rights}"))
            }
            StatusCode::FORBIDDEN => ErrorKind::Refused.because(text).hint(rights),
            _ if status.is_redirection() => ErrorKind::NotFound
                .because(text)
                .hint("if the repository has moved, set `repo` to its new name"),
            _ => ErrorKind::Service.because(text),
        }
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        http_client::unreachable(&self.settings.api(), error)
    }
}

#[derive(Deserialize)]
struct ErrorBody {
    message: String,
    /// What is wrong with a request that has failed validation. Each is an object or a string.
    #[serde(default)]
    errors: Vec<Value>,
}

impl ErrorBody {
    fn into_text(self) -> String {
        let details =
            self.errors.iter().map(|error| match error["message"].as_str().or(error.as_str()) {
                Some(message) => message.to_owned(),
                None => {
                    format!("{} is {}", error["field"], error["code"].as_str().unwrap_or("wrong"))
                }
            });
        Vec::from_iter([self.message].into_iter().chain(details)).join("; ")
    }
}

fn unexpected_not_modified() -> Error {
    ErrorKind::Service.because("GitHub answered 304 to a request that was not conditional")
}

/// Turns a `NotFound` error into `None`.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn quota(headers: &HeaderMap) -> Option<Quota> {
    let number = |name| text(headers, name)?.parse::<u64>().ok();
    Some(Quota {
        remaining: number("x-ratelimit-remaining")?,
        limit: number("x-ratelimit-limit")?,
        resets_at: Timestamp::from_second(number("x-ratelimit-reset")?.try_into().ok()?).ok()?,
    })
}

/// How long to make no requests, if this response is a rate limit. For a 403, the message is what
/// tells a rate limit from a missing permission.
fn pause(
    status: StatusCode,
    headers: &HeaderMap,
    message: &str,
    now: Timestamp,
) -> Option<Duration> {
    let asked = text(headers, RETRY_AFTER.as_str())
        .and_then(|seconds| seconds.parse().ok())
        .map(Duration::from_secs);
    let limited = status == StatusCode::TOO_MANY_REQUESTS
        || (status == StatusCode::FORBIDDEN && message.contains("rate limit"));
    let spent = quota(headers).filter(|quota| limited && quota.remaining == 0);
    let reset = spent.map(|quota| {
        now.duration_until(quota.resets_at).try_into().unwrap_or(Duration::ZERO)
            + Duration::from_secs(1)
    });
    asked.or(reset).or(limited.then_some(DEFAULT_PAUSE)).map(|pause| pause.min(LONGEST_PAUSE))
}

fn next_page(links: &str) -> Option<Url> {
    let link = links.split('<').find(|link| link.contains("rel=\"next\""))?;
    link.split_once('>')?.0.parse().ok()
}
