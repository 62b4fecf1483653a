//! Takes one merge through its states. Each step starts from the stored merge, so that a new daemon
//! can continue where the last one stopped.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::{AFTER_STORE_WRITE, Merges};
use crate::git::Git;
use crate::hooks;
use crate::model::{
    Environment, Error, ErrorKind, EventKind, Merge, MergeControl, MergeFailure, MergeId,
    MergeState, NoticeKind, Result, TAG_VARIABLE,
};
use crate::process;
use crate::runtime::Commits;
use crate::store::{MergeTx, NewEvent};

const AFTER_FAILURE: Duration = Duration::from_secs(2);

pub(super) struct MergeRunner {
    pub merges: Arc<Merges>,
    pub id: MergeId,
}

/// Decides that the merge ends in an error.
pub(super) fn fail(tx: &mut MergeTx, reason: MergeFailure, detail: impl ToString) {
    (tx.merge.reason, tx.merge.detail) = (Some(reason), Some(detail.to_string()));
    tx.control.ending = Some(MergeState::Error);
}

impl MergeRunner {
    pub async fn run(self) {
        loop {
            let error = match self.load() {
                Ok((merge, _)) if merge.state.is_over() => return,
                Ok((merge, control)) => match self.step(&merge, &control).await {
                    Ok(()) => continue,
                    Err(error) => error,
                },
                Err(error) => error,
            };
            // A store error, such as a full disk, may pass, so it does not fail the merge.
            if error.kind == ErrorKind::Store
                || !self.fail_with(MergeFailure::Other, &error).unwrap_or(false)
            {
                tracing::error!(merge = %self.id, "a step of the merge has failed: {error}");
                tokio::time::sleep(AFTER_FAILURE).await;
            }
        }
    }

    async fn step(&self, merge: &Merge, control: &MergeControl) -> Result<()> {
        if merge.state == MergeState::Moving && control.ending.is_none() {
            return self.continue_move(merge, control).await;
        }
        self.remove_temporary_worktree(merge, control).await?;
        match (control.ending, merge.state) {
            (Some(state), _) => self.end(merge, state).await,
            (None, MergeState::CleaningUp) => self.clean_up(merge, control).await,
            (None, MergeState::Fixing) => {
                self.unless_cancelled(self.wait_for_fix(merge, control)).await.map(drop)
            }
            (None, _) => self.attempt(merge, control).await,
        }
    }

    /// Records the end that has been decided, and tells whoever requested the merge.
    async fn end(&self, merge: &Merge, state: MergeState) -> Result<()> {
        if state == MergeState::Cancelled {
            self.cancel_job(merge).await?;
        }
        hooks::at("merge_ending").await;
        self.update(|tx| {
            (tx.merge.state, tx.merge.ended_at) = (state, Some(Timestamp::now()));
            let (kind, notice) = match state {
                MergeState::Merged => (EventKind::MergeCompleted, Some(NoticeKind::MergeCompleted)),
                MergeState::Cancelled => (EventKind::MergeCancelled, None),
                _ => (EventKind::MergeError, Some(NoticeKind::MergeError)),
            };
            if state != MergeState::Error {
                (tx.merge.reason, tx.merge.detail, tx.merge.output) = (None, None, None);
            }
            if state != MergeState::Merged {
                (tx.merge.commit, tx.merge.previous) = (None, None);
            }
            let why = tx.merge.headline();
            tx.log(&match tx.merge.reason {
                Some(reason) => NewEvent::action(kind, MergeState::Merged, reason, why),
                None => NewEvent::action(kind, MergeState::Merged, state, why),
            })?;
            notice.map_or(Ok(()), |notice| tx.raise_notice(notice))
        })?;
        // The file is gone already if an earlier daemon got this far.
        let _ = std::fs::remove_file(self.merges.home.merge_file(&self.id));
        Ok(())
    }

    /// Runs `work` until the merge is cancelled. Returns `None` in that case.
    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let cancelled = self
            .until(|| Ok(self.load()?.1.ending.filter(|state| *state == MergeState::Cancelled)));
        tokio::select! {
            result = work => result.map(Some),
            cancelled = cancelled => cancelled.map(|_| None),
        }
    }

    /// Calls `ask` now and after each write to the store, until it returns a value.
    pub async fn until<T>(&self, ask: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let mut commits = Commits::new(self.merges.store(), AFTER_STORE_WRITE);
        loop {
            if let Some(answer) = ask()? {
                return Ok(answer);
            }
            commits.wait(None).await;
        }
    }

    pub fn load(&self) -> Result<(Merge, MergeControl)> {
        self.merges.store().merge(&self.id)
    }

    pub fn update<T>(&self, edit: impl FnOnce(&mut MergeTx) -> Result<T>) -> Result<T> {
        self.merges.store().update_merge(&self.id, edit)
    }

    /// Changes the merge, unless its end has been decided. Returns whether `edit` has run.
    pub fn update_unless_ending(
        &self,
        edit: impl FnOnce(&mut MergeTx) -> Result<()>,
    ) -> Result<bool> {
        self.update(
            |tx| if tx.control.ending.is_some() { Ok(false) } else { edit(tx).map(|()| true) },
        )
    }

    /// Stores the state, with a sentence that says what the merge is doing or waiting for.
    pub fn report(&self, state: MergeState, detail: impl ToString) -> Result<()> {
        self.update_unless_ending(|tx| {
            (tx.merge.state, tx.merge.detail) = (state, Some(detail.to_string()));
            Ok(())
        })
        .map(drop)
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) -> Result<()> {
        self.update(|tx| {
            warnings.into_iter().for_each(|warning| tx.merge.warn(warning));
            Ok(())
        })
    }

    /// Returns false if the merge cannot fail any more: its end has been decided, or the base has
    /// the work.
    pub fn fail_with(&self, reason: MergeFailure, error: &Error) -> Result<bool> {
        if self.load()?.0.state == MergeState::CleaningUp {
            return Ok(false);
        }
        self.update_unless_ending(|tx| {
            let detail = [&error.message].into_iter().chain(&error.hints).cloned();
            tx.merge.output.clone_from(&error.screen);
            fail(tx, reason, Vec::from_iter(detail).join("; "));
            Ok(())
        })
    }

    /// How the events of a removal name this merge.
    pub fn requester(&self) -> String {
        format!("merge {}", self.id)
    }

    /// The tag of every process that works in the temporary worktree. It differs from the tag of
    /// the agent that requested the merge, so that stopping that agent does not kill the check.
    pub fn process_tag(&self) -> String {
        format!("merge-{}", self.id)
    }

    /// Returns a git runner with the environment of whoever requested the merge.
    pub fn git(&self, tag: &str) -> Result<Git> {
        let mut env: Environment = process::read_private_json(
            &self.merges.home.merge_file(&self.id),
        )
        .map_err(|error| {
            ErrorKind::Config
                .because(format!("cannot read the merge's stored environment: {error}"))
        })?;
        env.set(TAG_VARIABLE, tag);
        env.remove(|name| {
            self.merges.context.settings().config.private_variables().any(|secret| secret == name)
        });
        Ok(Git::new(env))
    }

    /// The folder of the temporary worktree, which is beside the session's worktree.
    pub fn temporary_folder(&self, control: &MergeControl) -> PathBuf {
        control.worktree.path.with_file_name(self.process_tag())
    }
}
