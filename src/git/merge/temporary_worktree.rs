//! Makes the commit that the base is to move to, in a temporary worktree.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use super::MergeInput;
use crate::git::{Git, command_line, failure};
use crate::model::text::quoted;
use crate::model::{Error, ErrorKind, MergeStrategy, Result};

/// The hooks that can refuse a commit, a merge or a rebase. Only these run for the merged commit. A
/// hook such as `post-commit` may push or deploy, and the commit has yet to pass its check.
const COMMIT_HOOKS: [&str; 5] =
    ["pre-commit", "prepare-commit-msg", "commit-msg", "pre-merge-commit", "pre-rebase"];

/// Settings under which a merge changes nothing outside the temporary worktree.
const SETTINGS: [&str; 5] = [
    "rerere.enabled=false",
    "rebase.updateRefs=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// A temporary worktree with a detached HEAD, which starts at the base.
pub struct TemporaryWorktree<'a> {
    git: &'a Git,
    pub folder: &'a Path,
    input: &'a MergeInput,
    strategy: MergeStrategy,
    /// The main checkout's folder of hooks. The temporary worktree may lack that folder, and the
    /// work that is being merged may have changed it.
    hooks: PathBuf,
}

/// The result of combining the work with the base.
pub enum Combined {
    /// The files in the temporary worktree are this tree.
    Tree(String),
    /// The base has all the changes already.
    NoChange,
    Conflict(Vec<String>),
}

/// The result of committing the combined work.
pub enum Committed {
    Commit(String),
    /// The work as a whole can be merged, but its commits cannot be rebased one by one.
    Conflict(Vec<String>),
    /// A hook has refused, with this output.
    Refused(String),
}

impl<'a> TemporaryWorktree<'a> {
    /// Adds the temporary worktree at `folder`. `main` is the main checkout, if there is one.
    pub async fn create(
        git: &'a Git,
        repository: &Path,
        main: Option<&Path>,
        folder: &'a Path,
        input: &'a MergeInput,
        strategy: MergeStrategy,
    ) -> Result<Self> {
        let locate = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
        let hooks = git.run(main.unwrap_or(repository), locate).await?.into();
        // A new worktree would inherit a sparse checkout, but the check must see the whole tree.
        let add =
            ["-c", "core.sparseCheckout=false", "worktree", "add", "--quiet", "--detach", "--"]
                .map(OsStr::new);
        git.run(repository, add.into_iter().chain([folder.as_os_str(), input.base.as_ref()]))
            .await?;
        Ok(Self { git, folder, input, strategy, hooks })
    }

    pub fn has_commit_hooks(&self) -> bool {
        COMMIT_HOOKS.iter().any(|hook| self.hooks.join(hook).is_file())
    }

    /// Puts the merged files into the worktree, without a commit.
    pub async fn combine(&self) -> Result<Combined> {
        let MergeInput { base, tip, .. } = self.input;
        let applied = match self.strategy {
            MergeStrategy::Merge => {
                self.run(&["merge", "--no-ff", "--no-commit", tip]).await.map(drop)
            }
            MergeStrategy::Squash | MergeStrategy::Rebase => self.apply_changes().await,
        };
        if let Err(error) = applied {
            let files = self.conflicts().await?;
            return if files.is_empty() { Err(error) } else { Ok(Combined::Conflict(files)) };
        }
        let tree = self.run(&["write-tree"]).await?;
        Ok(if tree == self.tree_of(base).await? {
            Combined::NoChange
        } else {
            Combined::Tree(tree)
        })
    }

    /// Applies the changes between the fork point and the tip, as one three-way merge. Unlike `git
    /// merge --squash`, this lets ackmux choose the fork point.
    async fn apply_changes(&self) -> Result<()> {
        let MergeInput { fork, tip, .. } = self.input;
        let tree = self.tree_of(tip).await?;
        let all_in_one =
            self.run(&["commit-tree", "--no-gpg-sign", "-m", "changes", "-p", fork, &tree]).await?;
        self.run(&["cherry-pick", "--no-commit", &all_in_one]).await.map(drop)
    }

    /// Commits the work, with the user's hooks and signing. `tree` is the result of `combine`.
    /// Afterwards, the tracked files are exactly those of the commit.
    pub async fn commit(&self, tree: &str, message: &str) -> Result<Committed> {
        let hooks = self.git_path("ackmux-hooks").await?;
        self.write_hook_wrappers(Path::new(&hooks)).map_err(cannot_write)?;
        let Err((error, output)) = self.try_commit(message, &hooks).await? else {
            return self.finish_commit(tree).await;
        };
        let files = self.conflicts().await?;
        if !files.is_empty() {
            return Ok(Committed::Conflict(files));
        }
        // Git's exit code does not tell a hook's refusal, which the agent can mend, from a failure
        // such as a missing signing key. So try again without hooks, and discard the result.
        match self.has_commit_hooks() && self.try_commit(message, "/dev/null").await?.is_ok() {
            true => Ok(Committed::Refused(output)),
            false => Err(error.with_screen(output)),
        }
    }

