//! Merges: bringing the work in a session's worktree into its base branch.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobId, MergeId, MessageId, Origin, Removed, SessionId, Worktree};

string_enum! {
    #[derive(Default)]
    pub enum MergeStrategy {
        /// The base gets one new commit with all the changes.
        #[default]
        Squash,
        /// The base gets a copy of each commit.
        Rebase,
        /// The base gets the commits as they are, and a merge commit.
        Merge,
    }
}

string_enum! {
    pub enum MergeState {
        /// The merge waits for the agent to be idle, or for an earlier merge into the same branch.
        Waiting,
        /// The work is being merged and checked in a temporary worktree.
        Checking,
        /// A problem has gone back to the agent as a job.
        Fixing,
        /// The base is being moved to the checked commit.
        Moving,
        /// The base has the work, and the session is being removed.
        CleaningUp,
        Merged,
        Error,
        Cancelled,
    }
}

impl MergeState {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Merged | Self::Error | Self::Cancelled)
    }
}

string_enum! {
    pub enum MergeFailure {
        Conflict,
        /// The check, the set-up command or a git hook has failed on the merged tree.
        CheckFailed,
        Uncommitted,
        NothingToMerge,
        /// The base cannot be moved without touching a person's work, or it keeps moving.
        BaseBusy,
        /// Git has failed, or ackmux could not continue for another reason.
        Other,
    }
}

/// The choices of whoever requests a merge.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MergeOptions {
    /// The default is the project's `merge_strategy`, or else `squash`.
    pub strategy: Option<MergeStrategy>,
    /// The local branch that gets the work. The default is the session's base.
    pub into: Option<String>,
    /// A line for sh that must pass on the merged tree. The default is the project's check.
    pub check: Option<String>,
    /// Leave out the project's check.
    pub no_check: bool,
    /// How often a problem goes back to the agent.
    pub retries: Option<u32>,
    /// The message of the squashed commit or of the merge commit.
    pub message: Option<String>,
    /// Keep the session, its worktree and its branch.
    pub keep: bool,
}

/// One request to merge a session's work, and how far that request has got.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Merge {
    #[schema(value_type = MessageId)]
    pub id: MergeId,
    pub session: String,
    pub session_id: SessionId,
    pub branch: String,
    /// The local branch that gets the work.
    pub into: String,
    pub strategy: MergeStrategy,
    pub check: Option<String>,
    pub retries: u32,
    pub keep: bool,
    pub state: MergeState,
    /// Why the merge has failed, or what the agent is fixing.
    pub reason: Option<MergeFailure>,
    /// A sentence that says what went wrong, or what the merge is waiting for.
    pub detail: Option<String>,
    /// The files that are in conflict or uncommitted, or the end of the failed command's output.
    pub output: Option<String>,
    /// The jobs that have taken a problem back to the agent, oldest first.
    #[schema(value_type = Vec<MessageId>)]
    pub jobs: Vec<JobId>,
    /// The agent's question, while a dialog holds up the latest job.
    pub asking: Option<String>,
    /// True if the last job has failed, and its brief may or may not have reached the agent.
    pub unknown: bool,
    /// The commit to which `into` has moved. It equals `previous` if `into` had the work already.
    pub commit: Option<String>,
    /// The commit at which `into` was before.
    pub previous: Option<String>,
    /// The git ref that keeps the session's own commits.
    pub backup: Option<String>,
    /// Null if the session was kept.
    pub removed: Option<Removed>,
    pub warnings: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Timestamp>,
}

impl Merge {
    /// Says in one line how far the merge has got.
    pub fn headline(&self) -> String {
        let Self { session, into, strategy, .. } = self;
        let detail = self.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        let commit = self.commit.as_deref().unwrap_or_default();
        match self.state {
            MergeState::Merged if self.commit == self.previous => {
                format!("{into} has all the work of {session} already, and has not moved")
            }
            MergeState::Merged => {
                let check = if self.check.is_some() { "the check passed" } else { "no check" };
                format!("merged {session} into {into} as {commit:.10} ({strategy}, {check})")
            }
            MergeState::Error => format!("{session} was not merged into {into}{detail}"),
            MergeState::Cancelled => format!("the merge of {session} into {into} was cancelled"),
            _ => format!("merging {session} into {into}{detail}"),
        }
    }

    /// Whether this merge does all that `options` ask for.
    pub fn agrees_with(&self, options: &MergeOptions) -> bool {
        let into = options.into.as_ref().map(|into| into.trim_start_matches("refs/heads/"));
        let chooses_check = options.check.is_some() || options.no_check;
        options.strategy.is_none_or(|strategy| strategy == self.strategy)
            && into.is_none_or(|into| into == self.into)
            && (!chooses_check || options.check == self.check)
            && options.retries.is_none_or(|retries| retries == self.retries)
            && (self.keep || !options.keep)
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// The state that the daemon needs to run a merge, and that front ends do not show.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MergeControl {
    pub origin: Origin,
    /// The session's worktree, as it was when the merge was requested.
    pub worktree: Worktree,
    /// The message for the squashed commit or the merge commit, if the caller gave one.
    pub message: Option<String>,
    /// The hash of the project's file, if that file was in effect when the merge was requested.
    pub project_hash: Option<String>,
    /// The fork point, if the base lacks it. The agent must then move only its own commits to the
    /// base, because `git merge` or a plain `git rebase` would bring the earlier ones along.
    pub rebase_from: Option<String>,
    /// The work as it was at the first try, to notice changes that the agent drops later.
    pub first_try: Option<TriedWork>,
    pub retries_used: u32,
    /// The brief of the latest job. It is stored before the job, so that a new daemon can still
    /// create that job.
    pub brief: Option<String>,
    pub last_conflict: Option<Conflict>,
    /// The session's last commit among those that are being merged.
    pub tip: Option<String>,
    /// The first port of the temporary worktree's block. Set while that worktree needs its
    /// tear-down command.
    pub first_port: Option<u16>,
    /// The final state that has been decided. The merge enters that state once its job has ended
    /// and its temporary worktree is gone.
    pub ending: Option<MergeState>,
}

/// The session's work at one try of a merge.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TriedWork {
    /// The commit after which the session's own work began.
    pub fork: String,
    /// The ref that keeps the session's last commit.
    pub backup: String,
}

/// A conflict that has gone back to the agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Conflict {
    /// The commit of the base with which the work was in conflict.
    pub base: String,
    pub files: Vec<String>,
}
