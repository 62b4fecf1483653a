//! A worktree's base: choosing it, and finding the commit at which the session's own work begins.

use std::path::Path;

use super::Git;
use crate::model::{ErrorKind, Result, Worktree};

impl Git {
    /// Returns the base for a new worktree: `name`, or else what `folder` has checked out. With
    /// `upstream`, `origin`'s copy of `name` or its default branch is preferred. Returns `None` if
    /// the repository has no commit.
    pub(super) async fn choose_base(
        &self,
        folder: &Path,
        name: Option<&str>,
        upstream: bool,
    ) -> Result<Option<String>> {
        let on_origin = format!("refs/remotes/origin/{}", name.unwrap_or("HEAD"));
        if upstream && let Ok(base) = self.resolve_base(folder, &on_origin).await {
            return Ok(Some(base));
        }
        match name {
            Some(name) => self.resolve_base(folder, name).await.map(Some),
            None => Ok(self.resolve_base(folder, "HEAD").await.ok()),
        }
    }

    /// Turns what a user wrote into the full name of a ref, or into a commit's id.
    pub async fn resolve_base(&self, folder: &Path, name: &str) -> Result<String> {
        // A branch wins over a tag of the same name, unlike in git, since work is merged into it.
        for name in [&format!("refs/heads/{name}"), name] {
            if let Some(commit) = self.commit_of(folder, name).await {
                let full =
                    ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name];
                let full = self.run(folder, full).await?;
                return Ok(if full.starts_with("refs/") { full } else { commit });
            }
        }
        match &self.remote_branches(folder, name).await?[..] {
            [only] => Ok(format!("refs/remotes/{only}")),
            _ => Err(ErrorKind::Git
                .because(format!(
                    "the base {name:?} is not a branch, tag or commit of the repository"
                ))
                .hint("`git branch --all` lists the branches; `git fetch` gets new ones")),
        }
    }

    /// Returns the name of the branch that the worktree's work is meant for. For a base such as
    /// `origin/main`, that is `main`.
    pub async fn base_branch(&self, worktree: &Worktree) -> Result<String> {
        let base = self.base_of(worktree).await;
        branch_name(&base).map(str::to_owned).ok_or_else(|| {
            ErrorKind::Refused
                .because(format!(
                    "the worktree of {} did not start from a branch, but from {base}",
                    worktree.branch
                ))
                .hint("name the branch that is to get the work with --into")
        })
    }

    /// A worktree with no recorded base counts as made from the main checkout's present branch.
    async fn base_of(&self, worktree: &Worktree) -> String {
        match &worktree.base {
            Some(base) => base.clone(),
            None => self.resolve_base(&worktree.repository, "HEAD").await.unwrap_or_default(),
        }
    }

    /// Returns the commits of the base, and of its local and remote copies. An agent may have
    /// merged any of them into its branch, and none of them holds the agent's own work.
    pub(super) async fn bases(&self, worktree: &Worktree) -> Result<Vec<String>> {
        let base = self.base_of(worktree).await;
        match branch_name(&base) {
            Some(branch) => self.local_and_remote_tips(&worktree.repository, branch).await,
            None => Ok(Vec::from_iter(self.commit_of(&worktree.repository, &base).await)),
        }
    }

    /// Returns the commits of a local branch, and of the remote branches with the same name.
    pub(super) async fn local_and_remote_tips(
        &self,
        repository: &Path,
        branch: &str,
    ) -> Result<Vec<String>> {
        let (local, remote) = (format!("refs/heads/{branch}"), format!("refs/remotes/*/{branch}"));
        let list = ["for-each-ref", "--format=%(objectname) %(refname)", &local, &remote];
        let listed = self.run(repository, list).await?;
        // A pattern also matches longer names, such as `refs/heads/BRANCH/fix`.
        let copies = listed.lines().filter_map(|line| line.split_once(' '));
        let copies = copies.filter(|(_, name)| branch_name(name) == Some(branch));
        Ok(copies.map(|(commit, _)| commit.to_owned()).collect())
    }

    /// Returns the commit after which the session's own work begins.
    ///
    /// That is usually the merge base with `bases`. But a base that was squashed or rewritten no
    /// longer has the commit at which the branch started, and a squashed merge of the session's
    /// earlier work leaves no link to that work. In both cases the merge base is too old.
    pub(super) async fn fork_point(&self, worktree: &Worktree, bases: &[String]) -> Result<String> {
        let folder = &worktree.path;
        let merge_base = ["merge-base", "HEAD"].into_iter().chain(bases.iter().map(String::as_str));
        let shared = self.run(folder, merge_base).await.ok();
        let merged_tip = self.merged_into(worktree, bases).await.map(|merged| &merged.tip);
        for commit in merged_tip.into_iter().chain(&worktree.start) {
            let is_later = async || match &shared {
                Some(shared) => self.is_ancestor(folder, shared, commit).await,
                None => true,
            };
            if shared.as_ref() == Some(commit)
                || (is_later().await && self.is_ancestor(folder, commit, "HEAD").await)
            {
                return Ok(commit.clone());
            }
        }
        shared.ok_or_else(|| {
            let base = worktree.base_name().unwrap_or("the main checkout's branch");
            ErrorKind::Git.because(format!(
                "the branch {} has no commit in common with its base, {base}, or that base is gone",
                worktree.branch
            ))
        })
    }
}

/// Returns `main` for `refs/heads/main` and for `refs/remotes/origin/main`.
pub(super) fn branch_name(reference: &str) -> Option<&str> {
    let remote = || Some(reference.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    reference.strip_prefix("refs/heads/").or_else(remote)
}
