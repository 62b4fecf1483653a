//! Exchanging messages with other hosts over NATS. `docs/fleet.md` describes the protocol, and why
//! no message is lost or delivered twice.

mod calls;
mod link;
mod overdue;
mod presence;
mod receiving;
mod sending;
mod stream;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

pub use self::calls::{Call, CallHandler};
use self::link::Link;
use self::presence::HostLiveness;
use crate::config::{Config, FleetSettings, canonical_socket, expand_tilde};
use crate::model::{Error, ErrorKind, EventKind, EventOutcome, HostName, Result};
use crate::retry::Backoff;
use crate::runtime::{Context, Retry, SendError, run_while_configured};
use crate::session::{Directory, Dispatcher, SessionParts};
use crate::store::{NewEvent, Store};

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(100), max: Duration::from_secs(5) };
/// How long a command waits for a daemon's first connection.
const CONNECT_WAIT: Duration = Duration::from_secs(8);

enum LinkState {
    Connecting,
    Up(Arc<Link>),
    Down(Error),
}

pub struct Fleet {
    context: Arc<Context>,
    directory: Arc<Directory>,
    dispatcher: Dispatcher,
    /// The daemon's own tmux server.
    socket: PathBuf,
    link_state: watch::Sender<LinkState>,
    liveness: watch::Sender<BTreeMap<HostName, HostLiveness>>,
}

impl Fleet {
    pub fn new(parts: &SessionParts) -> Self {
        Self {
            context: parts.context.clone(),
            directory: parts.directory.clone(),
            dispatcher: parts.dispatcher.clone(),
            socket: parts.socket.clone(),
            link_state: watch::Sender::new(LinkState::Connecting),
            liveness: watch::Sender::default(),
        }
    }

    pub fn settings(&self) -> Option<FleetSettings> {
        self.context.settings().config.fleet.clone()
    }

    /// The tmux server on which targets from other hosts are resolved.
    pub fn socket(&self) -> PathBuf {
        let named = self.settings().and_then(|settings| settings.socket);
        named.map_or_else(|| self.socket.clone(), |path| canonical_socket(expand_tilde(&path)))
    }

    fn store(&self) -> &Store {
        &self.context.store
    }

    async fn link(&self) -> Result<Arc<Link>> {
        let (settings, mut link_state) = (self.settings(), self.link_state.subscribe());
        let tried = link_state.wait_for(|link_state| match link_state {
            LinkState::Connecting => false,
            LinkState::Up(link) => Some(&link.settings) == settings.as_ref(),
            LinkState::Down(_) => true,
        });
        match tokio::time::timeout(CONNECT_WAIT, tried).await.ok().and_then(Result::ok).as_deref() {
            Some(LinkState::Up(link)) => Ok(Arc::clone(link)),
            Some(LinkState::Down(error)) => Err(error.clone()),
            _ => Err(ErrorKind::Service.because("the NATS server has not answered yet")),
        }
    }

    /// Stays connected while `[fleet]` is configured, and reconnects when those settings change.
    pub async fn run_with_handler(self: Arc<Self>, handler: impl CallHandler) {
        let pick = |config: &Config| config.fleet.clone();
        let run = |settings| self.run_with(settings, &handler);
        run_while_configured(&self.context, pick, run).await;
    }

    async fn run_with(&self, settings: Option<FleetSettings>, handler: &impl CallHandler) {
        self.mark_all_offline();
        self.link_state.send_replace(LinkState::Connecting);
        let connect = async {
            if let Some(settings) = &settings {
                self.stay_connected(settings, handler).await;
            }
        };
        tokio::join!(connect, self.watch_overdue());
    }

    async fn stay_connected(
        &self,
        settings: &FleetSettings,
        handler: &impl CallHandler,
    ) -> Infallible {
        // The count starts at 1 and grows with each failure. It is reset only after a connection
        // that has lasted, so a connection that keeps breaking backs off.
        let mut failures = 1;
        loop {
            let began = Instant::now();
            let Err(SendError { error, retry }) = self.run(settings, handler).await;
            let before = self.link_state.send_replace(LinkState::Down(error.clone()));
            if !matches!(before, LinkState::Down(earlier) if earlier.message == error.message) {
                self.context.log_host(
                    None,
                    &NewEvent::action(
                        EventKind::FleetLink,
                        EventOutcome::Connected,
                        EventOutcome::Failed,
                        error,
                    ),
                );
            }
            self.mark_all_offline();
            if retry == Retry::Never {
                // Another daemon has this host's name. Do not reconnect until the settings are
                // reloaded. Otherwise this daemon would take the other daemon's messages as soon as
                // that daemon's machine slept.
                let mut reloads = self.context.settings_changes();
                reloads.mark_unchanged();
                let _ = reloads.changed().await;
            }
            failures = if began.elapsed() > 2 * BACKOFF.max { 1 } else { failures + 1 };
            tokio::time::sleep(BACKOFF.delay(failures)).await;
        }
    }

    /// Connects, and runs every task that needs the connection until the connection fails.
    async fn run(
        &self,
        settings: &FleetSettings,
        handler: &impl CallHandler,
    ) -> Result<Infallible, SendError> {
        let (link, subscriptions) = Link::open(settings).await?;
        let link = Arc::new(link);
        self.store().note_server_run(&settings.host, &link.server_run)?;
        self.context
            .log_host(None, &NewEvent::new(EventKind::FleetLink, EventOutcome::Connected, None));
        self.link_state.send_replace(LinkState::Up(Arc::clone(&link)));
        let error = tokio::select! {
            error = subscriptions.end => error,
            Err(error) = self.receive(&link, subscriptions.items, handler) => error,
            () = self.answer_calls(&link, subscriptions.calls, handler) => link.lost(),
            () = self.receive_heartbeats(&link, subscriptions.heartbeats) => link.lost(),
            never = self.send_messages(&link) => match never {},
            never = self.send_receipts(&link) => match never {},
            never = self.watch_arrivals() => match never {},
            never = self.heartbeat(&link) => match never {},
            never = self.follow_hosts(&link) => match never {},
        };
        Err(error.into())
    }
}
