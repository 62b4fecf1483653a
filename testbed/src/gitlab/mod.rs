//! A GitLab with one project in a subgroup, on loopback. It refuses what GitLab's docs do not describe,
//! and fails the test for a parameter that GitLab would ignore, and for a quick action.

mod json;
mod repository;
mod routes;
mod serve;
mod site;

use std::sync::{Arc, Mutex, MutexGuard};

pub use routes::ROUTES;
pub use site::{Job, Pipeline, Site};

pub struct Gitlab {
    site: Arc<Mutex<Site>>,
    address: String,
    _runtime: tokio::runtime::Runtime,
}

impl Gitlab {
    /// `url` is the address that the server calls its own, if it is behind a proxy.
    pub fn start(url: Option<&str>) -> Self {
        let site = Arc::<Mutex<Site>>::default();
        let (runtime, address) = crate::serve_on_loopback(serve::router(Arc::clone(&site)));
        *site.lock().unwrap() = Site::new(url.map_or(format!("http://{address}"), str::to_owned));
        Self { site, address, _runtime: runtime }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

impl Drop for Gitlab {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.site().breaches, [""; 0]);
        }
    }
}
