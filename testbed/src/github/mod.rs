//! A GitHub of one repository, on loopback: stateful, with pages, ETags, rate limits and failures.

mod contract;
mod routes;
mod serve;
mod site;

use std::sync::{Arc, Mutex, MutexGuard};

pub use routes::ROUTES;
pub use serve::{Mishap, Request};
pub use site::{Comment, OPERATOR, Site, TOKEN};

use self::contract::Contract;
use crate::rig::{until, until_some};

pub struct Github {
    site: Arc<Mutex<Site>>,
    _runtime: tokio::runtime::Runtime,
}

impl Github {
    /// Its replies hold only the fields that matter here.
    pub fn start(host: &str, repo: &str) -> Self {
        Self::with(host, repo, None)
    }

    /// Its replies are whole, and they and the requests are checked against GitHub's OpenAPI description.
    pub fn strict(host: &str, repo: &str) -> Self {
        Self::with(host, repo, Some(Contract::load()))
    }

    fn with(host: &str, repo: &str, contract: Option<Contract>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let prefix = if host == "github.com" { "" } else { "/api/v3" };
        let api = format!("http://{}{prefix}", listener.local_addr().unwrap());
        let site = Arc::new(Mutex::new(Site::new(host, repo, api)));
        runtime
            .spawn(axum::serve(listener, serve::router(Arc::clone(&site), contract)).into_future());
        Self { site, _runtime: runtime }
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// A block for `config.toml`, but for its `dir`. The token is to be in the daemon's environment or a file.
    pub fn block(&self) -> String {
        let site = self.site();
        format!("[[github]]\nrepo = '{}/{}'\napi_url = '{}'", site.host, site.repo, site.api)
    }

    /// The bodies of what the token's owner has posted, that hold `words`.
    pub fn posted(&self, thread: u64, words: &str) -> Vec<String> {
        let site = self.site();
        let ours =
            site.comments.values().filter(|comment| comment.thread == thread && comment.by_api);
        ours.map(|comment| comment.body.clone()).filter(|body| body.contains(words)).collect()
    }

    #[track_caller]
    pub fn await_post(&self, thread: u64, words: &str) -> String {
        until_some(&format!("{words:?} on #{thread}"), || self.posted(thread, words).pop())
    }

    pub fn reactions(&self, comment: u64) -> Vec<String> {
        self.site().comments[&comment].reactions.clone()
    }

    #[track_caller]
    pub fn await_reaction(&self, comment: u64, content: &str) {
        until(&format!("{content} on {comment}"), || {
            self.reactions(comment).iter().any(|has| has == content)
        });
    }

    /// Waits for a whole poll that begins after this call, and returns its requests.
    #[track_caller]
    pub fn await_poll(&self) -> Vec<Request> {
        let from = self.site().log.len();
        until_some("a poll", || {
            let log = &self.site().log[from..];
            let begins = |request: &Request| {
                request.route.ends_with("}/issues")
                    && request.url.contains("since=")
                    && !request.url.contains("&page=")
            };
            let first = log.iter().position(begins)?;
            let length = log[first + 1..].iter().position(begins)?;
            Some(
                log[first..=first + length]
                    .iter()
                    .filter(|request| request.method == "GET")
                    .cloned()
                    .collect(),
            )
        })
    }
}

impl Drop for Github {
    fn drop(&mut self) {
        let site = self.site();
        if std::thread::panicking() {
            site.comments
                .values()
                .rev()
                .take(12)
                .rev()
                .for_each(|comment| eprintln!("--- #{}: {}", comment.thread, comment.body));
        } else {
            assert_eq!(site.breaches, [""; 0]);
        }
    }
}
