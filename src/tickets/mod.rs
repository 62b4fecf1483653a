//! A ticket gets an agent, the ticket's comments are sent to that agent, and the result of each is posted
//! on the ticket. `github/`, `gitea/` and `gitlab/` each hold only one tracker's protocol. All other code
//! here is shared.

mod accept;
mod agents;
mod check;
mod client;
mod command;
mod comments;
mod event;
mod gitea;
mod github;
mod gitlab;
mod inputs;
mod intake;
mod outbox;
mod poll;
mod prompt;
mod pull_request;
mod requests;
mod run;
mod tracker;
mod tx;
mod webhook;

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub use event::TrackerEvent;
pub use poll::PollPosition;

use self::event::{CommentContext, FailedCheck, FileVersion, Quote, TrackerEventKind};
use self::intake::{CommentPermission, Intake, StartRequest};
use self::poll::Etags;
use self::tracker::Tracker;
use self::tx::TicketTx;
use crate::config::{Home, RepoSettings, TrackedRepo, canonical_socket};
use crate::model::{
    Error, ErrorKind, EventKind, EventOutcome, Quota, Reaction, Result, Thread, TrackerKind,
    TrackerStatus,
};
use crate::retry::Backoff;
use crate::runtime::{ConnectionSnapshot, ConnectionStatus};
use crate::runtime::{Context, NameLocks};
use crate::session::{Dispatcher, Lifecycle, SessionParts};
use crate::store::{NewEvent, SourceTx};
use crate::watch::Watcher;

/// The shortest time between two polls that webhooks have asked for.
const MIN_POLL_GAP: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_mins(2);
/// How much of an agent's text fits in one comment, beside our marker and heading. GitHub allows 65,536
/// characters, and the others more.
const MAX_COMMENT_BYTES: usize = 60_000;

/// The projects of all trackers.
pub struct Tickets {
    context: Arc<Context>,
    home: Home,
    watcher: Arc<Watcher>,
    dispatcher: Dispatcher,
    lifecycle: Arc<Lifecycle>,
    /// The daemon's own tmux server.
    socket: PathBuf,
    runners: Mutex<Vec<Arc<ProjectRunner>>>,
    /// The tickets whose agent is being started or stopped. The set is kept here because a start or
    /// a stop outlasts a reload, which replaces the runners.
    busy: Arc<Mutex<HashSet<String>>>,
    /// The state of each tracker's webhook listener.
    webhooks: Mutex<HashMap<TrackerKind, Result<SocketAddr>>>,
    /// One lock for each session, held while its pull request is opened.
    pull_requests: NameLocks,
}

/// Runs the tickets of one project.
pub struct ProjectRunner {
    pub tracked: TrackedRepo,
    /// The start of its tickets' names, such as `github:octo/foo.js`.
    project: String,
    /// The folder of the local clone.
    dir: PathBuf,
    /// The tmux server for its agents.
    socket: PathBuf,
    context: Arc<Context>,
    watcher: Arc<Watcher>,
    dispatcher: Dispatcher,
    lifecycle: Arc<Lifecycle>,
    busy: Arc<Mutex<HashSet<String>>>,
    connection: ConnectionStatus,
    /// Why an optional part of polling fails now.
    warning: Mutex<Option<Error>>,
    quota: Mutex<Option<Quota>>,
    /// The tickets on which a comment has failed with "not found". The next poll checks whether
    /// their issues still exist.
    missing: Mutex<HashSet<Thread>>,
    /// Asks for a poll ahead of its time.
    poll_requested: Notify,
}

impl Tickets {
    pub fn new(parts: &SessionParts) -> Self {
        Self {
            context: parts.context.clone(),
            home: parts.home.clone(),
            watcher: parts.watcher.clone(),
            dispatcher: parts.dispatcher.clone(),
            lifecycle: parts.lifecycle.clone(),
            socket: parts.socket.clone(),
            runners: Mutex::default(),
            busy: Arc::default(),
            webhooks: Mutex::default(),
            pull_requests: NameLocks::default(),
        }
    }

    /// The address of a tracker's webhook listener, or the reason that it does not listen. `None`
    /// if no listener is configured.
    pub fn webhook(&self, tracker: TrackerKind) -> Option<Result<SocketAddr>> {
        self.webhooks.lock().get(&tracker).cloned()
    }

