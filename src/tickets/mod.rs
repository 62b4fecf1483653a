//! The code that all trackers share. A ticket gets an agent, the ticket's comments are sent to that
//! agent, and the result of each is posted on the ticket. The folder of each tracker holds only
//! that tracker's protocol.

mod agents;
mod command;
mod comments;
pub mod github;
mod inputs;
mod intake;
mod outbox;
mod prompt;
mod pull_request;
mod requests;
mod tx;

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use intake::{CommentPermission, Intake, StartRequest, TrackerEvent, TrackerEventKind};
pub use outbox::is_ours;
pub use prompt::FailedCheck;

use self::tx::TicketTx;
use crate::config::Home;
use crate::model::{
    Error, ErrorKind, EventKind, EventOutcome, Quota, Reaction, Result, Thread, TrackerStatus,
};
use crate::retry::Backoff;
use crate::runtime::{ConnectionSnapshot, ConnectionStatus, Sent};
use crate::runtime::{Context, NameLocks};
use crate::session::{Dispatcher, Lifecycle, SessionParts};
use crate::store::{NewEvent, SourceTx};
use crate::watch::Watcher;

/// The shortest time between two polls that webhooks have asked for.
const MIN_POLL_GAP: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_mins(2);

const TRACKERS: &[&TrackerInfo] = &[&github::INFO];

/// The facts about a kind of tracker that the shared code needs.
pub struct TrackerInfo {
    /// The start of its projects' names, such as `github:`.
    pub prefix: &'static str,
    /// The command that lists its tickets, for hints.
    pub status_command: &'static str,
    /// How much of an agent's text fits in one comment, beside our marker and heading.
    pub max_comment_bytes: usize,
}

/// The interface that each issue tracker implements. A user who "may steer" is one whose labels and
/// comments the tracker lets through to an agent.
pub trait Tracker: Send + Sync {
    /// Reports what is new to `intake`. Reporting the same thing twice is harmless.
    fn poll(&self, intake: Intake<'_>) -> impl Future<Output = Result<()>> + Send;
    fn comment(&self, thread: Thread, body: &str) -> impl Future<Output = Sent> + Send;
    /// Whether a comment that begins with `start` has been posted since the time `since`.
    fn has_comment(
        &self,
        thread: Thread,
        start: &str,
        since: Timestamp,
    ) -> impl Future<Output = Sent<bool>> + Send;
    /// Adds a reaction. This must be safe to repeat.
    fn react(&self, reaction_target: &str, reaction: Reaction)
    -> impl Future<Output = Sent> + Send;
    fn quota(&self) -> Option<Quota>;
}

/// The settings for one project's tickets, whatever its tracker.
pub struct TicketPolicy {
    pub tracker: &'static TrackerInfo,
    /// Such as `github:octo/foo.js`.
    pub project: String,
    pub clone: PathBuf,
    pub socket: PathBuf,
    pub agent: String,
    pub args: Vec<String>,
    pub trust: bool,
    pub max_sessions: usize,
    pub max_rounds: usize,
    pub post_answers: bool,
    pub prompt: Option<String>,
    pub poll: Duration,
}

/// The projects of all trackers.
pub struct Tickets {
    context: Arc<Context>,
    home: Home,
    watcher: Arc<Watcher>,
    dispatcher: Dispatcher,
    lifecycle: Arc<Lifecycle>,
    /// The daemon's own tmux server.
    pub socket: PathBuf,
    runners: Mutex<Vec<Arc<ProjectRunner>>>,
    /// The tickets whose agent is being started or stopped. The set is kept here because a start or
    /// a stop outlasts a reload, which replaces the runners.
    busy: Arc<Mutex<HashSet<String>>>,
    /// The state of each tracker's webhook listener, by the tracker's prefix.
    webhooks: Mutex<HashMap<&'static str, Option<Result<SocketAddr>>>>,
    /// One lock for each session, held while its pull request is opened.
    pull_requests: NameLocks,
}

/// Runs the tickets of one project.
pub struct ProjectRunner {
    pub policy: TicketPolicy,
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
    missing: Mutex<HashSet<u64>>,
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
    pub fn webhook(&self, prefix: &str) -> Option<Result<SocketAddr>> {
        self.webhooks.lock().get(prefix).cloned().flatten()
    }

