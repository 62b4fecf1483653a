//! The sessions of other hosts, and what one daemon asks of another.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SessionInfo;
use crate::model::{DialogAnswer, Error, Host, HostName, RequestId, SessionState, SpawnRequest};

#[derive(Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct FleetView {
    /// This one; `None` without a `[fleet]` table.
    pub host: Option<HostName>,
    /// Why it is not connected.
    pub error: Option<Error>,
    /// The others, and their sessions.
    pub hosts: Vec<Host>,
    pub sessions: Vec<SessionInfo>,
}

#[derive(Serialize, Deserialize)]
pub struct RemoteCall {
    /// A target on the host that is asked.
    pub target: String,
    pub wish: RemoteOp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemoteOp {
    Explain,
    Read {
        screen: bool,
    },
    Peek {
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
}
