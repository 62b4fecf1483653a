//! Downloading the end of a CI job's log.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::rate_limit::Access;
use super::{Api, Request};
use crate::config::is_local;
use crate::http_client;
use crate::model::{ErrorKind, Result};

/// A log can be hundreds of megabytes, so only this much of its end is kept while it is read.
const KEPT_BYTES: usize = 128 << 10;

/// The time at the start of a line, and GitLab's marks around a section.
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z (\d\d[OE][ +])?";
    Regex::new(&format!(r"{time}|section_(start|end):\d+:[^\r\n]*\r|\r")).unwrap()
});

impl Api {
    /// The end of the log at `url`, without times and colours.
    pub async fn log_end(&self, url: Url) -> Result<String> {
        let request = Request::get(&url);
        let _lock = self.limiter.lock_reads().await;
        let mut response = self.send(request).await?;
        if !response.status().is_success() {
            let answer = self.read(request, response).await?;
            response = match answer.location() {
                Some(storage) => self.download(storage).await?,
                None => return self.check(Access::Read, answer).await.map(|_| String::new()),
            };
        }
        let mut end = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            end.extend(chunk);
            if end.len() > 2 * KEPT_BYTES {
                end.drain(..end.len() - KEPT_BYTES);
            }
        }
        let text = String::from_utf8_lossy(&end);
        Ok(anstream::adapter::strip_str(&MARKS.replace_all(&text, "")).to_string())
    }

    /// Fetches a log from the file server to which the tracker has redirected. The address carries its
    /// own permission, so the token is not sent.
    async fn download(&self, storage: Url) -> Result<reqwest::Response> {
        if storage.scheme() != "https" && !(is_local(&storage) && is_local(&self.tracked.api())) {
            return Err(ErrorKind::Service.because("the log's address is not https"));
        }
        let request = http_client::client(&storage, self.settings().timeout)?.get(storage.clone());
        let response = request.send().await.and_then(reqwest::Response::error_for_status);
        response.map_err(|error| http_client::unreachable(&storage, error))
    }
}
