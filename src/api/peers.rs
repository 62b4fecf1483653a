//! Agents that talk to each other.

use serde::{Deserialize, Serialize};

use super::{CallerPane, SessionRef, Target};
use crate::model::{RequestId, SessionId};

/// What is known of the agent that runs an MCP server.
#[derive(Clone, Serialize, Deserialize)]
pub struct PeerHints {
    /// That server's own.
    pub pid: i32,
    /// The agent's id for its conversation, where it sends that along.
    pub conversation: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Peer {
    pub id: SessionId,
    pub name: String,
    /// What others call it in a reply. Unlike `name`, it is never a position.
    #[serde(default)]
    pub target: Option<String>,
    /// What other hosts call it, if there are any.
    pub address: Option<String>,
    pub pane: CallerPane,
}

/// Asks whether one agent may send to another, or wait for it. A wait must be asked for again
/// every few seconds, so that one whose process has died holds nobody up.
#[derive(Serialize, Deserialize)]
pub struct PeerCheck {
    pub token: RequestId,
    pub from: Option<SessionId>,
    pub to: SessionRef,
    pub sends: bool,
    pub waits: bool,
}

/// Asks for the message that has this key, and this text behind its signature.
#[derive(Serialize, Deserialize)]
pub struct FindByKey {
    pub to: Target,
    pub key: String,
    pub text: String,
    /// The sender. Release 0.1.0 stored keys with no owner, and only this tells whose such a key is.
    #[serde(default)]
    pub from: Option<SessionId>,
}
