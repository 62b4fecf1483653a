//! Requests about tickets.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::op;
use crate::model::{
    Check, Error, RequestId, SessionState, TicketInputKind, TicketStage, TrackerKind, TrackerStatus,
};

/// The repositories and the webhook listener of one tracker.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = GithubStatus)]
pub struct TrackerReport {
    pub repos: Vec<RepoStatus>,
    #[schema(value_type = Option<String>)]
    pub webhook: Option<SocketAddr>,
    pub webhook_error: Option<Error>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TrackerReports {
    pub github: TrackerReport,
    pub gitea: TrackerReport,
    pub gitlab: TrackerReport,
}

impl TrackerReports {
    pub fn of(&self, tracker: TrackerKind) -> &TrackerReport {
        match tracker {
            TrackerKind::Github => &self.github,
            TrackerKind::Gitea => &self.gitea,
            TrackerKind::Gitlab => &self.gitlab,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct RepoStatus {
    pub repo: String,
    #[serde(flatten)]
    pub status: TrackerStatus,
    /// Comments and reactions that have yet to be posted.
    pub unposted: u32,
    pub items: Vec<TicketStatus>,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TicketStatus {
    pub item: String,
    pub url: Url,
    pub stage: TicketStage,
    pub paused: bool,
    /// The state of the ticket's agent, if one is running.
    pub state: Option<SessionState>,
    pub branch: String,
    pub pull: Option<Url>,
    pub pending: u32,
    pub failed: u32,
    pub unknown: u32,
}

/// Checks the token, the rights and the label of one repository. `config` is the whole text of a
/// settings file that has the repository.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckRepo {
    pub config: String,
    #[serde(default)]
    pub tracker: TrackerKind,
    pub repo: String,
}
op!(CheckRepo => Vec<Check>, "/own/github/check", LongRunning);

/// Posts a comment on the ticket that an agent works on.
#[derive(Clone, Serialize, Deserialize)]
pub struct PostReply {
    pub token: RequestId,
    pub text: String,
    pub to: Option<String>,
    /// The folder in which the command runs. If `to` is not given, `folder` and `mark` select the
    /// ticket.
    pub folder: PathBuf,
    /// The calling session's tag, from `ACKMUX_SESSION_MARK` in the command's environment.
    pub mark: Option<String>,
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}
op!(PostReply => Replied, "/own/reply", Repeatable);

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

/// Returns the status of each repository and its tickets.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowTickets;
op!(ShowTickets => TrackerReports, "/own/tickets", Repeatable);

/// GitHub's part of `ShowTickets`, which is all that an older client asks for.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowGithub;
op!(ShowGithub => TrackerReport, "/own/github/status", Repeatable);

/// Queues again the comments that never reached the agent, for one ticket or for all tickets.
#[derive(Clone, Serialize, Deserialize)]
pub struct Replay(pub Option<String>);
op!(Replay => Vec<Replayed>, "/own/replay", Once);
