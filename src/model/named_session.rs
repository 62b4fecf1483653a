//! Sessions that have a name of their own, and so outlast their agent's process.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Readiness, Reason, RequestId, SessionId};

/// The variable by which every process that a spawned agent starts can be known.
pub const MARK_VARIABLE: &str = "ACKMUX_SESSION_MARK";

string_enum! {
    /// What has last been done with a named session.
    #[schema(as = Course)]
    pub enum LifecycleState {
        /// Its spawn has not ended, and may yet be undone.
        Spawning,
        Running,
        /// Its agent exited without being asked to.
        Died,
        Stopped,
        Reaped,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NamedSession {
    pub name: String,
    /// `None` until its first agent has appeared.
    pub session: Option<SessionId>,
    pub token: RequestId,
    pub course: LifecycleState,
    /// It is never reaped or restarted.
    pub protected: bool,
    /// `None` where somebody else started the agent.
    pub site: Option<LaunchSite>,
    pub resumes: Option<ResumeAttempts>,
    /// Its latest run was a resume that failed, and so says nothing of its conversation.
    pub miscarried: bool,
    /// How its spawn ended, once that has.
    pub spawned: Option<Readiness>,
}

/// Where and how ackmux starts a session's agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LaunchSite {
    pub socket: PathBuf,
    pub profile: String,
    pub folder: PathBuf,
    /// The folder-trust dialog may be answered.
    pub trust: bool,
    pub worktree: Option<Worktree>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    /// The repository's own `.git`.
    pub repository: PathBuf,
    pub path: PathBuf,
    pub branch: String,
    /// Neither was there before the spawn.
    pub new_path: bool,
    pub new_branch: bool,
}

/// The automatic resumes in a row that no delivery has followed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ResumeAttempts {
    pub count: u32,
    pub latest: Timestamp,
}

impl NamedSession {
    /// What its pane and its processes carry. It is worked out and not stored, so that no one
    /// edited field makes another session's processes pass for its own.
    pub fn tag(&self) -> String {
        digest(format!("{}\0{}", self.token, self.name), 12)
    }

    /// Whether a message for it starts its agent again.
    pub fn resumes_by_itself(&self) -> bool {
        self.site.is_some()
            && matches!(
                self.course,
                LifecycleState::Running | LifecycleState::Died | LifecycleState::Reaped
            )
    }

    /// What its messages wait for, once its agent has exited.
    pub fn wait_reason(&self) -> Reason {
        match self.course {
            _ if self.resumes_by_itself() => Reason::Resuming,
            LifecycleState::Stopped => Reason::Stopped,
            _ => Reason::AgentExited,
        }
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        self.site.as_ref()?.worktree.as_ref()
    }
}

/// The first bytes of a SHA-256, in hexadecimal.
pub fn digest(input: impl AsRef<[u8]>, bytes: usize) -> String {
    Sha256::digest(input)[..bytes].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A word that tmux and any file system keep exactly. Names that differ give words that differ.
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
