//! Requests that pick several sessions at once, and that set the tags by which they can be picked.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CallerPane, SessionInfo, Target, op};
use crate::model::Environment;

/// How many of the selected sessions are worked on at once. More would slow each other's start.
pub const MAX_CONCURRENT: usize = 4;

/// Turns `a,b,c`, `--all` or `--tag` into one target for each session.
#[derive(Clone, Serialize, Deserialize)]
pub struct SelectSessions {
    pub socket: PathBuf,
    pub selection: Selection,
    /// If the caller is an agent, it is left out of `Selection::All` and `Selection::Tagged`.
    pub caller: Option<CallerProcess>,
}
op!(SelectSessions => Vec<String>, "/own/select", Repeatable);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    /// Targets with commas between them. If the whole text is a target, it stays one.
    List(String),
    All(SessionFilter),
    /// The sessions that have any of these tags.
    Tagged(Vec<String>, SessionFilter),
}

/// The sessions that a command can act on.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionFilter {
    Running,
    /// The named sessions, whether or not their agents are running.
    Named,
    /// The named sessions whose agents have exited.
    Exited,
}

/// What tells the daemon whether a command was run by an agent, and by which.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallerProcess {
    pub pid: i32,
    pub pane: Option<CallerPane>,
    /// An agent whose turns run in a shared server is known only by a variable that names its
    /// conversation.
    pub env: Environment,
}

/// Adds tags to a session, and removes others.
#[derive(Clone, Serialize, Deserialize)]
pub struct SetTags {
    pub target: Target,
    pub add: Vec<String>,
    pub remove: Vec<String>,
}
op!(SetTags => SessionInfo, "/own/tags", Repeatable);
