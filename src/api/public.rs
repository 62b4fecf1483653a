//! The bodies and queries of the routes under `/v1`. Their comments are in the OpenAPI document.

use std::path::PathBuf;

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::model::{EventKind, JobId, MessageId, SessionState};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SocketQuery {
    /// The tmux server's socket. Without it, that of the command which started the daemon.
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Scope {
    /// The tmux server's socket. Without it, that of the command which started the daemon.
    #[param(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
    /// Also those on other tmux servers, where a pane id needs their `socket`.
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
    /// A repeat to this target returns the first receipt, unless that one failed or was cancelled.
    #[schema(min_length = 1, max_length = 256)]
    pub key: Option<String>,
    /// Hand it to the running turn.
    #[serde(default)]
    pub steer: bool,
    /// The text is one of the agent's own commands.
    #[serde(default)]
    pub command: bool,
    /// For how many seconds it may stay queued; a day without this.
    pub expires: Option<u32>,
    /// Skip detection, and use this profile.
    pub agent: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Follow {
    /// For how many seconds to hold the answer back until there is a verdict; no more than 30 count.
    #[serde(default)]
    #[param(required = false)]
    pub wait: u32,
    /// Wait for the end of its turn too, and give the answer.
    #[serde(default)]
    #[param(required = false)]
    pub reply: bool,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WaitQuery {
    /// For how many seconds the answer may be held back; no more than 30 count.
    #[serde(default)]
    #[param(required = false)]
    pub wait: u32,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Until {
    /// `idle` also needs an empty queue.
    pub until: SessionState,
    /// For how many seconds to wait for that; no more than 30 count.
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
    /// A profile, or a table under `agents` in the settings.
    pub agent: String,
    /// An absolute path.
    #[schema(value_type = String, pattern = "^/")]
    pub cwd: PathBuf,
    pub prompt: Option<String>,
    /// The branch of a git worktree of its own.
    pub worktree: Option<String>,
    /// Answer the folder-trust dialog, if it shows.
    #[serde(default)]
    pub trust: bool,
    #[serde(default)]
    pub args: Vec<String>,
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
    /// Both are in seconds.
    #[schema(minimum = 1)]
    pub max_time: Option<u32>,
    #[schema(minimum = 1)]
    pub max_quiet: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only those after this `seq`. Without it: the latest 100, or for a stream only new ones.
    pub after: Option<i64>,
    pub kind: Option<EventKind>,
    /// A target.
    pub session: Option<String>,
    pub message: Option<MessageId>,
    #[param(value_type = Option<MessageId>)]
    pub job: Option<JobId>,
}
