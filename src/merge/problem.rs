//! The problems that go back to the agent, and the brief for each.

use crate::model::text::{as_data, quoted};
use crate::model::{Merge, MergeFailure, MergeStrategy};

/// The most files that a brief lists.
const MAX_FILES: usize = 100;

pub enum Problem {
    /// Each line names a file, as `git status --short` does.
    Uncommitted(Vec<String>),
    Conflict {
        /// The commit of the base with which the work is in conflict.
        base: String,
        files: Vec<String>,
        /// The agent has resolved the previous conflict, but the base has moved on since. That is
        /// no failure of the agent, so it does not use up a retry.
        follows_resolved_conflict: bool,
    },
    /// The agent has committed these conflicting files with their markers.
    ConflictMarkers(Vec<String>),
    /// The check, the set-up command or a hook has failed.
    Failed { what: String, output: String },
}

impl Problem {
    pub fn reason(&self) -> MergeFailure {
        match self {
            Self::Uncommitted(_) => MergeFailure::Uncommitted,
            Self::Conflict { .. } | Self::ConflictMarkers(_) => MergeFailure::Conflict,
            Self::Failed { .. } => MergeFailure::CheckFailed,
        }
    }

    /// Says in a few words what is wrong. Quotes nothing that the agent may have written, because
    /// these words can reach another agent in a notice.
    pub fn summary(&self, into: &str) -> String {
        match self {
            Self::Uncommitted(_) => "the worktree has uncommitted work".to_owned(),
            Self::Conflict { files, .. } => {
                format!("{} file(s) are in conflict with {into}", files.len())
            }
            Self::ConflictMarkers(files) => {
                format!("{} file(s) still have conflict markers", files.len())
            }
            Self::Failed { what, .. } => what.clone(),
        }
    }

    /// The list of files, or the end of the failed command's output.
    pub fn output(&self) -> String {
        match self {
            Self::Uncommitted(files)
            | Self::Conflict { files, .. }
            | Self::ConflictMarkers(files) => {
                let more = (files.len() > MAX_FILES)
                    .then(|| format!("and {} more", files.len() - MAX_FILES));
                Vec::from_iter(files.iter().take(MAX_FILES).cloned().chain(more)).join("\n")
            }
            Self::Failed { output, .. } => output.clone(),
        }
    }

    /// `rebase_from` is as in `MergeControl`.
    pub fn brief(&self, merge: &Merge, rebase_from: Option<&str>) -> String {
        let into = quoted(&merge.into);
        let update = match (merge.strategy, rebase_from) {
            (MergeStrategy::Merge, _) | (MergeStrategy::Squash, None) => {
                format!("git merge {into}")
            }
            (MergeStrategy::Rebase, None) => format!("git rebase {into}"),
            (_, Some(fork)) => format!("git rebase --onto {into} {fork:.12}"),
        };
        let (task, data) = match self {
            Self::Uncommitted(_) => (
                "Commit what belongs to your work, and finish any merge or rebase. Remove only files that you made yourself and no longer need.".to_owned(),
                "output of `git status`",
            ),
            Self::Conflict { .. } => (
                format!("Run `{update}` in your worktree, resolve the conflicts so that both sides' changes survive, and commit the result."),
                "list of files",
            ),
            Self::ConflictMarkers(_) => ("Finish resolving those conflicts, and commit the result.".to_owned(), "list of files"),
            Self::Failed { .. } => {
                let check = merge.check.as_ref().map(|check| format!("\nThe check is: {check}")).unwrap_or_default();
                (
                    format!("The merged tree is your work together with the latest {into}; `{update}` gives your worktree the same code. Find the cause, fix it, and commit.{check}"),
                    "end of the output",
                )
            }
        };
        format!(
            "[ackmux] Your work cannot be merged into {into} yet: {}. {task}\nDo not change {into} or any other checkout yourself. ackmux tries the merge again when your turn ends.\n\n{}",
            self.summary(&into),
            as_data(data, &self.output())
        )
    }
}
