//! Finds git operations that a person or an agent has begun and not finished, such as a rebase.

use std::fs;
use std::path::{Path, PathBuf};

use super::layout::private_git_dirs;

/// Names the operation, such as a rebase, that is in progress in a git directory.
pub fn unfinished_operation(git_dir: &Path) -> Option<&'static str> {
    let marker_files = [
        ("rebase-merge", "rebase"),
        ("rebase-apply/applying", "`git am`"),
        ("rebase-apply", "rebase"),
        ("MERGE_HEAD", "merge"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
        ("sequencer", "cherry-pick or revert"),
        ("BISECT_LOG", "bisect"),
    ];
    marker_files.into_iter().find(|(file, _)| git_dir.join(file).exists()).map(|(_, name)| name)
}

/// Whether any checkout is in the middle of a rebase or a bisect of the branch. Git then does not
/// list the branch as checked out, but will return to it.
pub fn is_being_rebased_or_bisected(repository: &Path, branch: &str) -> bool {
    let names_branch = |file: PathBuf| {
        let name = fs::read_to_string(file).unwrap_or_default();
        name.trim_end().trim_start_matches("refs/heads/") == branch
    };
    let files = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];
    let mut git_dirs = private_git_dirs(repository).chain([repository.to_owned()]);
    git_dirs.any(|git_dir| files.iter().any(|file| names_branch(git_dir.join(file))))
}
