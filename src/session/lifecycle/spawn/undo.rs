//! Undoes a spawn that failed or is no longer needed.

use crate::git::Git;
use crate::model::{
    Environment, Error, ErrorKind, EventKind, EventOutcome, NamedSession, RequestId, Result,
    SessionId,
};
use crate::session::conversation;
use crate::session::lifecycle::{Lifecycle, requested_by};
use crate::store::NewEvent;

/// When a failed spawn may remove the worktree that it created.
pub enum WorktreeCleanup {
    /// Always, because no agent has run in the worktree.
    All,
    /// Only if the worktree still has this fingerprint, which was taken after its setup command.
    Unchanged(String),
    IfClean,
}

impl Lifecycle {
    /// Undoes the spawn that had this token, unless someone has used the session. Returns notes on
    /// what was kept.
    pub async fn roll_back(
        &self,
        name: &str,
        token: &RequestId,
        requester: &str,
    ) -> Result<Vec<String>> {
        let _name_lock = self.names.lock_name(name).await;
        let Some(named_session) = self
            .context
            .store
            .named_session(name)?
            .filter(|named_session| named_session.token == *token)
        else {
            return Ok(Vec::new());
        };
        if let Some(id) = named_session.session
            && self.is_in_use(id).await?
        {
            return Ok(vec![
                "the job's session is kept, because it has been used for other work".to_owned(),
            ]);
        }
        let why = "the session was spawned for a job that never started";
        self.context.log_named(
            name,
            &NewEvent::action(
                EventKind::Remove,
                EventOutcome::Removed,
                EventOutcome::Removed,
                requested_by(why, requester),
            ),
        );
        Ok(self
            .undo(&named_session, &WorktreeCleanup::IfClean, ErrorKind::Start.because(why))
            .await
            .hints)
    }

    async fn is_in_use(&self, id: SessionId) -> Result<bool> {
        let mut by_hand = false;
        if let Some(live) = self.watcher.get(id) {
            let drafted = live.refresh().await.parsed.has_text_in_box();
            by_hand = drafted
                || conversation::update_conversation(&self.context.store, &live).await?.is_some();
        }
        Ok(by_hand
            || self.context.store.require_session(id)?.pending > 0
            || self.context.store.has_anything_scheduled(id)?
            || self.context.store.has_delivered_since(id, jiff::Timestamp::UNIX_EPOCH)?)
    }

    /// Undoes a spawn as far as possible without losing work. Returns `error` with a hint for
    /// everything that was kept.
    pub(in crate::session::lifecycle) async fn undo(
        &self,
        named_session: &NamedSession,
        cleanup: &WorktreeCleanup,
        error: Error,
    ) -> Error {
        let site = named_session.site.as_ref().expect("a spawn has a site");
        let mut error = self.abort_start(named_session, site, error).await;
        if let Some(worktree) = named_session.worktree().filter(|worktree| worktree.new_path) {
            let git = self.git(named_session);
            let untouched = match cleanup {
                _ if !matches!(self.other_session_in(named_session, worktree).await, Ok(None)) => {
                    false
                }
                WorktreeCleanup::All => true,
                WorktreeCleanup::Unchanged(before) => {
                    git.fingerprint(worktree).await.is_ok_and(|now| now == *before)
                }
                WorktreeCleanup::IfClean => {
                    git.work_in(worktree).await.is_ok_and(|work| work.is_empty())
                }
            };
            let path = worktree.path.display();
            if !untouched {
                error = error.hint(format!(
                    "the worktree is kept, because it has changed or is in use: {path}"
                ));
            } else {
                if let Err(failure) = self.tear_down(named_session, worktree).await {
                    error = error.hint(failure.message);
                }
                match git.remove(worktree).await {
                    Ok(Some(branch)) if worktree.new_branch && !branch.deleted => {
                        error = error.hint(branch.to_string());
                    }
                    Ok(_) => {}
                    Err(failure) => {
                        error = error
                            .hint(format!("the worktree {path} could not be removed: {failure}"));
                    }
                }
            }
        }
        self.remove_launch_command(named_session);
        let forget = || {
            self.context.store.remove_named_session(named_session, true)?;
            // The spawn's error already reports the failure, so dismiss the notices about its first
            // prompt.
            let notices = self.context.store.unseen_notices()?.into_iter();
            let own = notices
                .filter(|notice| notice.session_id == named_session.session)
                .filter_map(|notice| notice.message);
            let first = own.filter(|id| *id == named_session.token.message_id());
            self.context.store.dismiss_notices(&first.collect::<Vec<_>>())
        };
        match forget() {
            Ok(()) => error,
            Err(failure) => error.hint(format!("the session's name could not be freed: {failure}")),
        }
    }

    /// Returns a git runner with the session's stored environment, or else with the daemon's.
    pub fn git(&self, named_session: &NamedSession) -> Git {
        Git::new(
            self.read_launch_command(named_session)
                .map_or_else(|_| Environment::current(), |launch| launch.env),
        )
    }
}
