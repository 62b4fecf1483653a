use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

string_enum! {
    pub enum ErrorKind {
        Usage,
        /// No such target or message.
        NotFound,
        /// The target could mean several panes.
        Ambiguous,
        /// The pane holds nothing that we may type at.
        NoAgent,
        /// The request is well formed, but not possible or not safe now.
        Refused,
        Limit,
        Config,
        Store,
        Tmux,
        Git,
        /// A tracker or another outside service has failed or refused.
        Service,
        /// An agent could not be started.
        Start,
        Daemon,
        /// What was waited for has not happened yet.
        Timeout,
        /// The request may or may not have taken effect.
        Unconfirmed,
    }
}

/// An error as a person should read it: the cause, then what to do next.
#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error, utoipa::ToSchema)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hints: Vec<String>,
    /// The last that an agent, or a program of the user's, showed before it failed.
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

    /// Adds the way out of an agent's sandbox, if `cause` is how a sandbox refuses.
    pub fn with_sandbox_hint(self, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
        if !matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem) {
            return self;
        }
        self.hint(
            "an agent's sandbox, such as Codex's, forbids this: use ackmux's MCP tools, or ask for approval to run this command outside the sandbox",
        )
    }

    /// For an error from asking about work that was stored: whether that work may be gone.
    pub fn means_store_loss(&self) -> bool {
        matches!(self.kind, ErrorKind::NotFound | ErrorKind::Store)
    }

    pub fn showing(self, screen: String) -> Self {
        Self { screen: Some(screen).filter(|screen| !screen.is_empty()), ..self }
    }
}
