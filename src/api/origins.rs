//! Requests of an outside program that bridges some other channel. Such a program is called an
//! origin.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{SendMessage, op};
use crate::model::{OriginUpdate, Receipt};

/// Stores a message whose updates are kept for this origin.
#[derive(Clone, Serialize, Deserialize)]
pub struct SendFromOrigin {
    pub origin: String,
    pub message: SendMessage,
}
op!(SendFromOrigin => Vec<Receipt>, "/own/origins/send", Repeatable);

/// Returns the updates that an origin has not acknowledged.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListUpdates {
    pub origin: String,
    /// How long the daemon may wait for a first update before it replies.
    pub hold: Duration,
}
op!(ListUpdates => Vec<OriginUpdate>, "/own/origins/updates", Repeatable);

/// Acknowledges an origin's updates, up to the one whose `seq` is `through`.
#[derive(Clone, Serialize, Deserialize)]
pub struct AcknowledgeUpdates {
    pub origin: String,
    pub through: i64,
}
op!(AcknowledgeUpdates => (), "/own/origins/ack", Repeatable);
