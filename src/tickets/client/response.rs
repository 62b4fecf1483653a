//! Understanding a tracker's answer, whether it is a page of JSON or an error.

use bytes::Bytes;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{DATE, ETAG, HeaderMap, LINK, LOCATION};
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::Page;
use crate::model::text::one_line;
use crate::model::{Error, ErrorKind, Result, TrackerKind};

const NOT_THE_API: &str = "the server may be down, or a proxy or a login page may be in front of it; \
    otherwise check the server's address in the settings";

pub struct Response {
    pub tracker: TrackerKind,
    pub method: Method,
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub bytes: Bytes,
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

impl Response {
    pub fn date(&self) -> Timestamp {
        header(&self.headers, DATE.as_str())
            .and_then(|date| DateTimeParser::new().parse_timestamp(date).ok())
            .unwrap_or_else(Timestamp::now)
    }

    pub fn is_redirect(&self) -> bool {
        self.location().is_some()
    }

    /// Where a redirect leads.
    pub fn location(&self) -> Option<Url> {
        let location = header(&self.headers, LOCATION.as_str());
        self.url.join(location.filter(|_| self.status.is_redirection())?).ok()
    }

    fn answered(&self) -> String {
        format!("{} answered {} {}", self.tracker.title(), self.method, self.url.path())
    }

    pub fn parse<T: DeserializeOwned>(self) -> Result<Page<T>> {
        let unparsable = |error: serde_json::Error| {
            if self.bytes.trim_ascii_start().starts_with(b"<") {
                let text = format!("{} with a web page, and not with JSON", self.answered());
                return ErrorKind::Service.because(text).hint(NOT_THE_API);
            }
            let why = one_line(&error.to_string(), 200);
            ErrorKind::Service
                .because(format!("{} with JSON that is not understood: {why}", self.answered()))
        };
        let body = self.status.is_success().then(|| serde_json::from_slice(&self.bytes));
        Ok(Page {
            body: body.transpose().map_err(unparsable)?,
            etag: header(&self.headers, ETAG.as_str()).map(str::to_owned),
            next: self.next_page(),
            date: self.date(),
        })
    }

    /// Only the link's query is used. Its host is what the server calls itself, which may differ from
    /// the address in the settings, and the token must go only to that address.
    fn next_page(&self) -> Option<Url> {
        let links = self.headers.get_all(LINK).iter().filter_map(|links| links.to_str().ok());
        let link =
            links.flat_map(|links| links.split('<')).find(|link| link.contains("rel=\"next\""))?;
        let mut next = self.url.clone();
        next.set_query(Some(link.split_once('>')?.0.split_once('?')?.1));
        Some(next)
    }

    /// The error for an answer that is no success. Callers take `NotFound` and `Refused` as the
    /// tracker's final word. So an answer that is not JSON, such as a proxy's page, is neither of those.
    pub fn error(&self, token: &SecretString) -> Error {
        let text = format!("{} with {}", self.answered(), self.status);
        if self.is_redirect() {
            return ErrorKind::NotFound.because(text);
        }
        let Ok(body) = serde_json::from_slice::<Value>(&self.bytes) else {
            return ErrorKind::Service
                .because(format!("{text}, and not with JSON"))
                .hint(NOT_THE_API);
        };
        let reason = one_line(&reason(&body).replace(token.expose_secret(), "…"), 200);
        let (text, rights) = (format!("{text}: {reason}"), rights(self.tracker));
        match self.status {
            StatusCode::UNAUTHORIZED => ErrorKind::Service
                .because(text)
                .hint("the token is wrong, has expired or has been revoked"),
            StatusCode::NOT_FOUND | StatusCode::GONE => {
                ErrorKind::NotFound.because(text).hint(format!("check `repo`; {rights}"))
            }
            StatusCode::FORBIDDEN => ErrorKind::Refused.because(text).hint(rights),
            // Gitea's answer to a write in an archived repository.
            StatusCode::LOCKED => ErrorKind::Refused.because(text),
            _ => ErrorKind::Service.because(text),
        }
    }
}

fn rights(tracker: TrackerKind) -> &'static str {
    match tracker {
        TrackerKind::Github => {
            "the token needs to read and write issues and pull requests, and to read actions and commit statuses"
        }
        TrackerKind::Gitea => "the token needs the scopes write:issue and write:repository",
        TrackerKind::Gitlab => "the token needs the scope api, and the role Developer",
    }
}

/// The words of an error's body. GitHub lists what has failed validation under `errors`. GitLab's
/// `message` may be a list or an object, and its errors about tokens have `error` instead.
fn reason(body: &Value) -> String {
    let text = |part: &Value| match part["message"].as_str().or(part.as_str()) {
        Some(text) => text.to_owned(),
        None => part.to_string(),
    };
    let fields = ["message", "error", "error_description"].map(|name| &body[name]);
    let parts = fields.into_iter().chain(body["errors"].as_array().into_iter().flatten());
    Vec::from_iter(parts.filter(|part| !part.is_null()).map(text)).join("; ")
}
