//! Named sessions. A named session outlasts its agent's process, and keeps its queue.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{PaneAddress, Readiness, Reason, RequestId, SessionId, TeamMember, Worktree};

/// The environment variable that holds `NamedSession::process_tag`. Every process that a spawned agent
/// starts inherits the variable, and can be recognised by it.
pub const TAG_VARIABLE: &str = "ACKMUX_SESSION_MARK";

string_enum! {
    /// The last thing that happened to a named session.
    #[schema(as = Course)]
    pub enum LifecycleState {
        /// The spawn has not finished, and may still be undone.
        Spawning,
        Running,
        /// The agent exited without being asked to.
        Died,
        Stopped,
        Reaped,
    }
}

/// A session with a name of its own. It is stored in the table `charters`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NamedSession {
    pub name: String,
    /// The name that the session had before it was first renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_name: Option<String>,
    /// `None` until the session's first agent has appeared.
    pub session: Option<SessionId>,
    /// The id of the request that spawned or named the session.
    pub token: RequestId,
    /// The last thing that happened to the session. SQL reads this field by its stored name.
    #[serde(rename = "course")]
    pub lifecycle: LifecycleState,
    /// A protected session is never reaped or restarted.
    pub protected: bool,
    /// Where and how ackmux starts the agent. `None` if somebody else started the agent.
    pub site: Option<LaunchSite>,
    pub resumes: Option<ResumeAttempts>,
    /// Set when a resume starts the agent, and cleared when that resume succeeds. So the flag is
    /// also set during a resume, and after a crash in the middle of one. While the flag is set,
    /// trust the stored conversation and not what the latest run showed.
    #[serde(rename = "miscarried")]
    pub resume_unverified: bool,
    /// How the spawn ended, or `None` until the spawn has finished.
    pub spawned: Option<Readiness>,
    /// Set if `ackmux up` has started the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<TeamMember>,
}

/// Where and how ackmux starts a session's agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LaunchSite {
    pub socket: PathBuf,
    pub profile: String,
    pub folder: PathBuf,
    /// Whether ackmux may answer the dialog that asks to trust the folder.
    pub trust: bool,
    pub worktree: Option<Worktree>,
    /// `None` if the agent has a tmux session of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
}

string_enum! {
    pub enum PlacementKind { Window, Split }
}

/// The place of an agent's pane in a tmux session that has other panes too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub kind: PlacementKind,
    /// The pane that was split, or for a window any other pane of the tmux session.
    pub neighbour: PaneAddress,
    /// With `window_index`, this finds the place again when `neighbour` is gone, as after a reboot.
    pub tmux_session: String,
    /// `None` for a new window whose index tmux chooses.
    pub window_index: Option<u32>,
}

/// Counts the automatic resumes in a row after which no message was delivered.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ResumeAttempts {
    pub count: u32,
    pub latest: Timestamp,
}

impl NamedSession {
    /// The tag that marks the session's pane and processes. The tag is computed and not stored, so
    /// that editing one stored field cannot make another session's processes pass for this
    /// session's. The tag uses the session's first name, because a running agent's environment
    /// cannot be changed.
    pub fn process_tag(&self) -> String {
        let name = self.first_name.as_ref().unwrap_or(&self.name);
        digest(format!("{}\0{name}", self.token), 12)
    }

    /// Whether a message to this session restarts its agent after the agent has exited.
    pub fn resumes_by_itself(&self) -> bool {
        self.site.is_some()
            && matches!(
                self.lifecycle,
                LifecycleState::Running | LifecycleState::Died | LifecycleState::Reaped
            )
    }

    /// What the session's queued messages are waiting for once its agent has exited.
    pub fn wait_reason(&self) -> Reason {
        match self.lifecycle {
            _ if self.resumes_by_itself() => Reason::Resuming,
            LifecycleState::Stopped => Reason::Stopped,
            _ => Reason::AgentExited,
        }
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        self.site.as_ref()?.worktree.as_ref()
    }

    pub fn worktree_mut(&mut self) -> Option<&mut Worktree> {
        self.site.as_mut()?.worktree.as_mut()
    }
}

/// The first `bytes` bytes of the SHA-256 of `input`, in hexadecimal.
pub fn digest(input: impl AsRef<[u8]>, bytes: usize) -> String {
    Sha256::digest(input)[..bytes].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Turns a name into a word that tmux and any file system keep unchanged. Different names give
/// different words.
pub fn slug(name: &str) -> String {
    const LONGEST: usize = 40;
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let word: String = name.chars().take(LONGEST).map(|c| if plain(c) { c } else { '_' }).collect();
    match word == name && !name.starts_with('-') {
        true => word,
        false => format!("{}-{}", word.trim_start_matches('-'), digest(name, 3))
            .trim_start_matches('-')
            .to_owned(),
    }
}

/// Returns `name`, and then `name-2`, `name-3` and so on without end.
pub fn numbered_names(name: &str) -> impl Iterator<Item = String> {
    std::iter::once(name.to_owned()).chain((2_u64..).map(move |number| format!("{name}-{number}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slugs_are_plain_and_differ() {
        let long = "x".repeat(41);
        let names = ["api", "api.2", "api_2", "api:2", "-", "--", "#(x);", "日本", "中文", &long];
        let slugs: std::collections::HashSet<_> = names.into_iter().map(slug).collect();
        assert_eq!(slugs.len(), names.len());
        assert!(slugs.contains("api") && slugs.contains("api_2"));
        let plain = regex::Regex::new("^[A-Za-z0-9_][A-Za-z0-9_-]*$").unwrap();
        assert!(slugs.iter().all(|slug| plain.is_match(slug)), "{slugs:?}");
    }
}
