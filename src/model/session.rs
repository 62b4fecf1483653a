//! Panes, the agents that run in them, and their dialogs.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::text::quoted;
use super::{Error, ErrorKind, Reason};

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

/// Identifies one pane for all time. The pane id alone cannot: ids start again on a new tmux
/// server, and a respawned pane keeps its id.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PaneAddress {
    pub socket: PathBuf,
    pub server_pid: i32,
    pub server_start: i64,
    pub id: PaneId,
    pub pid: i32,
}

impl PaneAddress {
    /// A command line that attaches to the pane. `session` is the name of the pane's tmux session.
    pub fn attach_command(&self, session: &str) -> String {
        // tmux would read a name with these characters as a window or a pane, so use the pane's id.
        let odd = session.contains([':', '.']);
        let target = if odd { self.id.to_string() } else { format!("={session}:") };
        format!("tmux -S {} attach -t {}", quoted(&self.socket.to_string_lossy()), quoted(&target))
    }
}

/// Identifies one process for all time. The start time is needed because pids are reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    pub start: u64,
}

/// One run of one agent in one pane. It is stored in the column `sessions.record`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentRun {
    pub pane: PaneAddress,
    pub process: ProcessId,
    pub profile: String,
    /// False if ackmux did not recognise the process, and only `--agent` says which agent it is.
    pub detected: bool,
    pub folder: PathBuf,
    /// Where the agent keeps its transcripts. The path is stored because it is learned from the
    /// agent's process, and the transcripts outlive that process.
    pub records: Option<PathBuf>,
}

/// Where an unnamed agent is, if its tmux session has, or had, other panes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Location {
    /// A target that keeps meaning this agent when windows and panes are renumbered.
    pub target: String,
    /// The name of the agent's tmux window.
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
    /// Different for each dialog, even if a later dialog asks the same question.
    pub id: String,
    pub question: String,
    /// All text above the options, such as the command that is to be approved.
    pub detail: String,
    pub options: Vec<DialogOption>,
}

impl Dialog {
    /// The rows that say what the dialog is about, such as the command that is to be approved.
    pub fn detail_rows(&self) -> impl Iterator<Item = &str> {
        self.detail.lines().map(str::trim).filter(|row| !row.is_empty() && *row != self.question)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct DialogOption {
    pub label: String,
    pub description: Option<String>,
    pub selected: bool,
    /// Whether the option is ticked. Null unless the dialog lets you choose several options.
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
    /// In place of `labels`: true approves the dialog's request this once, and false refuses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approve: Option<bool>,
    /// Answer only the dialog with this id.
    pub dialog: Option<String>,
}

/// Whether a write to the pane could reach the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reachability {
    Reachable,
    /// The agent is alive, but a write would not reach it now.
    Held(Reason),
    Gone,
}
