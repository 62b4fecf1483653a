//! Requests about projects and their teams. Each `folder` is any folder inside the project.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CallerPane, op};
use crate::model::{ProjectInfo, StartOptions, TeamResult};

/// Returns the project's file, and whether it is trusted.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowProject {
    pub folder: PathBuf,
}
op!(ShowProject => ProjectInfo, "/own/projects/show", Repeatable);

/// Lets the project's file take effect, if it still has the `hash` that `ShowProject` returned.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrustProject {
    pub folder: PathBuf,
    pub hash: String,
}
op!(TrustProject => ProjectInfo, "/own/projects/trust", Repeatable);

/// Keeps the project's file from taking effect.
#[derive(Clone, Serialize, Deserialize)]
pub struct RevokeTrust {
    pub folder: PathBuf,
}
op!(RevokeTrust => Revoked, "/own/projects/revoke", Repeatable);

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct Revoked {
    /// False if the project was not trusted.
    pub revoked: bool,
}

/// Starts the team's sessions that do not exist, and resumes those whose agent has exited.
#[derive(Clone, Serialize, Deserialize)]
pub struct TeamUp {
    pub folder: PathBuf,
    pub socket: PathBuf,
    pub start: StartOptions,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
}
op!(TeamUp => Vec<TeamResult>, "/own/projects/up", LongRunning);

/// Stops the team's sessions.
#[derive(Clone, Serialize, Deserialize)]
pub struct TeamDown {
    pub folder: PathBuf,
}
op!(TeamDown => Vec<TeamResult>, "/own/projects/down", LongRunning);
