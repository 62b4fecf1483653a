//! The only code that runs git.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::{Environment, ErrorKind, Result, Worktree, digest, slug};
use crate::process::Run;

/// A checkout of a large repository takes minutes.
const DEADLINE: Duration = Duration::from_mins(10);

/// A caller inside a git hook has these, and they would point git at that repository.
const REDIRECTS: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

pub struct Git {
    env: Environment,
}

impl Git {
    pub fn new(mut env: Environment) -> Self {
        env.remove(|name| REDIRECTS.contains(&name));
        Self { env }
    }

    /// The worktree under `root` for a branch of the repository that `folder` is in, and the folder
    /// in it that matches. Nothing is made yet.
    pub async fn plan(
        &self,
        folder: &Path,
        branch: &str,
        root: &Path,
    ) -> Result<(Worktree, PathBuf)> {
        let ask = ["rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix"];
        let said = self.run(folder, ask).await.map_err(|error| {
            error.hint("--worktree needs --cwd, or the current folder, to be in a git repository")
        })?;
        let (repository, prefix) = said.split_once('\n').unwrap_or((&said, ""));
        let repository = PathBuf::from(repository);
        let reference = format!("refs/heads/{branch}");
        if branch.starts_with('-')
            || self.run(folder, ["check-ref-format", &reference]).await.is_err()
        {
            return Err(ErrorKind::Usage.because(format!("git takes no branch named {branch:?}")));
        }
        let project = repository.parent().filter(|_| repository.ends_with(".git"));
        let project = project.unwrap_or(&repository).file_name().unwrap_or_default();
        let unique = digest(repository.as_os_str().as_bytes(), 3);
        let path = root.join(format!("{}-{unique}", project.display())).join(slug(branch));
        let new_branch = self.run(folder, ["show-ref", "--verify", &reference]).await.is_err();
        let new_path = !path.exists();
        if !new_path && self.run(&path, ["symbolic-ref", "HEAD"]).await.ok() != Some(reference) {
            return Err(ErrorKind::Refused
                .because(format!("{} is there already, and is not on {branch}", path.display()))
                .hint("move it away, or start the agent in it with --cwd"));
        }
        let inside = path.join(prefix).components().collect();
        Ok((Worktree { repository, path, branch: branch.to_owned(), new_path, new_branch }, inside))
    }

    /// A new branch follows a remote one of its name. Or else it starts at `folder`'s HEAD; with
    /// `upstream`, at the default branch of `origin`, where the clone knows that.
    pub async fn add(&self, folder: &Path, worktree: &Worktree, upstream: bool) -> Result<()> {
        const DEFAULT: &str = "refs/remotes/origin/HEAD";
        let upstream =
            upstream && self.run(folder, ["show-ref", "--verify", DEFAULT]).await.is_ok();
        if upstream && self.run(folder, ["fetch", "--quiet", "origin"]).await.is_err() {
            // What git said may hold the remote's address, with a login.
            tracing::warn!(
                "{} starts from what was fetched earlier, since a fetch has failed",
                worktree.branch
            );
        }
        let Worktree { path, branch, .. } = worktree;
        let remote = ["for-each-ref", "--format=%(refname)", &format!("refs/remotes/*/{branch}")];
        let known = !worktree.new_branch || !self.run(folder, remote).await?.is_empty();
        let (path, branch) = (path.as_os_str(), OsStr::new(branch));
        let start = OsStr::new(if upstream { DEFAULT } else { "HEAD" });
        let rest: &[&OsStr] = match known {
            true => &["--".as_ref(), path, branch],
            false => &["--no-track".as_ref(), "-b".as_ref(), branch, path, start],
        };
        let add = ["worktree", "add", "--quiet"].map(OsStr::new);
        self.run(folder, add.iter().chain(rest)).await.map(drop)
    }

