//! Removes a worktree, and decides whether to delete its branch.

use std::ffi::OsStr;

use super::history::other_branches;
use super::{Git, layout};
use crate::model::text::quoted;
use crate::model::{BranchOutcome, BranchReason, ErrorKind, Result, Worktree};

impl Git {
    /// Removes a worktree and everything in it. The caller must have checked `work_in` first. Git's
    /// own check is switched off, because that check refuses any worktree with a submodule and does
    /// not look into ignored folders.
    ///
    /// Returns `None` if the branch no longer exists.
    pub async fn remove(&self, worktree: &Worktree) -> Result<Option<BranchOutcome>> {
        Self::check_unlocked(worktree)?;
        let removed = self.remove_checkout(worktree).await;
        if worktree.path.exists() {
            removed?;
        }
        // Remove the parent folder if it is empty. The call fails, as intended, while the
        // repository has other worktrees there.
        let _ = std::fs::remove_dir(worktree.path.parent().unwrap_or(&worktree.path));
        Ok(self.delete_or_keep_branch(worktree).await)
    }

    pub fn check_unlocked(worktree: &Worktree) -> Result<()> {
        if !layout::private_git_dir(worktree).is_some_and(|dir| dir.join("locked").exists()) {
            return Ok(());
        }
        let path = worktree.path.to_string_lossy();
        Err(ErrorKind::Git
            .because(format!("the worktree {path} is locked"))
            .hint(format!("to allow its removal, run `git worktree unlock {}`", quoted(&path))))
    }

    pub(super) async fn remove_checkout(&self, worktree: &Worktree) -> Result<()> {
        let remove = ["worktree", "remove", "--force", "--"].map(OsStr::new);
        let remove = remove.into_iter().chain([worktree.path.as_os_str()]);
        self.run(&worktree.repository, remove).await.map(drop)
    }

    /// Deletes the branch if the spawn created it and another branch has all of its work.
    async fn delete_or_keep_branch(&self, worktree: &Worktree) -> Option<BranchOutcome> {
        let Worktree { repository, branch, .. } = worktree;
        let reference = format!("refs/heads/{branch}");
        let commit = self.run(repository, ["rev-parse", "--verify", &reference]).await.ok()?;
        let (mut reason, mut found_in) = match worktree.new_branch {
            true => self
                .find_branch_with_work(worktree, &commit)
                .await
                .unwrap_or((BranchReason::GitFailed, None)),
            false => (BranchReason::NotMadeBySpawn, None),
        };
        let mut deleted = matches!(reason, BranchReason::Contained | BranchReason::Merged);
        if deleted && let Err(error) = self.run(repository, ["branch", "-D", "--", branch]).await {
            tracing::warn!("cannot delete the branch {branch}: {error}");
            (deleted, reason, found_in) = (false, BranchReason::GitFailed, None);
        }
        Some(BranchOutcome { name: branch.clone(), commit, deleted, reason, found_in })
    }

    /// Checks whether another branch has the work up to `tip`, and returns the name of such a
    /// branch.
    async fn find_branch_with_work(
        &self,
        worktree: &Worktree,
        tip: &str,
    ) -> Result<(BranchReason, Option<String>)> {
        let Worktree { repository, branch, .. } = worktree;
        let others = other_branches(Some(branch));
        let merged = self.merged_work(worktree).await.filter(|merged| merged.tip == tip);
        let (reason, commit) =
            match self.commits_missing_from(repository, tip, &others).await?.is_empty() {
                true => (BranchReason::Contained, tip.to_owned()),
                false if let Some(merged) = merged => (BranchReason::Merged, merged.result.clone()),
                false => match self.merged_as(repository, tip, &others).await? {
                    Some(commit) => (BranchReason::Merged, commit),
                    None => return Ok((BranchReason::OwnCommits, None)),
                },
            };
        let format = "--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2)%(end)";
        let holders = ["for-each-ref", format, "--contains", &commit, "refs/heads", "refs/remotes"];
        let holders = self.run(repository, holders).await?;
        let mut holders = holders.lines().filter(|name| !name.is_empty() && name != branch);
        let holder =
            holders.clone().find(|name| Some(*name) == worktree.base_name()).or(holders.next());
        Ok((reason, holder.map(str::to_owned)))
    }
}
