//! Stops an agent with its own exit command if possible, and otherwise with signals.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::{Lifecycle, requested_by};
use crate::model::{
    DialogAnswer, ErrorKind, EventKind, LifecycleState, NamedSession, Result, SessionId,
    SessionState, StopMethod, Stopped,
};
use crate::process::{self, Liveness};
use crate::session::conversation;
use crate::session::directory::mark_exited_if_dead;
use crate::session::processes::{KillTargets, ProcessTree, wait_for_exit};
use crate::store::NewEvent;
use crate::watch::LiveSession;

const RETRY_AFTER: Duration = Duration::from_millis(100);

/// Why an agent is being stopped. [`StopMethod`] reports how the agent then ended.
#[derive(Clone, Copy, PartialEq)]
pub enum StopReason {
    Asked {
        dismiss_dialog: bool,
    },
    /// The session has been idle for `reap_after`. Nobody asked for the stop, so an agent that does
    /// not take its exit command at once keeps running.
    Reaping,
    /// The agent is about to be resumed. If that resume fails, the next message tries again.
    Restarting,
}

impl Lifecycle {
    pub async fn stop(
        &self,
        id: SessionId,
        reason: StopReason,
        requester: &str,
    ) -> Result<Stopped> {
        let _name_lock = self.lock_session(id).await?;
        self.stop_locked(id, reason, requester).await
    }

    /// The caller must hold the name lock.
    pub(super) async fn stop_locked(
        &self,
        id: SessionId,
        reason: StopReason,
        requester: &str,
    ) -> Result<Stopped> {
        let row = self.context.store.require_session(id)?;
        let (name, named_session) = (&row.name, row.named_session.as_ref());
        let mut targets = KillTargets {
            name: name.clone(),
            session: Some(id),
            tag: named_session.map(NamedSession::process_tag),
            ..KillTargets::default()
        };
        let live = self.watcher.get(id);
        // Notice an agent that is already dead, so that the result does not credit the exit
        // command.
        let live = live.filter(|live| {
            process::liveness(live.run.process) != Liveness::Dead || !mark_exited_if_dead(live)
        });
        if reason == StopReason::Reaping && live.is_none() {
            return Err(ErrorKind::Refused.because("the agent has exited in the meantime"));
        }
        let _hold = live.as_ref().map(LiveSession::hold_queue);
        let set_state = |state| match named_session {
            Some(_) => self
                .context
                .store
                .update_named_session(name, |named_session| named_session.lifecycle = state)
                .map(drop),
            None => Ok(()),
        };
        let mut why = None;
        if let Some(live) = &live {
            match self.verify_process(live, named_session).await {
                Ok(()) => targets.known.push(live.run.process),
                // Type nothing into an unverified pane. A spawned session's processes can still be
                // found by their tag.
                Err(error)
                    if reason != StopReason::Reaping
                        && named_session
                            .is_some_and(|named_session| named_session.site.is_some()) =>
                {
                    why = Some(error.message)
                }
                Err(error) => return Err(error),
            }
        }
        if let Some(named_session) = named_session.filter(|_| live.is_none()) {
            let last = self.watcher.exited_session(id, row.run.clone())?;
            if let Some(pane) = last
                .tmux()
                .panes_with_tag(&named_session.process_tag())
                .await
                .unwrap_or_default()
                .pop()
            {
                let screen = last.tmux().last_screen(pane.address.id).await.unwrap_or_default();
                targets.conversation =
                    conversation::shown_conversation(&self.context.store, &last, &screen)?;
            }
        }
        // Collect the agent's children now. After the agent has exited, only those that still have
        // the tag could be found.
        self.processes.collect_targets(&mut targets);
        // Store the new state first, or the exit would be taken for a crash.
        set_state(match reason {
            StopReason::Asked { .. } => LifecycleState::Stopped,
            StopReason::Reaping => LifecycleState::Reaped,
            StopReason::Restarting => LifecycleState::Died,
        })?;
        if let Some(live) = live.as_ref().filter(|_| why.is_none()) {
            let screen = live.refresh().await.screen();
            conversation::update_conversation(&self.context.store, live).await?;
            targets.conversation =
                conversation::shown_conversation(&self.context.store, live, &screen)?;
            why = self.ask_to_exit(live, reason).await.err().map(|error| error.message);
        }
        if let Some(why) = why.as_ref().filter(|_| reason == StopReason::Reaping) {
            set_state(LifecycleState::Running)?;
            return Err(ErrorKind::Refused.because(why));
        }

        let agent = live.as_ref().map(|live| live.run.process);
        let signalled = self.processes.terminate(&mut targets, why.as_deref()).await?;
        let how = match signalled.iter().rfind(|(process, _)| Some(*process) == agent) {
            Some((_, signal)) => *signal,
            None if live.is_none() => StopMethod::AlreadyExited,
            None if why.is_some() => {
                signalled.last().map_or(StopMethod::AlreadyExited, |(_, signal)| *signal)
            }
            None => StopMethod::ExitCommand,
        };
        if let Some(live) = &live {
            live.mark_exited("the agent was stopped");
        }
        if let Some(named_session) = named_session {
            if let Some(site) = &named_session.site {
                // Without a new place, a resume uses the last known one.
                let _ = self.remember_place(named_session, site).await;
            }
            self.close_panes(named_session).await;
        }
        let grounds = why.as_deref().unwrap_or("the agent and all its processes have exited");
        self.context.log(
            id,
            &NewEvent::action(
                EventKind::Stop,
                StopMethod::ExitCommand,
                how,
                requested_by(grounds, requester),
            ),
        );
        let others = signalled
            .iter()
            .filter(|(process, signal)| Some(*process) != agent && *signal == StopMethod::Sigterm);
        Ok(Stopped { session: name.clone(), how, why, leftovers: others.count() })
    }