    /// The addresses of a clone's remotes. It fails unless the clone has a commit to start from.
    pub async fn remotes(&self, folder: &Path) -> Result<Vec<String>> {
        self.run(folder, ["rev-parse", "--verify", "HEAD"]).await?;
        let listed = self.run(folder, ["remote", "-v"]).await?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_whitespace().nth(1))
            .map(Into::into)
            .collect())
    }

    /// Changes whenever a file is touched or a commit is made.
    pub async fn fingerprint(&self, worktree: &Worktree) -> Result<String> {
        let head = self.run(&worktree.path, ["rev-parse", "HEAD"]).await?;
        let status = ["status", "--porcelain", "-z", "--no-renames", "-uall"];
        // A status stays the same when a changed file changes again.
        let stamp = |entry: &str| {
            let file = worktree.path.join(entry.get(3..)?).symlink_metadata().ok()?;
            Some((file.len(), file.modified().ok()?))
        };
        let entries = self.run(&worktree.path, status).await?;
        let stamped: Vec<_> =
            entries.split_terminator('\0').map(|entry| (entry, stamp(entry))).collect();
        Ok(format!("{head} {stamped:?}"))
    }

    /// The work that is in it and nowhere else, in words.
    pub async fn work_in(&self, worktree: &Worktree) -> Result<Option<String>> {
        if !worktree.path.exists() {
            return Ok(None);
        }
        let status = ["status", "--porcelain", "-unormal", "--ignore-submodules=none"];
        let files = self.run(&worktree.path, status).await?.lines().count();
        let commits = self.own_commits(&worktree.path, "HEAD", worktree).await?;
        let counts = [(files, "uncommitted change(s)"), (commits, "unpushed commit(s)")];
        let some = counts.iter().filter(|(count, _)| *count > 0);
        let words: Vec<_> = some.map(|(count, what)| format!("{count} {what}")).collect();
        Ok((!words.is_empty()).then(|| words.join(" and ")))
    }

    /// Removes it with all that is in it. Its branch goes only if it is ours and holds nothing.
    pub async fn remove(&self, worktree: &Worktree) -> Result<()> {
        let Worktree { repository, path, branch, .. } = worktree;
        let remove = ["worktree", "remove", "--force", "--"].map(OsStr::new);
        let removed = self.run(repository, remove.into_iter().chain([path.as_os_str()])).await;
        if path.exists() {
            removed?;
        }
        // It fails while the repository has other worktrees there, which is the aim.
        let _ = std::fs::remove_dir(path.parent().unwrap_or(path));
        let tip = format!("refs/heads/{branch}");
        if worktree.new_branch
            && matches!(self.own_commits(repository, &tip, worktree).await, Ok(0))
            && let Err(error) = self.run(repository, ["branch", "-D", "--", branch]).await
        {
            tracing::warn!("an empty branch is left: {error}");
        }
        Ok(())
    }

    /// How many commits up to `tip` are on no remote and on no other branch.
    async fn own_commits(&self, folder: &Path, tip: &str, worktree: &Worktree) -> Result<usize> {
        let exclude = format!("--exclude={}", worktree.branch);
        let list = ["rev-list", tip, "--not", "--remotes", &exclude, "--branches", "--"];
        Ok(self.run(folder, list).await?.lines().count())
    }

    async fn run(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String> {
        let mut command: Vec<OsString> = vec!["git".into(), "-C".into(), folder.into()];
        command.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        let run =
            Run { command: &command, env: Some(&self.env), deadline: DEADLINE, ..Run::default() };
        let finished = run.finish().await;
        let finished =
            finished.map_err(|error| ErrorKind::Git.because(format!("cannot run git: {error}")))?;
        let Some(failure) = finished.failure() else {
            return Ok(finished.stdout.trim_end_matches('\n').to_owned());
        };
        let said = finished.stderr.lines().rfind(|line| !line.starts_with("hint"));
        Err(ErrorKind::Git.because(format!("git says: {}", said.unwrap_or(&failure))))
    }
}
