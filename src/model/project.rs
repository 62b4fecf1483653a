//! Projects and their teams. A project is a repository with a file `.ackmux.toml` at its top.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{ConversationState, Error, Readiness, Receipt};

/// A project's file as it is now, for a person to read before they trust it.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema, schemars::JsonSchema)]
pub struct ProjectInfo {
    #[schema(value_type = String)]
    pub file: PathBuf,
    pub text: String,
    /// The SHA-256 of `text`.
    pub hash: String,
    pub trusted: bool,
}

/// The table `[sessions.ROLE]` of a project's file for which a session was started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TeamMember {
    /// The folder that holds the project's file.
    pub project: PathBuf,
    pub role: String,
}

string_enum! {
    /// What `up` or `down` has done with one session.
    pub enum TeamAction { Started, Resumed, Stopped, Unchanged, Failed }
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TeamResult {
    /// The session's name in the project's file.
    pub role: String,
    /// The session's full name, which is unique on this machine.
    pub name: String,
    pub action: TeamAction,
    /// Set if the agent was started or resumed.
    pub readiness: Option<Readiness>,
    pub conversation: Option<ConversationState>,
    /// The receipt of the first prompt, if the session was started with one.
    pub prompt: Option<Receipt>,
    pub error: Option<Error>,
    pub warnings: Vec<String>,
}

impl TeamResult {
    pub fn new(role: &str, name: &str, action: TeamAction) -> Self {
        Self {
            role: role.to_owned(),
            name: name.to_owned(),
            action,
            readiness: None,
            conversation: None,
            prompt: None,
            error: None,
            warnings: Vec::new(),
        }
    }

    pub fn failed(role: &str, name: &str, error: Error) -> Self {
        Self { error: Some(error), ..Self::new(role, name, TeamAction::Failed) }
    }
}
