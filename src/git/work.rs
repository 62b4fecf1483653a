//! Finds the work that would be lost with a worktree: in the worktree's files, in its private git
//! directory, and in the repositories inside either.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Git, layout};
use crate::model::{Result, Worktree};

/// One kind of work in one repository.
#[derive(Debug)]
pub struct Work {
    kind: WorkKind,
    /// The path of the submodule or nested repository, relative to the worktree. Empty for the
    /// worktree itself.
    place: PathBuf,
    /// One line for each file, commit or stash. A line changes whenever its file, commit or stash
    /// changes.
    items: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum WorkKind {
    Uncommitted,
    /// Changes to files that are marked assume-unchanged or skip-worktree.
    Hidden,
    /// Files in the folder of a submodule that is not checked out, where git does not look.
    InEmptySubmodule,
    /// Commits on the branch that is checked out. They survive the worktree's removal.
    OnBranch,
    Unpushed,
    /// Commits that are reachable only from a detached HEAD, its reflog or a per-worktree ref.
    OnNoBranch,
    Stashes,
    /// Stashes made on the worktree's branch. They survive the worktree's removal.
    SharedStashes,
    Unfinished(&'static str),
    Unreadable,
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.items.len();
        match self.kind {
            WorkKind::Uncommitted => write!(f, "{count} uncommitted change(s)"),
            WorkKind::Hidden => {
                write!(f, "{count} changed file(s) marked assume-unchanged or skip-worktree")
            }
            WorkKind::InEmptySubmodule => {
                write!(f, "files in {count} submodule(s) that are not checked out")
            }
            WorkKind::OnBranch | WorkKind::Unpushed => write!(f, "{count} unpushed commit(s)"),
            WorkKind::OnNoBranch => write!(f, "{count} commit(s) on no branch"),
            WorkKind::Stashes => write!(f, "{count} stash(es)"),
            WorkKind::SharedStashes => write!(f, "{count} stash(es) made on its branch"),
            WorkKind::Unfinished(operation) => write!(f, "an unfinished {operation}"),
            WorkKind::Unreadable => write!(f, "files that cannot be checked"),
        }?;
        if matches!(self.kind, WorkKind::Unpushed | WorkKind::OnNoBranch) {
            write!(f, " (at {:.10})", self.items[0])?;
        }
        match self.place.as_os_str().is_empty() {
            true => Ok(()),
            false if self.kind == WorkKind::Unreadable => {
                write!(f, " in {}", self.place.display())
            }
            false => {
                write!(f, " in the submodule or nested repository {}", self.place.display())
            }
        }
    }
}

/// Describes several kinds of work in one phrase. Returns `None` if there is no work.
pub fn describe_work(work: &[Work]) -> Option<String> {
    const MAX_PHRASES: usize = 8;
    let mut phrases: Vec<_> = work.iter().take(MAX_PHRASES).map(Work::to_string).collect();
    phrases
        .extend((work.len() > MAX_PHRASES).then(|| format!("{} more", work.len() - MAX_PHRASES)));
    let last = phrases.pop()?;
    Some(if phrases.is_empty() { last } else { format!("{} and {last}", phrases.join(", ")) })
}

/// The result of one check. A kind with no items does not count as work.
pub(super) type Findings = Vec<(WorkKind, Vec<String>)>;

/// A git directory whose history has to be checked.
struct HistoryToCheck {
    place: PathBuf,
    git_dir: PathBuf,
    /// The directory belongs to a linked worktree, whose branches and objects are kept elsewhere.
    linked: bool,
}

impl Git {
    /// Finds the work that exists only in a worktree. Anything that cannot be read counts as work.
    pub async fn work_in(&self, worktree: &Worktree) -> Result<Vec<Work>> {
        let found = tokio::task::block_in_place(|| layout::walk(&worktree.path));
        let place = |path: &Path| path.strip_prefix(&worktree.path).unwrap_or(path).to_owned();
        let mut work = Vec::new();
        let mut add = |place: &Path, findings: Result<Findings>| {
            let findings =
                findings.unwrap_or_else(|error| vec![(WorkKind::Unreadable, vec![error.message])]);
            let found = findings.into_iter().filter(|(_, items)| !items.is_empty());
            work.extend(found.map(|(kind, items)| Work { kind, place: place.to_owned(), items }));
        };
        let unreadable = || Ok(vec![(WorkKind::Unreadable, vec![String::new()])]);
        found.unreadable.iter().for_each(|folder| add(&place(folder), unreadable()));

        let top = Path::new("");
        if worktree.path.exists() {
            match self.git_dir_of(&worktree.path).await? {
                Some(_) => add(top, Ok(self.changed_files(&worktree.path).await?)),
                None => add(top, unreadable()),
            }
        }
        let private = layout::private_git_dir(worktree);
        let mut histories = Vec::new();
        if let Some(private) = &private {
            add(top, Ok(self.worktree_history(private, Some(worktree)).await?));
        }
        for folder in found.checkouts.iter().filter(|folder| **folder != worktree.path) {
            match self.git_dir_of(folder).await {
                Ok(Some(git_dir)) => {
                    add(&place(folder), self.changed_files(folder).await);
                    let linked = git_dir.join("commondir").exists();
                    histories.push(HistoryToCheck { place: place(folder), git_dir, linked });
                }
                _ if folder.join(".git/objects").exists() => add(&place(folder), unreadable()),
                // This is not a repository. Package caches contain files and empty folders that are
                // named `.git`.
                _ => {}
            }
        }
        for git_dir in found.git_dirs {
            // Check only ignored bare repositories. Any other bare repository is either committed,
            // or already counted as uncommitted files.
            let (parent, name) =
                (git_dir.with_file_name(""), git_dir.file_name().unwrap_or_default());
            let head = Path::new(".").join(name).join("HEAD");
            if self.run(&parent, ["check-ignore".as_ref(), head.as_os_str()]).await.is_ok() {
                histories.push(HistoryToCheck { place: place(&git_dir), git_dir, linked: false });
            }
        }
        add_absent_submodules(private.as_deref(), &mut histories);

        for HistoryToCheck { place, git_dir, linked } in &histories {
            // The main checkout has its own clone of each submodule.
            let inside = private.as_ref().and_then(|private| git_dir.strip_prefix(private).ok());
            let other_clone = inside.map(|inside| worktree.repository.join(inside));
            let findings = match linked {
                true => self.worktree_history(git_dir, None).await,
                false => self.repository_history(git_dir, other_clone.as_deref()).await,
            };
            add(place, findings);
        }
        Ok(work)
    }

