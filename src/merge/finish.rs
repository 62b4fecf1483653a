//! The steps after the check: moves the base, and removes the temporary worktree and the session.

use std::time::Duration;

use super::attempt::set_temporary_variables;
use super::runner::MergeRunner;
use crate::git::Git;
use crate::git::merge::{BaseBranch, MergeInput, Moved};
use crate::hooks;
use crate::model::text::quoted;
use crate::model::{
    ErrorKind, Merge, MergeControl, MergeFailure, MergeState, MergedWork, NamedSession, Removed,
    Result,
};
use crate::session::WorktreeSetup;

/// How often a new daemon looks whether the git that the previous daemon started has finished.
const GIT_POLL: Duration = Duration::from_millis(100);

pub(super) enum MoveOutcome {
    Moved,
    /// Somebody else has moved the base first, so the checked commit is of no use.
    Outdated,
    /// The base has not moved, because the merge has failed or was cancelled.
    Abandoned,
}

impl MergeRunner {
    /// Moves the base to a checked commit. The commit is stored first, so that a new daemon can
    /// tell whether the move was made.
    pub(super) async fn move_base(&self, input: &MergeInput, commit: &str) -> Result<MoveOutcome> {
        let (merge, control) = self.load()?;
        self.worktree_now(&merge)?;
        let git = self.git(&self.process_tag())?;
        let into = BaseBranch { git: &git, worktree: &control.worktree, name: &merge.into };
        if into.commit().await? != input.base {
            return Ok(MoveOutcome::Outdated);
        }
        match into.check_movable(&input.base, commit).await {
            Err(error) if error.kind == ErrorKind::Refused => {
                return self
                    .fail_with(MergeFailure::BaseBusy, &error)
                    .map(|_| MoveOutcome::Abandoned);
            }
            checked => checked?,
        }
        let is_stored = self.update_unless_ending(|tx| {
            (tx.merge.previous, tx.merge.commit) =
                (Some(input.base.clone()), Some(commit.to_owned()));
            (tx.merge.state, tx.merge.detail) =
                (MergeState::Moving, Some(format!("moving {}", merge.into)));
            tx.control.tip = Some(input.tip.clone());
            Ok(())
        })?;
        if !is_stored {
            return Ok(MoveOutcome::Abandoned);
        }
        hooks::at("merge_before_move").await;
        let (merge, control) = self.load()?;
        self.move_to_stored_commit(&merge, &control).await
    }

    /// Finishes a move that the previous daemon began.
    pub(super) async fn continue_move(&self, merge: &Merge, control: &MergeControl) -> Result<()> {
        let git = self.git(&self.process_tag())?;
        let into = BaseBranch { git: &git, worktree: &control.worktree, name: &merge.into };
        // Once the base has the commit, a git that still runs belongs to a hook, and may never end.
        while self.merges.processes.is_running_with_tag("git", &self.move_tag())
            && !into.has_commit(merge.commit.as_ref().expect("a move has a commit")).await
        {
            tokio::time::sleep(GIT_POLL).await;
        }
        self.move_to_stored_commit(merge, control).await.map(drop)
    }

    /// The git that moves the base has a tag of its own, because it must never be killed. Nor must
    /// anything that the user's hooks start.
    fn move_tag(&self) -> String {
        format!("{}-move", self.process_tag())
    }

    async fn move_to_stored_commit(
        &self,
        merge: &Merge,
        control: &MergeControl,
    ) -> Result<MoveOutcome> {
        let (old, new) =
            merge.previous.as_ref().zip(merge.commit.as_ref()).expect("a move has both commits");
        let git = self.git(&self.move_tag())?;
        let into = BaseBranch { git: &git, worktree: &control.worktree, name: &merge.into };
        let moved = match into.move_to(old, new, &format!("ackmux merge {}", merge.branch)).await {
            Err(error) if error.kind == ErrorKind::Refused => {
                return self
                    .fail_with(MergeFailure::BaseBusy, &error)
                    .map(|_| MoveOutcome::Abandoned);
            }
            moved => moved?,
        };
        hooks::at("merge_after_move").await;
        self.update(|tx| {
            Ok(match moved {
                Moved::Done => {
                    (tx.merge.state, tx.merge.detail) =
                        (MergeState::CleaningUp, Some("cleaning up".to_owned()));
                    MoveOutcome::Moved
                }
                Moved::Outdated => {
                    (tx.merge.state, tx.merge.detail) = (MergeState::Waiting, None);
                    (tx.merge.commit, tx.merge.previous) = (None, None);
                    MoveOutcome::Outdated
                }
            })
        })
    }

