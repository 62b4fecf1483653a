//! Searches the disk for the repositories that would be deleted with a worktree.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use crate::model::Worktree;

/// The repositories under a folder, including those in ignored folders.
#[derive(Default)]
pub struct Repositories {
    /// The folders that have a `.git`, parents first.
    pub checkouts: Vec<PathBuf>,
    /// Git directories that are not named `.git`: bare repositories, and the git directories of
    /// submodules.
    pub git_dirs: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
}

/// Finds the repositories under `root`. Does not follow symbolic links, because removing a link
/// leaves its target.
pub fn walk(root: &Path) -> Repositories {
    let (mut found, mut folders) = (Repositories::default(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
            Ok(entries) => entries,
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(_) => {
                found.unreadable.push(folder);
                continue;
            }
        };
        let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
        if has(".git") {
            found.checkouts.push(folder);
        } else if has("HEAD") && has("objects") && has("refs") {
            found.git_dirs.push(folder);
            continue;
        }
        let inner = entries.iter().filter(|entry| {
            entry.file_name() != ".git" && entry.file_type().is_ok_and(|kind| kind.is_dir())
        });
        folders.extend(inner.map(fs::DirEntry::path));
    }
    found.checkouts.sort();
    found
}

/// Returns the folder under `.git/worktrees` that holds the worktree's HEAD, index and submodules.
/// Git keeps that folder even if the worktree has been deleted by hand.
pub fn private_git_dir(worktree: &Worktree) -> Option<PathBuf> {
    private_git_dir_at(&worktree.repository, &worktree.path)
}

/// As `private_git_dir`, for any linked worktree of the repository.
pub fn private_git_dir_at(repository: &Path, checkout: &Path) -> Option<PathBuf> {
    private_git_dirs(repository).find(|dir| {
        fs::read_to_string(dir.join("gitdir")).is_ok_and(|link| {
            resolve_parent_dirs(&dir.join(link.trim_end_matches('\n'))) == checkout.join(".git")
        })
    })
}

pub fn private_git_dirs(repository: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(repository.join("worktrees"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// Resolves each `..` in a path without reading the disk. With `worktree.useRelativePaths`, the
/// link to a worktree contains `..`.
fn resolve_parent_dirs(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