    /// Returns the part of `work_in` that removing the worktree would destroy.
    pub async fn work_lost_on_removal(&self, worktree: &Worktree) -> Result<Vec<Work>> {
        let mut work = self.work_in(worktree).await?;
        work.retain(|work| !matches!(work.kind, WorkKind::OnBranch | WorkKind::SharedStashes));
        Ok(work)
    }

    /// Returns a text that changes whenever a file is touched or a commit is made, in any
    /// repository of the worktree.
    pub async fn fingerprint(&self, worktree: &Worktree) -> Result<String> {
        let head = self.run(&worktree.path, ["rev-parse", "HEAD"]).await?;
        Ok(format!("{head} {:?}", self.work_in(worktree).await?))
    }

    /// Returns the git directory of a checkout, or `None` if git takes `folder` for a subfolder of
    /// another checkout.
    async fn git_dir_of(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let output = self.run(folder, ["rev-parse", "--show-cdup", "--absolute-git-dir"]).await?;
        Ok(output.strip_prefix('\n').map(PathBuf::from))
    }

    async fn changed_files(&self, checkout: &Path) -> Result<Findings> {
        // Ignore changes inside submodules, because each submodule is checked as a separate
        // checkout.
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty"];
        let status = self.run(checkout, status).await?;
        let changed = status
            .split_terminator('\0')
            .map(|entry| file_stamp(checkout, entry.get(3..).unwrap_or("")));
        let index = self.run(checkout, ["ls-files", "--stage", "-z"]).await?;
        let submodules = index.split('\0').filter(|entry| entry.starts_with("160000 "));
        let in_empty_submodules = submodules.filter_map(|entry| {
            let (_, path) = entry.split_once('\t')?;
            let folder = checkout.join(path);
            let has_files = folder.read_dir().ok()?.next().is_some();
            (has_files && !folder.join(".git").exists()).then(|| file_stamp(checkout, path))
        });
        Ok(vec![
            (WorkKind::Uncommitted, changed.collect()),
            (WorkKind::InEmptySubmodule, in_empty_submodules.collect()),
            (WorkKind::Hidden, self.hidden_changes(checkout).await?),
        ])
    }

