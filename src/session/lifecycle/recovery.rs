//! Picks up, when the daemon starts, what the previous daemon left open.

use std::sync::Arc;
use std::time::Duration;

use super::Lifecycle;
use super::spawn::undo::WorktreeCleanup;
use crate::model::{
    ErrorKind, EventKind, EventOutcome, LifecycleState, NamedSession, Result, SessionState,
    StartOptions,
};
use crate::process::{self, Liveness};
use crate::runtime::NameLock;
use crate::store::NewEvent;
use crate::tmux::TmuxError;
use crate::watch::{LiveSession, QueueHold};

/// How long to wait before asking again a tmux server that has timed out.
const TMUX_RETRY: Duration = Duration::from_millis(250);

/// An agent that was resumed, but whose conversation was never verified. Its queue is held.
type UnverifiedResume = (Arc<LiveSession>, QueueHold);

impl Lifecycle {
    /// Watches the sessions that the store has open, continues their deliveries, and finishes or
    /// undoes the spawns and resumes that the previous daemon left half done. Must run before any
    /// request.
    pub fn recover(self: &Arc<Self>) -> Result<()> {
        let unverified = self.watch_stored_sessions()?;
        self.recover_named_sessions(unverified)
    }

    fn watch_stored_sessions(&self) -> Result<Vec<UnverifiedResume>> {
        let mut unverified = Vec::new();
        for row in self.context.store.open_sessions()? {
            self.directory.note_socket(&row.run.pane.socket);
            // The session's profile is missing. Refuse to start rather than drop its pending
            // messages.
            let live = match self.watcher.watch(row.id, row.run) {
                Ok(live) => live,
                Err(error) if row.pending > 0 => {
                    return Err(error.hint(format!(
                        "{} has pending messages that need this profile; restore the profile",
                        row.name
                    )));
                }
                Err(_) => {
                    self.context.store.set_session_state(row.id, SessionState::Exited, None)?;
                    continue;
                }
            };
            if row.state == SessionState::Exited {
                live.mark_exited("the agent had exited before the daemon started");
            } else if row.named_session.is_some_and(|named_session| named_session.resume_unverified)
            {
                unverified.push((Arc::clone(&live), live.hold_queue()));
            }
            self.delivery.wake(&live);
        }
        Ok(unverified)
    }

    fn recover_named_sessions(
        self: &Arc<Self>,
        mut unverified: Vec<UnverifiedResume>,
    ) -> Result<()> {
        for named_session in self.context.store.named_sessions()? {
            let (lifecycle, name_lock) =
                (Arc::clone(self), self.names.try_lock_name(&named_session.name));
            let live = named_session.session.and_then(|id| self.watcher.get(id));
            let live =
                live.is_some_and(|live| process::liveness(live.run.process) != Liveness::Dead);
            let resumed =
                unverified.iter().position(|(live, _)| Some(live.id) == named_session.session);
            if named_session.session.is_none() {
                tokio::spawn(
                    async move { lifecycle.recover_spawn(&named_session, name_lock).await },
                );
            } else if let Some((live, hold)) = resumed.map(|at| unverified.swap_remove(at)) {
                tokio::spawn(async move {
                    let _held = (name_lock, hold);
                    lifecycle.recover_resume(&named_session, &live).await;
                });
            } else if named_session.lifecycle == LifecycleState::Spawning || live {
                self.context.store.update_named_session(&named_session.name, |named_session| {
                    named_session.lifecycle = LifecycleState::Running
                })?;
            }
        }
        Ok(())
    }

    /// Finishes a half-done spawn if its agent is running, and otherwise undoes the spawn.
    async fn recover_spawn(&self, named_session: &NamedSession, _name_lock: Option<NameLock>) {
        let Some(site) = &named_session.site else {
            return;
        };
        let _expected = self.directory.expect_agent(named_session.process_tag());
        let panes = loop {
            match self.context.tmux(&site.socket).panes_with_tag(&named_session.process_tag()).await
            {
                // A timeout does not show whether the agent is running, so ask again.
                Err(TmuxError::Timeout) => tokio::time::sleep(TMUX_RETRY).await,
                panes => break panes.unwrap_or_default(),
            }
        };
        let adopted = async {
            let pane = panes.iter().find(|pane| !pane.dead);
            let pane = pane.ok_or_else(|| {
                ErrorKind::Start.because("the daemon stopped in the middle of the spawn")
            })?;
            self.attach_agent(named_session, site, pane, self.deadline(&StartOptions::default()))
                .await?;
            self.context.store.update_named_session(&named_session.name, |named_session| {
                named_session.lifecycle = LifecycleState::Running
            })
        };
        if let Err(error) = adopted.await {
            self.context.log_named(
                &named_session.name,
                &NewEvent::action(
                    EventKind::Spawn,
                    EventOutcome::Ready,
                    EventOutcome::Failed,
                    &error,
                ),
            );
            // Someone may have worked in the worktree while no daemon was running.
            let error = self.undo(named_session, &WorktreeCleanup::IfClean, error).await;
            error
                .hints
                .iter()
                .for_each(|hint| tracing::warn!("after undoing a half-done spawn: {hint}"));
        }
    }
}
