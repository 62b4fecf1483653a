//! The git steps of a merge.
//!
//! The merged commit is made in a temporary worktree (`candidate.rs`), so that a conflict never
//! reaches anyone's checkout. Only then does the base move (`base_branch.rs`).

mod base_branch;
mod candidate;
mod submodules;

use std::path::Path;

pub use base_branch::{BaseBranch, Moved};
pub use candidate::{Candidate, Combined, Committed};

use super::{Git, folder_name, layout};
use crate::model::text::quoted;
use crate::model::{ErrorKind, Result, Worktree};

/// The commits that one try of a merge works with.
pub struct MergeInput {
    /// The commit at which the base branch is.
    pub base: String,
    /// The commit after which the session's own work begins.
    pub fork: String,
    /// The session's last commit.
    pub tip: String,
}

impl Git {
    /// Lists what is not committed in the worktree, one line each, as `git status --short` does.
    pub async fn uncommitted(&self, worktree: &Worktree) -> Result<Vec<String>> {
        Self::check_exists(worktree)?;
        let status = [
            "--no-optional-locks",
            "-c",
            "core.quotePath=false",
            "status",
            "--porcelain",
            "-unormal",
            "--ignore-submodules=none",
        ];
        let status = self.run(&worktree.path, status).await?;
        let operation =
            layout::private_git_dir(worktree).and_then(|dir| layout::unfinished_operation(&dir));
        let unfinished = operation.map(|operation| format!("an unfinished {operation}"));
        Ok(unfinished.into_iter().chain(status.lines().map(str::to_owned)).collect())
    }

    /// Finds the commits for merging the worktree's HEAD into a local branch.
    pub async fn merge_input(
        &self,
        worktree: &Worktree,
        into: &BaseBranch<'_>,
    ) -> Result<MergeInput> {
        let (folder, base) = (&worktree.path, into.commit().await?);
        let tip = self.run(folder, ["rev-parse", "HEAD"]).await?;
        let copies = self.copies_of(&worktree.repository, into.name).await?;
        let fork = self.fork_point(worktree, &copies).await?;
        // The work may depend on commits that only the remote's copy of the branch has.
        if !self.is_ancestor(folder, &fork, &base).await
            && fork != tip
            && self.commits(&worktree.repository, &fork, &copies).await?.is_empty()
        {
            return Err(ErrorKind::Refused.because(format!(
                "the work builds on commits that a remote's {0} has, and the local {0} lacks; pull into {0} first",
                quoted(into.name)
            )));
        }
        Ok(MergeInput { base, fork, tip })
    }

    /// Whether the files at `tip` are those with which the session's branch started.
    pub async fn has_no_changes_since_start(&self, worktree: &Worktree, tip: &str) -> bool {
        match &worktree.start {
            Some(start) => {
                self.succeeds(&worktree.repository, ["diff-tree", "--quiet", start, tip]).await
            }
            None => false,
        }
    }

    /// Keeps the session's commits under a ref that no clean-up deletes. Returns that ref.
    pub async fn back_up(&self, worktree: &Worktree, tip: &str) -> Result<String> {
        let name = format!(
            "refs/ackmux/backup/{}-{tip:.12}",
            folder_name(&worktree.branch).replace('.', "-")
        );
        self.run(&worktree.repository, ["update-ref", &name, tip]).await.map(|_| name)
    }

    /// Deletes a temporary worktree with all that it holds. Does nothing if there is none.
    pub fn remove_temporary_worktree(repository: &Path, folder: &Path) -> Result<()> {
        // `git worktree remove` refuses a worktree that a crash has left half made, and `git
        // worktree prune` would also drop what git has of the user's own deleted worktrees.
        let folders = [Some(folder.to_owned()), layout::private_git_dir_at(repository, folder)];
        for folder in folders.iter().flatten().filter(|folder| folder.exists()) {
            tokio::task::block_in_place(|| std::fs::remove_dir_all(folder)).map_err(|error| {
                ErrorKind::Git.because(format!("cannot remove {}: {error}", folder.display()))
            })?;
        }
        Ok(())
    }
}