    /// Replaces all runners with one for each of these repositories.
    fn set_runners(&self, repos: Vec<TrackedRepo>) -> Vec<Arc<ProjectRunner>> {
        let runner = |tracked: TrackedRepo| {
            let socket =
                tracked.settings.socket.as_deref().map(|path| self.home.resolve_path(path));
            Arc::new(ProjectRunner {
                project: tracked.repo.project(),
                dir: self.home.resolve_path(&tracked.settings.dir),
                socket: socket.map_or_else(|| self.socket.clone(), canonical_socket),
                tracked,
                context: self.context.clone(),
                watcher: self.watcher.clone(),
                dispatcher: self.dispatcher.clone(),
                lifecycle: self.lifecycle.clone(),
                busy: self.busy.clone(),
                connection: ConnectionStatus::default(),
                warning: Mutex::default(),
                quota: Mutex::default(),
                missing: Mutex::default(),
                poll_requested: Notify::new(),
            })
        };
        let new: Vec<_> = repos.into_iter().map(runner).collect();
        self.runners.lock().clone_from(&new);
        new
    }

    pub fn runners(&self) -> Vec<Arc<ProjectRunner>> {
        self.runners.lock().clone()
    }

    /// The runner and the number of the ticket with this name.
    fn runner_of(&self, name: &str) -> Result<(Arc<ProjectRunner>, Thread)> {
        let found = Thread::split_name(name).and_then(|(project, number)| {
            Some((self.runners().into_iter().find(|runner| runner.project == project)?, number))
        });
        found.ok_or_else(|| no_ticket(name))
    }
}

fn no_ticket(name: &str) -> Error {
    ErrorKind::NotFound
        .because(format!("{name} is not a ticket that ackmux works on"))
        .hint("`ackmux tickets` lists the tickets")
}

/// The emoji for a reaction, by the name that all trackers have for it.
fn emoji_name(reaction: Reaction) -> &'static str {
    match reaction {
        Reaction::Stored => "eyes",
        Reaction::Proven => "rocket",
    }
}

impl ProjectRunner {
    /// Polls, manages agents and posts in three loops, so that a hanging post delays neither a poll
    /// nor a delivery.
    async fn run(self: Arc<Self>, tracker: impl Tracker) {
        tokio::join!(self.poll_forever(&tracker), self.manage_agents(), self.post(&tracker));
    }

    pub fn source_tx<T>(&self, work: impl FnOnce(&SourceTx) -> Result<T>) -> Result<T> {
        self.context.store.source_tx(&self.project, work)
    }

    fn settings(&self) -> &RepoSettings {
        &self.tracked.settings
    }

    pub fn status(&self) -> TrackerStatus {
        let ConnectionSnapshot { last_success, error, post_error } = self.connection.snapshot();
        let (warning, quota) = (self.warning.lock().clone(), *self.quota.lock());
        TrackerStatus { last_good_poll: last_success, error, warning, post_error, quota }
    }

    fn intake(&self) -> Intake<'_> {
        Intake { runner: self }
    }

    fn name(&self, number: Thread) -> String {
        format!("{}{number}", self.project)
    }

    /// Changes one ticket in one transaction.
    fn update_ticket<T>(
        &self,
        number: Thread,
        work: impl FnOnce(&mut TicketTx) -> Result<T>,
    ) -> Result<T> {
        self.source_tx(|source_tx| {
            let ticket = source_tx.ticket(number)?.ok_or_else(|| no_ticket(&self.name(number)))?;
            TicketTx::open(self, source_tx, ticket, work)
        })
    }

    /// The delay after `failures` failures in a row, with no upper limit.
    fn backoff(&self, failures: u32) -> Duration {
        let first = self.settings().poll.min(Duration::from_secs(10));
        Backoff { first, max: Duration::MAX }.delay(failures)
    }

    async fn poll_forever(&self, tracker: &impl Tracker) {
        let (mut failures, mut etags) = (0, Etags::new());
        loop {
            let result = poll::run(tracker, self.intake(), &etags).await;
            let error = result.map(|new| etags = new).err();
            failures = if error.is_some() { failures + 1 } else { 0 };
            *self.quota.lock() = tracker.api().quota();
            let change = match error {
                None => self
                    .connection
                    .mark_connected()
                    .then(|| (EventOutcome::Recovered, "the tracker answers again".to_owned())),
                Some(error) => self
                    .connection
                    .mark_failed(error.clone())
                    .then_some((EventOutcome::Failed, error.message)),
            };
            if let Some((outcome, why)) = change {
                self.report(&NewEvent::action(
                    EventKind::TicketPoll,
                    EventOutcome::Polled,
                    outcome,
                    why,
                ));
            }
            let pause = match failures {
                0 => self.settings().poll,
                _ => self.backoff(failures).min(LONGEST_BACKOFF),
            };
            let requested = async {
                tokio::join!(self.poll_requested.notified(), tokio::time::sleep(MIN_POLL_GAP))
            };
            let _ = tokio::time::timeout(pause, requested).await;
        }
    }

    fn report(&self, new_event: &NewEvent) {
        self.context.log_named(&self.project, new_event);
    }
}
