//! The work that would be lost with a worktree: in its files, in its private git directory, and in
//! the repositories inside either.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Git, layout};
use crate::model::{Result, Worktree};

/// One kind of work in one repository.
#[derive(Debug)]
pub struct Work {
    kind: WorkKind,
    /// The submodule or nested repository, from the worktree's top. Empty for the worktree itself.
    place: PathBuf,
    /// One line for each file, commit or stash. A line changes whenever its subject does.
    items: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum WorkKind {
    Uncommitted,
    /// Changes to files that are marked assume-unchanged or skip-worktree.
    Hidden,
    /// Files in the folder of a submodule that is not checked out, where git does not look.
    InEmptySubmodule,
    /// Commits of the branch that is checked out, which outlast the worktree.
    OnBranch,
    Unpushed,
    /// Commits that only a detached HEAD, its reflog or a per-worktree ref leads to.
    OnNoBranch,
    Stashes,
    /// Stashes made on the worktree's branch, which outlast the worktree.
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
            false if self.kind == WorkKind::Unreadable => write!(f, " in {}", self.place.display()),
            false => write!(f, " in the submodule or nested repository {}", self.place.display()),
        }
    }
}

/// Work of several kinds as one phrase, or `None` for no work.
pub fn describe_work(work: &[Work]) -> Option<String> {
    const MOST: usize = 8;
    let mut phrases: Vec<_> = work.iter().take(MOST).map(Work::to_string).collect();
    phrases.extend((work.len() > MOST).then(|| format!("{} more", work.len() - MOST)));
    let last = phrases.pop()?;
    Some(if phrases.is_empty() { last } else { format!("{} and {last}", phrases.join(", ")) })
}

/// What one check has found. A kind with no items is no work.
pub(super) type Findings = Vec<(WorkKind, Vec<String>)>;

/// A git directory whose history has to be checked.
struct History {
    place: PathBuf,
    git_dir: PathBuf,
    /// It belongs to a linked worktree, whose branches and objects are kept elsewhere.
    linked: bool,
}

