//! Requests about tickets.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::{Error, RequestId, SessionState, TicketInputKind, TicketStage, TrackerStatus};

#[derive(Debug, Serialize, Deserialize)]
pub struct GithubStatus {
    pub repos: Vec<Project>,
    pub webhook: Option<SocketAddr>,
    pub webhook_error: Option<Error>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Project {
    pub repo: String,
    #[serde(flatten)]
    pub contact: TrackerStatus,
    /// Comments and reactions that have yet to be posted.
    pub unposted: u32,
    pub items: Vec<Item>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Item {
    pub item: String,
    pub url: Url,
    pub stage: TicketStage,
    pub paused: bool,
    /// That of its agent, if one is running.
    pub state: Option<SessionState>,
    pub branch: String,
    pub pull: Option<Url>,
    pub pending: u32,
    pub failed: u32,
    pub unknown: u32,
}

/// The whole of a settings file, and the repository in it that is to be checked.
#[derive(Serialize, Deserialize)]
pub struct CheckRepo {
    pub config: String,
    pub repo: String,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub token: RequestId,
    pub text: String,
    pub to: Option<String>,
    /// Where the command runs, and the mark in its environment.
    pub folder: PathBuf,
    pub mark: Option<String>,
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Replied {
    pub item: String,
    pub posted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Replayed {
    pub item: String,
    pub kind: TicketInputKind,
    pub url: Url,
}
