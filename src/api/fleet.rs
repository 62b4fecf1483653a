//! The sessions of other hosts, and what one daemon asks of another.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::jobs::RunJob;
use super::{SessionInfo, op};
use crate::model::{
    DialogAnswer, Error, Host, HostName, JobId, LogRange, RequestId, SessionState, SpawnRequest,
    StartOptions,
};

#[derive(Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct FleetView {
    /// The name of this host. It is null without a `[fleet]` table.
    pub host: Option<HostName>,
    /// Why this host is not connected to the NATS server.
    pub error: Option<Error>,
    /// The other hosts. `sessions` has their sessions.
    pub hosts: Vec<Host>,
    pub sessions: Vec<SessionInfo>,
}

/// What one daemon asks another to do now.
#[derive(Serialize, Deserialize)]
pub struct RemoteCall {
    /// A target on the host that is asked. For an operation on an existing job, it only names the
    /// job in events.
    pub target: String,
    #[serde(rename = "wish")]
    pub op: RemoteOp,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemoteOp {
    Explain,
    Read {
        screen: bool,
    },
    #[serde(rename = "peek")]
    WatchScreen {
        known: String,
    },
    Wait {
        until: Vec<SessionState>,
        #[serde(with = "humantime_serde")]
        hold: Duration,
    },
    Answer(DialogAnswer),
    Spawn(Box<SpawnRequest>),
    Stop {
        token: RequestId,
        dismiss_dialog: bool,
    },
    Interrupt,
    Resume {
        token: RequestId,
        fresh: bool,
        start: StartOptions,
    },
    RunJob(Box<RunJob>),
    WatchJob {
        id: JobId,
        known: String,
    },
    CancelJob(JobId),
    ApproveJob(JobId),
    Log {
        conversation: Option<String>,
        range: LogRange,
        #[serde(with = "humantime_serde")]
        hold: Duration,
    },
    MarkRead,
}

impl RemoteOp {
    /// Returns whether a host that runs release 0.1.0 knows this operation.
    pub fn is_in_first_release(&self) -> bool {
        matches!(
            self,
            Self::Explain
                | Self::Read { .. }
                | Self::WatchScreen { .. }
                | Self::Wait { .. }
                | Self::Answer(DialogAnswer { approve: None, .. })
                | Self::Spawn(_)
                | Self::Stop { .. }
        )
    }
}

/// Lists the other hosts and their sessions.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ShowFleet {
    /// Whether to ask the hosts first. Otherwise the reply has what was last heard from them.
    pub fresh: bool,
}
op!(ShowFleet => FleetView, "/own/fleet", Repeatable);
