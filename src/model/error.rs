//! The one error type, which also crosses the socket and the HTTP API.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

string_enum! {
    pub enum ErrorKind {
        Usage,
        /// The target or the message does not exist.
        NotFound,
        /// The target matches several panes.
        Ambiguous,
        /// The pane has no agent that ackmux may type into.
        NoAgent,
        /// The request is well formed, but it is not possible or not safe now.
        Refused,
        /// The caller does not have the permission that the request needs.
        Forbidden,
        Limit,
        Config,
        Store,
        Tmux,
        Git,
        /// A tracker or another outside service has failed, or has refused the request.
        Service,
        /// An agent could not be started.
        Start,
        Daemon,
        /// The time ran out before the awaited event happened.
        Timeout,
        /// The request may or may not have taken effect.
        Unconfirmed,
    }
}

/// An error for a person to read: `message` gives the cause, and `hints` say what to do next.
#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error, utoipa::ToSchema)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hints: Vec<String>,
    /// The last output of the agent, or of the user's own program, before it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<String>,
}

impl ErrorKind {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), hints: Vec::new(), screen: None }
    }
}

impl Error {
    /// The one hint that points to `ackmux doctor`. Hints cross the socket as plain strings, so
    /// `Check::of` finds this hint by comparing with the constant, and `doctor` never recommends
    /// itself.
    pub const DOCTOR_HINT: &str =
        "`ackmux doctor` checks tmux, the settings, the store and the daemon";

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Adds a hint about agents' sandboxes, if `cause` is the kind of error that a sandbox gives.
    pub fn with_sandbox_hint(self, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        if !matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem) {
            return self;
        }
        self.hint(
            "an agent's sandbox, such as Codex's, forbids this: use ackmux's MCP tools, or ask for approval to run this command outside the sandbox",
        )
    }

    /// Whether this error, from a request about a stored message or job, means that the store may
    /// have lost that message or job.
    pub fn means_store_loss(&self) -> bool {
        matches!(self.kind, ErrorKind::NotFound | ErrorKind::Store)
    }

    /// Attaches the last output of the agent or program that failed.
    pub fn with_screen(self, screen: String) -> Self {
        Self { screen: Some(screen).filter(|screen| !screen.is_empty()), ..self }
    }
}
