//! Requests about the web page, its devices and its pushes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::op;
use crate::model::{Device, DeviceAccess};

/// Serves the page from now on, also after a restart, and returns a link that pairs one device.
#[derive(Clone, Serialize, Deserialize)]
pub struct StartWeb {
    /// Without `listen` or `url`, the earlier value stays.
    pub listen: Option<SocketAddr>,
    pub url: Option<Url>,
    pub access: DeviceAccess,
    /// A name for the device. The default is the name that its browser suggests.
    pub name: Option<String>,
    #[serde(with = "humantime_serde")]
    pub expires: Duration,
    /// The caller's folder. If it is in a project, the page offers to start agents there.
    pub folder: Option<PathBuf>,
}
op!(StartWeb => PairingLink, "/own/web/start", Repeatable);

#[derive(Serialize, Deserialize)]
pub struct PairingLink {
    /// The page's address, with `code` in its fragment.
    pub url: Url,
    pub code: String,
    pub access: DeviceAccess,
    pub expires_at: Timestamp,
    /// The page's address, for a device that is paired already.
    pub page: Url,
    pub listen: SocketAddr,
    pub warnings: Vec<String>,
}

/// Stops serving the page, and forgets its address and its unused links. Devices stay paired.
#[derive(Clone, Serialize, Deserialize)]
pub struct StopWeb;
op!(StopWeb => WebStopped, "/own/web/stop", Repeatable);

#[derive(Serialize, Deserialize)]
pub struct WebStopped {
    /// False if the page was not being served.
    pub stopped: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ListDevices;
op!(ListDevices => Vec<Device>, "/own/web/devices", Repeatable);

/// Unpairs devices, and returns them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RevokeDevices {
    /// The device with this id or this name.
    One(String),
    /// Every device, and every link that has not been used.
    All,
}
op!(RevokeDevices => Vec<Device>, "/own/web/revoke", Once);

/// Sends one push with the settings under `[ntfy]`.
#[derive(Clone, Serialize, Deserialize)]
pub struct SendTestPush;
op!(SendTestPush => (), "/own/web/test-push", Once);
