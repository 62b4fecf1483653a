//! Finds a repository's checkouts: the main one, and the one that has a given branch.

use std::path::{Path, PathBuf};

use super::Git;
use crate::model::text::quoted;
use crate::model::{ErrorKind, Result, Worktree};

/// One entry of `git worktree list`.
struct Checkout {
    path: PathBuf,
    /// `None` if HEAD is detached, and for a bare repository.
    branch: Option<String>,
    is_bare: bool,
}

impl Git {
    /// Lists the checkouts of the repository that contains `folder`, the main one first.
    async fn checkouts(&self, folder: &Path) -> Result<Vec<Checkout>> {
        let listed = self.run(folder, ["worktree", "list", "--porcelain"]).await?;
        let parse = |entry: &str| {
            let value = |key| entry.lines().find_map(|line| line.strip_prefix(key));
            Some(Checkout {
                path: value("worktree ")?.into(),
                branch: value("branch refs/heads/").map(str::to_owned),
                is_bare: value("bare").is_some(),
            })
        };
        let mut checkouts: Vec<_> = listed.split("\n\n").filter_map(parse).collect();
        // For a submodule, and after `--separate-git-dir`, git lists the git directory in place of
        // the main checkout.
        if let Some(main) =
            checkouts.first_mut().filter(|main| !main.is_bare && !main.path.join(".git").exists())
        {
            let top = match self.top_of(&main.path).await {
                None => self.top_of(folder).await,
                top => top,
            };
            main.path = top.unwrap_or(main.path.clone());
        }
        Ok(checkouts)
    }

    async fn top_of(&self, folder: &Path) -> Option<PathBuf> {
        self.run(folder, ["rev-parse", "--show-toplevel"]).await.ok().map(PathBuf::from)
    }

    /// Returns the top of the main checkout of the repository that contains `folder`.
    ///
    /// A bare repository has no main checkout. The checkout of its default branch counts instead,
    /// or else the checkout that contains `folder`.
    pub async fn main_checkout(&self, folder: &Path) -> Option<PathBuf> {
        let checkouts = self.checkouts(folder).await.ok()?;
        let first = checkouts.first()?;
        if !first.is_bare {
            return Some(first.path.clone());
        }
        let default = self.current_branch(&first.path).await;
        match checkouts.into_iter().find(|checkout| default.is_some() && checkout.branch == default)
        {
            Some(checkout) => Some(checkout.path),
            None => self.top_of(folder).await,
        }
    }

    /// Returns the folder in which a branch is checked out. That folder may have been deleted.
    pub(super) async fn checkout_of(
        &self,
        repository: &Path,
        branch: &str,
    ) -> Result<Option<PathBuf>> {
        let mut checkouts = self.checkouts(repository).await?.into_iter();
        Ok(checkouts.find(|one| one.branch.as_deref() == Some(branch)).map(|one| one.path))
    }

    /// Returns `None` if HEAD is detached.
    pub(super) async fn current_branch(&self, folder: &Path) -> Option<String> {
        let reference = self.run(folder, ["symbolic-ref", "--quiet", "HEAD"]).await.ok()?;
        reference.strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// Fails with advice if the worktree's folder has been deleted.
    pub fn check_exists(worktree: &Worktree) -> Result<()> {
        if worktree.path.join(".git").exists() {
            return Ok(());
        }
        let (path, branch) = (worktree.path.display(), quoted(&worktree.branch));
        Err(ErrorKind::NotFound
            .because(format!("the worktree {path} is gone"))
            .hint(format!("`git log {branch}` shows what its branch still has")))
    }

    /// Whether two folders belong to the same repository.
    pub async fn is_in_repository(&self, folder: &Path, repository: &Path) -> bool {
        let found = self.run(folder, ["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        found.await.is_ok_and(|found| Path::new(&found) == repository)
    }
}
