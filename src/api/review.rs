//! Requests about the work in a session's worktree, apart from merges.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Target, op};
use crate::model::{Diff, Environment, Prunable, PullRequest, PullRequestOptions, Worktree};

/// Returns the folder in which a session's agent works.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowPath(pub Target);
op!(ShowPath => SessionPath, "/own/path", Repeatable);

#[derive(Serialize, Deserialize, utoipa::ToSchema, schemars::JsonSchema)]
pub struct SessionPath {
    pub session: String,
    #[schema(value_type = String)]
    pub folder: PathBuf,
    /// The top of the session's worktree, if it has one. `folder` may be a folder inside it.
    #[schema(value_type = Option<String>)]
    pub worktree: Option<PathBuf>,
}

/// Returns a session's worktree, so that the command line can run `git diff` on its own terminal.
#[derive(Clone, Serialize, Deserialize)]
pub struct FindWorktree(pub Target);
op!(FindWorktree => Worktree, "/own/worktree", Repeatable);

/// Returns a session's own work.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowDiff {
    pub target: Target,
    /// Leaves out the patch.
    pub stat: bool,
    /// Only these paths, from the top of the worktree. An empty list means all.
    pub paths: Vec<String>,
}
op!(ShowDiff => Diff, "/own/diff", Repeatable);

/// Pushes a session's branch, and opens a pull request unless the branch has one.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenPullRequest {
    pub target: Target,
    pub options: PullRequestOptions,
    /// The environment for git and `gh`. Without it, they get the daemon's.
    pub env: Option<Environment>,
}
op!(OpenPullRequest => PullRequest, "/own/pull-request", LongRunning);

/// Lists the sessions whose work is merged or empty, and with `remove` removes them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Prune {
    /// Only these sessions. An empty list means all.
    pub targets: Vec<Target>,
    pub remove: bool,
}
op!(Prune => Vec<Prunable>, "/own/prune", LongRunning);
