//! A session's git worktree.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The fields after `new_branch` are `None` for a worktree that release 0.1.0 has made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    /// The `.git` folder of the main repository.
    pub repository: PathBuf,
    pub path: PathBuf,
    pub branch: String,
    /// Whether the spawn created the folder.
    pub new_path: bool,
    /// Whether the spawn created the branch.
    pub new_branch: bool,
    /// What the work is compared with and merged into: the full name of a ref, or a commit's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The top of the project in which the session was spawned, which is the main checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    /// The commit at which the spawn created the branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_merge: Option<MergedWork>,
    /// When the ignored files had been copied and the set-up command had ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prepared_at: Option<Timestamp>,
    /// The first of the [`Self::PORTS`] ports that are reserved for the worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_port: Option<u16>,
    /// The command that `spawn --setup` gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
}

/// Says which commit of the base has a session's work. Git itself cannot always tell, because a
/// squashed or rebased commit has no link to the original.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MergedWork {
    /// The session's last commit among those that were merged.
    pub tip: String,
    /// The commit to which the base has moved.
    pub result: String,
}

impl Worktree {
    /// How many ports in a row each worktree gets.
    pub const PORTS: u16 = 10;

    /// The base as a person would write it, such as `main` or `origin/main`.
    pub fn base_name(&self) -> Option<&str> {
        let base = self.base.as_deref()?;
        let prefixes = ["refs/heads/", "refs/remotes/", "refs/tags/"];
        Some(prefixes.iter().find_map(|prefix| base.strip_prefix(prefix)).unwrap_or(base))
    }
}
