//! The `Op` trait, which gives each request type its path, its reply type and its `CallMode`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{Error, RequestId};

/// A request to the daemon. The client posts it as JSON to `PATH`.
///
/// An `ackmux mcp` process goes on running through an upgrade, so a released path and body must
/// keep working.
pub trait Op: Serialize + DeserializeOwned + Send + Sync + 'static {
    type Reply: Serialize + DeserializeOwned + Send;
    const PATH: &str;
    const MODE: CallMode;
}

/// What the client does when the daemon dies, or takes long, before it answers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallMode {
    /// The client asks again, because a repeat has no second effect.
    Repeatable,
    /// The client never asks again, because a repeat could have a second effect, such as a second
    /// key press.
    Once,
    /// The work may take minutes. The client wraps the request in a [`LongRequest`], and asks until
    /// it is done.
    LongRunning,
}

/// Declares an operation: `op!(Request => Reply, "/own/path", CallMode)`.
macro_rules! op {
    ($request:ty => $reply:ty, $path:literal, $mode:ident) => {
        impl $crate::api::Op for $request {
            type Reply = $reply;
            const PATH: &str = $path;
            const MODE: $crate::api::CallMode = $crate::api::CallMode::$mode;
        }
    };
}
pub(super) use op;

/// The body of a long-running operation. The daemon runs the operation once for each `token`, and
/// goes on when the client has gone. The reply is `null` until the work is done.
#[derive(Serialize, Deserialize)]
pub struct LongRequest<T> {
    pub token: RequestId,
    pub request: T,
}

/// The body of every reply that reports an error.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Failure {
    pub error: Error,
}
