//! What front ends and the daemon say to each other: JSON over HTTP on a private Unix socket.

pub mod chat;
mod client;
pub mod fleet;
pub mod jobs;
mod launch;
mod lifecycle;
pub mod peers;
pub mod public;
pub mod tickets;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};

pub use client::Client;
pub use lifecycle::{
    Adopt, LongRequest, Protect, Remove, Resume, Resumed, RunTriage, Spawn, Spawned, Stop,
    Submitted,
};

use crate::model::{
    Dialog, DialogAnswer, Error, Event, EventFilter, Host, InputState, LifecycleState, Limit,
    Location, MessageId, Notice, PaneId, Reason, Receipt, SendOptions, SessionId, SessionState,
    string_enum,
};

/// The routes of our own front ends, which may change in any release. Each takes a JSON body by POST,
/// but for the handshake, which is a GET. Those under `/v1` are in `server/public/`.
pub mod route {
    pub const DAEMON: &str = "/own/daemon";
    pub const HEALTH: &str = "/own/daemon/health";
    pub const QUIT: &str = "/own/daemon/stop";
    pub const RELOAD: &str = "/own/daemon/reload";
    pub const SEND: &str = "/own/send";
    pub const STATUS: &str = "/own/status";
    pub const CANCEL: &str = "/own/cancel";
    pub const RESEND: &str = "/own/resend";
    pub const SEEN: &str = "/own/seen";
    pub const QUEUE: &str = "/own/queue";
    pub const LIST: &str = "/own/list";
    pub const EXPLAIN: &str = "/own/explain";
    pub const READ: &str = "/own/read";
    pub const WAIT: &str = "/own/wait";
    pub const ANSWER: &str = "/own/answer";
    pub const INTERRUPT: &str = "/own/interrupt";
    pub const EVENTS: &str = "/own/events";
    pub const SPAWN: &str = "/own/spawn";
    pub const ADOPT: &str = "/own/adopt";
    pub const RESUME: &str = "/own/resume";
    pub const STOP: &str = "/own/stop";
    pub const REMOVE: &str = "/own/remove";
    pub const PROTECT: &str = "/own/protect";
    pub const SUBMIT: &str = "/own/submit";
    pub const TRIAGE: &str = "/own/triage";
    pub const GITHUB_STATUS: &str = "/own/github/status";
    pub const GITHUB_CHECK: &str = "/own/github/check";
    pub const REPLY: &str = "/own/reply";
    pub const REPLAY: &str = "/own/replay";
    pub const CHAT_STATUS: &str = "/own/chat/status";
    pub const CHAT_PROBE: &str = "/own/chat/probe";
    pub const FLEET: &str = "/own/fleet";
    pub const PEEK: &str = "/own/peek";
    pub const RECENT: &str = "/own/recent";
    pub const PEER_NAME: &str = "/own/peers/name";
    pub const PEER_REPEAT: &str = "/own/peers/repeat";
    pub const PEER_ADMIT: &str = "/own/peers/admit";
    pub const PEER_RELEASE: &str = "/own/peers/release";
    pub const JOB_RUN: &str = "/own/jobs/run";
    pub const JOB_LIST: &str = "/own/jobs/list";
    pub const JOB_SHOW: &str = "/own/jobs/show";
    pub const JOB_SEEN: &str = "/own/jobs/seen";
    pub const JOB_PARTIES: &str = "/own/jobs/parties";
    pub const JOB_CANCEL: &str = "/own/jobs/cancel";
    pub const JOB_APPROVE: &str = "/own/jobs/approve";
    pub const JOB_REPORT: &str = "/own/jobs/report";
    pub const DRIFT: &str = "/own/drift/check";
    pub const SPEND: &str = "/own/drift/spend";
}

