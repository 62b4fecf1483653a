//! A GitHub of one repository, on loopback: stateful, with pages, ETags and rate limits.

mod checks;
mod contract;
mod repository;
mod routes;
mod serve;
mod site;

use std::sync::{Arc, Mutex, MutexGuard};

pub use routes::ROUTES;
pub use site::{Comment, Site, TOKEN, TokenKind};

use self::contract::Contract;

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
        let site = Arc::<Mutex<Site>>::default();
        let (runtime, address) =
            crate::serve_on_loopback(serve::router(Arc::clone(&site), contract));
        let prefix = if host == "github.com" { "" } else { "/api/v3" };
        *site.lock().unwrap() = Site::new(host, repo, format!("http://{address}{prefix}"));
        Self { site, _runtime: runtime }
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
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
