//! Where the web page is served, and the devices that are paired with it.

use std::net::SocketAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{ErrorKind, Result};

string_enum! {
    pub enum DeviceAccess { Full, ReadOnly }
}

/// A browser that may use the web page.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Device {
    pub id: String,
    pub name: String,
    pub access: DeviceAccess,
    #[schema(value_type = String, format = DateTime)]
    pub paired_at: Timestamp,
    /// The time of the device's latest request, to within five minutes.
    #[schema(value_type = String, format = DateTime)]
    pub seen_at: Timestamp,
}

/// Where the web page is served. It is stored from `ackmux web` until `ackmux web stop`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WebAddress {
    /// With an `[http]` table, that table's `listen` is used instead.
    pub listen: SocketAddr,
    /// The address that a tunnel or a proxy gives the page.
    pub url: Option<Url>,
}

impl WebAddress {
    /// The address for a browser, given the one on which the daemon is listening.
    pub fn page_url(&self, listening: SocketAddr) -> Url {
        let direct = || format!("http://{listening}/").parse().expect("an address is a host");
        self.url.clone().unwrap_or_else(direct)
    }
}

/// Refuses a URL that is more than a scheme, a host and a port.
pub fn check_page_url(url: &Url) -> Result<()> {
    let origin = url.origin().ascii_serialization();
    if matches!(url.scheme(), "http" | "https") && url.as_str() == format!("{origin}/") {
        return Ok(());
    }
    Err(ErrorKind::Usage
        .because("--url takes only http:// or https://, a host and a port, as in https://box.example")
        .hint("the page cannot be served under a path: another site on the same host and port could read a device's key"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_of_the_page_is_only_an_origin() {
        let is_accepted = |url: &str| check_page_url(&url.parse().unwrap()).is_ok();
        for url in ["https://Box.Example", "http://[::1]:81/", "https://box.example:443"] {
            assert!(is_accepted(url), "{url}");
        }
        for url in
            ["https://a/b", "https://me:pw@a", "https://a?b", "https://a#b", "ftp://a", "a:1"]
        {
            assert!(!is_accepted(url), "{url}");
        }
    }
}