pub fn version() -> Version {
    if let Some(version) = crate::hooks::variable("ACKMUX_TEST_VERSION") {
        let version = version.to_string_lossy();
        return version.parse().expect("a test names a valid version");
    }
    env!("CARGO_PKG_VERSION").parse().expect("cargo checks the version")
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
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
    /// Where it serves HTTP on TCP, or why it cannot.
    pub http: Option<SocketAddr>,
    pub http_error: Option<Error>,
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
pub struct CallerPane {
    pub socket: PathBuf,
    pub server_pid: i32,
    pub pane: PaneId,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Send {
    pub socket: PathBuf,
    pub to: Vec<Recipient>,
    pub agent: Option<String>,
    pub text: String,
    #[serde(flatten)]
    pub manner: SendOptions,
    pub key: Option<String>,
    #[serde(with = "humantime_serde")]
    pub expires: Duration,
    pub caller: Option<CallerPane>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recipient {
    pub target: String,
    pub id: MessageId,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Resend {
    pub of: MessageId,
    pub id: MessageId,
    /// Where to, if not to the same session.
    pub to: Option<Target>,
    pub caller: Option<CallerPane>,
}

string_enum! {
    pub enum WaitFor {
        Verdict,
        /// The end of the message's turn, too.
        Reply,
    }
}

impl WaitFor {
    pub fn is_met_by(self, receipt: &Receipt) -> bool {
        let running = receipt.turn == Some(crate::model::Turn::Running);
        !receipt.state.is_pending() && (self == Self::Verdict || !running)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub id: MessageId,
    pub goal: WaitFor,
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

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SessionInfo {
    pub id: SessionId,
    pub name: String,
    pub agent: String,
    pub state: SessionState,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    pub input: InputState,
    pub dialog: Option<Dialog>,
    pub pane: PaneId,
    pub tmux_session: Option<String>,
    #[schema(value_type = String)]
    pub socket: PathBuf,
    pub pid: i32,
    #[schema(value_type = String)]
    pub folder: PathBuf,
    /// Messages that have no verdict yet, and what they wait for.
    pub queued: u32,
    pub reason: Option<Reason>,
    pub notices: Vec<Notice>,
    pub limit: Option<Limit>,
    /// How it got a name of its own, and what has last been done with it.
    pub origin: Option<SessionOrigin>,
    pub course: Option<LifecycleState>,
    pub protected: bool,
    #[schema(value_type = Option<String>)]
    pub worktree: Option<PathBuf>,
    /// A tmux command line that shows it.
    pub attach: Option<String>,
    /// Set where it is on another host.
    pub host: Option<Host>,
    /// Set where it has no name of its own, and its tmux session has or had other panes.
    #[serde(default)]
    pub location: Option<Location>,
}

impl SessionInfo {
    /// The target to show to a person or an agent: unlike `name`, it is never a position.
    pub fn shown_name(&self) -> String {
        match (&self.location, &self.host) {
            (Some(location), Some(host)) => format!("{}/{}", host.name, location.target),
            (Some(location), None) => location.target.clone(),
            (None, _) => self.name.clone(),
        }
    }

    pub fn needs_person(&self) -> bool {
        match self.state {
            _ if self.is_out_of_reach() => false,
            SessionState::Blocked => true,
            SessionState::Limited => {
                self.dialog.is_some() || self.limit.is_none_or(|limit| limit.until.is_none())
            }
            SessionState::Starting | SessionState::Working => false,
            _ => self.reason.is_some_and(Reason::needs_person),
        }
    }

    /// Its host is offline, so all of this may be old.
    pub fn is_out_of_reach(&self) -> bool {
        self.host.as_ref().is_some_and(|host| !host.online)
    }

    /// The same in words.
    pub fn staleness(&self) -> Option<String> {
        let host = self.host.as_ref().filter(|host| !host.online)?;
        Some(format!("offline, as of {} ago", crate::model::text::age(host.heard_at)))
    }

    /// What means this very session, whatever else comes to have its name in tmux.
    pub fn target(&self) -> Target {
        let target = if self.origin.is_some() || self.host.is_some() {
            self.shown_name()
        } else {
            self.pane.to_string()
        };
        Target { socket: self.socket.clone(), target, agent: None }
    }
}

string_enum! {
    #[schema(as = Parentage)]
    pub enum SessionOrigin { Spawned, Adopted }
}

/// The news that someone has seen.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    pub messages: Vec<MessageId>,
    /// Notices that are about no message.
    pub notices: Vec<i64>,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Explanation {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub evidence: Vec<String>,
    /// Why a message sent now would wait.
    pub obstacle: Option<Reason>,
    /// Names the view or renderer that the agent is in, where that takes no messages.
    #[serde(default)]
    pub mode: Option<String>,
    pub proof: crate::model::Proof,
    #[schema(value_type = Option<String>)]
    pub transcript: Option<PathBuf>,
    pub queue: Vec<Receipt>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Read {
    #[serde(flatten)]
    pub target: Target,
    pub screen: bool,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Text {
    pub session: String,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SessionRef {
    Target(Target),
    Session(SessionId),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Wait {
    pub whom: SessionRef,
    pub until: Vec<SessionState>,
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Waited {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub reached: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub target: Target,
    pub choice: DialogAnswer,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Answered {
    pub session: String,
    pub dialog: Dialog,
    /// The dialog that opened in its place.
    pub next: Option<Dialog>,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Interrupted {
    pub session: String,
    /// False if no turn was running.
    pub interrupted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Events {
    pub target: Option<Target>,
    pub filter: EventFilter,
    /// Also look out for new agents meanwhile.
    pub discover: bool,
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

#[derive(Debug, Serialize, Deserialize)]
pub struct WatchScreen {
    pub session: SessionId,
    /// The digest of the screen that is known. The answer is held back while that stands.
    pub known: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ScreenUpdate {
    pub digest: String,
    /// With its colour codes.
    pub capture: String,
}

/// A receipt, with the start of its message.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recent {
    pub receipt: Receipt,
    pub start: String,
}
