//! Finds and removes the sessions whose worktree is no longer needed.

use super::Lifecycle;
use crate::model::{
    Error, ErrorKind, LifecycleState, NamedSession, Prunable, RemoveOptions, Removed, Result,
    SessionId, SessionState,
};

impl Lifecycle {
    /// Says what the session's agent is doing, unless it is idle or has exited, and nothing is on
    /// its way to it.
    pub async fn activity(&self, id: SessionId) -> Result<Option<String>> {
        if let Some(live) = self.watcher.get(id) {
            live.refresh().await;
        }
        let (store, row) = (&self.context.store, self.context.store.require_session(id)?);
        let has_job = store.jobs(0)?.iter().any(|(job, _)| job.session_id == Some(id));
        let will_resume = row.named_session.as_ref().is_some_and(NamedSession::resumes_by_itself);
        Ok(match row.state {
            SessionState::Exited if !will_resume => None,
            SessionState::Idle | SessionState::Exited if row.pending > 0 => {
                Some("has queued messages".to_owned())
            }
            SessionState::Idle | SessionState::Exited if has_job => {
                Some("has an open job".to_owned())
            }
            SessionState::Idle if row.running => Some("is working".to_owned()),
            SessionState::Idle | SessionState::Exited => None,
            SessionState::Unknown => Some("is in an unknown state".to_owned()),
            state => Some(format!("is {state}")),
        })
    }

    /// Fails if stopping and removing the session would cut off a turn, a message or a draft.
    async fn check_at_rest(&self, id: SessionId) -> Result<()> {
        let busy =
            |what: &str| -> Error { ErrorKind::Refused.because(format!("the agent {what}")) };
        if let Some(activity) = self.activity(id).await? {
            Err(busy(&activity))
        } else if self.context.store.require_session(id)?.pending > 0 {
            Err(busy("has queued messages"))
        } else if self.watcher.get(id).is_some_and(|live| live.latest().parsed.has_text_in_box()) {
            Err(busy("has text in its input box"))
        } else {
            Ok(())
        }
    }

    /// Stops the agent and removes its session, unless that would interrupt it or lose work.
    pub async fn remove_finished(&self, id: SessionId, requester: &str) -> Result<Removed> {
        let (name, _name_lock) = self.lock_session(id).await?;
        let named_session = self.context.store.require_named_session(&name)?;
        if named_session.session != Some(id) {
            return Err(ErrorKind::NotFound.because(format!("{name} has been removed")));
        }
        if self.context.store.has_open_issue(&named_session.token)? {
            return Err(ErrorKind::Refused
                .because("its issue is open, and closing that issue removes the session"));
        }
        if let Some(worktree) = named_session.worktree() {
            self.check_safe_to_remove(&named_session, worktree).await?;
        }
        self.check_at_rest(id).await?;
        self.stop_locked(id, super::StopReason::Asked { dismiss_dialog: false }, requester).await?;
        self.remove_locked(&name, RemoveOptions::default(), requester).await
    }

    /// Lists the sessions whose work is merged or empty, among `names` if that list is not empty.
    /// With `remove`, also removes them.
    pub async fn prune(
        &self,
        names: &[String],
        remove: bool,
        requester: &str,
    ) -> Result<Vec<Prunable>> {
        let mut found = Vec::new();
        for named_session in self.context.store.named_sessions()? {
            if (names.is_empty() || names.contains(&named_session.name))
                && let Some(id) = named_session.session
                && let Some(mut prunable) = self.prunable(&named_session, id).await?
            {
                if remove {
                    let removed = self.remove_finished(id, requester).await;
                    (prunable.error, prunable.removed) = (removed.clone().err(), removed.ok());
                }
                found.push(prunable);
            }
        }
        Ok(found)
    }

    async fn prunable(
        &self,
        named_session: &NamedSession,
        id: SessionId,
    ) -> Result<Option<Prunable>> {
        let (store, name) = (&self.context.store, &named_session.name);
        let Some(worktree) = named_session.worktree() else {
            return Ok(None);
        };
        // An issue's ticket removes its own session when it is closed.
        let is_needed = named_session.protected
            || named_session.lifecycle == LifecycleState::Spawning
            || store.has_open_issue(&named_session.token)?
            || store.open_merge_of(id)?.is_some()
            || self.check_at_rest(id).await.is_err();
        if is_needed {
            return Ok(None);
        }
        // A worktree that git cannot read may hold work.
        let Ok(Some(reason)) = self.git(named_session).prune_reason(worktree).await else {
            return Ok(None);
        };
        Ok(Some(Prunable {
            session: name.clone(),
            state: store.require_session(id)?.state,
            branch: worktree.branch.clone(),
            worktree: worktree.path.clone(),
            reason,
            removed: None,
            error: None,
        }))
    }
}
