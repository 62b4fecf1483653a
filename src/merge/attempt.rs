//! One try of a merge: waits for the agent and for the queue, merges the work in a temporary
//! worktree, and runs the check there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::AFTER_STORE_WRITE;
use super::finish::MoveOutcome;
use super::problem::Problem;
use super::runner::{MergeRunner, fail};
use crate::config::PROJECT_FILE;
use crate::git::Git;
use crate::git::merge::{BaseBranch, Combined, Committed, MergeInput, TemporaryWorktree};
use crate::hooks;
use crate::model::{
    Environment, Error, ErrorKind, Merge, MergeControl, MergeFailure, MergeState, Result,
    TriedWork, Worktree,
};
use crate::runtime::{Commits, NameLock};
use crate::session::check::{CheckResult, end_of_output, run_check};
use crate::session::{Project, WorktreeSetup, free_port_block, set_session_variables};

/// How often the agent's state is read again without a write to the store.
const RECHECK: Duration = Duration::from_secs(1);
/// How often in a row the base may move during the check before the merge gives up.
const MAX_RESTARTS: u32 = 10;

/// The result of a try that has run to its end.
enum Tried {
    /// The base may move to this commit, which has passed the check.
    Ready(MergeInput, String),
    /// The work would not change the base.
    NoChange(MergeInput),
    Problem(Problem),
    BaseBusy(Error),
}

/// What the steps of one try share.
struct Attempt<'a> {
    merge: &'a Merge,
    control: &'a MergeControl,
    git: Git,
    project: Project,
    folder: PathBuf,
}

impl MergeRunner {
    /// Returns once the merge has another state, or its end has been decided.
    pub(super) async fn attempt(&self, merge: &Merge, control: &MergeControl) -> Result<()> {
        let Some(_base_lock) =
            self.unless_cancelled(self.wait_for_idle_and_lock_base(merge, control)).await?
        else {
            return Ok(());
        };
        for _ in 0..=MAX_RESTARTS {
            let Some(tried) = self.unless_cancelled(self.try_once(merge, control)).await? else {
                return Ok(());
            };
            let outcome = match tried {
                Tried::Ready(input, commit) => self.move_base(&input, &commit).await?,
                Tried::NoChange(input) => {
                    return self.finish_without_change(merge, control, &input).await;
                }
                Tried::Problem(problem) => return self.return_to_agent(&problem),
                Tried::BaseBusy(error) => {
                    return self.fail_with(MergeFailure::BaseBusy, &error).map(drop);
                }
            };
            if !matches!(outcome, MoveOutcome::Outdated) {
                return Ok(());
            }
            let (merge, control) = self.load()?;
            self.remove_temporary_worktree(&merge, &control).await?;
        }
        let why =
            format!("{} has moved during each of {} checks in a row", merge.into, MAX_RESTARTS + 1);
        self.fail_with(MergeFailure::BaseBusy, &ErrorKind::Refused.because(why)).map(drop)
    }

    /// Waits until the agent is idle and no other merge into the branch is being tried. A merge
    /// whose agent is working does not hold up the queue.
    async fn wait_for_idle_and_lock_base(
        &self,
        merge: &Merge,
        control: &MergeControl,
    ) -> Result<NameLock> {
        let queue = format!("{}\0{}", control.worktree.repository.display(), merge.into);
        let (queues, lifecycle) = (&self.merges.queues, &self.merges.lifecycle);
        let mut commits = Commits::new(self.merges.store(), AFTER_STORE_WRITE);
        loop {
            self.worktree_now(merge)?;
            if let Some(reason) = lifecycle.busy_reason(merge.session_id).await? {
                self.report(MergeState::Waiting, format!("waiting for the agent, which {reason}"))?;
                commits.wait(Some(RECHECK)).await;
            } else if let Some(lock) = queues.try_lock_name(&queue) {
                return Ok(lock);
            } else {
                self.report(
                    MergeState::Waiting,
                    format!("waiting for an earlier merge into {}", merge.into),
                )?;
                let lock = queues.lock_name(&queue).await;
                if lifecycle.busy_reason(merge.session_id).await?.is_none() {
                    return Ok(lock);
                }
            }
        }
    }

    /// Returns the session's worktree as the store has it now. Fails if the session is gone.
    pub(super) fn worktree_now(&self, merge: &Merge) -> Result<Worktree> {
        let named_session = self.merges.store().require_session(merge.session_id)?.named_session;
        let worktree = named_session.and_then(|named_session| named_session.worktree().cloned());
        worktree.ok_or_else(|| ErrorKind::NotFound.because("the session has been removed"))
    }

