//! Requests about jobs and drift.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CallerPane, Target};
use crate::model::{Environment, Event, Job, JobId, JobSpawn, JobState, SessionId, Spec};

#[derive(Serialize, Deserialize)]
pub struct RunJob {
    /// Minted by the client, so that asking again is no second job.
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
    /// For its check and its spawn. Without it, the daemon's own.
    pub env: Option<Environment>,
    pub caller: Option<CallerPane>,
}

#[derive(Serialize, Deserialize)]
pub struct ShowJob {
    pub id: JobId,
    /// How long the daemon may hold the answer back while the job is neither over nor halted.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct JobShown {
    #[serde(flatten)]
    pub job: Job,
    pub events: Vec<Event>,
    /// The jobs that it follows, the first one first.
    pub earlier_rounds: Vec<Job>,
}

/// The agents that a job is between.
#[derive(Serialize, Deserialize)]
pub struct Parties {
    pub delegator: Option<SessionId>,
    pub worker: Option<SessionId>,
}

/// Someone has been shown a job in that state.
#[derive(Serialize, Deserialize)]
pub struct JobSeen {
    pub id: JobId,
    pub state: JobState,
    /// They were waiting for it, and so need no notice.
    pub waited: bool,
    pub caller: Option<CallerPane>,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub id: JobId,
    pub text: String,
    pub error: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Drift {
    pub root: PathBuf,
    #[serde(flatten)]
    pub paths: DriftPaths,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DriftPaths {
    pub spec: String,
    pub files: Option<Vec<String>>,
}
