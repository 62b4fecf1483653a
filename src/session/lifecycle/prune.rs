//! Finds and removes the sessions whose worktree is no longer needed.

use super::Lifecycle;
use crate::model::{LifecycleState, NamedSession, Prunable, Result, SessionId};

impl Lifecycle {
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
