//! Finds the commits and stashes that exist only in one git directory.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::UNIX_EPOCH;

use super::work::{Findings, WorkKind};
use super::{Git, operations};
use crate::model::{Result, Worktree};

/// Facts from HEAD's reflog. Parsing the entries is safe: git never translates them, and parses
/// them itself for `@{-1}`.
#[derive(Default)]
struct Reflog {
    exists: bool,
    /// The commits that HEAD reached by something other than a clone or a checkout.
    made_here: BTreeSet<String>,
    /// The commits in `made_here` that were a detached HEAD when a checkout moved away from them.
    orphaned: BTreeSet<String>,
}

/// Returns the `rev-list` arguments that select every local and remote branch, apart from `except`.
pub(super) fn other_branches(except: Option<&str>) -> Vec<String> {
    let exclude = except.map(|branch| format!("--exclude={branch}"));
    exclude.into_iter().chain(["--branches".into(), "--remotes".into()]).collect()
}

impl Git {
    /// Finds the work in the private git directory of a linked worktree. `own` is the session's
    /// worktree, or `None` for a worktree that is nested in it.
    pub(super) async fn worktree_history(
        &self,
        git_dir: &Path,
        own: Option<&Worktree>,
    ) -> Result<Findings> {
        let branch = own.map(|worktree| &*worktree.branch);
        let merged = match own {
            Some(worktree) => self.merged_work(worktree).await.map(|merged| merged.tip.clone()),
            None => None,
        };
        let head = self.head(git_dir).await;
        let mut findings = Vec::from_iter(unfinished(git_dir));
        let mut tips = BTreeSet::new();
        if let Some(head) = head {
            tips = self.reflog(git_dir).await?.orphaned;
            let others = [other_branches(branch), Vec::from_iter(merged.clone())].concat();
            let commits = self.unmerged(git_dir, &head, &others).await?;
            let on_branch =
                self.commits_missing_from(git_dir, &head, &other_branches(None)).await?.is_empty();
            if on_branch {
                findings.push((WorkKind::OnBranch, commits));
            } else {
                tips.insert(head);
            }
        }
        let own_refs = ["for-each-ref", "--format=%(objectname)", "refs/worktree/"];
        tips.extend(self.run_in_git_dir(git_dir, own_refs).await?.lines().map(str::to_owned));
        let kept =
            [other_branches(None), vec!["--tags".to_owned()], Vec::from_iter(merged)].concat();
        let mut commits = Vec::new();
        for tip in &tips {
            extend_unique(&mut commits, self.unmerged(git_dir, tip, &kept).await?);
        }
        findings.push((WorkKind::OnNoBranch, commits));
        if let Some(branch) = branch {
            findings.push((WorkKind::SharedStashes, self.stashes_on(git_dir, branch).await?));
        }
        Ok(findings)
    }

    /// Finds the work in a repository that would be deleted with the worktree. A commit that
    /// `other_clone` also has is safe. A squashed copy is not enough here, because a superproject
    /// refers to the exact commit.
    pub(super) async fn repository_history(
        &self,
        git_dir: &Path,
        other_clone: Option<&Path>,
    ) -> Result<Findings> {
        let head = self.head(git_dir).await;
        let reflog = if head.is_some() { self.reflog(git_dir).await? } else { Reflog::default() };
        let refs = ["for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"];
        let refs = self.run_in_git_dir(git_dir, refs).await?;
        let refs = refs.lines().filter_map(|line| {
            let mut words = line.split_whitespace();
            Some((words.next()?, words.next_back()?))
        });
        let (tags, refs): (Vec<_>, Vec<_>) =
            refs.partition(|(name, _)| name.starts_with("refs/tags/"));

        // A fetched tag, or a commit that was fetched by its id, may be on no remote branch.
        // Neither is local work.
        let last_fetch = std::fs::read_to_string(git_dir.join("FETCH_HEAD")).unwrap_or_default();
        let is_fetched = |commit: &str| {
            let named =
                tags.iter().any(|(_, tagged)| *tagged == commit) || last_fetch.contains(commit);
            named && reflog.exists && !reflog.made_here.contains(commit)
        };
        let unnamed = head.as_deref().into_iter().chain(tags.iter().map(|(_, commit)| *commit));
        let is_local = |name: &str| {
            !["refs/remotes/", "refs/prefetch/", "refs/stash"]
                .iter()
                .any(|not| name.starts_with(not))
        };
        let tips: BTreeSet<&str> = unnamed
            .filter(|commit| !is_fetched(commit))
            .chain(refs.iter().filter(|(name, _)| is_local(name)).map(|(_, commit)| *commit))
            .chain(reflog.orphaned.iter().map(String::as_str))
            .collect();

        let mut commits = Vec::new();
        for tip in tips {
            let unpushed =
                self.commits_missing_from(git_dir, tip, &["--remotes".to_owned()]).await?;
            if !unpushed.is_empty() && !self.has_commit(other_clone, tip).await {
                extend_unique(&mut commits, unpushed);
            }
        }
        let stashes = self.stashes(git_dir, "%H").await?;
        let findings = [(WorkKind::Unpushed, commits), (WorkKind::Stashes, stashes)];
        Ok(findings.into_iter().chain(unfinished(git_dir)).collect())
    }

