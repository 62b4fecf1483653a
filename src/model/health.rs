//! What the health checks find.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

string_enum! {
    pub enum LimitCause { Usage, LoggedOut }
}

/// Why a session is `limited`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Limit {
    pub cause: LimitCause,
    /// When it resets, or is tried again. Without it, only the agent or a person ends it.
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
        /// Something that only a person can clear, such as a draft or copy mode.
        Held,
        /// tmux does not answer, which proves nothing.
        Unreachable,
    }
}

impl Diagnosis {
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
    /// What may be done about an agent that hangs.
    pub enum Remedy { Interrupt, Restart }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Triage {
    pub session: String,
    pub diagnosis: Diagnosis,
    /// For how long it has shown no progress.
    pub quiet_seconds: u64,
    pub evidence: Vec<String>,
    /// What a model makes of it. No step follows from that.
    pub advice: Option<String>,
    pub steps: Vec<RemedyResult>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemedyResult {
    pub step: Remedy,
    pub worked: bool,
    pub why: Option<String>,
}
