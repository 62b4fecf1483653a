//! Moves the base branch to a merged commit, without touching anyone's uncommitted work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::temporary_worktree::with_settings;
use crate::git::base::branch_name;
use crate::git::{DEADLINE, Git, cannot_run, command_line, failure, operations};
use crate::model::text::last_lines;
use crate::model::{ErrorKind, Result, Worktree};
use crate::process::Run;

/// How often a move is tried. An editor that runs `git status` holds the index's lock for a moment.
const TRIES: u32 = 5;
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// The local branch that a merge goes into.
pub struct BaseBranch<'a> {
    pub git: &'a Git,
    /// The session's worktree, whose repository has the branch.
    pub worktree: &'a Worktree,
    pub name: &'a str,
}

pub enum Moved {
    Done,
    /// Somebody else has moved the branch first.
    Outdated,
}

impl BaseBranch<'_> {
    fn repository(&self) -> &Path {
        &self.worktree.repository
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    pub async fn commit(&self) -> Result<String> {
        let commit = self.git.commit_of(self.repository(), &self.reference()).await;
        commit.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("the repository has no branch {}", self.name))
                .hint("name the branch that is to get the work with --into")
        })
    }

    /// Creates the branch if only a remote has it, as `git switch` does. Fails if nobody has it.
    pub async fn create_from_remote(&self) -> Result<()> {
        self.git.check_branch_name(self.repository(), self.name).await?;
        let Err(missing) = self.commit().await else {
            return Ok(());
        };
        match self.git.resolve_base(self.repository(), self.name).await {
            Ok(remote) if branch_name(&remote) == Some(self.name) => self
                .git
                .run(self.repository(), ["branch", "--track", self.name, &remote])
                .await
                .map(drop),
            _ => Err(missing),
        }
    }

    async fn checkout(&self) -> Result<Option<PathBuf>> {
        // After `--separate-git-dir`, git finds the main checkout only when it is run there.
        let folder = match &self.worktree.project {
            Some(top) if self.git.is_in_repository(top, self.repository()).await => top,
            _ => self.repository(),
        };
        let checkout = self.git.checkout_of(folder, self.name).await?;
        Ok(checkout.filter(|checkout| checkout.exists()))
    }

    /// Fails with `Refused` if a move from `old` to `new` would disturb a person: they are in the
    /// middle of a git operation on the branch, or have uncommitted work in a file that would
    /// change. `new` may be a tree.
    pub async fn check_movable(&self, old: &str, new: &str) -> Result<()> {
        let name = self.name;
        if operations::is_being_rebased_or_bisected(self.repository(), name) {
            return Err(ErrorKind::Refused
                .because(format!("somebody is rebasing or bisecting {name}; finish that first")));
        }
        let Some(checkout) = self.checkout().await? else {
            return Ok(());
        };
        let git_dir = self.git.run(&checkout, ["rev-parse", "--absolute-git-dir"]).await?;
        if let Some(operation) = operations::unfinished_operation(Path::new(&git_dir)) {
            return Err(ErrorKind::Refused.because(format!(
                "{name} is checked out in {}, which has an unfinished {operation}; finish that first",
                checkout.display()
            )));
        }
        let files = self.uncommitted_among_changes(&checkout, old, new).await?;
        if files.is_empty() {
            return Ok(());
        }
        Err(ErrorKind::Refused
            .because(format!(
                "{name} is checked out in {}, where {} file(s) that the merge would change have uncommitted work; commit, stash or move that work first",
                checkout.display(),
                files.len()
            ))
            .with_screen(last_lines(&files.join("\n"))))
    }

    async fn uncommitted_among_changes(
        &self,
        checkout: &Path,
        old: &str,
        new: &str,
    ) -> Result<Vec<String>> {
        let changes = ["diff-tree", "-r", "--name-only", "-z", old, new];
        let changes = self.git.paths(checkout, changes).await?;
        let added = ["diff-tree", "-r", "--name-only", "-z", "--diff-filter=A", old, new];
        let added = self.git.paths(checkout, added).await?;
        // A move leaves the files in a submodule alone, so they do not count.
        let status = [
            "--no-optional-locks",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "-uno",
            "--ignore-submodules=all",
        ];
        let status = self.git.run(checkout, status).await?;
        let edited: HashSet<_> =
            status.split_terminator('\0').filter_map(|entry| entry.get(3..)).collect();
        // A new file would replace an untracked or ignored file of the same name.
        let is_taken = |file: &&PathBuf| {
            checkout.join(file).symlink_metadata().is_ok_and(|file| !file.is_dir())
        };
        let added: HashSet<_> = added.iter().filter(is_taken).collect();
        let is_at_risk =
            |file: &&PathBuf| edited.contains(&*file.to_string_lossy()) || added.contains(file);
        Ok(changes
            .iter()
            .filter(is_at_risk)
            .map(|file| file.to_string_lossy().into_owned())
            .collect())
    }

    pub async fn has_commit(&self, commit: &str) -> bool {
        self.git.is_ancestor(self.repository(), commit, &self.reference()).await
    }

    /// Moves the branch from `old` to `new`, and updates the checkout that has the branch. This is
    /// safe to repeat. Fails with `Refused` if git will not do it.
    pub async fn move_to(&self, old: &str, new: &str, reason: &str) -> Result<Moved> {
        let mut refusal = None;
        for tries in 0..=TRIES {
            let now = self.commit().await?;
            if self.git.is_ancestor(self.repository(), new, &now).await {
                return Ok(Moved::Done);
            } else if now != old {
                return Ok(Moved::Outdated);
            } else if tries < TRIES {
                tokio::time::sleep(RETRY_AFTER * tries).await;
                refusal = self.try_move(old, new, reason).await?;
            }
        }
        Err(ErrorKind::Refused
            .because(format!("git refuses to move {}", self.name))
            .with_screen(refusal.unwrap_or_default()))
    }

    /// Returns git's output if git has failed.
    async fn try_move(&self, old: &str, new: &str, reason: &str) -> Result<Option<String>> {
        let command = match self.checkout().await? {
            // Git checks again that no uncommitted or ignored file is overwritten. The empty
            // `mergeOptions` keeps a setting such as `--squash` from changing what this does.
            Some(checkout) => {
                let no_options = format!("branch.{}.mergeOptions=", self.name);
                let options = [
                    "--ff-only",
                    "--no-autostash",
                    "--no-overwrite-ignore",
                    "--no-verify-signatures",
                ];
                let merge =
                    [&["-c", &no_options, "merge", "--quiet"], &options[..], &[new]].concat();
                command_line(&checkout, with_settings(&merge))
            }
            None => command_line(
                self.repository(),
                ["update-ref", "-m", reason, &self.reference(), new, old],
            ),
        };
        let mut env = self.git.env.clone();
        env.set("GIT_REFLOG_ACTION", reason);
        // If git were killed half way, it would leave the checkout partly updated.
        let run = Run {
            command: &command,
            env: Some(&env),
            deadline: DEADLINE,
            outlives_caller: true,
            ..Run::default()
        };
        let finished = run.finish_with_all_output().await.map_err(|error| cannot_run(&error))?;
        Ok(failure(&finished).map(|_| last_lines(&finished.stderr)))
    }
}