    /// Finds changes to files that are marked assume-unchanged or skip-worktree, which `git status`
    /// skips. The files are compared through a scratch index in which they have no such marks.
    async fn hidden_changes(&self, checkout: &Path) -> Result<Vec<String>> {
        let listing = ["-c", "core.quotePath=true", "ls-files", "--stage", "-v"];
        let listing = self.run(checkout, listing).await?;
        let marked = listing.lines().filter_map(|line| {
            let (tag, entry) = line.split_once(' ')?;
            matches!(tag, "h" | "s" | "S").then(|| format!("{entry}\n"))
        });
        let marked: String = marked.collect();
        if marked.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = tempfile::tempdir().map_err(|error| super::cannot_run(&error))?;
        let mut git = self.clone();
        git.env.set("GIT_INDEX_FILE", scratch.path().join("index"));
        let plain = ["core.ignoreStat=false", "core.splitIndex=false", "core.sparseCheckout=false"];
        let with = |command: &'static [&'static str]| {
            let settings = plain.into_iter().flat_map(|setting| ["-c", setting]);
            settings.chain(command.iter().copied()).collect::<Vec<_>>()
        };
        git.run_with_input(checkout, with(&["update-index", "--index-info"]), marked.as_bytes())
            .await?;
        git.run(checkout, with(&["update-index", "-q", "--refresh"])).await?;
        // A sparse checkout leaves marked files out, so a missing file does not count as a change.
        let differ = with(&["diff-files", "--name-only", "-z", "--diff-filter=d"]);
        let differ = git.run(checkout, differ).await?;
        Ok(differ.split_terminator('\0').map(|file| file_stamp(checkout, file)).collect())
    }
}

/// Adds the git directories of submodules that have no checkout, as after `git submodule deinit`.
fn add_absent_submodules(private: Option<&Path>, histories: &mut Vec<HistoryToCheck>) {
    let mut parents: Vec<_> =
        private.map(|dir| (PathBuf::new(), dir.to_owned())).into_iter().collect();
    parents.extend(histories.iter().map(|known| (known.place.clone(), known.git_dir.clone())));
    while let Some((place, parent)) = parents.pop() {
        let modules = parent.join("modules");
        for git_dir in layout::walk(&modules).git_dirs {
            if histories.iter().all(|known| known.git_dir != git_dir) {
                let place = place.join(git_dir.strip_prefix(&modules).unwrap_or(&git_dir));
                parents.push((place.clone(), git_dir.clone()));
                histories.push(HistoryToCheck { place, git_dir, linked: false });
            }
        }
    }
}

/// Returns a file's name, size and modification time. The file's git status is not enough, because
/// the status stays the same when a changed file changes again.
fn file_stamp(checkout: &Path, file: &str) -> String {
    let metadata = checkout.join(file).symlink_metadata().ok();
    format!("{file} {:?}", metadata.map(|metadata| (metadata.len(), metadata.modified().ok())))
}