    /// Returns the commits that are reachable from `tip` but not from `kept`, newest first.
    pub(super) async fn commits_missing_from(
        &self,
        git_dir: &Path,
        tip: &str,
        kept: &[String],
    ) -> Result<Vec<String>> {
        let list = ["rev-list", tip, "--not"].into_iter().chain(kept.iter().map(String::as_str));
        let listed = self.run_in_git_dir(git_dir, list.chain(["--"]).collect::<Vec<_>>()).await?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// Joins the messages of the commits after `from`, up to `tip`, oldest first.
    pub(super) async fn combined_message(
        &self,
        folder: &Path,
        from: &str,
        tip: &str,
    ) -> Result<String> {
        let range = format!("{from}..{tip}");
        let log = [
            "log",
            "--no-show-signature",
            "--no-merges",
            "--reverse",
            "-z",
            "--format=%B",
            &range,
            "--",
        ];
        let log = self.run(folder, log).await?;
        Ok(Vec::from_iter(log.split_terminator('\0').map(str::trim)).join("\n\n"))
    }

    /// Like `commits_missing_from`, but returns nothing if the commits' changes have been squashed or rebased
    /// onto one of `kept`.
    async fn unmerged(&self, git_dir: &Path, tip: &str, kept: &[String]) -> Result<Vec<String>> {
        let commits = self.commits_missing_from(git_dir, tip, kept).await?;
        let merged = !commits.is_empty() && self.merged_as(git_dir, tip, kept).await?.is_some();
        Ok(if merged { Vec::new() } else { commits })
    }

    async fn has_commit(&self, git_dir: Option<&Path>, commit: &str) -> bool {
        let Some(git_dir) = git_dir.filter(|git_dir| git_dir.exists()) else {
            return false;
        };
        let missing = self.commits_missing_from(git_dir, commit, &["--all".to_owned()]).await;
        missing.is_ok_and(|missing| missing.is_empty())
    }

    /// Returns HEAD's commit, or `None` on a branch that has no commit yet.
    async fn head(&self, git_dir: &Path) -> Option<String> {
        self.run_in_git_dir(git_dir, ["rev-parse", "--verify", "HEAD"]).await.ok()
    }

    async fn reflog(&self, git_dir: &Path) -> Result<Reflog> {
        let log = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"];
        let log = self.run_in_git_dir(git_dir, log).await?;
        let mut reflog = Reflog { exists: !log.is_empty(), ..Reflog::default() };
        for (commit, action) in log.lines().rev().filter_map(|line| line.split_once(' ')) {
            if let Some(moved) = action.strip_prefix("checkout: moving from ") {
                // The entry gives a branch by its name, and a detached HEAD by its commit.
                let from = moved.split(' ').next().and_then(|from| reflog.made_here.get(from));
                reflog.orphaned.extend(from.cloned());
            } else if !action.starts_with("clone:") {
                reflog.made_here.insert(commit.to_owned());
            }
        }
        Ok(reflog)
    }

    async fn stashes(&self, git_dir: &Path, format: &str) -> Result<Vec<String>> {
        if self.run_in_git_dir(git_dir, ["for-each-ref", "refs/stash"]).await?.is_empty() {
            return Ok(Vec::new());
        }
        let format = format!("--format={format}");
        let log = ["log", "--walk-reflogs", "--no-show-signature", &format, "refs/stash", "--"];
        Ok(self.run_in_git_dir(git_dir, log).await?.lines().map(str::to_owned).collect())
    }

    /// Returns the stashes that were made on `branch` since the worktree of `git_dir` was added.
    /// The filter is needed because all worktrees of a repository share one list of stashes.
    async fn stashes_on(&self, git_dir: &Path, branch: &str) -> Result<Vec<String>> {
        let added = git_dir.join("commondir").metadata().and_then(|file| file.modified());
        let added = added.ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let subjects = [format!("WIP on {branch}:"), format!("On {branch}:")];
        let mut stashes = self.stashes(git_dir, "%ct %s").await?;
        stashes.retain(|stash| {
            let (time, subject) = stash.split_once(' ').unwrap_or_default();
            time.parse().ok() >= added.map(|added| added.as_secs())
                && subjects.iter().any(|start| subject.starts_with(start))
        });
        Ok(stashes)
    }
}

fn unfinished(git_dir: &Path) -> Option<(WorkKind, Vec<String>)> {
    let operation = operations::unfinished_operation(git_dir)?;
    Some((WorkKind::Unfinished(operation), vec![operation.to_owned()]))
}

fn extend_unique(commits: &mut Vec<String>, more: Vec<String>) {
    let known: BTreeSet<_> = commits.iter().cloned().collect();
    commits.extend(more.into_iter().filter(|commit| !known.contains(commit)));
}
