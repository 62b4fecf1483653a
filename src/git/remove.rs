//! Removing a worktree, and deciding what becomes of its branch.

use std::ffi::OsStr;

use super::history::other_branches;
use super::{Git, layout};
use crate::model::text::quoted;
use crate::model::{BranchOutcome, BranchReason, ErrorKind, Result, Worktree};

impl Git {
    /// Removes a worktree with all that is in it: the caller has asked `work_in`. Git's own check
    /// is switched off, since it refuses any worktree with a submodule and sees no ignored folder.
    ///
    /// Returns `None` if the branch no longer exists.
    pub async fn remove(&self, worktree: &Worktree) -> Result<Option<BranchOutcome>> {
        Self::check_unlocked(worktree)?;
        let removed = self.remove_checkout(worktree).await;
        if worktree.path.exists() {
            removed?;
        }
        // It fails while the repository has other worktrees there, which is the aim.
        let _ = std::fs::remove_dir(worktree.path.parent().unwrap_or(&worktree.path));
        Ok(self.settle_branch(worktree).await)
    }

    pub fn check_unlocked(worktree: &Worktree) -> Result<()> {
        if !layout::private_git_dir(worktree).is_some_and(|dir| dir.join("locked").exists()) {
            return Ok(());
        }
        let path = worktree.path.to_string_lossy();
        Err(ErrorKind::Git
            .because(format!("the worktree {path} is locked"))
            .hint(format!("`git worktree unlock {}` allows its removal", quoted(&path))))
    }

    pub(super) async fn remove_checkout(&self, worktree: &Worktree) -> Result<()> {
        let remove = ["worktree", "remove", "--force", "--"].map(OsStr::new);
        let remove = remove.into_iter().chain([worktree.path.as_os_str()]);
        self.run(&worktree.repository, remove).await.map(drop)
    }

    /// Deletes the branch if the spawn has made it, and another branch has all of its work.
    async fn settle_branch(&self, worktree: &Worktree) -> Option<BranchOutcome> {
        let Worktree { repository, branch, .. } = worktree;
        let reference = format!("refs/heads/{branch}");
        let commit = self.run(repository, ["rev-parse", "--verify", &reference]).await.ok()?;
        let (mut reason, mut found_in) = match worktree.new_branch {
            true => {
                self.find_work(worktree, &commit).await.unwrap_or((BranchReason::GitFailed, None))
            }
            false => (BranchReason::NotMadeBySpawn, None),
        };
        let mut deleted = matches!(reason, BranchReason::Contained | BranchReason::Merged);
        if deleted && let Err(error) = self.run(repository, ["branch", "-D", "--", branch]).await {
            tracing::warn!("the branch {branch} is left: {error}");
            (deleted, reason, found_in) = (false, BranchReason::GitFailed, None);
        }
        Some(BranchOutcome { name: branch.clone(), commit, deleted, reason, found_in })
    }

    /// Whether another branch has the work up to `tip`, and the name of one that has.
    async fn find_work(
        &self,
        worktree: &Worktree,
        tip: &str,
    ) -> Result<(BranchReason, Option<String>)> {
        let Worktree { repository, branch, .. } = worktree;
        let others = other_branches(Some(branch));
        let (reason, commit) = match self.commits(repository, tip, &others).await?.is_empty() {
            true => (BranchReason::Contained, tip.to_owned()),
            false => match self.merged_as(repository, tip, &others).await? {
                Some(commit) => (BranchReason::Merged, commit),
                None => return Ok((BranchReason::OwnCommits, None)),
            },
        };
        let format = "--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2)%(end)";
        let holders = ["for-each-ref", format, "--contains", &commit, "refs/heads", "refs/remotes"];
        let holders = self.run(repository, holders).await?;
        let holder = holders.lines().find(|name| !name.is_empty() && name != branch);
        Ok((reason, holder.map(str::to_owned)))
    }
}
