//! Tells whether a session's agent has finished, and removes such a session for `merge` and `prune`.

use super::Lifecycle;
use crate::model::text::quoted;
use crate::model::{
    Error, ErrorKind, NamedSession, RemoveOptions, Removed, Result, SessionId, SessionState,
};

impl Lifecycle {
    /// Says why the session's agent is busy. Returns `None` if it has no turn, no queued message
    /// and no job.
    pub async fn busy_reason(&self, id: SessionId) -> Result<Option<String>> {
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
            SessionState::Blocked => Some(format!(
                "is blocked by a dialog; `ackmux explain {}` shows it",
                quoted(&row.name)
            )),
            SessionState::Unknown => Some("is in an unknown state".to_owned()),
            state => Some(format!("is {state}")),
        })
    }

    /// Fails if stopping and removing the session would cut off a turn, a message or a draft.
    pub(super) async fn check_at_rest(&self, id: SessionId) -> Result<()> {
        let busy =
            |what: &str| -> Error { ErrorKind::Refused.because(format!("the agent {what}")) };
        if let Some(reason) = self.busy_reason(id).await? {
            Err(busy(&reason))
        } else if self.context.store.require_session(id)?.pending > 0 {
            Err(busy("has queued messages"))
        } else if self.context.store.has_anything_scheduled(id)? {
            Err(busy("has scheduled messages"))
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
}
