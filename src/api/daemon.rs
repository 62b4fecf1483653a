//! Requests about the daemon itself.

use std::net::SocketAddr;
use std::path::PathBuf;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::op;
use crate::model::Error;

/// A GET that returns a [`DaemonInfo`]. Every command begins with it.
pub const HANDSHAKE_PATH: &str = "/own/daemon";
/// A GET by which the supervisor checks that the daemon and its store still answer.
pub const HEALTH_PATH: &str = "/own/daemon/health";
/// A POST that makes the daemon exit.
pub const QUIT_PATH: &str = "/own/daemon/stop";

/// Reads the settings, the profiles and the secrets again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reload;
op!(Reload => (), "/own/daemon/reload", Repeatable);

pub fn version() -> Version {
    if let Some(version) = crate::hooks::variable("ACKMUX_TEST_VERSION") {
        let version = version.to_string_lossy();
        return version.parse().expect("a test names a valid version");
    }
    env!("CARGO_PKG_VERSION").parse().expect("cargo checks the version")
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DaemonInfo {
    pub version: Version,
    /// The daemon's own process, which is a child of the supervisor.
    pub pid: i32,
    pub supervisor_pid: Option<i32>,
    pub started_at: Timestamp,
    pub socket: PathBuf,
    pub state_dir: PathBuf,
    /// The address at which the daemon serves HTTP on TCP. `http_error` says why there is none.
    pub http: Option<SocketAddr>,
    pub http_error: Option<Error>,
    /// The web page's address, while the page is being served.
    #[serde(default)]
    pub web: Option<url::Url>,
    /// Why the saved settings are not in force.
    #[serde(default)]
    pub settings_error: Option<Error>,
    /// Why nothing can be stored now.
    #[serde(default)]
    pub store_error: Option<Error>,
    /// Set if the daemon found its store empty, although an earlier daemon had one.
    #[serde(default)]
    pub store_lost: Option<Error>,
}