impl Git {
    /// The work that is in a worktree and nowhere else. What cannot be read counts as work.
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
            add(top, Ok(self.worktree_history(private, Some(&worktree.branch)).await?));
        }
        for folder in found.checkouts.iter().filter(|folder| **folder != worktree.path) {
            match self.git_dir_of(folder).await {
                Ok(Some(git_dir)) => {
                    add(&place(folder), self.changed_files(folder).await);
                    let linked = git_dir.join("commondir").exists();
                    histories.push(History { place: place(folder), git_dir, linked });
                }
                _ if folder.join(".git/objects").exists() => add(&place(folder), unreadable()),
                // Package caches hold files and empty folders that are named `.git`.
                _ => {}
            }
        }
        for git_dir in found.git_dirs {
            // A bare repository that is not ignored is committed, or counts as uncommitted files.
            let (parent, name) =
                (git_dir.with_file_name(""), git_dir.file_name().unwrap_or_default());
            let head = Path::new(".").join(name).join("HEAD");
            if self.run(&parent, ["check-ignore".as_ref(), head.as_os_str()]).await.is_ok() {
                histories.push(History { place: place(&git_dir), git_dir, linked: false });
            }
        }
        add_absent_submodules(private.as_deref(), &mut histories);

        for History { place, git_dir, linked } in &histories {
            // The main checkout has a clone of its own of each submodule.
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

    /// The part of that work which removing the worktree destroys.
    pub async fn work_lost_on_removal(&self, worktree: &Worktree) -> Result<Vec<Work>> {
        let mut work = self.work_in(worktree).await?;
        work.retain(|work| !matches!(work.kind, WorkKind::OnBranch | WorkKind::SharedStashes));
        Ok(work)
    }

    /// Changes whenever a file is touched or a commit is made, in any repository of the worktree.
    pub async fn fingerprint(&self, worktree: &Worktree) -> Result<String> {
        let head = self.run(&worktree.path, ["rev-parse", "HEAD"]).await?;
        Ok(format!("{head} {:?}", self.work_in(worktree).await?))
    }

    /// `None` where git takes the folder for a part of some checkout above.
    async fn git_dir_of(&self, folder: &Path) -> Result<Option<PathBuf>> {
        let said = self.run(folder, ["rev-parse", "--show-cdup", "--absolute-git-dir"]).await?;
        Ok(said.strip_prefix('\n').map(PathBuf::from))
    }

    async fn changed_files(&self, checkout: &Path) -> Result<Findings> {
        // Each submodule is checked as a checkout of its own.
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty"];
        let status = self.run(checkout, status).await?;
        let changed = status
            .split_terminator('\0')
            .map(|entry| stamp(checkout, entry.get(3..).unwrap_or("")));
        let index = self.run(checkout, ["ls-files", "--stage", "-z"]).await?;
        let submodules = index.split('\0').filter(|entry| entry.starts_with("160000 "));
        let in_empty_submodules = submodules.filter_map(|entry| {
            let (_, path) = entry.split_once('\t')?;
            let folder = checkout.join(path);
            let has_files = folder.read_dir().ok()?.next().is_some();
            (has_files && !folder.join(".git").exists()).then(|| stamp(checkout, path))
        });
        Ok(vec![
            (WorkKind::Uncommitted, changed.collect()),
            (WorkKind::InEmptySubmodule, in_empty_submodules.collect()),
            (WorkKind::Hidden, self.hidden_changes(checkout).await?),
        ])
    }

    /// `git status` skips a file that is marked assume-unchanged or skip-worktree. So those files
    /// are compared through a scratch index, in which they have no marks.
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
        let mut git = Self { env: self.env.clone() };
        git.env.set("GIT_INDEX_FILE", scratch.path().join("index"));
        let plain = ["core.ignoreStat=false", "core.splitIndex=false", "core.sparseCheckout=false"];
        let with = |command: &'static [&'static str]| {
            let settings = plain.into_iter().flat_map(|setting| ["-c", setting]);
            settings.chain(command.iter().copied()).collect::<Vec<_>>()
        };
        git.run_with_input(checkout, with(&["update-index", "--index-info"]), marked.as_bytes())
            .await?;
        git.run(checkout, with(&["update-index", "-q", "--refresh"])).await?;
        // A sparse checkout leaves marked files out, which is no change.
        let differ = with(&["diff-files", "--name-only", "-z", "--diff-filter=d"]);
        let differ = git.run(checkout, differ).await?;
        Ok(differ.split_terminator('\0').map(|file| stamp(checkout, file)).collect())
    }
}

/// Adds the git directories of submodules that have no checkout, as after `git submodule deinit`.
fn add_absent_submodules(private: Option<&Path>, histories: &mut Vec<History>) {
    let mut parents: Vec<_> =
        private.map(|dir| (PathBuf::new(), dir.to_owned())).into_iter().collect();
    parents.extend(histories.iter().map(|known| (known.place.clone(), known.git_dir.clone())));
    while let Some((place, parent)) = parents.pop() {
        let modules = parent.join("modules");
        for git_dir in layout::walk(&modules).git_dirs {
            if histories.iter().all(|known| known.git_dir != git_dir) {
                let place = place.join(git_dir.strip_prefix(&modules).unwrap_or(&git_dir));
                parents.push((place.clone(), git_dir.clone()));
                histories.push(History { place, git_dir, linked: false });
            }
        }
    }
}

/// A file's name, size and time: its status alone stays the same when a changed file changes again.
fn stamp(checkout: &Path, file: &str) -> String {
    let metadata = checkout.join(file).symlink_metadata().ok();
    format!("{file} {:?}", metadata.map(|metadata| (metadata.len(), metadata.modified().ok())))
}
