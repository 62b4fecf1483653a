//! How a request names a session.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::SessionId;

/// A TARGET as the user wrote it, with what is needed to look it up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    /// The tmux server's socket.
    pub socket: PathBuf,
    pub target: String,
    /// A profile to use instead of detection.
    pub agent: Option<String>,
}

/// A session, named by its id or by a target. In JSON a target is just the target's own fields.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SessionRef {
    Session(SessionId),
    #[serde(untagged)]
    Target(Target),
}

/// The JSON of a [`SessionRef`] in the two requests that were released with `{"Target": …}`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "SessionRef")]
pub(super) enum TaggedSessionRef {
    Session(SessionId),
    Target(Target),
}

impl From<Target> for SessionRef {
    fn from(target: Target) -> Self {
        Self::Target(target)
    }
}

impl From<SessionId> for SessionRef {
    fn from(id: SessionId) -> Self {
        Self::Session(id)
    }
}