    async fn try_once(&self, merge: &Merge, control: &MergeControl) -> Result<Tried> {
        self.report(MergeState::Checking, "merging in a temporary worktree")?;
        let (git, worktree) = (self.git(&self.process_tag())?, self.worktree_now(merge)?);
        let uncommitted = git.uncommitted(&worktree).await?;
        if !uncommitted.is_empty() {
            return Ok(Tried::Problem(Problem::Uncommitted(uncommitted)));
        }
        let into = BaseBranch { git: &git, worktree: &worktree, name: &merge.into };
        let input = git.merge_input(&into, merge.strategy).await?;
        if input.fork == input.tip {
            return Ok(Tried::NoChange(input));
        }
        let backup = git.back_up(&worktree, &input.tip).await?;
        self.update(|tx| {
            tx.control
                .first_try
                .get_or_insert(TriedWork { fork: input.fork.clone(), backup: backup.clone() });
            tx.merge.backup = Some(backup);
            tx.control.rebase_from = (!input.is_fork_on_base).then(|| input.fork.clone());
            Ok(())
        })?;
        hooks::at("merge_backed_up").await;
        let project = self.merges.projects.of_worktree(&worktree).await?;
        // Without its set-up, the check could fail for a reason that the agent cannot fix.
        if control.project_hash.is_some() && project.hash() != control.project_hash {
            return Err(ErrorKind::Refused
                .because(format!("the project's {PROJECT_FILE} has changed or lost its trust since the merge was requested"))
                .hint("read it and allow it with `ackmux trust`"));
        }
        let attempt =
            Attempt { merge, control, git, project, folder: self.temporary_folder(control) };
        Ok(match self.make_commit(&attempt, &input).await? {
            Ok(Some(commit)) => Tried::Ready(input, commit),
            Ok(None) => Tried::NoChange(input),
            Err(stopped) => stopped,
        })
    }

    /// Returns the merged and checked commit, or `None` if the base has all the changes already.
    async fn make_commit(
        &self,
        attempt: &Attempt<'_>,
        input: &MergeInput,
    ) -> Result<Result<Option<String>, Tried>> {
        let Attempt { merge, control, git, project, folder } = attempt;
        let (repository, main) = (&control.worktree.repository, project.top.as_deref());
        let problem = |problem| Ok(Err(Tried::Problem(problem)));
        let temporary =
            TemporaryWorktree::create(git, repository, main, folder, input, merge.strategy).await?;
        hooks::at("merge_worktree_added").await;
        let tree = match temporary.combine().await? {
            Combined::Tree(tree) => tree,
            Combined::NoChange => return Ok(Ok(None)),
            Combined::Conflict(files) => return problem(attempt.conflict(input, files).await),
        };
        if let Some(earlier) = &control.last_conflict {
            let mut files = temporary.files_with_conflict_markers(&tree).await?;
            files.retain(|file| earlier.files.contains(file));
            if !files.is_empty() {
                return problem(Problem::ConflictMarkers(files));
            }
        }
        // The move checks this again. Checking now saves the time that the check would take.
        match (BaseBranch { git, worktree: &control.worktree, name: &merge.into })
            .check_movable(&input.base, &tree)
            .await
        {
            Err(error) if error.kind == ErrorKind::Refused => {
                return Ok(Err(Tried::BaseBusy(error)));
            }
            checked => checked?,
        }
        hooks::at("merge_combined").await;

        let mut env = git.env().clone();
        let runs_project_code = merge.check.is_some() || temporary.has_commit_hooks();
        if runs_project_code && let Some(failure) = self.set_up(attempt, &mut env).await? {
            return problem(failure);
        }
        let message = match &control.message {
            Some(message) => message.clone(),
            None => temporary.default_message(&merge.branch, &merge.into).await?,
        };
        let commit = match temporary.commit(&tree, &message).await? {
            Committed::Commit(commit) => commit,
            Committed::Conflict(files) => return problem(attempt.conflict(input, files).await),
            Committed::Refused(output) => {
                let what = "a git hook has refused the merged commit".to_owned();
                return problem(Problem::Failed { what, output: end_of_output(&output) });
            }
        };
        hooks::at("merge_committed").await;
        if let Some(check) = &merge.check
            && let Some(failure) = self.check(check, &temporary, &env).await?
        {
            return problem(failure);
        }
        hooks::at("merge_checked").await;
        if let Some(first) = &control.first_try {
            let dropped = git.files_no_longer_changed(repository, first, input).await?;
            self.warn(dropped.first().map(|file| {
                format!("the agent has dropped its changes to {} file(s), such as {file}; {} still has them", dropped.len(), first.backup)
            }))?;
        }
        self.warn(git.save_submodule_commits(&control.worktree.path, main).await?)?;
        Ok(Ok(Some(commit)))
    }

