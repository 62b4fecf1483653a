//! The only code that runs git.

mod history;
mod layout;
mod merged;
mod remove;
mod version;
mod work;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use version::OLDEST_VERSION;
pub use work::describe_work;

use crate::model::text::quoted;
use crate::model::{Environment, Error, ErrorKind, Result, Worktree, digest, slug};
use crate::process::Run;

/// A checkout of a large repository takes minutes.
const DEADLINE: Duration = Duration::from_mins(10);

/// Variables that are set for a caller inside a git hook. They would point git at that hook's
/// repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

const DEFAULT_BRANCH: &str = "refs/remotes/origin/HEAD";

pub struct Git {
    env: Environment,
}

impl Git {
    pub fn new(mut env: Environment) -> Self {
        env.remove(|name| REPOSITORY_VARIABLES.contains(&name));
        Self { env }
    }

    /// Plans a worktree under `root` for a branch of the repository that contains `folder`. Also
    /// returns the folder in the worktree that corresponds to `folder`. Creates nothing.
    pub async fn plan(
        &self,
        folder: &Path,
        branch: &str,
        root: &Path,
        upstream: bool,
    ) -> Result<(Worktree, PathBuf)> {
        let arguments =
            ["rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix"];
        let output = self.run(folder, arguments).await.map_err(|error| {
            explain_missing_repository(folder, error)
                .hint("--worktree needs --cwd, or the current folder, to be in a git repository")
        })?;
        let (repository, prefix) = output.split_once('\n').unwrap_or((&output, ""));
        let repository = PathBuf::from(repository);
        let reference = format!("refs/heads/{branch}");
        if branch.starts_with('-')
            || self.run(folder, ["check-ref-format", &reference]).await.is_err()
        {
            return Err(ErrorKind::Usage
                .because(format!("{branch:?} is not a valid name for a git branch")));
        }
        let project = repository.parent().filter(|_| repository.ends_with(".git"));
        let project = project.unwrap_or(&repository).file_name().unwrap_or_default();
        let unique = digest(repository.as_os_str().as_bytes(), 3);
        let path = root.join(format!("{}-{unique}", project.display())).join(slug(branch));
        let new_branch = self.run(folder, ["show-ref", "--verify", &reference]).await.is_err();
        let new_path = !path.exists();
        if !new_path && self.run(&path, ["symbolic-ref", "HEAD"]).await.ok() != Some(reference) {
            return Err(ErrorKind::Refused
                .because(format!(
                    "{} already exists, and is not on the branch {branch}",
                    path.display()
                ))
                .hint("move that folder away, or start the agent there with --cwd"));
        }
        let inside = path.join(prefix).components().collect();
        let worktree =
            Worktree { repository, path, branch: branch.to_owned(), new_path, new_branch };
        if new_path {
            self.check_addable(folder, &worktree, upstream).await?;
        }
        Ok((worktree, inside))
    }

    /// Checks for the usual reasons why `git worktree add` would fail, so that the error can say
    /// what to do.
    async fn check_addable(
        &self,
        folder: &Path,
        worktree: &Worktree,
        upstream: bool,
    ) -> Result<()> {
        let Worktree { path, branch, .. } = worktree;
        if let Some(work) = describe_work(&self.work_lost_on_removal(worktree).await?) {
            return Err(ErrorKind::Refused
                .because(format!(
                    "the folder of an earlier worktree, {}, is gone, but git still has {work} from it",
                    path.display()
                ))
                .hint("save that work from .git/worktrees, or discard it with `git worktree prune`"));
        }
        let format = "--format=%(refname:lstrip=2) %(worktreepath)";
        let branches = self.run(folder, ["for-each-ref", format, "refs/heads"]).await?;
        let is_under = |name: &str, other: &str| name.starts_with(&format!("{other}/"));
        for (name, checkout) in branches.lines().filter_map(|line| line.split_once(' ')) {
            if name == branch && !checkout.is_empty() && Path::new(checkout) != path {
                return Err(ErrorKind::Git
                    .because(format!("the branch {branch} is checked out in {checkout}, and git allows only one checkout of a branch"))
                    .hint(format!("choose another branch, or start the agent there with --cwd {}", quoted(checkout))));
            } else if is_under(name, branch) || is_under(branch, name) {
                return Err(ErrorKind::Git
                    .because(format!("git cannot have a branch {branch} beside the branch {name}"))
                    .hint(
                        "choose a name that does not begin with another branch's name and a slash",
                    ));
            }
        }
        if worktree.new_branch
            && self.remote_branches(folder, branch).await?.is_empty()
            && !(upstream && self.has_default_branch(folder).await)
        {
            self.check_has_commit(folder).await?;
        }
        Ok(())
    }

    async fn check_has_commit(&self, folder: &Path) -> Result<()> {
        let Err(error) = self.run(folder, ["rev-parse", "--verify", "HEAD"]).await else {
            return Ok(());
        };
        Err(match self.run(folder, ["symbolic-ref", "--short", "HEAD"]).await {
            Ok(branch) => ErrorKind::Git
                .because(format!(
                    "the branch {branch} in {} has no commit yet, and a worktree starts from a commit",
                    folder.display()
                ))
                .hint("make a first commit there, for example with `git commit --allow-empty -m init`"),
            Err(_) => explain_missing_repository(folder, error),
        })
    }