    pub fn set_webhook(&self, prefix: &'static str, webhook: Option<Result<SocketAddr>>) {
        self.webhooks.lock().insert(prefix, webhook);
    }

    /// Replaces the runners of one tracker, whose projects begin with `prefix`.
    pub fn set_runners(
        &self,
        prefix: &str,
        policies: Vec<TicketPolicy>,
    ) -> Vec<Arc<ProjectRunner>> {
        let runner = |policy| {
            Arc::new(ProjectRunner {
                policy,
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
        let new: Vec<_> = policies.into_iter().map(runner).collect();
        let mut runners = self.runners.lock();
        runners.retain(|runner| !runner.policy.project.starts_with(prefix));
        runners.extend(new.iter().cloned());
        new
    }

    pub fn runners(&self) -> Vec<Arc<ProjectRunner>> {
        self.runners.lock().clone()
    }

    /// The runner and the number of the ticket with this name.
    fn runner_of(&self, name: &str) -> Result<(Arc<ProjectRunner>, u64)> {
        let found = name.rsplit_once('#').and_then(|(project, number)| {
            let runner =
                self.runners().into_iter().find(|runner| runner.policy.project == project)?;
            Some((runner, number.parse().ok()?))
        });
        found.ok_or_else(|| no_ticket(name))
    }
}

fn no_ticket(name: &str) -> Error {
    ErrorKind::NotFound
        .because(format!("{name} is not a ticket that ackmux works on"))
        .hint(format!("{} lists the tickets", status_commands()))
}

/// The commands that list tickets, for a hint where the tracker is not known.
fn status_commands() -> String {
    let commands: Vec<_> =
        TRACKERS.iter().map(|tracker| format!("`{}`", tracker.status_command)).collect();
    commands.join(" or ")
}

impl ProjectRunner {
    /// Polls, manages agents and posts in three loops, so that a hanging post delays neither a poll
    /// nor a delivery.
    pub async fn run(self: Arc<Self>, tracker: impl Tracker) {
        tokio::join!(self.poll_forever(&tracker), self.manage_agents(), self.post(&tracker));
    }

    pub fn source_tx<T>(&self, work: impl FnOnce(&SourceTx) -> Result<T>) -> Result<T> {
        self.context.store.source_tx(&self.policy.project, work)
    }

    pub fn status(&self) -> TrackerStatus {
        let ConnectionSnapshot { last_success, error, post_error } = self.connection.snapshot();
        let (warning, quota) = (self.warning.lock().clone(), *self.quota.lock());
        TrackerStatus { last_good_poll: last_success, error, warning, post_error, quota }
    }

    pub fn intake(&self) -> Intake<'_> {
        Intake { runner: self }
    }

    fn name(&self, number: u64) -> String {
        format!("{}#{number}", self.policy.project)
    }

    /// Changes one ticket in one transaction.
    fn update_ticket<T>(
        &self,
        number: u64,
        work: impl FnOnce(&mut TicketTx) -> Result<T>,
    ) -> Result<T> {
        self.source_tx(|source_tx| {
            let ticket = source_tx.ticket(number)?.ok_or_else(|| no_ticket(&self.name(number)))?;
            TicketTx::open(self, source_tx, ticket, work)
        })
    }

    /// The delay after `failures` failures in a row, with no upper limit.
    fn backoff(&self, failures: u32) -> Duration {
        let first = self.policy.poll.min(Duration::from_secs(10));
        Backoff { first, max: Duration::MAX }.delay(failures)
    }

    async fn poll_forever(&self, tracker: &impl Tracker) {
        let mut failures = 0;
        loop {
            let error = tracker.poll(self.intake()).await.err();
            failures = if error.is_some() { failures + 1 } else { 0 };
            *self.quota.lock() = tracker.quota();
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
                0 => self.policy.poll,
                _ => self.backoff(failures).min(LONGEST_BACKOFF),
            };
            let requested = async {
                tokio::join!(self.poll_requested.notified(), tokio::time::sleep(MIN_POLL_GAP))
            };
            let _ = tokio::time::timeout(pause, requested).await;
        }
    }

    fn report(&self, new_event: &NewEvent) {
        self.context.log_named(&self.policy.project, new_event);
    }
}
