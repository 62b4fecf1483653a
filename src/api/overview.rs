//! What the web page shows of all sessions, and of the session that is open.
//!
//! These types carry the daemon's conclusions, such as whether a message is safe to send again, so
//! that the page does not have to repeat the rules.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{SessionInfo, op};
use crate::model::{Merge, NextStep, Receipt, SessionId, TicketStage};

/// Returns the overview as soon as it differs from the one that the caller has.
#[derive(Clone, Serialize, Deserialize)]
pub struct WatchOverview {
    /// The digest of the overview that the caller has. If it is empty, the reply comes at once.
    pub known: String,
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
    /// The session whose details are wanted.
    pub session: Option<SessionId>,
    /// A person is looking at the page, so pushes wait.
    pub looking: bool,
}
op!(WatchOverview => Overview, "/own/overview", Repeatable);

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Overview {
    /// Identifies this overview. Pass it as `known` to wait for the next one.
    pub digest: String,
    /// The sessions of every tmux server and every host. Those that need a person come first.
    pub sessions: Vec<SessionSummary>,
    /// Null unless the request has named a `session`.
    pub details: Option<SessionDetails>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SessionSummary {
    #[serde(flatten)]
    pub session: SessionInfo,
    /// The name to show to a person.
    pub shown_name: String,
    /// The target for requests about this session, together with its `socket`.
    pub target: String,
    pub needs_person: bool,
    /// How many of the session's messages have failed or are `unknown`, and have not been seen.
    pub lost_messages: usize,
    /// What the session is asking, what holds up its queue, or else what it is working on.
    pub note: Option<String>,
    /// When the session last began to wait or to work.
    #[schema(value_type = String, format = DateTime)]
    pub changed_at: Timestamp,
}

impl From<SessionInfo> for SessionSummary {
    fn from(session: SessionInfo) -> Self {
        Self {
            shown_name: session.shown_name(),
            target: session.target().target,
            needs_person: session.needs_person(),
            lost_messages: session.notices.iter().filter(|notice| notice.is_loss()).count(),
            note: session.note(),
            changed_at: session.last_change(),
            session,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SessionDetails {
    pub id: SessionId,
    /// The latest 50 messages, and the latest 50 with a notice that nobody has seen, oldest first.
    pub messages: Vec<MessageSummary>,
    /// The session's latest merge. It outlasts the session, which a merge removes.
    pub merge: Option<Merge>,
    pub pull_request: Option<PullRequestStatus>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MessageSummary {
    pub receipt: Receipt,
    /// The first 200 characters of the text.
    pub start: String,
    /// The `id` of the entry of the conversation that proves the delivery.
    pub entry: Option<String>,
    /// What the sender should do now. Only `resend` means that a repeat cannot arrive twice.
    pub next_step: Option<NextStep>,
    /// What holds up the message or its turn, or why either ended badly.
    pub why: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PullRequestStatus {
    pub url: String,
    /// Null unless ackmux passes the pull request's reviews and failed checks to the agent.
    pub stage: Option<TicketStage>,
}

/// Lists the projects and the agents that a new session can have.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListSpawnChoices;
op!(ListSpawnChoices => SpawnChoices, "/own/spawn/choices", Repeatable);

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SpawnChoices {
    pub projects: Vec<KnownProject>,
    /// The tables under `agents` in the settings, and the agents on the daemon's `PATH`.
    pub agents: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KnownProject {
    #[schema(value_type = String)]
    pub folder: PathBuf,
    /// Only a git repository can give a session a worktree.
    pub is_repository: bool,
    /// The default agent of the project or of the settings.
    pub agent: Option<String>,
}
