//! What the health checks find, and what they do about it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

string_enum! {
    pub enum LimitCause { Usage, LoggedOut }
}

/// Why a session is `limited`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Limit {
    pub cause: LimitCause,
    /// When the limit resets, or when ackmux will try again. If null, only the agent or a person
    /// can end the wait.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
}

string_enum! {
    pub enum Diagnosis {
        Idle,
        Working,
        Dialog,
        Limit,
        LoggedOut,
        LongToolCall,
        Hung,
        Dead,
        /// The pane shows something that only a person can clear, such as a draft or copy mode.
        Held,
        /// tmux does not answer, so nothing is known about the agent.
        Unreachable,
    }
}

impl Diagnosis {
    /// Do not reword these sentences. Notices store them, and they are compared with stored
    /// notices.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Idle => "it is idle, and owes nothing",
            Self::Working => "it is at work, and has shown progress lately",
            Self::Dialog => "a dialog is waiting for a person",
            Self::Limit => "it is at a usage limit",
            Self::LoggedOut => "it is logged out",
            Self::LongToolCall => "a tool call is still running",
            Self::Hung => "it seems to hang, with no tool running",
            Self::Dead => "its agent has exited",
            Self::Held => "its pane needs a person",
            Self::Unreachable => "its tmux server does not answer",
        }
    }
}

string_enum! {
    /// An action that ackmux may take when an agent hangs.
    pub enum Remedy { Interrupt, Restart }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Triage {
    pub session: String,
    pub diagnosis: Diagnosis,
    /// How long the agent has shown no progress.
    pub quiet_seconds: u64,
    pub evidence: Vec<String>,
    /// A model's opinion of the session. ackmux never acts on this advice.
    pub advice: Option<String>,
    pub steps: Vec<RemedyResult>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemedyResult {
    pub step: Remedy,
    pub worked: bool,
    pub why: Option<String>,
}
