//! The submodules of a merged commit. Each worktree has its own clone of a submodule, so a commit
//! that the agent has made in a submodule may exist nowhere else.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::git::Git;
use crate::model::Result;

impl Git {
    /// Lists the submodules in a checkout's index, each with its commit.
    async fn submodules(&self, checkout: &Path) -> Result<Vec<(PathBuf, String)>> {
        if !checkout.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let index = self.run(checkout, ["ls-files", "--stage", "-z"]).await?;
        let parse = |entry: &str| {
            let (details, path) = entry.strip_prefix("160000 ")?.split_once('\t')?;
            Some((path.into(), details.split(' ').next()?.to_owned()))
        };
        Ok(index.split('\0').filter_map(parse).collect())
    }

    async fn has_submodule_commit(&self, clone: &Path, commit: &str) -> bool {
        clone.join(".git").exists() && self.commit_of(clone, commit).await.is_some()
    }

    /// Checks out each submodule of a temporary worktree, at any depth, from the first of `sources`
    /// that has the submodule's commit. A submodule that no source has stays as it is.
    pub async fn check_out_submodules(&self, checkout: &Path, sources: &[PathBuf]) -> Result<()> {
        for (path, commit) in self.submodules(checkout).await? {
            let (folder, sources) = (
                checkout.join(&path),
                Vec::from_iter(sources.iter().map(|source| source.join(&path))),
            );
            for source in &sources {
                if self.has_submodule_commit(source, &commit).await {
                    if !folder.join(".git").exists() {
                        let clone =
                            ["clone", "--quiet", "--shared", "--no-checkout", "--"].map(OsStr::new);
                        self.run(
                            checkout,
                            clone.into_iter().chain([source.as_os_str(), folder.as_os_str()]),
                        )
                        .await?;
                    }
                    self.run(&folder, ["checkout", "--quiet", "--force", "--detach", &commit])
                        .await?;
                    Box::pin(self.check_out_submodules(&folder, &sources)).await?;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Copies the commits that the session's submodules are at into the main checkout's submodules,
    /// if no remote has them. Returns a warning for each such commit.
    pub async fn save_submodule_commits(
        &self,
        worktree: &Path,
        main: Option<&Path>,
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (path, commit) in self.submodules(worktree).await? {
            let (own, theirs) = (worktree.join(&path), main.map(|main| main.join(&path)));
            if !self.has_submodule_commit(&own, &commit).await {
                continue;
            }
            let theirs = theirs.filter(|theirs| theirs.join(".git").exists());
            if !self.run(&own, ["rev-list", "-1", &commit, "--not", "--remotes"]).await?.is_empty()
            {
                warnings.push(format!(
                    "the commit {commit:.10} of the submodule {} is on no remote; push it before you push the merge",
                    path.display()
                ));
                if let Some(theirs) = &theirs {
                    let refspec = format!("{commit}:refs/ackmux/backup/{commit:.12}");
                    let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--"]
                        .map(OsStr::new);
                    self.run(theirs, fetch.into_iter().chain([own.as_os_str(), refspec.as_ref()]))
                        .await?;
                }
            }
            warnings.extend(Box::pin(self.save_submodule_commits(&own, theirs.as_deref())).await?);
        }
        Ok(warnings)
    }
}
