//! A repository's remotes, and pushing a session's branch to one of them.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Git, command_line, failure};
use crate::model::text::{last_lines, uncoloured};
use crate::model::{ErrorKind, Result, Worktree};

/// The user name and password in a remote's address.
static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://[^/\s]*@").unwrap());

/// A branch that has been pushed.
pub struct Pushed {
    pub branch: String,
    pub commit: String,
    /// The remote's address, without credentials.
    pub address: String,
}

/// The title and the description that a session's commits suggest for its pull request.
pub struct PullRequestText {
    pub title: String,
    pub body: String,
}

impl Git {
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

    /// The branches of any remote that have this name, each as `REMOTE/BRANCH`.
    pub(super) async fn remote_branches(&self, folder: &Path, branch: &str) -> Result<Vec<String>> {
        let pattern = format!("refs/remotes/*/{branch}");
        let listed =
            self.run(folder, ["for-each-ref", "--format=%(refname:lstrip=2)", &pattern]).await?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// Fails if the session has no commit of its own.
    pub async fn pull_request_text(&self, worktree: &Worktree) -> Result<PullRequestText> {
        let from = self.fork_point(worktree, &self.bases(worktree).await?).await?;
        let message = self.combined_message(&worktree.path, &from, "HEAD").await?;
        if message.is_empty() {
            return Err(ErrorKind::Refused
                .because(format!(
                    "the branch {} has no commit of its own, so nothing was pushed",
                    worktree.branch
                ))
                .hint("ask the agent to commit its work"));
        }
        let (title, body) = message.split_once('\n').unwrap_or((&message, ""));
        Ok(PullRequestText { title: title.to_owned(), body: body.trim().to_owned() })
    }

    /// Counts the commits that the session's work builds on and that no remote's `base` has. A pull
    /// request shows them beside the session's own work.
    pub async fn unpushed_base_commits(&self, worktree: &Worktree, base: &str) -> Result<usize> {
        let repository = &worktree.repository;
        let remote = self.remote_branches(repository, base).await?;
        if remote.is_empty() {
            return Ok(0);
        }
        let remote = Vec::from_iter(remote.iter().map(|name| format!("refs/remotes/{name}")));
        let fork = self.fork_point(worktree, &self.bases(worktree).await?).await?;
        Ok(self.commits_missing_from(repository, &fork, &remote).await?.len())
    }

    /// Pushes the branch that the worktree is on, under the same name. Never forces the push.
    pub async fn push(&self, worktree: &Worktree, base: &str) -> Result<Pushed> {
        let folder = &worktree.path;
        let branch = self.current_branch(folder).await.filter(|branch| branch != base);
        let branch = branch.ok_or_else(|| {
            ErrorKind::Refused.because(format!(
                "the worktree {} is not on a branch of its own, so nothing was pushed",
                folder.display()
            ))
        })?;
        let remote = self.push_remote(folder, &branch).await?;
        let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
        let push = command_line(folder, ["push", "--set-upstream", "--", &remote, &refspec]);
        let finished = self.finish(&push, &[]).await?;
        if failure(&finished).is_some() {
            // A pre-push hook may write to either stream.
            let output = String::from_utf8_lossy(&finished.stdout) + &*finished.stderr;
            let output = without_credentials(&uncoloured(&output));
            return Err(ErrorKind::Git
                .because(format!(
                    "the branch {branch} could not be pushed to {}",
                    without_credentials(&remote)
                ))
                .with_screen(last_lines(&output)));
        }
        let setting = format!("remote.{remote}.url");
        let address = self.run(folder, ["config", "--get", &setting]).await.unwrap_or(remote);
        let commit = self.run(folder, ["rev-parse", "HEAD"]).await?;
        Ok(Pushed { branch, commit, address: without_credentials(&address) })
    }

    /// Returns the remote that `git push` would choose.
    async fn push_remote(&self, folder: &Path, branch: &str) -> Result<String> {
        let own = |key| format!("branch.{branch}.{key}");
        for setting in [own("pushRemote"), "remote.pushDefault".to_owned(), own("remote")] {
            match self.run(folder, ["config", "--get", &setting]).await {
                // `.` means that the branch tracks another local branch.
                Ok(remote) if remote != "." => return Ok(remote),
                _ => {}
            }
        }
        let remotes = self.run(folder, ["remote"]).await?;
        match Vec::from_iter(remotes.lines())[..] {
            [only] => Ok(only.to_owned()),
            ref all if all.contains(&"origin") => Ok("origin".to_owned()),
            [] => Err(ErrorKind::Git.because("the repository has no remote to push to").hint(
                "add one with `git remote add origin URL`, or merge here with `ackmux merge`",
            )),
            _ => Err(ErrorKind::Git
                .because("the repository has several remotes, and none is named origin")
                .hint("choose one with `git config remote.pushDefault NAME`")),
        }
    }
}

fn without_credentials(text: &str) -> String {
    CREDENTIALS.replace_all(text, "://").into_owned()
}
