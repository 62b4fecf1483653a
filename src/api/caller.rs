//! Who makes a request.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{ChatKind, Device, DeviceAccess, HostName, PaneId, SessionId};

/// The header in which `ackmux mcp` says that an agent is calling. Its value is the agent's session
/// id, or empty if the session is not known. The header guards against mistakes only: the socket is
/// the user's own.
pub const AGENT_HEADER: &str = "ackmux-agent";

/// Who makes a request. Each front end finds this out in its own way, and `service/permissions.rs`
/// decides what the caller may do.
#[derive(Debug, Clone, PartialEq)]
pub enum Caller {
    /// The user, or a program of theirs, on the daemon's socket.
    User,
    /// An agent, through `ackmux mcp`. The id is `None` if ackmux cannot tell which agent it is.
    Agent(Option<SessionId>),
    /// An HTTP client with the token of `[http]`.
    Token,
    /// An HTTP client with the read-only token of `[http]`.
    ReadToken,
    /// A browser that is paired with the web page.
    Device(Device),
    /// One of the `users` of a chat service.
    Chat { service: ChatKind, user: String },
    /// A host that is in `accept` under `[fleet]`.
    Host(HostName),
}

impl Caller {
    pub fn is_read_only(&self) -> bool {
        matches!(
            self,
            Self::ReadToken | Self::Device(Device { access: DeviceAccess::ReadOnly, .. })
        )
    }
}

/// Names the caller in an event.
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str("the command line"),
            Self::Agent(_) => f.write_str("an agent"),
            Self::Token | Self::ReadToken => f.write_str("an HTTP client"),
            Self::Device(device) => write!(f, "the device {} ({})", device.id, device.name),
            Self::Chat { service, user } => write!(f, "the {service} user {user}"),
            Self::Host(host) => write!(f, "the host {host}"),
        }
    }
}

/// The tmux pane that a command runs in. Notices about the command's message or job go to this
/// pane.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallerPane {
    pub socket: PathBuf,
    pub server_pid: i32,
    pub pane: PaneId,
}
