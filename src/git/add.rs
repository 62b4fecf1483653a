//! Plans and creates the worktree of a session.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Git, describe_work, layout};
use crate::model::text::quoted;
use crate::model::{Error, ErrorKind, Result, Worktree, numbered_names};

/// The most bytes of a branch's name that a folder's name has.
const MAX_FOLDER_BYTES: usize = 100;

/// What a spawn asks of its worktree.
pub struct WorktreeRequest<'a> {
    pub branch: &'a str,
    /// The base as the user or the project wrote it. The default is the branch that is checked out.
    pub base: Option<&'a str>,
    /// Takes the base from `origin`, after a fetch.
    pub upstream: bool,
    /// The folder that holds the worktrees of all repositories.
    pub root: &'a Path,
    /// The worktrees of the sessions that exist. Their folders are taken, even if they are gone.
    pub others: &'a [Worktree],
}

impl Git {
    /// Plans a worktree for a branch of the repository that contains `folder`. Also returns the
    /// folder in the worktree that corresponds to `folder`. Creates nothing.
    pub async fn plan(
        &self,
        folder: &Path,
        request: &WorktreeRequest<'_>,
    ) -> Result<(Worktree, PathBuf)> {
        let arguments =
            ["rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix"];
        let output = self.run(folder, arguments).await.map_err(|error| {
            explain_missing_repository(folder, error)
                .hint("--worktree needs --cwd, or the current folder, to be in a git repository")
        })?;
        let (repository, prefix) = output.split_once('\n').unwrap_or((&output, ""));
        let (repository, branch) = (PathBuf::from(repository), request.branch);
        self.check_branch_name(folder, branch).await?;
        let reference = format!("refs/heads/{branch}");
        let path = self.choose_folder(&repository, request).await?;
        let base = self.choose_base(folder, request.base, request.upstream).await?;
        if request.base.is_some() && base.as_ref() == Some(&reference) {
            return Err(ErrorKind::Usage
                .because(format!("the branch {branch} cannot be its own base"))
                .hint("give --worktree the name of a new branch"));
        }
        let inside = path.join(prefix).components().collect();
        let worktree = Worktree {
            repository,
            branch: branch.to_owned(),
            new_path: !path.exists(),
            new_branch: self.commit_of(folder, &reference).await.is_none(),
            base: base.filter(|base| *base != reference),
            path,
            ..Worktree::default()
        };
        if worktree.new_path {
            self.check_addable(folder, &worktree).await?;
        }
        Ok((worktree, inside))
    }

    /// The name of the repository that contains `folder`, as in the folders of its worktrees.
    pub async fn repository_name(&self, folder: &Path) -> Option<String> {
        let found = self.run(folder, ["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        Some(project_name(Path::new(&found.await.ok()?)))
    }

    pub async fn check_branch_name(&self, folder: &Path, branch: &str) -> Result<()> {
        let reference = format!("refs/heads/{branch}");
        if branch.starts_with('-') || !self.succeeds(folder, ["check-ref-format", &reference]).await
        {
            return Err(ErrorKind::Usage
                .because(format!("{branch:?} is not a valid name for a git branch")));
        }
        Ok(())
    }

    /// Returns the folder that the branch has had under the root, or else `ROOT/PROJECT/BRANCH`. If
    /// that folder is taken, its name gets a number.
    async fn choose_folder(
        &self,
        repository: &Path,
        request: &WorktreeRequest<'_>,
    ) -> Result<PathBuf> {
        let WorktreeRequest { branch, root, others, .. } = *request;
        let same =
            others.iter().find(|other| other.repository == repository && other.branch == branch);
        let checkout = self.checkout_of(repository, branch).await?;
        // The settings may name a root that holds the user's own checkouts too.
        let is_ours = |path: &PathBuf| {
            path.parent().and_then(Path::parent) == Some(root) && !path.join(".git").is_dir()
        };
        if let Some(path) = same.map(|same| same.path.clone()).or(checkout.filter(is_ours)) {
            if path.exists() && self.current_branch(&path).await.as_deref() != Some(branch) {
                return Err(ErrorKind::Refused
                    .because(format!(
                        "{} already exists, and is not on the branch {branch}",
                        path.display()
                    ))
                    .hint("move that folder away, or start the agent there with --cwd")
                    .hint("if you have moved or renamed the repository, run `git worktree repair` in it"));
            }
            return Ok(path);
        }
        let name = folder_name(branch);
        let parent = root.join(folder_name(&project_name(repository)));
        let is_free = |path: &PathBuf| {
            path.symlink_metadata().is_err() && others.iter().all(|other| other.path != *path)
        };
        let free = numbered_names(&name).map(|name| parent.join(name)).find(is_free);
        Ok(free.expect("the names have no end"))
    }

    /// Checks for the usual reasons why `git worktree add` would fail, so that the error can say
    /// what to do.
    async fn check_addable(&self, folder: &Path, worktree: &Worktree) -> Result<()> {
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
            && worktree.base.is_none()
            && self.remote_branches(folder, branch).await?.is_empty()
        {
            self.check_has_commit(folder).await?;
        }
        Ok(())
    }

    pub(super) async fn check_has_commit(&self, folder: &Path) -> Result<()> {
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

    /// Creates a planned worktree. Returns the commit at which its branch starts, if the branch is
    /// made from the base.
    ///
    /// A new branch tracks a remote branch of the same name, if there is such a branch. Otherwise
    /// the new branch starts at the base. With `upstream`, a base on `origin` is fetched first.
    pub async fn add(
        &self,
        folder: &Path,
        worktree: &Worktree,
        upstream: bool,
    ) -> Result<Option<String>> {
        let base = worktree.base.as_deref().unwrap_or("HEAD");
        let upstream = upstream && base.starts_with("refs/remotes/origin/");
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
        let rest: &[&OsStr] = match branch_exists {
            true => &["--".as_ref(), path, branch],
            false => &["--no-track".as_ref(), "-b".as_ref(), branch, path, base.as_ref()],
        };
        let add = ["worktree", "add", "--quiet"].map(OsStr::new);
        match self.run(folder, add.iter().chain(rest)).await {
            Ok(_) if branch_exists => Ok(None),
            Ok(_) => Ok(self.commit_of(&worktree.path, "HEAD").await),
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
}

/// Returns `app` for the repositories `app/.git`, `app/.bare` and `app.git`.
fn project_name(repository: &Path) -> String {
    let mut names = repository.iter().rev().map(OsStr::to_string_lossy);
    let name = names.find(|name| !name.starts_with('.')).unwrap_or_default();
    name.trim_end_matches(".git").to_owned()
}

/// Replaces each slash, and each character that would need quotes in a shell, with `-`.
pub fn folder_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
    match name[..name.floor_char_boundary(MAX_FOLDER_BYTES)].trim_matches(['-', '.']) {
        "" => "_".to_owned(),
        name => name.to_owned(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_named_as_a_person_would_guess() {
        for (branch, folder) in [("fix/a.b", "fix-a.b"), ("日本/$(x)", "日本---x"), ("+", "_")]
        {
            assert_eq!(folder_name(branch), folder);
        }
        for repository in ["/src/app/.git", "/src/app/.bare", "/src/app.git"] {
            assert_eq!(project_name(Path::new(repository)), "app");
        }
    }
}