    /// Prepares the temporary worktree as a session's worktree is prepared, and adds its variables
    /// to `env`. Returns the problem if the set-up command fails.
    async fn set_up(
        &self,
        attempt: &Attempt<'_>,
        env: &mut Environment,
    ) -> Result<Option<Problem>> {
        let Attempt { merge, control, git, project, folder } = attempt;
        self.report(MergeState::Checking, "setting up the temporary worktree")?;
        let first_port = free_port_block(self.merges.store())?;
        self.update(|tx| {
            tx.control.first_port = Some(first_port);
            Ok(())
        })?;
        set_temporary_variables(env, merge, project.top.as_deref(), first_port);
        let sources: Vec<_> =
            [control.worktree.path.clone()].into_iter().chain(project.top.clone()).collect();
        git.check_out_submodules(folder, &sources).await?;
        let setup =
            WorktreeSetup::new(project, &self.merges.context.settings().config, &control.worktree);
        self.warn(setup.add_ignored_files(git, folder).await?)?;
        let result = setup.run_setup(folder, env).await;
        hooks::at("merge_set_up").await;
        // The set-up command may have moved a submodule to the commit that its remote has.
        git.check_out_submodules(folder, &sources).await?;
        Ok(result.err().map(|error| Problem::Failed {
            what: format!("on the merged tree, {error}"),
            output: end_of_output(error.screen.as_deref().unwrap_or_default()),
        }))
    }

    async fn check(
        &self,
        line: &str,
        temporary: &TemporaryWorktree<'_>,
        env: &Environment,
    ) -> Result<Option<Problem>> {
        self.report(MergeState::Checking, "running the check")?;
        let deadline = self.merges.context.settings().config.jobs.max_time;
        let CheckResult { failure, output } = run_check(line, temporary.folder, env, deadline)
            .await
            .map_err(|error| ErrorKind::Start.because(format!("the check cannot run: {error}")))?;
        if let Some(failure) = failure {
            let what = format!("the check has failed on the merged tree ({failure})");
            return Ok(Some(Problem::Failed { what, output }));
        }
        let changed = temporary.changed_files().await.unwrap_or_default();
        self.warn(changed.first().map(|first| {
            format!("the check has changed {} tracked file(s), such as {first}; those changes are not part of the merge", changed.len())
        }))?;
        Ok(None)
    }

    /// Ends a merge that would not change the base. That is a success only if the session has work
    /// of its own, and its agent has not dropped any of it to get rid of a problem.
    async fn finish_without_change(
        &self,
        merge: &Merge,
        control: &MergeControl,
        input: &MergeInput,
    ) -> Result<()> {
        let MergeInput { base, tip, .. } = input;
        let git = self.git(&self.process_tag())?;
        let has_work = git.has_own_work(&self.worktree_now(merge)?, input).await?;
        self.update_unless_ending(|tx| {
            match (&merge.backup, has_work) {
                (Some(backup), _) if control.retries_used > 0 => fail(
                    tx,
                    MergeFailure::NothingToMerge,
                    format!("since the agent's last turn, the branch has no change that {} lacks; {backup} has an earlier state of the work", merge.into),
                ),
                (_, false) => fail(
                    tx,
                    MergeFailure::NothingToMerge,
                    format!("the session has no change that {} lacks; `ackmux prune` lists such sessions, and can remove them", merge.into),
                ),
                _ => {
                    (tx.merge.commit, tx.merge.previous) = (Some(base.clone()), Some(base.clone()));
                    (tx.merge.state, tx.control.tip) = (MergeState::CleaningUp, Some(tip.clone()));
                }
            }
            Ok(())
        })
        .map(drop)
    }
}

impl Attempt<'_> {
    async fn conflict(&self, input: &MergeInput, files: Vec<String>) -> Problem {
        let mut is_new = false;
        if let Some(earlier) =
            self.control.last_conflict.as_ref().filter(|earlier| earlier.base != input.base)
        {
            is_new = self.git.is_ancestor(&self.folder, &earlier.base, &input.tip).await;
        }
        Problem::Conflict { base: input.base.clone(), files, follows_resolved_conflict: is_new }
    }
}

/// Sets the variables for the commands that run in the temporary worktree. Its name and its ports
/// differ from the session's, so that its tear-down leaves the session's servers alone.
pub(super) fn set_temporary_variables(
    env: &mut Environment,
    merge: &Merge,
    main: Option<&Path>,
    first_port: u16,
) {
    let worktree = Worktree {
        branch: merge.branch.clone(),
        base: Some(merge.into.clone()),
        first_port: Some(first_port),
        ..Worktree::default()
    };
    set_session_variables(env, &format!("merge-{}", merge.id), main, Some(&worktree));
}
