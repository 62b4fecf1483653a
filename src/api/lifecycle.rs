//! Requests about the life cycle and the health of sessions.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CallerPane, SessionInfo, SessionRef, Target, op};
use crate::model::{
    ConversationState, EarlierConversation, Readiness, Receipt, Remedy, RemoveOptions, Removed,
    SpawnRequest, StartOptions, Stopped, Triage,
};

/// Starts an agent under a new name, and sends it `prompt` if there is one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spawn {
    #[serde(rename = "order")]
    pub session: SpawnRequest,
    pub prompt: Option<String>,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
}
op!(Spawn => Spawned, "/own/spawn", LongRunning);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Spawned {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub readiness: Readiness,
    pub prompt: Option<Receipt>,
    /// Set if the spawn has taken the name of an exited session that had a conversation.
    #[serde(default)]
    pub previous_conversation: Option<EarlierConversation>,
    /// Says, for example, that the project's file had no effect because it is not trusted.
    #[serde(default)]
    pub warnings: Vec<String>,
}

/// Gives a name to an agent that somebody else has started.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Adopt {
    pub target: Target,
    pub name: String,
    pub protect: bool,
}
op!(Adopt => SessionInfo, "/own/adopt", Repeatable);

/// Gives a session another name.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rename {
    pub target: Target,
    pub name: String,
}
op!(Rename => SessionInfo, "/own/rename", Once);

/// Starts a named session's agent again. If the agent is running, releases the messages that are
/// waiting for a usage limit to end.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Resume {
    pub target: SessionRef,
    pub fresh: bool,
    pub start: StartOptions,
}
op!(Resume => Resumed, "/own/resume", LongRunning);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Resumed {
    #[serde(flatten)]
    pub session: SessionInfo,
    /// `readiness` and `conversation` are both null if the agent was running already.
    pub readiness: Option<Readiness>,
    pub conversation: Option<ConversationState>,
    /// True if the session's messages were waiting for a limit, and no longer do.
    #[serde(rename = "lifted")]
    pub limit_lifted: bool,
}

/// Ends an agent and every process that the agent has started.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stop {
    pub target: SessionRef,
    pub dismiss_dialog: bool,
}
op!(Stop => Stopped, "/own/stop", LongRunning);

/// Forgets a named session, and removes its worktree if that loses no work.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Remove {
    pub name: String,
    /// As in [`Target`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    #[serde(rename = "removal")]
    pub options: RemoveOptions,
}
op!(Remove => Removed, "/own/remove", LongRunning);

/// Sets whether the health checks must leave a named session alone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Protect {
    pub name: String,
    /// As in [`Target`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    pub on: bool,
}
op!(Protect => (), "/own/protect", Repeatable);

/// Finds out why an agent shows no progress, and applies the remedies in `steps`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunTriage {
    pub target: Target,
    pub steps: Vec<Remedy>,
}
op!(RunTriage => Triage, "/own/triage", LongRunning);
