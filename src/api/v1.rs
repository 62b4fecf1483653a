//! The bodies, paths and queries of the routes under `/v1`. Their comments are in the OpenAPI
//! document.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::chat::BridgeStatus;
use super::tickets::TrackerReport;
use crate::model::{
    AttachedFile, Error, EventKind, JobId, MessageId, PaneId, SessionId, SessionState, UsageGroup,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct TargetPath {
    /// A name, a pane id, a tmux target or a ticket, percent-encoded
    pub target: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct OriginPath {
    #[param(pattern = "^[A-Za-z0-9_.-]{1,64}$")]
    pub origin: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ScreenQuery {
    /// The `digest` of the screen that you have. Without it, the reply comes at once.
    pub known: Option<String>,
    /// The tmux server's socket. The default is the server of the command that started the daemon.
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SocketQuery {
    /// The tmux server's socket. The default is the server of the command that started the daemon.
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

/// What the caller has last seen of a session. With these values, a request that arrives late
/// cannot end another agent or another turn.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ExpectedSessionQuery {
    /// Refuse the request unless the session has this `id`.
    pub session_id: Option<SessionId>,
    /// Refuse the request unless the session still has this `since`.
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// The tmux server's socket. The default is the server of the command that started the daemon.
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// The tmux server's socket. The default is the server of the command that started the daemon.
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
    /// Also list the agents on other tmux servers. To use a pane id from one of them, pass its
    /// `socket` too.
    #[serde(default)]
    #[param(required = false)]
    pub all: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    /// A session's name, a pane id, a tmux target or a ticket.
    #[schema(min_length = 1)]
    pub target: String,
    #[schema(min_length = 1)]
    pub text: String,
    /// A repeat to this target with the same key returns the first receipt, unless the first
    /// message failed or was cancelled.
    #[schema(min_length = 1, max_length = 256)]
    pub key: Option<String>,
    /// An id of your choice for the message, which must be random. A repeat with the same id returns
    /// the first receipt, whatever its state, for as long as the store has that message.
    pub id: Option<MessageId>,
    /// Refuse the message if `target` now means any other session than the one with this `id`.
    pub session_id: Option<SessionId>,
    /// Hand the message to the running turn.
    #[serde(default)]
    pub steer: bool,
    /// The text is one of the agent's own commands.
    #[serde(default)]
    pub command: bool,
    /// For how many seconds the message may stay queued. The default is a day.
    pub expires: Option<u32>,
    /// Skip detection, and use this profile.
    pub agent: Option<String>,
    /// Send the message only after this many seconds.
    pub delay: Option<u32>,
    /// Send the message only at this time. A time that has passed means now.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
    /// At most 10 files, of 8 MiB together.
    #[serde(default)]
    pub files: Vec<AttachedFile>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReceiptQuery {
    /// For how many seconds to wait for a verdict. More than 30 counts as 30.
    #[serde(default)]
    #[param(required = false)]
    pub wait: u32,
    /// Also wait for the end of the message's turn, and return the agent's reply.
    #[serde(default)]
    #[param(required = false)]
    pub reply: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WaitQuery {
    /// For how many seconds the daemon may wait before it replies. More than 30 counts as 30.
    #[serde(default)]
    #[param(required = false)]
    pub wait: u32,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StateQuery {
    /// The state to wait for. `idle` also needs an empty queue.
    pub until: SessionState,
    /// For how many seconds to wait for the state. More than 30 counts as 30.
    #[serde(default)]
    #[param(required = false)]
    pub wait: u32,
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSession {
    #[schema(min_length = 1, max_length = 256)]
    pub name: String,
    /// A profile, or a table under `agents` in the settings. The default is the `agent` of the
    /// project or of the settings.
    #[schema(nullable = false)]
    pub agent: Option<String>,
    /// An absolute path.
    #[schema(value_type = String, pattern = "^/")]
    pub cwd: PathBuf,
    pub prompt: Option<String>,
    /// Give the agent a git worktree of its own, on this branch.
    pub worktree: Option<String>,
    /// The branch, tag or commit at which the worktree's new branch starts.
    pub base: Option<String>,
    /// Open the agent in a new window of the tmux session that has this pane.
    pub window: Option<PaneId>,
    /// Open the agent by splitting this pane.
    pub split: Option<PaneId>,
    /// Answer the folder-trust dialog, if it shows.
    #[serde(default)]
    pub trust: bool,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub tags: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewJob {
    #[schema(min_length = 1)]
    pub target: String,
    #[schema(min_length = 1)]
    pub brief: String,
    /// A line for sh that must pass in the agent's folder.
    #[schema(min_length = 1)]
    pub check: Option<String>,
    pub retries: Option<u32>,
    #[schema(value_type = Option<MessageId>)]
    pub after: Option<JobId>,
    /// A spec that must pass the drift check, under `root`, which is an absolute path.
    pub spec: Option<String>,
    #[schema(value_type = Option<String>)]
    pub root: Option<PathBuf>,
    /// `max_time` and `max_quiet` are in seconds.
    #[schema(minimum = 1)]
    pub max_time: Option<u32>,
    #[schema(minimum = 1)]
    pub max_quiet: Option<u32>,
    /// Interrupt the agent and fail the job once it has cost more than this many US dollars.
    #[schema(exclusive_minimum = 0)]
    pub max_cost_usd: Option<f64>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// Only events after this `seq`. The default is the latest 100, or for a stream only new
    /// events.
    pub after: Option<i64>,
    pub kind: Option<EventKind>,
    /// A target.
    pub session: Option<String>,
    pub message: Option<MessageId>,
    #[param(value_type = Option<MessageId>)]
    pub job: Option<JobId>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OutsideMessage {
    #[schema(min_length = 1)]
    pub target: String,
    #[schema(min_length = 1)]
    pub text: String,
    /// The channel's own id for the message. A repeat returns the first receipt.
    pub key: Option<String>,
    #[serde(default)]
    pub steer: bool,
    /// The tmux server. The default is the daemon's own server.
    #[schema(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledge {
    /// The `seq` of the last update that your program has handled.
    pub through: i64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DiffQuery {
    /// Leave out the patch.
    #[serde(default)]
    #[param(required = false)]
    pub stat: bool,
    /// Only this file or folder, from the top of the worktree.
    pub path: Option<String>,
    /// With `path`, the earlier path of a renamed file. Without it, that file shows as new.
    pub old_path: Option<String>,
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PruneSessions {
    /// Only these sessions. The list must not be empty. The default is all.
    pub sessions: Option<Vec<String>>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct FolderQuery {
    /// The absolute path of any folder inside the project.
    #[param(value_type = String, pattern = "^/")]
    pub folder: PathBuf,
    /// Has no effect here.
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProjectFolder {
    /// The absolute path of any folder inside the project.
    #[schema(value_type = String, pattern = "^/")]
    pub folder: PathBuf,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TrustedFile {
    /// The absolute path of any folder inside the project.
    #[schema(value_type = String, pattern = "^/")]
    pub folder: PathBuf,
    /// The `hash` of the file that you have read.
    pub hash: String,
}

#[derive(Serialize, ToSchema)]
pub struct Bridges {
    /// One entry for each chat service that is set up.
    pub chat: Vec<BridgeStatus>,
    pub github: TrackerReport,
    pub gitea: TrackerReport,
    pub gitlab: TrackerReport,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LogQuery {
    /// How many of the last entries to return. The default is 50, and a page has at most 250.
    pub last: Option<u32>,
    /// The `earlier` of a page, for the entries before that page.
    pub before: Option<String>,
    /// The `next` of a page, for the entries after that page. An empty value means the start.
    pub after: Option<String>,
    /// With `after`, for how many seconds to wait for an entry. More than 30 counts as 30.
    #[serde(default)]
    #[param(required = false)]
    pub wait: u32,
    /// An earlier conversation of the session, or a part of its name.
    pub conversation: Option<String>,
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// An entry must hold all of these words. Put a phrase in double quotes.
    pub q: String,
    /// Only this target's conversations.
    pub session: Option<String>,
    /// Every record on the machine, and not only the known sessions. A read-only token may not.
    #[serde(default)]
    #[param(required = false)]
    pub all: bool,
    /// How many hits to return at most. The default is 50.
    #[param(minimum = 1, maximum = 10_000)]
    pub limit: Option<u32>,
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct UsageQuery {
    /// What each row stands for. The default is `session`.
    #[param(inline)]
    pub by: Option<UsageGroup>,
    /// Only this target's conversations.
    pub session: Option<String>,
    /// Every record on the machine, and not only the known sessions. A read-only token may not.
    #[serde(default)]
    #[param(required = false)]
    pub all: bool,
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// The time zone in which days begin, such as `Europe/Berlin`. The default is the daemon's.
    pub zone: Option<String>,
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TagChanges {
    #[serde(default)]
    pub add: Vec<String>,
    #[serde(default)]
    pub remove: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSchedule {
    #[schema(min_length = 1)]
    pub target: String,
    #[schema(min_length = 1)]
    pub text: String,
    /// The text is one of the agent's own commands.
    #[serde(default)]
    pub command: bool,
    /// The time between two messages. Give this or `cron`.
    #[schema(minimum = 1)]
    pub every_seconds: Option<u32>,
    /// Five fields, as in a crontab, or a word such as `@daily`.
    pub cron: Option<String>,
    /// The time zone of `cron`, such as `Europe/Berlin`. The default is the daemon's.
    pub zone: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BatchQuery {
    /// Targets with commas between them. Give one of `targets`, `tags` and `all`.
    pub targets: Option<String>,
    /// The sessions with any of these tags, which have commas between them.
    pub tags: Option<String>,
    /// Every session on the tmux server.
    #[serde(default)]
    #[param(required = false)]
    pub all: bool,
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BatchWaitQuery {
    /// Targets with commas between them. Give one of `targets`, `tags` and `all`.
    pub targets: Option<String>,
    /// The sessions with any of these tags, which have commas between them.
    pub tags: Option<String>,
    /// Every session on the tmux server.
    #[serde(default)]
    #[param(required = false)]
    pub all: bool,
    /// The state to wait for. The default is `idle`, which also needs an empty queue.
    pub until: Option<SessionState>,
    /// Return as soon as one of the sessions is in the state.
    #[serde(default)]
    #[param(required = false)]
    pub any: bool,
    /// For how many seconds to wait. More than 30 counts as 30.
    #[serde(default)]
    #[param(required = false)]
    pub wait: u32,
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBatchMessage {
    #[schema(min_length = 1)]
    pub text: String,
    /// As for a single message.
    #[schema(min_length = 1, max_length = 256)]
    pub key: Option<String>,
    /// Send the message only after this many seconds.
    pub delay: Option<u32>,
    /// Send the message only at this time. A time that has passed means now.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub at: Option<Timestamp>,
    /// At most 10 files, of 8 MiB together.
    #[serde(default)]
    pub files: Vec<AttachedFile>,
}

#[derive(Serialize, ToSchema)]
pub struct Batch<T> {
    #[schema(inline)]
    pub results: Vec<BatchResult<T>>,
}

/// What a request for several sessions has done with one of them. Either `result` or `error` is set.
#[derive(Serialize, ToSchema)]
pub struct BatchResult<T> {
    pub name: String,
    pub result: Option<T>,
    pub error: Option<Error>,
}
