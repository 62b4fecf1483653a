//! Requests to a tracker's API. Each account makes one read and one write at a time, and no request
//! while the tracker has asked for a pause.

mod log;
mod rate_limit;
mod rename;
mod response;
mod token;

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, IF_NONE_MATCH};
use reqwest::{Client, Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use self::rate_limit::Access;
pub use self::rate_limit::{RateLimiter, WriteBudget};
use self::response::Response;
use crate::config::{Repo, RepoSettings, TrackedRepo};
use crate::http_client;
use crate::model::{Error, ErrorKind, Quota, Result, TrackerKind};

/// The client for one repository.
pub struct Api {
    tracked: TrackedRepo,
    limiter: Arc<RateLimiter>,
    client: OnceCell<Client>,
    token: tokio::sync::Mutex<Option<SecretString>>,
    /// The repository's path in the API, once the tracker has said that the repository was renamed.
    renamed_path: Mutex<Option<String>>,
}

pub struct Page<T> {
    /// `None` if the page has not changed since the ETag that was sent.
    pub body: Option<T>,
    pub etag: Option<String>,
    pub next: Option<Url>,
    /// The time of the response, by the tracker's clock.
    pub date: Timestamp,
}

#[derive(Clone, Copy)]
struct Request<'a> {
    access: Access,
    url: &'a Url,
    etag: Option<&'a str>,
    /// A request with a body is a POST.
    body: Option<&'a Value>,
}

impl<'a> Request<'a> {
    fn get(url: &'a Url) -> Self {
        Self { access: Access::Read, url, etag: None, body: None }
    }

    fn method(&self) -> Method {
        if self.body.is_some() { Method::POST } else { Method::GET }
    }
}

/// Addresses.
impl Api {
    pub fn new(tracked: TrackedRepo, limiter: Arc<RateLimiter>) -> Self {
        let (client, token, renamed_path) = Default::default();
        Self { tracked, limiter, client, token, renamed_path }
    }

    pub fn repo(&self) -> &Repo {
        &self.tracked.repo
    }

    pub fn settings(&self) -> &RepoSettings {
        &self.tracked.settings
    }

    /// A URL in the API, from segments that are each escaped.
    pub fn server_url(&self, segments: &[&str]) -> Url {
        let mut url = self.tracked.api();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(segments);
        url
    }

    /// A URL under the repository. `path` must be trusted, and may have slashes. Each of `names` is
    /// escaped and becomes one more segment.
    pub fn url(&self, path: &str, names: &[&str]) -> Url {
        let repo = self.repo();
        let mut segments: Vec<&str> = match repo.tracker {
            TrackerKind::Gitlab => vec!["projects", &repo.path],
            _ => ["repos"].into_iter().chain(repo.path.split('/')).collect(),
        };
        segments.extend(path.split('/').filter(|segment| !segment.is_empty()));
        segments.extend(names);
        self.server_url(&segments)
    }

    /// The URL of a list under the repository, with pages of the largest size.
    pub fn list(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let (name, size) = match self.repo().tracker {
            TrackerKind::Gitea => ("limit", "50"),
            _ => ("per_page", "100"),
        };
        let mut url = self.url(path, &[]);
        url.query_pairs_mut().extend_pairs(query).append_pair(name, size);
        url
    }
}

