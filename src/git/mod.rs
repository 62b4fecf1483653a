//! The only code that runs git.

mod add;
mod base;
mod checkouts;
mod diff;
mod history;
mod ignored_files;
mod layout;
pub mod merge;
mod merged;
mod operations;
mod remote;
mod remove;
mod version;
mod work;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use add::{WorktreeRequest, folder_name};
pub use diff::WorktreeDiff;
pub use remote::{PullRequestText, Pushed};
pub use version::OLDEST_VERSION;
pub use work::describe_work;

use crate::model::{Environment, Error, ErrorKind, Result};
use crate::process::{Finished, Run};

/// A checkout of a large repository takes minutes.
const DEADLINE: Duration = Duration::from_mins(10);

/// Variables that are set for a caller inside a git hook. They would point git at that hook's
/// repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

#[derive(Clone)]
pub struct Git {
    env: Environment,
}

impl Git {
    pub fn new(mut env: Environment) -> Self {
        env.remove(|name| REPOSITORY_VARIABLES.contains(&name));
        Self { env }
    }

    /// The environment in which git runs.
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// Returns the id of the commit that `name` stands for, if there is such a commit.
    pub async fn commit_of(&self, folder: &Path, name: &str) -> Option<String> {
        let name = format!("{name}^{{commit}}");
        self.run(folder, ["rev-parse", "--verify", "--quiet", "--end-of-options", &name]).await.ok()
    }

    /// Whether the history of `commit` has `ancestor`. A commit's history has that commit itself.
    pub async fn is_ancestor(&self, folder: &Path, ancestor: &str, commit: &str) -> bool {
        self.succeeds(folder, ["merge-base", "--is-ancestor", ancestor, commit]).await
    }

    async fn succeeds(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> bool {
        self.run(folder, arguments).await.is_ok()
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
        let output = self.output(folder, arguments, input).await?;
        Ok(String::from_utf8_lossy(&output).trim_end_matches('\n').to_owned())
    }

    /// Runs a command that ends each path with NUL, and returns the paths as the disk has them.
    async fn paths(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<PathBuf>> {
        Ok(split_paths(&self.output(folder, arguments, &[]).await?))
    }

    async fn output(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let command = command_line(folder, arguments);
        let mut finished = self.finish(&command, input).await?;
        // Git gives up, before it changes anything, if it reads the files of a worktree that another
        // git is creating at that moment.
        if failure(&finished).is_some() && finished.stderr.contains("/commondir") {
            tokio::time::sleep(Duration::from_millis(200)).await;
            finished = self.finish(&command, input).await?;
        }
        match failure(&finished) {
            Some(error) => Err(error),
            None => Ok(finished.stdout),
        }
    }

    /// Runs a command line. Fails only if git cannot be started.
    async fn finish(&self, command: &[OsString], input: &[u8]) -> Result<Finished<Vec<u8>>> {
        let run =
            Run { command, input, env: Some(&self.env), deadline: DEADLINE, ..Run::default() };
        run.finish_with_all_output().await.map_err(|error| cannot_run(&error))
    }
}

fn command_line(
    folder: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Vec<OsString> {
    // Turn off the file monitor. A running monitor may be out of date, and a monitor that git
    // starts would outlive the worktree.
    let mut command: Vec<OsString> =
        vec!["git".into(), "-c".into(), "core.fsmonitor=".into(), "-C".into(), folder.into()];
    command.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
    command
}

/// Returns the cause of a command's failure, or `None` if the command has succeeded.
fn failure(finished: &Finished<Vec<u8>>) -> Option<Error> {
    let status = finished.failure()?;
    // Git prints advice after the cause, and does not always mark the advice as a hint.
    let lines = || finished.stderr.lines();
    let cause = lines().find(|line| line.starts_with("fatal:") || line.starts_with("error:"));
    let output = cause.or_else(|| lines().rfind(|line| !line.starts_with("hint")));
    Some(ErrorKind::Git.because(format!("git says: {}", output.unwrap_or(&status))))
}

fn split_paths(output: &[u8]) -> Vec<PathBuf> {
    let paths = output.split(|&byte| byte == 0).filter(|path| !path.is_empty());
    paths.map(|path| OsStr::from_bytes(path).into()).collect()
}

/// The reverse of `split_paths`.
fn join_paths(paths: &[PathBuf]) -> Vec<u8> {
    paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]).flatten().copied().collect()
}

fn cannot_run(error: &std::io::Error) -> Error {
    let failure = ErrorKind::Git.because(format!("cannot run git: {error}"));
    match error.kind() {
        std::io::ErrorKind::NotFound => failure.hint("install git, or add its folder to PATH"),
        _ => failure,
    }
}
