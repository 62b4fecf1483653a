//! The git steps of a merge.
//!
//! The merged commit is made in a temporary worktree (`temporary_worktree.rs`), so that a conflict never
//! reaches anyone's checkout. Only then does the base move (`base_branch.rs`).

mod base_branch;
mod submodules;
mod temporary_worktree;

use std::path::Path;

pub use base_branch::{BaseBranch, Moved};
pub use temporary_worktree::{Combined, Committed, TemporaryWorktree};

use super::{Git, folder_name, layout, operations};
use crate::model::text::quoted;
use crate::model::{ErrorKind, MergeStrategy, Result, TriedWork, Worktree};

/// The commits that one try of a merge works with.
pub struct MergeInput {
    /// The commit at which the base branch is.
    pub base: String,
    /// The commit after which the session's own work begins.
    pub fork: String,
    /// The session's last commit.
    pub tip: String,
    /// False if the base was rewritten or squashed, or is not the branch that the session left.
    pub is_fork_on_base: bool,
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
        let operation = layout::private_git_dir(worktree)
            .and_then(|dir| operations::unfinished_operation(&dir));
        let unfinished = operation.map(|operation| format!("an unfinished {operation}"));
        Ok(unfinished.into_iter().chain(status.lines().map(str::to_owned)).collect())
    }

    /// Finds the commits for merging the worktree's HEAD into a local branch. Fails if that merge
    /// would lack commits that the work builds on, or would bring along commits of another branch.
    pub async fn merge_input(
        &self,
        into: &BaseBranch<'_>,
        strategy: MergeStrategy,
    ) -> Result<MergeInput> {
        let (worktree, base) = (into.worktree, into.commit().await?);
        let tip = self.run(&worktree.path, ["rev-parse", "HEAD"]).await?;
        let copies = self.local_and_remote_tips(&worktree.repository, into.name).await?;
        let fork = self.fork_point(worktree, &copies).await?;
        let is_fork_on_base = self.is_ancestor(&worktree.path, &fork, &base).await;
        let input = MergeInput { base, fork, tip, is_fork_on_base };
        self.check_branch_included(worktree, &input).await?;
        if !is_fork_on_base {
            self.check_pulled(into, &input, &copies).await?;
        }
        if self.base_branch(worktree).await.ok().as_deref() != Some(into.name) {
            self.check_only_own_commits(into, &input, strategy).await?;
        }
        Ok(input)
    }

    /// Fails if the worktree has left its branch, so that a merge of HEAD would leave out work.
    async fn check_branch_included(&self, worktree: &Worktree, input: &MergeInput) -> Result<()> {
        let Worktree { repository, path, branch, start, .. } = worktree;
        let Some(commit) = self.commit_of(repository, &format!("refs/heads/{branch}")).await else {
            return Ok(());
        };
        let merged = worktree.last_merge.as_ref().map(|merged| &merged.tip);
        let covered = [&input.tip, &input.base].into_iter().chain(start).chain(merged).cloned();
        let missing =
            self.commits_missing_from(repository, &commit, &Vec::from_iter(covered)).await?;
        if missing.is_empty() {
            return Ok(());
        }
        Err(ErrorKind::Refused
            .because(format!(
                "the worktree has left its branch {branch}, and lacks {} commit(s) of that branch",
                missing.len()
            ))
            .hint(format!(
                "in {}, switch back to that branch, merge it or delete it",
                path.display()
            )))
    }

    /// Fails if only a remote's copy of the branch has the fork point, or its squashed form.
    async fn check_pulled(
        &self,
        into: &BaseBranch<'_>,
        input: &MergeInput,
        copies: &[String],
    ) -> Result<()> {
        let Worktree { repository, last_merge, .. } = into.worktree;
        let merged = last_merge.as_ref().filter(|merged| merged.tip == input.fork);
        let needed = merged.map_or(&input.fork, |merged| &merged.result);
        if self.is_ancestor(repository, needed, &input.base).await
            || !self.commits_missing_from(repository, needed, copies).await?.is_empty()
        {
            return Ok(());
        }
        Err(ErrorKind::Refused.because(format!(
            "the work builds on commits that a remote's {0} has, and the local {0} lacks; pull into {0} first",
            quoted(into.name)
        )))
    }

    /// Fails if a merge into a branch other than the session's base would include commits of that
    /// base, such as unreleased work in a merge into a release branch.
    async fn check_only_own_commits(
        &self,
        into: &BaseBranch<'_>,
        input: &MergeInput,
        strategy: MergeStrategy,
    ) -> Result<()> {
        let (worktree, mut left_out) = (into.worktree, vec![input.base.clone()]);
        if strategy != MergeStrategy::Merge {
            left_out.push(input.fork.clone());
        }
        let all = self.commits_missing_from(&worktree.repository, &input.tip, &left_out).await?;
        let bases = self.bases(worktree).await?;
        // Once the base has the session's commits too, only the start tells them from the base's.
        let work = worktree.last_merge.as_ref().map_or(&input.tip, |merged| &merged.tip);
        match self.commits_missing_from(&worktree.repository, work, &bases).await?.is_empty() {
            true => left_out.extend(worktree.start.clone()),
            false => left_out.extend(bases),
        }
        let own = self.commits_missing_from(&worktree.repository, &input.tip, &left_out).await?;
        if own.len() == all.len() {
            return Ok(());
        }
        let (base, name) = (quoted(worktree.base_name().unwrap_or("BASE")), quoted(into.name));
        Err(ErrorKind::Refused
            .because(format!(
                "{name} would also get {} commit(s) of the session's base, {base}, that are not the session's work",
                all.len() - own.len()
            ))
            .hint(format!("have the agent move only its own commits onto {name}, with `git rebase --onto`")))
    }

    /// Whether the session has work of its own: changes since the fork point, or a tip that an
    /// earlier merge has brought into the base. A branch that was reset to its base has neither.
    pub async fn has_own_work(&self, worktree: &Worktree, input: &MergeInput) -> Result<bool> {
        let MergeInput { fork, tip, .. } = input;
        let was_merged = worktree.last_merge.as_ref().is_some_and(|merged| merged.tip == *fork);
        let changes =
            self.run(&worktree.repository, ["diff-tree", "--name-only", fork, tip]).await?;
        Ok(was_merged || !changes.is_empty())
    }

    /// Lists the files that the session had changed at an earlier try, and whose changes are
    /// now gone.
    pub async fn files_no_longer_changed(
        &self,
        repository: &Path,
        earlier: &TriedWork,
        now: &MergeInput,
    ) -> Result<Vec<String>> {
        let then = self.files_between(repository, &earlier.fork, &earlier.backup).await?;
        let still = self.files_between(repository, &now.fork, &now.tip).await?;
        let differing = self.files_between(repository, &earlier.backup, &now.tip).await?;
        Ok(then.difference(&still).filter(|file| differing.contains(*file)).cloned().collect())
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