    /// Ends the processes of the temporary worktree, runs its tear-down command and deletes it.
    /// Each failure is only a warning, since that worktree holds nobody's work.
    pub(super) async fn remove_temporary_worktree(
        &self,
        merge: &Merge,
        control: &MergeControl,
    ) -> Result<()> {
        let (folder, mut failures) = (self.temporary_folder(control), Vec::new());
        if folder.exists() {
            let (processes, why) =
                (&self.merges.processes, "left running in a merge's temporary worktree");
            failures
                .extend(processes.end_marked(&merge.session, self.process_tag(), why).await.err());
            if let Some(first_port) = control.first_port {
                failures.extend(self.tear_down(merge, control, first_port).await.err());
            }
        }
        failures
            .extend(Git::remove_temporary_worktree(&control.worktree.repository, &folder).err());
        self.update(|tx| {
            failures
                .iter()
                .for_each(|error| tx.merge.warn(format!("in the temporary worktree, {error}")));
            tx.control.first_port = None;
            Ok(())
        })
    }

    async fn tear_down(
        &self,
        merge: &Merge,
        control: &MergeControl,
        first_port: u16,
    ) -> Result<()> {
        let project = self.merges.projects.of_worktree(&control.worktree).await?;
        let mut env = self.git(&self.process_tag())?.env().clone();
        set_temporary_variables(&mut env, merge, project.top.as_deref(), first_port);
        let setup =
            WorktreeSetup::new(&project, &self.merges.context.settings().config, &control.worktree);
        setup.run_teardown(&self.temporary_folder(control), &env).await.map(drop)
    }

    /// Records the merge with the session, and removes the session unless it is to be kept. The
    /// base has the work by now, so no failure here fails the merge.
    pub(super) async fn clean_up(&self, merge: &Merge, control: &MergeControl) -> Result<()> {
        hooks::at("merge_cleaning_up").await;
        let store = self.merges.store();
        let (tip, result) =
            control.tip.clone().zip(merge.commit.clone()).expect("the work has been merged");
        let (mut removed, mut warnings) = (None, Vec::new());
        if let Some(NamedSession { name, .. }) =
            store.require_session(merge.session_id)?.named_session
        {
            store.update_named_session(&name, |named_session| {
                if let Some(worktree) = named_session.worktree_mut() {
                    worktree.last_merge = Some(MergedWork { tip, result });
                }
            })?;
            if !merge.keep {
                match self
                    .merges
                    .lifecycle
                    .remove_finished(merge.session_id, &self.requester())
                    .await
                {
                    Ok(session) => removed = Some(session),
                    Err(error) => warnings.push(format!(
                        "the session is kept: {error}; `ackmux diff {}` shows what is not merged",
                        quoted(&name)
                    )),
                }
            }
        } else {
            // The previous daemon has removed the session, and its report is lost.
            let path = &control.worktree.path;
            removed = Some(Removed {
                session: merge.session.clone(),
                failed: 0,
                worktree: Some(path.clone()),
                worktree_removed: !path.exists(),
                branch: None,
                discarded: None,
                warnings: Vec::new(),
            });
        }
        hooks::at("merge_cleaned_up").await;
        self.move_dependent_bases(merge, control).await?;
        self.update(|tx| {
            warnings.into_iter().for_each(|warning| tx.merge.warn(warning));
            (tx.merge.removed, tx.control.ending) = (removed, Some(MergeState::Merged));
            Ok(())
        })
    }

    /// Gives the merge's base to the sessions that have the merged branch as their base, if that
    /// branch has been deleted.
    async fn move_dependent_bases(&self, merge: &Merge, control: &MergeControl) -> Result<()> {
        let (store, merged) = (self.merges.store(), &control.worktree);
        let git = self.git(&self.process_tag())?;
        if (BaseBranch { git: &git, worktree: merged, name: &merged.branch }).commit().await.is_ok()
        {
            return Ok(());
        }
        let old_base = Some(format!("refs/heads/{}", merged.branch));
        for other in store.named_sessions()? {
            let depends = other.worktree().is_some_and(|other| {
                other.repository == merged.repository
                    && other.base == old_base
                    && other.branch != merge.into
            });
            if depends {
                store.update_named_session(&other.name, |other| {
                    other
                        .worktree_mut()
                        .into_iter()
                        .for_each(|other| other.base = Some(format!("refs/heads/{}", merge.into)));
                })?;
            }
        }
        Ok(())
    }
}
