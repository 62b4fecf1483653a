//! Requests about the life cycle and the health of sessions.

use serde::{Deserialize, Serialize};

use super::{CallerPane, SessionInfo, Target};
use crate::model::{
    ConversationState, EarlierConversation, Readiness, Receipt, Remedy, RemoveOptions, RequestId,
    SpawnRequest, StartOptions,
};

/// A request that may take minutes. It is carried out once however often it is made, and goes on
/// when its client has gone. The answer is `null` until it is done.
#[derive(Serialize, Deserialize)]
pub struct LongRequest<T> {
    pub token: RequestId,
    pub request: T,
}

#[derive(Serialize, Deserialize)]
pub struct Spawn {
    pub order: SpawnRequest,
    pub prompt: Option<String>,
    pub caller: Option<CallerPane>,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Spawned {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub readiness: Readiness,
    pub prompt: Option<Receipt>,
    /// Set where the spawn has taken the name of an exited session that had a conversation.
    #[serde(default)]
    pub previous_conversation: Option<EarlierConversation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Adopt {
    pub target: Target,
    pub name: String,
    pub protect: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Resume {
    pub target: Target,
    pub fresh: bool,
    pub start: StartOptions,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Resumed {
    #[serde(flatten)]
    pub session: SessionInfo,
    /// Both are `None` if it was running already.
    pub readiness: Option<Readiness>,
    pub conversation: Option<ConversationState>,
    /// Its messages no longer wait for a limit.
    pub lifted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stop {
    pub target: Target,
    pub dismiss_dialog: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Remove {
    pub name: String,
    pub removal: RemoveOptions,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Protect {
    pub name: String,
    pub on: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RunTriage {
    pub target: Target,
    pub steps: Vec<Remedy>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Submitted {
    pub session: String,
    pub submitted: bool,
}