    /// Checks against tmux and the process table that the stored process still is this session's
    /// agent.
    async fn verify_process(
        &self,
        live: &LiveSession,
        named_session: Option<&NamedSession>,
    ) -> Result<()> {
        let (tmux, session) = (live.tmux(), &live.run);
        let panes = match named_session {
            Some(named_session) => tmux.panes_with_tag(&named_session.process_tag()).await?,
            None => tmux.panes().await?,
        };
        let settings = self.context.settings();
        let there = panes.iter().any(|pane| pane.address == session.pane);
        let gone = process::liveness(session.process) == Liveness::Dead;
        if gone
            || (there && ProcessTree::take(&settings).descends(session.process, session.pane.pid))
        {
            return Ok(());
        }
        Err(ErrorKind::Refused
            .because(format!(
                "process {} in {} cannot be proven to be this session's, so it was left alone",
                session.process.pid, session.pane.id
            ))
            .hint("exit the agent yourself, in its pane"))
    }

    /// Sends the exit command, and waits for the agent to exit. The error says why the agent has
    /// not exited.
    async fn ask_to_exit(&self, live: &Arc<LiveSession>, reason: StopReason) -> Result<()> {
        let profile = live.profile();
        let gone = || process::liveness(live.run.process) == Liveness::Dead;
        let Some(command) = profile.launch.exit.as_ref().filter(|_| !gone()) else {
            return if gone() {
                Ok(())
            } else {
                Err(ErrorKind::Refused
                    .because(format!("the {} profile has no exit command", profile.name)))
            };
        };
        let timeout = self.context.settings().config.health.term_after;
        let mut deadline = Instant::now() + timeout;
        let mut dismiss = reason == StopReason::Asked { dismiss_dialog: true };
        // An agent with a shared server must be interrupted before it is killed, or its turn would
        // continue in that server.
        let mut interrupt = profile.launch.shared.is_some();
        let mut refusal =
            ErrorKind::Refused.because("the pane is busy with other input from ackmux");
        while !gone() {
            if dismiss && live.refresh().await.dialog.is_some() {
                dismiss = false;
                // Ignore the result: if the dialog stays open, the exit command is refused next.
                let _ = self
                    .delivery
                    .answer(live, DialogAnswer { dismiss: true, ..DialogAnswer::default() })
                    .await;
            }
            match timeout_at(deadline + RETRY_AFTER, self.delivery.quit(live, command)).await {
                Ok(Ok(())) => break,
                Ok(Err(error)) => refusal = error,
                Err(_) => {}
            }
            if reason == StopReason::Reaping {
                return Err(refusal);
            } else if Instant::now() < deadline {
                sleep(RETRY_AFTER).await;
            } else if std::mem::take(&mut interrupt) && live.latest().state == SessionState::Working
            {
                let _ = self.delivery.interrupt(live).await;
                deadline = Instant::now() + profile.timing.see;
            } else {
                return Err(refusal);
            }
        }
        match wait_for_exit(&[live.run.process], deadline.max(Instant::now() + profile.timing.see))
            .await
        {
            true => Ok(()),
            false => {
                Err(ErrorKind::Unconfirmed
                    .because(format!("the agent did not exit after {command}")))
            }
        }
    }
}
