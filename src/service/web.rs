//! Switching the web page on and off. `http/` does the listening, and reports here how that went.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use url::Url;

use super::devices::WrongCodeTimes;
use super::viewers::Viewers;
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::web::{PairingLink, SendTestPush, StartWeb, StopWeb, WebStopped};
use crate::config::{HttpSettings, is_local};
use crate::model::{Error, ErrorKind, Result, WebAddress, check_page_url};
use crate::ntfy::{self, Push};
use crate::session::Projects;
use crate::store::Store;

pub const OPERATIONS: &[Operation] =
    &[Operation::of::<StartWeb>(), Operation::of::<StopWeb>(), Operation::of::<SendTestPush>()];

/// The owner and the keys of the page's rows in the table `memos`.
const MEMO_OWNER: &str = "web";
const ADDRESS_KEY: &str = "address";
const FOLDERS_KEY: &str = "folders";
const PORT_KEY: &str = "port";
const MAX_FOLDERS: usize = 20;
const LONGEST_EXPIRY: Duration = Duration::from_hours(24);
const TIME_TO_LISTEN: Duration = Duration::from_secs(5);

/// What the daemon keeps in memory about the web page.
pub struct WebState {
    /// `None` while the page is off.
    pub address: watch::Sender<Option<WebAddress>>,
    /// Where the daemon listens on TCP, or why it cannot. `None` if it is not meant to listen.
    pub listening: watch::Sender<Option<Result<SocketAddr>>>,
    pub viewers: Viewers,
    /// Sent when a key may have stopped working, so that open requests are checked again.
    pub(super) key_changes: watch::Sender<()>,
    pub(super) wrong_code_times: WrongCodeTimes,
    /// Held while the page is being switched on or off.
    switching: tokio::sync::Mutex<()>,
}

impl WebState {
    pub(super) fn load(store: &Store) -> Self {
        let address = store.read_source(MEMO_OWNER, |memos| memos.saved_state(ADDRESS_KEY));
        let address =
            address.inspect_err(|error| tracing::error!("the web page stays off: {error}"));
        Self {
            address: watch::Sender::new(address.unwrap_or_default()),
            listening: watch::Sender::default(),
            viewers: Viewers::default(),
            key_changes: watch::Sender::default(),
            wrong_code_times: WrongCodeTimes::default(),
            switching: tokio::sync::Mutex::default(),
        }
    }

    /// The page's address for a browser, while the page is being served.
    pub fn page_url(&self) -> Option<Url> {
        let listening = self.listening.borrow().clone()?.ok()?;
        Some(self.address.borrow().as_ref()?.page_url(listening))
    }
}

impl Service {
    fn set_web_address(&self, address: Option<WebAddress>) -> Result<()> {
        self.store().source_tx(MEMO_OWNER, |memos| match &address {
            Some(address) => memos.save_state(ADDRESS_KEY, address),
            None => memos.delete_state(ADDRESS_KEY),
        })?;
        self.web.address.send_replace(address);
        self.web.key_changes.send_replace(());
        Ok(())
    }

    /// The projects in which `ackmux web` has been run, latest first.
    pub(super) fn web_folders(&self) -> Result<Vec<PathBuf>> {
        let folders = self.store().read_source(MEMO_OWNER, |memos| memos.saved_state(FOLDERS_KEY));
        Ok(folders?.unwrap_or_default())
    }

    async fn remember_web_folder(&self, folder: PathBuf) -> Result<()> {
        let Some(top) = Projects::find_top(&folder).await else {
            return Ok(());
        };
        let others = self.web_folders()?.into_iter().filter(|other| *other != top);
        let folders: Vec<_> = [top.clone()].into_iter().chain(others).take(MAX_FOLDERS).collect();
        self.store().source_tx(MEMO_OWNER, |memos| memos.save_state(FOLDERS_KEY, &folders))
    }

    /// Returns the address to listen on without an `[http]` table. Its port is never 0, because a
    /// browser keeps its key for one port.
    fn choose_listen(
        &self,
        given: Option<SocketAddr>,
        earlier: Option<SocketAddr>,
    ) -> Result<SocketAddr> {
        match (given, earlier) {
            (None, Some(earlier)) => Ok(earlier),
            // The daemon itself holds this port, so a trial would fail.
            (Some(given), Some(earlier)) if given.port() == earlier.port() => Ok(given),
            (Some(given), _) => try_address(given),
            (None, None) => self.choose_loopback_port(),
        }
    }

    /// Prefers the page's last port, so that paired devices still work after `web stop`.
    fn choose_loopback_port(&self) -> Result<SocketAddr> {
        let default = HttpSettings::default().listen;
        let on_port = |port: u16| try_address((default.ip(), port).into());
        let last = self.store().read_source(MEMO_OWNER, |memos| memos.saved_state(PORT_KEY))?;
        let address = on_port(last.unwrap_or(default.port())).or_else(|_| on_port(0))?;
        self.store().source_tx(MEMO_OWNER, |memos| memos.save_state(PORT_KEY, &address.port()))?;
        Ok(address)
    }

