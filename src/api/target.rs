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
    /// The caller's folder. It decides which project's session a short name such as `lead` means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
}

impl Target {
    /// A target with no profile, from a caller that has no folder.
    pub fn new(socket: PathBuf, target: String) -> Self {
        Self { socket, target, agent: None, folder: None }
    }
}

/// This process's folder for `Target::folder`, unless it is gone or JSON cannot hold its name.
pub fn current_folder() -> Option<PathBuf> {
    std::env::current_dir().ok().filter(|folder| folder.to_str().is_some())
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