    /// Fills a folder with one script for each of the user's `COMMIT_HOOKS`. A link would not do,
    /// because hook managers find their files from the path by which the hook was run.
    fn write_hook_wrappers(&self, folder: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(folder)?;
        for name in COMMIT_HOOKS {
            let hook = self.hooks.join(name);
            if rustix::fs::access(&hook, Access::EXEC_OK).is_ok() {
                let script =
                    format!("#!/bin/sh\nexec {} \"$@\"\n", quoted(&hook.to_string_lossy()));
                std::fs::write(folder.join(name), script)?;
                std::fs::set_permissions(folder.join(name), Permissions::from_mode(0o700))?;
            }
        }
        Ok(())
    }

    /// Returns the path of a file in the temporary worktree's own git directory.
    async fn git_path(&self, name: &str) -> Result<String> {
        self.run(&["rev-parse", "--path-format=absolute", "--git-path", name]).await
    }

    /// The inner error comes with all that git and the hooks have printed.
    async fn try_commit(&self, message: &str, hooks: &str) -> Result<Result<(), (Error, String)>> {
        let MergeInput { base, fork, tip, .. } = self.input;
        // Start again from the base, because the set-up command may have changed tracked files.
        let _ = self.run(&["rebase", "--quit"]).await;
        self.run(&["reset", "--quiet", "--hard", base]).await?;
        let message_file = self.git_path("ACKMUX_MSG").await?;
        std::fs::write(&message_file, message).map_err(cannot_write)?;
        let author;
        let arguments: &[&str] = match self.strategy {
            MergeStrategy::Squash => {
                self.apply_changes().await?;
                author = format!("--author={}", self.first_author().await?);
                &["commit", "--cleanup=whitespace", &author, "--file", &message_file]
            }
            MergeStrategy::Merge => {
                &["merge", "--no-ff", "--commit", "--no-edit", "--file", &message_file, tip]
            }
            MergeStrategy::Rebase => {
                &["rebase", "--no-autosquash", "--no-autostash", "--onto", base, fork, tip]
            }
        };
        let hooks = format!("core.hooksPath={hooks}");
        let arguments = with_settings(&[&["-c", &hooks], arguments].concat());
        let finished = self.git.finish(&command_line(self.folder, arguments), &[]).await?;
        let output = String::from_utf8_lossy(&finished.stdout) + &*finished.stderr;
        Ok(failure(&finished).map_or(Ok(()), |error| Err((error, output.into_owned()))))
    }

    async fn finish_commit(&self, tree: &str) -> Result<Committed> {
        // A hook may have changed files without adding them to the commit.
        self.run(&["reset", "--quiet", "--hard"]).await?;
        let MergeInput { fork, tip, .. } = self.input;
        // A rebase leaves out merge commits, and with them any change that only such a commit has.
        if self.strategy == MergeStrategy::Rebase
            && !self.run(&["rev-list", "--merges", &format!("{fork}..{tip}")]).await?.is_empty()
        {
            let lost = self.file_names(&["diff-tree", "-r", tree, "HEAD"]).await?;
            if !lost.is_empty() {
                return Ok(Committed::Conflict(lost));
            }
        }
        self.run(&["rev-parse", "HEAD"]).await.map(Committed::Commit)
    }

    /// The message of the new commit if the user gives none. A rebase keeps the messages it has.
    pub async fn default_message(&self, branch: &str, into: &str) -> Result<String> {
        let merge = format!("Merge branch '{branch}' into {into}");
        if self.strategy != MergeStrategy::Squash {
            return Ok(merge);
        }
        let message =
            self.git.combined_message(self.folder, &self.input.fork, &self.input.tip).await?;
        Ok(if message.trim().is_empty() { merge } else { message })
    }

    async fn first_author(&self) -> Result<String> {
        let range = format!("{}..{}", self.input.fork, self.input.tip);
        let authors =
            self.run(&["log", "--no-show-signature", "--format=%an <%ae>", &range, "--"]).await?;
        Ok(authors.lines().next_back().unwrap_or_default().to_owned())
    }

    /// Returns the files in which `tree` has more or fewer conflict markers than the base has.
    pub async fn files_with_conflict_markers(&self, tree: &str) -> Result<Vec<String>> {
        self.file_names(&["diff-tree", "-r", "-G^(<{7}|>{7}) ", &self.input.base, tree]).await
    }

    /// Returns the tracked files that differ from the commit, as after a check that has fixed them.
    pub async fn changed_files(&self) -> Result<Vec<String>> {
        self.file_names(&["diff", "--ignore-submodules", "HEAD"]).await
    }

    async fn conflicts(&self) -> Result<Vec<String>> {
        self.file_names(&["diff", "--diff-filter=U"]).await
    }

    async fn file_names(&self, diff: &[&str]) -> Result<Vec<String>> {
        let names = self.run(&[diff, &["--name-only", "-z", "--"]].concat()).await?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    async fn tree_of(&self, commit: &str) -> Result<String> {
        self.run(&["rev-parse", &format!("{commit}^{{tree}}")]).await
    }

    async fn run(&self, arguments: &[&str]) -> Result<String> {
        self.git.run(self.folder, with_settings(arguments)).await
    }
}

fn cannot_write(error: std::io::Error) -> Error {
    ErrorKind::Git
        .because(format!("cannot write to the temporary worktree's git directory: {error}"))
}

pub(super) fn with_settings(arguments: &[&str]) -> Vec<String> {
    let settings = SETTINGS.into_iter().flat_map(|setting| ["-c", setting]);
    settings.chain(arguments.iter().copied()).map(str::to_owned).collect()
}
