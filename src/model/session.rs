use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::text::quoted;
use super::{Error, ErrorKind};

/// A tmux pane id, such as `%3`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct PaneId(u32);

impl FromStr for PaneId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        let number = id.strip_prefix('%').and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or_else(|| ErrorKind::Usage.because("a pane id looks like %3"))
    }
}

impl TryFrom<String> for PaneId {
    type Error = Error;

    fn try_from(id: String) -> Result<Self, Error> {
        id.parse()
    }
}

impl From<PaneId> for String {
    fn from(id: PaneId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for PaneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// One pane, for good: ids start again on a new server, and a respawned pane keeps its id.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PaneAddress {
    pub socket: PathBuf,
    pub server_pid: i32,
    pub server_start: i64,
    pub id: PaneId,
    pub pid: i32,
}

impl PaneAddress {
    /// A command line that shows the pane, which is in the tmux session of that name.
    pub fn attach_command(&self, session: &str) -> String {
        // A name that tmux would read as a window or a pane cannot be a target.
        let odd = session.contains([':', '.']);
        let target = if odd { self.id.to_string() } else { format!("={session}:") };
        format!("tmux -S {} attach -t {}", quoted(&self.socket.to_string_lossy()), quoted(&target))
    }
}

/// One process, for good: pids are used again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    pub start: u64,
}

/// One run of one agent in one pane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentRun {
    pub pane: PaneAddress,
    pub process: ProcessId,
    pub profile: String,
    /// False where only `--agent` says what the process is.
    pub detected: bool,
    pub folder: PathBuf,
    /// Where the agent keeps its records. They outlive the process that tells us this.
    pub records: Option<PathBuf>,
}

/// Where an agent with no name of its own is, in a tmux session that has or had other panes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Location {
    /// A target that stays with the agent when windows and panes are renumbered.
    pub target: String,
    /// The name of its tmux window.
    pub window: String,
    #[schema(value_type = String)]
    pub folder: PathBuf,
}

string_enum! {
    pub enum SessionState { Starting, Idle, Working, Blocked, Limited, Exited, Unknown }
}

string_enum! {
    pub enum InputState { Empty, Ours, Draft, NotVisible }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Dialog {
    /// New for each dialog, even one that asks the same again.
    pub id: String,
    pub question: String,
    /// All that stands above the options, such as the command to be approved.
    pub detail: String,
    pub options: Vec<DialogOption>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct DialogOption {
    pub label: String,
    pub description: Option<String>,
    pub selected: bool,
    /// Set where several options can be chosen.
    pub checked: Option<bool>,
    pub free_text: bool,
}

/// How a person wants a dialog answered.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = Choice)]
pub struct DialogAnswer {
    pub labels: Vec<String>,
    pub text: Option<String>,
    pub dismiss: bool,
    /// Answer only the dialog with this id.
    pub dialog: Option<String>,
}
