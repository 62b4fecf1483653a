//! What front ends and the daemon say to each other: JSON over HTTP on a private Unix socket.

pub mod chat;
mod client;
pub mod jobs;
mod launch;
mod lifecycle;
pub mod tickets;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};

pub use client::Client;
pub use lifecycle::{
    Adopt, Errand, Examine, Protect, Remove, Resume, Resumed, Spawn, Spawned, Stop, Submitted,
};

use crate::model::{
    Choice, Course, Dialog, Error, Event, EventFilter, InputState, Limit, Manner, MessageId,
    Notice, PaneId, Reason, Receipt, SessionId, SessionState, words,
};

/// The routes. Each takes a JSON body by POST, but for the handshake, which is a GET.
pub mod route {
    pub const DAEMON: &str = "/v1/daemon";
    pub const HEALTH: &str = "/v1/daemon/health";
    pub const QUIT: &str = "/v1/daemon/stop";
    pub const RELOAD: &str = "/v1/daemon/reload";
    pub const SEND: &str = "/v1/send";
    pub const STATUS: &str = "/v1/status";
    pub const CANCEL: &str = "/v1/cancel";
    pub const RESEND: &str = "/v1/resend";
    pub const SEEN: &str = "/v1/seen";
    pub const QUEUE: &str = "/v1/queue";
    pub const LIST: &str = "/v1/list";
    pub const EXPLAIN: &str = "/v1/explain";
    pub const READ: &str = "/v1/read";
    pub const WAIT: &str = "/v1/wait";
    pub const ANSWER: &str = "/v1/answer";
    pub const INTERRUPT: &str = "/v1/interrupt";
    pub const EVENTS: &str = "/v1/events";
    pub const SPAWN: &str = "/v1/spawn";
    pub const ADOPT: &str = "/v1/adopt";
    pub const RESUME: &str = "/v1/resume";
    pub const STOP: &str = "/v1/stop";
    pub const REMOVE: &str = "/v1/remove";
    pub const PROTECT: &str = "/v1/protect";
    pub const SUBMIT: &str = "/v1/submit";
    pub const TRIAGE: &str = "/v1/triage";
    pub const GITHUB_STATUS: &str = "/v1/github/status";
    pub const GITHUB_CHECK: &str = "/v1/github/check";
    pub const REPLY: &str = "/v1/reply";
    pub const REPLAY: &str = "/v1/replay";
    pub const CHAT_STATUS: &str = "/v1/chat/status";
    pub const CHAT_PROBE: &str = "/v1/chat/probe";
    pub const OUTSIDE_SEND: &str = "/v1/origins/{origin}/messages";
    pub const OUTSIDE_NEWS: &str = "/v1/origins/{origin}/news";
    pub const OUTSIDE_ACK: &str = "/v1/origins/{origin}/ack";
    pub const JOB_RUN: &str = "/v1/jobs/run";
    pub const JOB_LIST: &str = "/v1/jobs/list";
    pub const JOB_SHOW: &str = "/v1/jobs/show";
    pub const JOB_SEEN: &str = "/v1/jobs/seen";
    pub const JOB_CANCEL: &str = "/v1/jobs/cancel";
    pub const JOB_APPROVE: &str = "/v1/jobs/approve";
    pub const JOB_REPORT: &str = "/v1/jobs/report";
    pub const DRIFT: &str = "/v1/drift/check";
    pub const SPEND: &str = "/v1/drift/spend";
    pub const PROJECT_DRIFT: &str = "/v1/projects/{id}/drift-check";
}

