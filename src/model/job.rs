//! Jobs: tasks that are delegated to an agent and followed to their end.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{DriftReport, HostName, JobId, MessageId, Origin, OutcomeWord, Reason, SessionId};

/// Leaves out the instructions that ackmux appends to a job's brief.
pub fn without_job_instructions(prompt: &str) -> &str {
    prompt.rsplit_once("\n\n[ackmux] This is job").map_or(prompt, |(brief, _)| brief)
}

string_enum! {
    pub enum JobState {
        /// The job is waiting for the job named in `after`, or for another job on the same session.
        Waiting,
        /// The job's session is being spawned, or its spec is being checked.
        Preparing,
        /// The job's spec has no passing verdict, so the job needs a person's approval.
        Halted,
        /// The job's brief, or the output of a failed check, is on its way to the agent.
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

    /// Whether a job in this state occupies its session, so that other jobs must wait.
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
        CostLimit,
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

impl OutcomeWord for JobReason {}

/// A task that has been delegated to an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Job {
    #[schema(value_type = MessageId)]
    pub id: JobId,
    pub session: String,
    /// Null until the session has been spawned.
    pub session_id: Option<SessionId>,
    pub state: JobState,
    pub reason: Option<JobReason>,
    /// A sentence that says what went wrong, or what the job is waiting for.
    pub detail: Option<String>,
    /// True if the job's brief may have reached the agent, though nothing proves that it did.
    pub unknown: bool,
    #[schema(value_type = Option<MessageId>)]
    pub after: Option<JobId>,
    pub check: Option<String>,
    pub retries: u32,
    /// The job fails once it has cost more than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
    pub failed_checks: u32,
    pub check_output: Option<String>,
    /// The last screen of an agent that could not be spawned.
    pub screen: Option<String>,
    pub spec: Option<Spec>,
    /// The drift checks of the job's spec, oldest first.
    pub verdicts: Vec<SpecCheck>,
    /// The latest message that the job has sent to the agent.
    pub message: Option<MessageId>,
    /// The agent's answer to that message.
    pub reply: Option<String>,
    /// The agent's latest report on the job.
    pub report: Option<String>,
    /// The agent's question, while a dialog is waiting for a person.
    pub asking: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Timestamp>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
}

impl Job {
    /// A job that has yet to begin, with no check, no spec and no earlier job.
    pub fn waiting(id: JobId, session: String, session_id: Option<SessionId>) -> Self {
        Self {
            id,
            session,
            session_id,
            state: JobState::Waiting,
            reason: None,
            detail: None,
            unknown: false,
            after: None,
            check: None,
            retries: 0,
            max_cost_usd: None,
            failed_checks: 0,
            check_output: None,
            screen: None,
            spec: None,
            verdicts: Vec::new(),
            message: None,
            reply: None,
            report: None,
            asking: None,
            created_at: Timestamp::now(),
            started_at: None,
            ended_at: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Spec {
    pub path: String,
    #[schema(value_type = String)]
    pub root: PathBuf,
    /// True if no root was given. The spec is then checked against the agent's own checkout, if the
    /// agent has one.
    pub follows_agent: bool,
}

/// One drift check of a job's spec.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Gate)]
pub struct SpecCheck {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    #[serde(flatten)]
    pub report: DriftReport,
    /// The folder whose files were checked.
    #[schema(value_type = String)]
    pub root: PathBuf,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub approved_at: Option<Timestamp>,
}

/// The state that the daemon needs to run a job, and that front ends do not show. It is stored in
/// the column `jobs.conduct`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobControl {
    pub origin: Origin,
    pub spawn: Option<JobSpawn>,
    /// The other job that will spawn this job's session.
    pub spawner: Option<JobId>,
    pub max_time: Duration,
    pub max_quiet: Duration,
    /// The time from which `max_time` counts.
    pub began_at: Option<Timestamp>,
    /// When the brief was pasted. The job's usage counts from then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pasted_at: Option<Timestamp>,
    /// The final state that has been decided for the job. The job enters that state once its
    /// message has been cancelled and its spawn, if unused, has been undone.
    pub ending: Option<JobState>,
    pub reports: u32,
    /// A digest of the `detail` of the dialog that was last reported. Two dialogs may ask the same
    /// question about different commands, and the digest tells them apart.
    pub dialog: Option<String>,
    /// The other host on which the job runs, or `None` for a local job. If set, the stored job is
    /// only a copy, and `began_at` is when the job was last sent to that host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<HostName>,
}

impl JobControl {
    /// The state of a job that has yet to begin, on a session of this host that exists already.
    pub fn new(origin: Origin, max_time: Duration, max_quiet: Duration) -> Self {
        Self {
            origin,
            spawn: None,
            spawner: None,
            max_time,
            max_quiet,
            began_at: None,
            pasted_at: None,
            ending: None,
            reports: 0,
            dialog: None,
            host: None,
        }
    }

    /// Returns the session of the agent that delegated the job, if an agent on this host did.
    pub fn delegator(&self) -> Option<SessionId> {
        match &self.origin {
            Origin::Local { sender } => sender.as_ref()?.session,
            _ => None,
        }
    }
}

/// How to spawn the session for a job that asks for a new one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobSpawn {
    pub socket: PathBuf,
    /// `None` for the default agent of the project or of the settings.
    pub agent: Option<String>,
    pub folder: PathBuf,
    pub worktree: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    pub trust: bool,
    pub args: Vec<OsString>,
}
