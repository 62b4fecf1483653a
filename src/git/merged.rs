//! Recognising work that has reached another branch under other commit ids: squashed, rebased or
//! cherry-picked.

use std::collections::BTreeSet;
use std::path::Path;

use super::Git;
use super::history::other_branches;
use crate::model::{MergedWork, PruneReason, Result, Worktree};

/// The most commits to try. If the right commit is missed, the only result is that `rm` refuses.
const MAX_CANDIDATES: usize = 100;
/// The most changed files that are used to select the candidates, because a command line's length
/// is limited.
const MAX_FILES: usize = 200;
/// The clock of the machine that squashed the work may be wrong by this much.
const CLOCK_SKEW_SECONDS: i64 = 24 * 3600;

impl Git {
    /// Returns what `ackmux merge` has merged from the worktree, unless that merge has been undone
    /// since, so that no other branch has its result.
    pub(super) async fn merged_work<'a>(&self, worktree: &'a Worktree) -> Option<&'a MergedWork> {
        self.merged_into(worktree, &other_branches(Some(&worktree.branch))).await
    }

    /// Returns what `ackmux merge` has merged from the worktree, if one of `branches` has the
    /// result.
    pub(super) async fn merged_into<'a>(
        &self,
        worktree: &'a Worktree,
        branches: &[String],
    ) -> Option<&'a MergedWork> {
        let merged = worktree.last_merge.as_ref()?;
        let missing =
            self.commits_missing_from(&worktree.repository, &merged.result, branches).await;
        missing.is_ok_and(|missing| missing.is_empty()).then_some(merged)
    }

    /// Says why the worktree is no longer needed. Returns `None` if it holds anything that its base
    /// lacks, even if that has been pushed.
    pub async fn prune_reason(&self, worktree: &Worktree) -> Result<Option<PruneReason>> {
        if Self::check_unlocked(worktree).is_err() || !self.work_in(worktree).await?.is_empty() {
            return Ok(None);
        }
        let (repository, bases) = (&worktree.repository, self.bases(worktree).await?);
        let tip = match worktree.path.exists() {
            true => self.commit_of(&worktree.path, "HEAD").await,
            false => self.commit_of(repository, &format!("refs/heads/{}", worktree.branch)).await,
        };
        let Some(tip) = tip.filter(|tip| Some(tip) != worktree.start.as_ref()) else {
            return Ok(Some(PruneReason::Empty));
        };
        let is_merged =
            self.merged_into(worktree, &bases).await.is_some_and(|merged| merged.tip == tip)
                || self.commits_missing_from(repository, &tip, &bases).await?.is_empty()
                || (!bases.is_empty() && self.merged_as(repository, &tip, &bases).await?.is_some());
        Ok(is_merged.then_some(PruneReason::Merged))
    }

    /// Finds a commit on one of `kept` that contains all the changes up to `tip`. Older commits are
    /// tried too, because the same lines may have been changed again since the merge.
    pub(super) async fn merged_as(
        &self,
        git_dir: &Path,
        tip: &str,
        kept: &[String],
    ) -> Result<Option<String>> {
        let kept = || kept.iter().map(String::as_str);
        let log = async |options: &[&str]| {
            let start = ["log", "--no-show-signature"].iter().chain(options).copied();
            let log: Vec<_> = start.chain([tip, "--not"]).chain(kept()).chain(["--"]).collect();
            self.run_in_git_dir(git_dir, log).await
        };
        let files = log(&["--format=", "--name-only", "--no-renames", "-z"]).await?;
        let files: BTreeSet<_> = files.split('\0').filter(|file| !file.is_empty()).collect();
        let times = log(&["--format=%at"]).await?;
        let began = times.lines().filter_map(|time| time.parse::<i64>().ok()).min();
        let Some(began) = began.filter(|_| !files.is_empty()) else {
            return Ok(None);
        };
        let since = format!("--max-age={}", (began - CLOCK_SKEW_SECONDS).max(0));
        let list = ["--literal-pathspecs", "rev-list", "--reverse", "--full-history", &since];
        let list = list.into_iter().chain(kept()).chain(["--not", tip, "--"]);
        let list: Vec<_> = list.chain(files.into_iter().take(MAX_FILES)).collect();
        let candidates = self.run_in_git_dir(git_dir, list).await?;
        for candidate in candidates.lines().take(MAX_CANDIDATES) {
            // An error means no match: the comparison fails for unrelated histories, and the merge
            // fails on a conflict.
            if self.has_changes_of(git_dir, candidate, tip).await.unwrap_or(false) {
                return Ok(Some(candidate.to_owned()));
            }
        }
        Ok(None)
    }

    /// Whether merging `tip` into `commit` would change nothing, although `tip` has changes.
    async fn has_changes_of(&self, git_dir: &Path, commit: &str, tip: &str) -> Result<bool> {
        let base = self.run_in_git_dir(git_dir, ["merge-base", commit, tip]).await?;
        let changed = self.files_between(git_dir, &base, tip).await?;
        if changed.is_empty() {
            return Ok(false);
        } else if changed.is_disjoint(&self.files_between(git_dir, commit, tip).await?) {
            return Ok(true);
        }
        // A user's merge driver such as `ours` drops changes, so replace each driver with `false`,
        // which reports a conflict.
        let drivers = ["config", "--name-only", "--get-regexp", r"^merge\..*\.driver$"];
        let drivers = self.run_in_git_dir(git_dir, drivers).await.unwrap_or_default();
        let settings = drivers.lines().flat_map(|key| ["-c".to_owned(), format!("{key}=false")]);
        // Before git 2.38 this command fails, and only the comparison above applies.
        let merge = ["merge-tree", "--write-tree", commit, tip].map(str::to_owned);
        let merged =
            self.run_in_git_dir(git_dir, settings.chain(merge).collect::<Vec<_>>()).await?;
        Ok(merged
            == self.run_in_git_dir(git_dir, ["rev-parse", &format!("{commit}^{{tree}}")]).await?)
    }

    pub(super) async fn files_between(
        &self,
        git_dir: &Path,
        from: &str,
        to: &str,
    ) -> Result<BTreeSet<String>> {
        let diff = ["diff-tree", "-r", "--name-only", "--ignore-submodules=none", from, to, "--"];
        Ok(self.run_in_git_dir(git_dir, diff).await?.lines().map(str::to_owned).collect())
    }
}
