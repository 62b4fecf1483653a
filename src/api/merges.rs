//! Requests about merges.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CallerPane, Target, op};
use crate::model::{Environment, Merge, MergeId, MergeOptions};

/// Starts a merge of a session's work. If the session has an open merge, returns that one.
#[derive(Clone, Serialize, Deserialize)]
pub struct StartMerge {
    /// The client generates the id, so that asking again makes no second merge.
    pub id: MergeId,
    pub target: Target,
    pub options: MergeOptions,
    /// The environment for git and for the check. Without it, they get the daemon's.
    pub env: Option<Environment>,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
}
op!(StartMerge => MergeStarted, "/own/merges/start", Repeatable);

#[derive(Serialize, Deserialize)]
pub struct MergeStarted {
    pub merge: Merge,
    /// The caller is the session's own agent. It must not wait for the merge, because the merge
    /// waits for the end of the caller's turn.
    pub is_own_session: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShowMerge {
    pub id: MergeId,
    /// How long the daemon may wait for the merge to end before it replies.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}
op!(ShowMerge => Merge, "/own/merges/show", Repeatable);

/// Lists the open merges, and at most this many merges that are over.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListMerges(pub u32);
op!(ListMerges => Vec<Merge>, "/own/merges/list", Repeatable);

/// Cancels a session's open merge, unless the base is being moved already.
#[derive(Clone, Serialize, Deserialize)]
pub struct CancelMerge(pub Target);
op!(CancelMerge => Merge, "/own/merges/cancel", Once);

/// Marks the notice of a merge that is over as seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct MarkMergeSeen {
    pub id: MergeId,
    #[serde(rename = "caller")]
    pub caller_pane: Option<CallerPane>,
}
op!(MarkMergeSeen => (), "/own/merges/seen", Repeatable);
