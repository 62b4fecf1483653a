//! What a session has changed in its worktree, and its pull request.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Error, Removed, SessionState};

/// The size of a diff.
#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema, schemars::JsonSchema,
)]
pub struct DiffStat {
    pub files: usize,
    /// How many lines were added.
    pub added: u64,
    /// How many lines were deleted.
    pub deleted: u64,
}

impl DiffStat {
    pub fn of(files: &[ChangedFile]) -> Self {
        Self {
            files: files.len(),
            added: files.iter().filter_map(|file| file.added).sum(),
            deleted: files.iter().filter_map(|file| file.deleted).sum(),
        }
    }
}

string_enum! {
    pub enum FileStatus { Added, Modified, Deleted, Renamed }
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema, schemars::JsonSchema)]
pub struct ChangedFile {
    /// The path from the top of the worktree.
    pub path: String,
    /// The earlier path of a renamed file.
    pub old_path: Option<String>,
    pub status: FileStatus,
    /// How many lines were added. `added` and `deleted` are null for a binary file.
    pub added: Option<u64>,
    pub deleted: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema, schemars::JsonSchema)]
pub struct CommitSummary {
    pub id: String,
    pub subject: String,
}

/// A session's own work: its commits, its uncommitted changes and its new files.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema, schemars::JsonSchema)]
pub struct Diff {
    pub session: String,
    pub branch: String,
    pub base: Option<String>,
    /// The commit with which the worktree is compared.
    pub from: String,
    /// The session's commits, oldest first.
    pub commits: Vec<CommitSummary>,
    pub stat: DiffStat,
    pub files: Vec<ChangedFile>,
    /// The changes as a unified diff. Null if only the statistics were asked for.
    pub patch: Option<String>,
    /// True if `patch` was too long, and has only the start of the changes.
    pub truncated: bool,
}

/// The choices for a new pull request. They have no effect if the branch has one already.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PullRequestOptions {
    /// The default is the subject of the session's first commit.
    pub title: Option<String>,
    /// The default is the rest of the messages of the session's commits.
    pub body: Option<String>,
    /// The branch that is to get the work. The default is the session's base.
    pub into: Option<String>,
    pub draft: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct PullRequest {
    pub session: String,
    pub url: Url,
    /// False if the branch had this pull request already.
    pub created: bool,
    /// The ticket through which comments and failed checks reach the agent. Null if the repository
    /// has no tracker in the settings, or the pull request is closed.
    pub ticket: Option<String>,
    pub warnings: Vec<String>,
}

string_enum! {
    /// Why a session's worktree is no longer needed.
    pub enum PruneReason {
        /// The base has all of the session's work.
        Merged,
        /// The session has changed nothing.
        Empty,
    }
}

/// A session that `prune` has found.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Prunable {
    pub session: String,
    pub state: SessionState,
    pub branch: String,
    #[schema(value_type = String)]
    pub worktree: PathBuf,
    pub reason: PruneReason,
    /// Set if the session has been removed.
    pub removed: Option<Removed>,
    /// Set if the session was to be removed, but was not.
    pub error: Option<Error>,
}