    /// Waits until the daemon listens on `wanted`, or on any port of its address if that port is 0.
    async fn await_listener(&self, wanted: SocketAddr) -> Result<SocketAddr> {
        let is_wanted = |address: &SocketAddr| {
            address.ip() == wanted.ip() && [0, address.port()].contains(&wanted.port())
        };
        let mut listening = self.web.listening.subscribe();
        let ready =
            listening.wait_for(|now| matches!(now, Some(Ok(address)) if is_wanted(address)));
        drop(tokio::time::timeout(TIME_TO_LISTEN, ready).await);
        match self.web.listening.borrow().clone() {
            Some(Ok(address)) if is_wanted(&address) => Ok(address),
            Some(Err(error)) => Err(error),
            _ => {
                Err(ErrorKind::Timeout.because(format!("the daemon is not listening on {wanted}")))
            }
        }
    }
}

/// Returns the address with its real port, if the daemon could listen on it now.
fn try_address(address: SocketAddr) -> Result<SocketAddr> {
    TcpListener::bind(address)
        .and_then(|listener| listener.local_addr())
        .map_err(|error| ErrorKind::Config.because(format!("cannot listen on {address}: {error}")))
}

impl Handle for StartWeb {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<PairingLink> {
        self.url.iter().try_for_each(check_page_url)?;
        if self.expires.is_zero() || self.expires > LONGEST_EXPIRY {
            return Err(ErrorKind::Usage.because("--expires must be more than 0, and at most 24h"));
        }
        let _switching = service.web.switching.lock().await;
        let earlier = service.web.address.borrow().clone();
        let configured_listen =
            service.context.settings().config.http.as_ref().map(|http| http.listen);
        let listen = match configured_listen {
            Some(listen) if self.listen.is_none_or(|given| given == listen) => listen,
            Some(listen) => {
                return Err(ErrorKind::Usage
                    .because(format!(
                        "the page shares the listener of [http], which is on {listen}"
                    ))
                    .hint("leave out --listen, or change `listen` under [http]"));
            }
            None => service
                .choose_listen(self.listen, earlier.as_ref().map(|earlier| earlier.listen))?,
        };
        let url = self.url.or_else(|| earlier.as_ref()?.url.clone());
        if listen.ip().is_unspecified() && url.is_none() {
            return Err(ErrorKind::Usage
                .because(format!("{} is not an address that a browser can open", listen.ip()))
                .hint("add --url with the address by which your devices reach this machine"));
        }
        let address = WebAddress { listen, url };
        service.set_web_address(Some(address.clone()))?;
        let listen = match service.await_listener(listen).await {
            Ok(listen) => listen,
            Err(error) => return service.set_web_address(earlier).and(Err(with_port_hint(error))),
        };
        if let Some(folder) = self.folder {
            service.remember_web_folder(folder).await?;
        }
        let (code, expires_at) = service.add_pairing_code(self.access, self.name, self.expires)?;
        let page = address.page_url(listen);
        let mut url = page.clone();
        url.set_fragment(Some(&format!("pair={code}")));
        let is_exposed =
            !listen.ip().is_loopback() || (page.scheme() == "http" && !is_local(&page));
        let warnings = Vec::from_iter(is_exposed.then(|| {
            "the page is reachable without TLS: whoever can read that network's traffic can take a device's key, and run code as you".to_owned()
        }));
        Ok(PairingLink { url, code, access: self.access, expires_at, page, listen, warnings })
    }
}

fn with_port_hint(error: Error) -> Error {
    error.hint(
        "--listen, or `listen` under [http], chooses another address; devices must then pair again",
    )
}

impl Handle for StopWeb {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<WebStopped> {
        let _switching = service.web.switching.lock().await;
        let stopped = service.web.address.borrow().is_some();
        service.store().delete_pairing_codes()?;
        service.set_web_address(None)?;
        if service.context.settings().config.http.is_none() {
            // Otherwise a `web` that follows at once would find the port taken, and choose another.
            let mut listening = service.web.listening.subscribe();
            drop(tokio::time::timeout(TIME_TO_LISTEN, listening.wait_for(Option::is_none)).await);
        }
        Ok(WebStopped { stopped })
    }
}

impl Handle for SendTestPush {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<()> {
        // A test of the last valid settings would say nothing about the file as it is now.
        service.settings_files.refresh(&service.context).await?;
        let settings = service.context.settings().config.ntfy.clone().ok_or_else(|| {
            ErrorKind::Config
                .because("the settings have no [ntfy] table")
                .hint(format!("add one with a `topic` to {}", service.home.config_file().display()))
        })?;
        let push = Push {
            title: "ackmux".to_owned(),
            message: "Pushes work.".to_owned(),
            link: service.web.page_url(),
            is_urgent: false,
        };
        ntfy::publish(&settings, &push).await
    }
}