    async fn has_default_branch(&self, folder: &Path) -> bool {
        self.run(folder, ["show-ref", "--verify", DEFAULT_BRANCH]).await.is_ok()
    }

    async fn remote_branches(&self, folder: &Path, branch: &str) -> Result<Vec<String>> {
        let pattern = format!("refs/remotes/*/{branch}");
        let listed =
            self.run(folder, ["for-each-ref", "--format=%(refname:lstrip=2)", &pattern]).await?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// Creates a planned worktree.
    ///
    /// A new branch tracks a remote branch of the same name, if there is such a branch. Otherwise
    /// the new branch starts at `folder`'s HEAD. With `upstream`, the branch starts at the default
    /// branch of `origin` instead, if the clone knows that default branch.
    pub async fn add(&self, folder: &Path, worktree: &Worktree, upstream: bool) -> Result<()> {
        let upstream = upstream && self.has_default_branch(folder).await;
        if upstream && self.run(folder, ["fetch", "--quiet", "origin"]).await.is_err() {
            // Leave out git's message, which may contain the remote's address with credentials.
            tracing::warn!(
                "cannot fetch from origin, so the branch {} starts from the last successful fetch",
                worktree.branch
            );
        }
        let Worktree { path, branch, .. } = worktree;
        if layout::private_git_dir(worktree).is_some() {
            // An earlier worktree's folder was deleted by hand. `plan` has checked that no work
            // from that worktree is left.
            self.remove_checkout(worktree).await?;
        }
        let remote = self.remote_branches(folder, branch).await?;
        let branch_exists = !worktree.new_branch || !remote.is_empty();
        let (path, branch) = (path.as_os_str(), OsStr::new(branch));
        let start = OsStr::new(if upstream { DEFAULT_BRANCH } else { "HEAD" });
        let rest: &[&OsStr] = match branch_exists {
            true => &["--".as_ref(), path, branch],
            false => &["--no-track".as_ref(), "-b".as_ref(), branch, path, start],
        };
        let add = ["worktree", "add", "--quiet"].map(OsStr::new);
        match self.run(folder, add.iter().chain(rest)).await {
            Ok(_) => Ok(()),
            Err(error) if worktree.new_branch && remote.len() > 1 => Err(error.hint(format!(
                "several remotes have that branch ({}); pick one with `git branch {} {}`",
                remote.join(", "),
                quoted(&worktree.branch),
                quoted(&remote[0])
            ))),
            Err(error) => Err(ErrorKind::Git
                .because(format!("the worktree for {} could not be made; {error}", worktree.branch))
                .hint("check the repository's post-checkout hook and filters, such as Git LFS, and the free disk space")),
        }
    }

    /// Returns the addresses of a clone's remotes. Fails if the clone has no commit to start a
    /// worktree from.
    pub async fn remotes(&self, folder: &Path) -> Result<Vec<String>> {
        self.check_has_commit(folder).await?;
        let listed = self.run(folder, ["remote", "-v"]).await?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_whitespace().nth(1))
            .map(Into::into)
            .collect())
    }

    async fn run(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        self.run_with_input(folder, arguments, &[]).await
    }

    /// Runs a command on a git directory whose checkout may be gone. The command must not need the
    /// checkout's files.
    async fn run_in_git_dir(
        &self,
        git_dir: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        let mut all: Vec<OsString> = vec!["--git-dir=.".into(), "--work-tree=.".into()];
        all.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        self.run(git_dir, all).await
    }

    async fn run_with_input(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<String> {
        // Turn off the file monitor. A running monitor may be out of date, and a monitor that git
        // starts would outlive the worktree.
        let mut command: Vec<OsString> =
            vec!["git".into(), "-c".into(), "core.fsmonitor=".into(), "-C".into(), folder.into()];
        command.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        let env = Some(&self.env);
        let run = Run { command: &command, input, env, deadline: DEADLINE, ..Run::default() };
        let finished = run.finish_with_all_output().await.map_err(|error| cannot_run(&error))?;
        let Some(failure) = finished.failure() else {
            return Ok(finished.stdout.trim_end_matches('\n').to_owned());
        };
        // Report the cause of the failure. Git prints advice after the cause, and does not always
        // mark the advice as a hint.
        let lines = || finished.stderr.lines();
        let cause = lines().find(|line| line.starts_with("fatal:") || line.starts_with("error:"));
        let output = cause.or_else(|| lines().rfind(|line| !line.starts_with("hint")));
        Err(ErrorKind::Git.because(format!("git says: {}", output.unwrap_or(&failure))))
    }
}

fn cannot_run(error: &std::io::Error) -> Error {
    let failure = ErrorKind::Git.because(format!("cannot run git: {error}"));
    match error.kind() {
        std::io::ErrorKind::NotFound => failure.hint("install git, or add its folder to PATH"),
        _ => failure,
    }
}

/// Explains why git has found no repository at `folder`.
fn explain_missing_repository(folder: &Path, error: Error) -> Error {
    let top = folder.ancestors().find(|top| top.join(".git").exists());
    let me = rustix::process::geteuid().as_raw();
    match top {
        _ if !error.hints.is_empty() => error,
        None => ErrorKind::Git.because(format!("{} is not in a git repository", folder.display())),
        Some(top) if top.metadata().is_ok_and(|top| top.uid() != me) => error.hint(format!(
            "another user owns the repository; to trust it, run `git config --global --add safe.directory {}`",
            quoted(&top.to_string_lossy())
        )),
        Some(_) => error,
    }
}
