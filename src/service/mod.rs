//! The service layer: every operation of the daemon, written once.
//!
//! A front end (the socket, `/v1`, a chat bridge or another host) finds out who is calling, and
//! passes the caller and an operation from `api/` to [`Service::call`]. That method checks the
//! caller's permissions, and then runs the operation's [`Handle`]. Each file here has the
//! operations of one noun.

mod chat;
mod describe;
mod devices;
mod drift;
mod ending_text;
mod events;
mod fleet;
mod history;
mod input;
mod jobs;
mod lifecycle;
mod locate;
mod long_request;
mod merges;
mod messages;
mod operation;
mod origins;
mod overview;
mod peers;
mod permissions;
mod projects;
mod remote;
mod resend;
mod review;
mod schedules;
mod selection;
mod send;
mod sessions;
mod settings;
mod spawn_choices;
mod tickets;
mod viewers;
mod web;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use self::chat::ChatBridges;
pub use self::operation::{Call, Handle, Operation};
pub use self::permissions::Permission;
use crate::config::Home;
use crate::delivery::Delivery;
use crate::diff_stats::DiffStats;
use crate::drift::Checker;
use crate::fleet::Fleet;
use crate::health::Health;
use crate::history::History;
use crate::job::Jobs;
use crate::merge::Merges;
use crate::model::Result;
use crate::runtime::{Context, SettingsFiles, wait_until};
use crate::session::{Directory, Dispatcher, Lifecycle, Projects, SessionParts};
use crate::store::{Store, Topic};
use crate::tickets::Tickets;
use crate::watch::Watcher;

/// The longest time for which the daemon waits for a change before it replies.
pub const LONGEST_HOLD: Duration = Duration::from_secs(30);

/// Returns every operation. The socket's router is made from this list.
pub fn operations() -> impl Iterator<Item = &'static Operation> {
    let nouns = [
        chat::OPERATIONS,
        devices::OPERATIONS,
        drift::OPERATIONS,
        events::OPERATIONS,
        fleet::OPERATIONS,
        history::OPERATIONS,
        input::OPERATIONS,
        jobs::OPERATIONS,
        lifecycle::OPERATIONS,
        merges::OPERATIONS,
        messages::OPERATIONS,
        origins::OPERATIONS,
        overview::OPERATIONS,
        peers::OPERATIONS,
        projects::OPERATIONS,
        resend::OPERATIONS,
        review::OPERATIONS,
        schedules::OPERATIONS,
        selection::OPERATIONS,
        send::OPERATIONS,
        sessions::OPERATIONS,
        settings::OPERATIONS,
        spawn_choices::OPERATIONS,
        tickets::OPERATIONS,
        web::OPERATIONS,
    ];
    nouns.into_iter().flatten()
}

/// The engines that operations work with.
pub struct Service {
    pub home: Home,
    /// The tmux server of the command that started the daemon.
    pub socket: PathBuf,
    pub settings_files: SettingsFiles,
    pub context: Arc<Context>,
    pub watcher: Arc<Watcher>,
    pub dispatcher: Dispatcher,
    pub lifecycle: Arc<Lifecycle>,
    pub health: Arc<Health>,
    pub history: Arc<History>,
    pub jobs: Arc<Jobs>,
    pub merges: Arc<Merges>,
    pub diff_stats: Arc<DiffStats>,
    pub tickets: Arc<Tickets>,
    pub fleet: Arc<Fleet>,
    pub web: web::WebState,
    directory: Arc<Directory>,
    /// When the overview last looked for new agents.
    last_discovery: tokio::sync::Mutex<Option<tokio::time::Instant>>,
    projects: Projects,
    delivery: Arc<Delivery>,
    bridges: Arc<dyn ChatBridges>,
    checker: Arc<Checker>,
    project_checks: drift::ProjectChecks,
    peers: peers::Peers,
    long_requests: long_request::LongRequests,
}

impl Service {
    /// Makes the engines, and starts none of their loops.
    pub fn new(
        parts: SessionParts,
        settings_files: SettingsFiles,
        bridges: Arc<dyn ChatBridges>,
    ) -> Arc<Self> {
        let checker = Arc::<Checker>::default();
        let history = History::new(parts.context.clone());
        let jobs = Jobs::new(&parts, Arc::clone(&checker), Arc::clone(&history));
        Arc::new(Self {
            health: Health::new(&parts),
            merges: Merges::new(&parts, Arc::clone(&jobs)),
            jobs,
            history,
            diff_stats: DiffStats::new(&parts),
            projects: Projects::new(parts.context.clone()),
            tickets: Arc::new(Tickets::new(&parts)),
            fleet: Arc::new(Fleet::new(&parts)),
            web: web::WebState::load(&parts.context.store),
            last_discovery: tokio::sync::Mutex::default(),
            home: parts.home,
            socket: parts.socket,
            context: parts.context,
            watcher: parts.watcher,
            dispatcher: parts.dispatcher,
            lifecycle: parts.lifecycle,
            directory: parts.directory,
            delivery: parts.delivery,
            settings_files,
            bridges,
            checker,
            project_checks: drift::ProjectChecks::default(),
            peers: peers::Peers::default(),
            long_requests: long_request::LongRequests::default(),
        })
    }

    pub fn store(&self) -> &Store {
        &self.context.store
    }

    /// Calls `read` now and after each commit, until its value is `done`. Returns the latest value
    /// at that point, or after `wait_until`, which is limited to `LONGEST_HOLD`.
    async fn wait_until<T>(
        &self,
        hold: Duration,
        read: impl Fn() -> Result<T>,
        done: impl Fn(&T) -> bool,
    ) -> Result<T> {
        self.wait_until_for_topic(Topic::Everything, hold, read, done).await
    }

    /// Like `wait_until`, but reads again only after a commit that changes `topic`.
    async fn wait_until_for_topic<T>(
        &self,
        topic: Topic<'_>,
        hold: Duration,
        read: impl Fn() -> Result<T>,
        done: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let deadline = tokio::time::Instant::now() + hold.min(LONGEST_HOLD);
        wait_until(self.store(), topic, Some(deadline), read, done).await
    }
}
