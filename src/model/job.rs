//! Work that has been delegated to an agent.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{DriftReport, HostName, MessageId, Origin, Reason, SessionId};

pub type JobId = MessageId;

string_enum! {
    pub enum JobState {
        /// For the job that it is to follow, or for another on its session.
        Waiting,
        /// Its session is being spawned, or its spec checked.
        Preparing,
        /// Its spec has no passing verdict, and it needs approval.
        Halted,
        /// Its brief, or a failing check's output, is on its way.
        Queued,
        Running,
        Checking,
        Completed,
        Error,
        Cancelled,
    }
}

impl JobState {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Completed | Self::Error | Self::Cancelled)
    }

    /// Whether it has its session to itself.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Preparing | Self::Queued | Self::Running | Self::Checking)
    }
}

string_enum! {
    #[schema(as = Mischance)]
    pub enum JobFailure {
        SpawnFailed,
        EarlierRoundFailed,
        MessageCancelled,
        TurnInterrupted,
        TurnError,
        TurnUnknown,
        CheckFailed,
        Reported,
        TimeLimit,
        NoProgress,
        Internal,
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, utoipa::ToSchema,
)]
#[serde(untagged)]
pub enum JobReason {
    #[strum(transparent)]
    Delivery(Reason),
    #[strum(transparent)]
    Own(JobFailure),
}

/// All that front ends show of a job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Job {
    #[schema(value_type = MessageId)]
    pub id: JobId,
    pub session: String,
    /// `None` until that has been spawned.
    pub session_id: Option<SessionId>,
    pub state: JobState,
    pub reason: Option<JobReason>,
    /// What has gone wrong or is waited for, in words.
    pub detail: Option<String>,
    /// Its brief may have arrived, though nothing proves it.
    pub unknown: bool,
    #[schema(value_type = Option<MessageId>)]
    pub after: Option<JobId>,
    pub check: Option<String>,
    pub retries: u32,
    pub failed_checks: u32,
    pub check_output: Option<String>,
    /// The last that an agent showed which could not be spawned.
    pub screen: Option<String>,
    pub spec: Option<Spec>,
    pub verdicts: Vec<SpecCheck>,
    /// The latest of its messages, the agent's answer to that, and its latest report.
    pub message: Option<MessageId>,
    pub reply: Option<String>,
    pub report: Option<String>,
    /// The question that waits for a person.
    pub asking: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Spec {
    pub path: String,
    #[schema(value_type = String)]
    pub root: PathBuf,
    /// No root was named, so the files are those of the agent's own checkout, where it has one.
    pub follows_agent: bool,
}

/// One check of a job's spec.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Gate)]
pub struct SpecCheck {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    #[serde(flatten)]
    pub report: DriftReport,
    /// Where the files were.
    #[schema(value_type = String)]
    pub root: PathBuf,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub approved_at: Option<Timestamp>,
}

/// What else it takes to run a job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobControl {
    pub origin: Origin,
    pub spawn: Option<JobSpawn>,
    /// The other job that is to spawn its session.
    pub spawner: Option<JobId>,
    pub max_time: Duration,
    pub max_quiet: Duration,
    /// From when `max_time` counts.
    pub began_at: Option<Timestamp>,
    /// How it is to end, once what it has set going has been taken back.
    pub ending: Option<JobState>,
    pub reports: u32,
    /// Tells the dialog that has been reported from the next one that asks the same.
    pub dialog: Option<String>,
    /// Set if the job runs on that host, and this is only a copy. `began_at` is then when the job was last sent there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostName>,
}

impl JobControl {
    /// Returns the session of the agent that delegated the job, if an agent on this host did.
    pub fn delegator(&self) -> Option<SessionId> {
        match &self.origin {
            Origin::Local { sender } => sender.as_ref()?.session,
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobSpawn {
    pub socket: PathBuf,
    pub agent: String,
    pub folder: PathBuf,
    pub worktree: Option<String>,
    pub trust: bool,
    pub args: Vec<OsString>,
}
