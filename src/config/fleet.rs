//! The settings for other hosts. `docs/fleet.md` explains each.

use std::net::IpAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::Url;

use super::secret::is_variable;
use crate::model::HostName;

crate::model::string_enum! {
    /// What another host may do here only where that is allowed.
    pub enum FleetAllow { Answer, Interrupt, Spawn, Resume, Stop, Jobs, Check }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct FleetSettings {
    pub url: Url,
    pub host: HostName,
    /// The user is `host`.
    pub password_env: Option<String>,
    pub password_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    #[serde(default)]
    pub accept: Vec<HostName>,
    #[serde(default)]
    pub allow: Vec<FleetAllow>,
    pub socket: Option<PathBuf>,
}

impl FleetSettings {
    pub fn has_tls(&self) -> bool {
        self.url.scheme() == "tls"
    }

    pub fn has_password(&self) -> bool {
        self.password_env.is_some() || self.password_file.is_some()
    }

    /// The other hosts that may send here.
    pub fn accepted_hosts(&self) -> impl Iterator<Item = &HostName> {
        self.accept.iter().filter(|host| **host != self.host)
    }

    pub(super) fn fault(&self) -> Option<&'static str> {
        let server = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = server.eq_ignore_ascii_case("localhost")
            || server.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        Some(if server.is_empty() || !(self.has_tls() || self.url.scheme() == "nats") {
            "[fleet]: `url` looks like tls://hub.example:4222, or nats://127.0.0.1:4222"
        } else if !self.url.username().is_empty() || self.url.password().is_some() {
            "[fleet]: `url` cannot hold a login; the user is `host`, with `password_file`"
        } else if !(is_local || self.has_tls() && self.has_password()) {
            "[fleet]: whoever can send to an agent can run code as you, so a server beyond loopback needs a tls:// `url` and `password_file`"
        } else if self.ca_file.is_some() && !self.has_tls() {
            "[fleet]: `ca_file` needs a tls:// `url`"
        } else if !self.password_env.as_deref().is_none_or(is_variable) {
            "[fleet]: `password_env` is the name of a variable, not the password"
        } else {
            return None;
        })
    }
}
