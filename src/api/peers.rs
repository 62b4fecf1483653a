//! Requests that `ackmux mcp` makes for an agent that talks to other agents, its peers.

use serde::{Deserialize, Serialize};

use super::target::TaggedSessionRef;
use super::{CallerPane, SessionRef, Target, op};
use crate::model::{Receipt, RequestId, SessionId};

/// Finds the agent that runs an MCP server.
#[derive(Clone, Serialize, Deserialize)]
pub struct IdentifyPeer {
    /// The pid of the MCP server.
    pub pid: i32,
    /// The agent's id for its conversation, if the agent sends that id with its tool calls.
    pub conversation: Option<String>,
}
op!(IdentifyPeer => Option<Peer>, "/own/peers/name", Repeatable);

#[derive(Clone, Serialize, Deserialize)]
pub struct Peer {
    pub id: SessionId,
    pub name: String,
    /// The target by which other agents reach this one. Unlike `name`, it is never a pane's
    /// position.
    #[serde(default)]
    pub target: Option<String>,
    /// The target by which other hosts reach this agent, if there is a fleet.
    pub address: Option<String>,
    pub pane: CallerPane,
}

/// Checks that one agent may send to another, or wait for it, and returns the other agent's
/// session. A waiting caller must repeat this every few seconds, so that the wait of a dead process
/// blocks nobody.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckPeer {
    pub token: RequestId,
    pub from: Option<SessionId>,
    #[serde(with = "TaggedSessionRef")]
    pub to: SessionRef,
    pub sends: bool,
    pub waits: bool,
}
op!(CheckPeer => SessionId, "/own/peers/admit", Repeatable);

/// Finds the message that has this key, provided that its text equals `text`. The stored text
/// begins with a line that names the sender, and that line is not compared.
#[derive(Clone, Serialize, Deserialize)]
pub struct FindByKey {
    pub to: Target,
    pub key: String,
    pub text: String,
    /// The sender. Release 0.1.0 stored keys with no owner, so for those keys the sender is
    /// compared.
    #[serde(default)]
    pub from: Option<SessionId>,
}
op!(FindByKey => Option<Receipt>, "/own/peers/repeat", Repeatable);

/// Ends the waits that `CheckPeer` registered under this token.
#[derive(Clone, Serialize, Deserialize)]
pub struct EndPeerWait(pub RequestId);
op!(EndPeerWait => (), "/own/peers/release", Repeatable);
