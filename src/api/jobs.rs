//! Requests about jobs and drift.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CallerPane, Target, op};
use crate::model::{
    DriftReport, Environment, Event, Job, JobId, JobSpawn, JobState, SessionId, Spec, Spend,
};

/// Delegates a piece of work to an agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunJob {
    /// The client generates the id, so that asking again makes no second job.
    pub id: JobId,
    pub target: Target,
    pub brief: String,
    pub spawn: Option<JobSpawn>,
    pub after: Option<JobId>,
    pub check: Option<String>,
    pub retries: Option<u32>,
    pub spec: Option<Spec>,
    #[serde(with = "humantime_serde")]
    pub max_time: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub max_quiet: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
    /// The environment of the job's check and spawn. Without it, they get the daemon's environment.
    pub env: Option<Environment>,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
}
op!(RunJob => Job, "/own/jobs/run", Repeatable);

/// Returns a job with its events.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowJob {
    pub id: JobId,
    /// How long the daemon may wait for the job to end or halt before it replies.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}
op!(ShowJob => JobShown, "/own/jobs/show", Repeatable);

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct JobShown {
    #[serde(flatten)]
    pub job: Job,
    pub events: Vec<Event>,
    /// The jobs that this job follows through `after`, oldest first.
    pub earlier_rounds: Vec<Job>,
}

/// Returns a job's text, without the instructions that ackmux appends for the agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowBrief(pub JobId);
op!(ShowBrief => super::MessageText, "/own/jobs/brief", Repeatable);

/// Returns a job as soon as it differs from the one that the caller has, or after 30 s.
#[derive(Clone, Serialize, Deserialize)]
pub struct WatchJob {
    pub id: JobId,
    /// The digest of the job as the caller has it.
    pub known: String,
}
op!(WatchJob => JobUpdate, "/own/jobs/watch", Repeatable);

#[derive(Serialize, Deserialize)]
pub struct JobUpdate {
    pub digest: String,
    pub job: Job,
}

/// The agent that delegated a job, and the agent that works on it.
#[derive(Serialize, Deserialize)]
pub struct Parties {
    pub delegator: Option<SessionId>,
    pub worker: Option<SessionId>,
}

/// Marks a job's notices as seen, if the job is still in the `state` that the caller was shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct MarkJobSeen {
    pub id: JobId,
    pub state: JobState,
    /// True if the caller was waiting for the job, and so needs no notice.
    pub waited: bool,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
}
op!(MarkJobSeen => (), "/own/jobs/seen", Repeatable);

/// Records an agent's progress on its job, or with `error` that the job cannot be done.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReportOnJob {
    pub id: JobId,
    pub text: String,
    pub error: bool,
}
op!(ReportOnJob => Job, "/own/jobs/report", Repeatable);

/// Asks a model whether a spec under `root` still matches its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckDrift {
    pub root: PathBuf,
    #[serde(flatten)]
    pub paths: DriftPaths,
}
op!(CheckDrift => DriftReport, "/own/drift/check", LongRunning);

#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DriftPaths {
    pub spec: String,
    pub files: Option<Vec<String>>,
}

/// Lists the open jobs, and at most this many jobs that are over.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListJobs(pub u32);
op!(ListJobs => Vec<Job>, "/own/jobs/list", Repeatable);

/// Ends a job: takes back its brief, or interrupts its turn.
#[derive(Clone, Serialize, Deserialize)]
pub struct CancelJob(pub JobId);
op!(CancelJob => Job, "/own/jobs/cancel", Repeatable);

/// Lets a halted job go on.
#[derive(Clone, Serialize, Deserialize)]
pub struct ApproveJob(pub JobId);
op!(ApproveJob => Job, "/own/jobs/approve", Once);

/// Returns the agent that delegated a job and the agent that works on it. Only the `ackmux mcp` of
/// release 0.1.0 calls this.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobParties(pub JobId);
op!(JobParties => Parties, "/own/jobs/parties", Repeatable);

/// Returns what the drift checks have cost today.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowSpend;
op!(ShowSpend => Spend, "/own/drift/spend", Repeatable);

/// Runs the drift check under the root of a `[[project]]`. It is refused while that project has a
/// check running.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckProject {
    pub id: String,
    pub paths: DriftPaths,
}
op!(CheckProject => DriftReport, "/own/drift/project", Repeatable);