pub fn version() -> Version {
    #[cfg(feature = "test-hooks")]
    if let Ok(version) = std::env::var("ACKMUX_TEST_VERSION") {
        return version.parse().expect("a test names a valid version");
    }
    env!("CARGO_PKG_VERSION").parse().expect("cargo checks the version")
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub error: Error,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DaemonInfo {
    pub version: Version,
    /// The process that delivers.
    pub pid: i32,
    pub supervisor_pid: Option<i32>,
    pub started_at: Timestamp,
    pub socket: PathBuf,
    pub state_dir: PathBuf,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    /// The tmux server's socket.
    pub socket: PathBuf,
    pub target: String,
    /// A profile to use instead of detection.
    pub agent: Option<String>,
}

/// The tmux pane that a command runs in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Caller {
    pub socket: PathBuf,
    pub server_pid: i32,
    pub pane: PaneId,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Send {
    pub socket: PathBuf,
    pub to: Vec<Addressee>,
    pub agent: Option<String>,
    pub text: String,
    #[serde(flatten)]
    pub manner: Manner,
    pub key: Option<String>,
    #[serde(with = "humantime_serde")]
    pub expires: Duration,
    pub caller: Option<Caller>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Addressee {
    pub target: String,
    pub id: MessageId,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Resend {
    pub of: MessageId,
    pub id: MessageId,
    /// Where to, if not to the same session.
    pub to: Option<Target>,
    pub caller: Option<Caller>,
}

words! {
    pub enum Goal {
        Verdict,
        /// The end of the message's turn, too.
        Reply,
    }
}

impl Goal {
    pub fn is_met_by(self, receipt: &Receipt) -> bool {
        let running = receipt.turn == Some(crate::model::Turn::Running);
        !receipt.state.is_pending() && (self == Self::Verdict || !running)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub id: MessageId,
    pub goal: Goal,
    /// How long the daemon may hold the answer back while the goal is not met.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Queue {
    /// The messages that are pending, or have one of the notices.
    pub receipts: Vec<Receipt>,
    /// Those that nobody has seen yet.
    pub notices: Vec<Notice>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct List {
    pub socket: PathBuf,
    /// Also the sessions that we know on other servers.
    pub all: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SessionInfo {
    pub id: SessionId,
    pub name: String,
    pub agent: String,
    pub state: SessionState,
    pub since: Timestamp,
    pub input: InputState,
    pub dialog: Option<Dialog>,
    pub pane: PaneId,
    pub tmux_session: Option<String>,
    pub socket: PathBuf,
    pub pid: i32,
    pub folder: PathBuf,
    /// Messages that have no verdict yet, and what they wait for.
    pub queued: u32,
    pub reason: Option<Reason>,
    pub notices: Vec<Notice>,
    pub limit: Option<Limit>,
    /// How it got a name of its own, and what has last been done with it.
    pub origin: Option<Parentage>,
    pub course: Option<Course>,
    pub protected: bool,
    pub worktree: Option<PathBuf>,
    /// A tmux command line that shows it.
    pub attach: Option<String>,
}

words! {
    pub enum Parentage { Spawned, Adopted }
}

/// The news that someone has seen.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    pub messages: Vec<MessageId>,
    /// Notices that are about no message.
    pub notices: Vec<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub evidence: Vec<String>,
    /// Why a message sent now would wait.
    pub obstacle: Option<Reason>,
    pub proof: crate::model::Proof,
    pub transcript: Option<PathBuf>,
    pub queue: Vec<Receipt>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Read {
    #[serde(flatten)]
    pub target: Target,
    pub screen: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Text {
    pub session: String,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Whom {
    Target(Target),
    Session(SessionId),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Wait {
    pub whom: Whom,
    pub until: Vec<SessionState>,
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Waited {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub reached: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub target: Target,
    #[serde(flatten)]
    pub choice: Choice,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answered {
    pub session: String,
    pub dialog: Dialog,
    /// The dialog that opened in its place.
    pub next: Option<Dialog>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Interrupted {
    pub session: String,
    /// False if no turn was running.
    pub interrupted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Events {
    pub target: Option<Target>,
    pub filter: EventFilter,
    /// How long the daemon may hold the answer back while there are none.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EventPage {
    pub events: Vec<Event>,
    /// The filter that goes on from here.
    pub next: EventFilter,
}