/// Reading and writing.
impl Api {
    pub async fn page<T: DeserializeOwned>(&self, url: Url, etag: Option<&str>) -> Result<Page<T>> {
        let _lock = self.limiter.lock_reads().await;
        self.request(Request { etag, ..Request::get(&url) }).await?.parse()
    }

    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        self.page(url, None).await?.body.ok_or_else(unexpected_not_modified)
    }

    /// Like `get`, but returns `None` if the resource does not exist.
    pub async fn find<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>> {
        found(self.get(url).await)
    }

    /// Reads every page of a list.
    pub async fn all<T: DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        let (mut all, mut next) = (Vec::new(), Some(url));
        while let Some(url) = next {
            let page: Page<Vec<T>> = self.page(url, None).await?;
            all.extend(page.body.ok_or_else(unexpected_not_modified)?);
            next = page.next;
        }
        Ok(all)
    }

    /// Runs a GraphQL query. Returns `None` if the server has no GraphQL API, or the token may not use
    /// that API.
    pub async fn graphql(&self, query: &Value) -> Result<Option<Value>> {
        let mut url = self.tracked.api();
        let root = url.path().trim_end_matches('/').trim_end_matches("/v3").trim_end_matches("/v4");
        url.set_path(&format!("{root}/graphql"));
        let _lock = self.limiter.lock_reads().await;
        match self.request(Request { body: Some(query), ..Request::get(&url) }).await {
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Refused) => {
                Ok(None)
            }
            response => Ok(response?.parse()?.body),
        }
    }

    pub async fn write(&self, url: Url, body: &Value) -> Result<()> {
        self.create::<Value>(url, body).await.map(drop)
    }

    /// As `write`, but returns what the tracker has created.
    pub async fn create<T: DeserializeOwned>(&self, url: Url, body: &Value) -> Result<T> {
        let _lock = self.limiter.write_permit(self.settings().write_gap).await;
        let request = Request { access: Access::Write, body: Some(body), ..Request::get(&url) };
        self.request(request).await?.parse()?.body.ok_or_else(unexpected_not_modified)
    }

    pub fn quota(&self) -> Option<Quota> {
        self.limiter.quota()
    }

    /// Whether the tracker has asked for a pause of all requests, and that pause still lasts.
    pub fn is_paused(&self) -> bool {
        self.limiter.is_paused()
    }

    pub fn write_budget(&self) -> WriteBudget {
        let repo = self.repo();
        let is_limited = repo.tracker == TrackerKind::Github
            && (repo.is_on_public_site() || repo.is_on_ghe_com());
        if is_limited { self.limiter.write_budget() } else { WriteBudget::Ample }
    }

    /// Removes the token from a text. The token's variable is kept from agents, but an agent may
    /// have found the token in another way.
    pub async fn without_token(&self, text: &str) -> Result<String> {
        Ok(text.replace(self.token().await?.expose_secret(), "…"))
    }

    /// Whether the token is the one with which `gh` is logged in.
    pub fn has_token_from_gh(&self) -> bool {
        token::comes_from_gh(&self.tracked)
    }
}

/// Sending one request.
impl Api {
    async fn token(&self) -> Result<SecretString> {
        let mut token = self.token.lock().await;
        match &*token {
            Some(token) => Ok(token.clone()),
            None => Ok(token.insert(token::find(&self.tracked).await?).clone()),
        }
    }

    /// Makes a request, and turns an answer that is no success into an error.
    async fn request(&self, request: Request<'_>) -> Result<Response> {
        let mut response = self.read(request, self.send(request).await?).await?;
        // GitLab answers a write to a renamed project with 405.
        let may_be_renamed =
            response.is_redirect() || response.status == StatusCode::METHOD_NOT_ALLOWED;
        if may_be_renamed && self.learn_new_name().await? {
            response = self.read(request, self.send(request).await?).await?;
        }
        self.check(request.access, response).await
    }

    async fn send(&self, request: Request<'_>) -> Result<reqwest::Response> {
        self.limiter.wait_for_pause(request.access).await;
        let build = async || http_client::client(&self.tracked.api(), self.settings().timeout);
        let (client, token) = (self.client.get_or_try_init(build).await?, self.token().await?);
        let url = self.under_current_name(request.url);
        let mut builder = client.request(request.method(), url).bearer_auth(token.expose_secret());
        if self.repo().tracker == TrackerKind::Github {
            builder = builder
                .header(ACCEPT, "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28");
        }
        if let Some(etag) = request.etag {
            builder = builder.header(IF_NONE_MATCH, etag);
        }
        if let Some(body) = request.body {
            builder = builder.json(body);
        }
        builder.send().await.map_err(|error| self.unreachable(error))
    }

    async fn read(&self, request: Request<'_>, response: reqwest::Response) -> Result<Response> {
        let (status, headers) = (response.status(), response.headers().clone());
        let bytes = response.bytes().await.map_err(|error| self.unreachable(error))?;
        self.limiter.note_quota(&headers);
        let (tracker, method, url) = (self.repo().tracker, request.method(), request.url.clone());
        Ok(Response { tracker, method, url, status, headers, bytes })
    }

    async fn check(&self, access: Access, response: Response) -> Result<Response> {
        if response.status.is_success() || response.status == StatusCode::NOT_MODIFIED {
            return Ok(response);
        }
        let error = response.error(&self.token().await?);
        if let Some(pause) = self.limiter.pause_if_limited(access, &response, &error.message) {
            return Err(ErrorKind::Service.because(format!("{}; {pause}", error.message)));
        }
        if response.status.is_client_error() {
            // Read the token again for the next request, since the user may replace a token that is
            // refused, or that may not see the repository.
            *self.token.lock().await = None;
        }
        Err(error)
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        http_client::unreachable(&self.tracked.api(), error)
    }
}

fn unexpected_not_modified() -> Error {
    ErrorKind::Service.because("the tracker answered 304 to a request that was not conditional")
}

/// Turns a `NotFound` error into `None`.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Formats a time for a query, in whole seconds.
pub fn format_time(time: Timestamp) -> String {
    format!("{time:.0}")
}
