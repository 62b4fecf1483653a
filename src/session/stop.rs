//! Ending an agent: by its own command if it will take it, and else by signals.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::Sessions;
use super::family::Census;
use super::names::retire_if_dead;
use super::signals::{Quarry, all_gone};
use crate::model::{
    Charter, Choice, Course, Ending, ErrorKind, EventKind, Result, SessionId, SessionState, Stopped,
};
use crate::process::{self, Liveness};
use crate::store::Happening;
use crate::watch::Watched;

const AGAIN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Asked {
        dismiss_dialog: bool,
    },
    /// Nobody has asked, so it ends nothing that does not take its exit command at once.
    Reaping,
    /// If the start that follows fails, the next message tries again.
    Restarting,
}

impl Sessions {
    pub async fn stop(&self, id: SessionId, manner: Manner) -> Result<Stopped> {
        let name = self.row(id)?.name;
        let _turn = self.names.turn(&name).await;
        self.stop_in_turn(id, manner).await
    }

    pub(super) async fn stop_in_turn(&self, id: SessionId, manner: Manner) -> Result<Stopped> {
        let row = self.row(id)?;
        let (name, charter) = (&row.name, row.charter.as_ref());
        let mut quarry = Quarry {
            name: name.clone(),
            session: Some(id),
            mark: charter.map(Charter::mark),
            ..Quarry::default()
        };
        let watched = self.watcher.get(id);
        // An agent that is dead already has not been ended by its exit command.
        let watched = watched.filter(|watched| {
            process::liveness(watched.session.process) != Liveness::Dead || !retire_if_dead(watched)
        });
        if manner == Manner::Reaping && watched.is_none() {
            return Err(ErrorKind::Refused.because("it has exited since"));
        }
        let _hold = watched.as_ref().map(Watched::hold_queue);
        let set_course = |course| match charter {
            Some(_) => {
                self.store().amend_charter(name, |charter| charter.course = course).map(drop)
            }
            None => Ok(()),
        };
        let mut why = None;
        if let Some(watched) = &watched {
            match self.prove(watched, charter).await {
                Ok(()) => quarry.known.push(watched.session.process),
                // Its own processes can still be told by their mark.
                Err(error)
                    if manner != Manner::Reaping
                        && charter.is_some_and(|charter| charter.site.is_some()) =>
                {
                    why = Some(error.message)
                }
                Err(error) => return Err(error),
            }
        }
        if let Some(charter) = charter.filter(|_| watched.is_none()) {
            let last = self.watcher.ended(id, row.session.clone())?;
            if let Some(pane) = last.tmux().marked(&charter.mark()).await.unwrap_or_default().pop()
            {
                let screen = last.tmux().last_screen(pane.address.id).await.unwrap_or_default();
                quarry.conversation = self.shown_conversation(&last, &screen)?;
            }
        }
        // Once it has exited, nothing but the mark would lead to its children.
        self.gather(&mut quarry);
        // Before it exits, or that would be taken for a death.
        set_course(match manner {
            Manner::Asked { .. } => Course::Stopped,
            Manner::Reaping => Course::Reaped,
            Manner::Restarting => Course::Died,
        })?;
        if let Some(watched) = watched.as_ref().filter(|_| why.is_none()) {
            let screen = watched.look().await.screen();
            self.note_conversation(watched).await?;
            quarry.conversation = self.shown_conversation(watched, &screen)?;
            why = self.ask_to_exit(watched, manner).await.err().map(|error| error.message);
        }
        if let Some(why) = why.as_ref().filter(|_| manner == Manner::Reaping) {
            set_course(Course::Running)?;
            return Err(ErrorKind::Refused.because(why));
        }

        let agent = watched.as_ref().map(|watched| watched.session.process);
        let signalled = self.terminate(&mut quarry, why.as_deref()).await?;
        let how = match signalled.iter().rfind(|(process, _)| Some(*process) == agent) {
            Some((_, signal)) => *signal,
            None if watched.is_none() => Ending::AlreadyExited,
            None if why.is_some() => {
                signalled.last().map_or(Ending::AlreadyExited, |(_, signal)| *signal)
            }
            None => Ending::ExitCommand,
        };
        if let Some(watched) = &watched {
            watched.retire("it was stopped");
        }
        if let Some(charter) = charter {
            self.close_panes(charter).await;
        }
        let grounds = why.as_deref().unwrap_or("it is gone, with all that it had started");
        self.log(id, &Happening::action(EventKind::Stop, Ending::ExitCommand, how, grounds));
        let others = signalled
            .iter()
            .filter(|(process, signal)| Some(*process) != agent && *signal == Ending::Sigterm);
        Ok(Stopped { session: name.clone(), how, why, leftovers: others.count() })
    }

    /// Checks the stored record against tmux and the process table.
    async fn prove(&self, watched: &Watched, charter: Option<&Charter>) -> Result<()> {
        let (tmux, session) = (watched.tmux(), &watched.session);
        let panes = match charter {
            Some(charter) => tmux.marked(&charter.mark()).await?,
            None => tmux.panes().await?,
        };
        let settings = self.context().settings();
        let there = panes.iter().any(|pane| pane.address == session.pane);
        let gone = process::liveness(session.process) == Liveness::Dead;
        if gone || (there && Census::take(&settings).descends(session.process, session.pane.pid)) {
            return Ok(());
        }
        Err(ErrorKind::Refused
            .because(format!(
                "process {} in {} cannot be proven to be this session's, so it was left alone",
                session.process.pid, session.pane.id
            ))
            .hint("end it in its pane"))
    }

    /// Returns once the agent has exited. The error says why it has not.
    async fn ask_to_exit(&self, watched: &Arc<Watched>, manner: Manner) -> Result<()> {
        let profile = watched.profile();
        let gone = || process::liveness(watched.session.process) == Liveness::Dead;
        let Some(command) = profile.launch.exit.as_ref().filter(|_| !gone()) else {
            return if gone() {
                Ok(())
            } else {
                Err(ErrorKind::Refused
                    .because(format!("the {} profile has no exit command", profile.name)))
            };
        };
        let patience = self.context().settings().config.health.term_after;
        let mut deadline = Instant::now() + patience;
        let mut dismiss = manner == Manner::Asked { dismiss_dialog: true };
        // Its turn would go on without it, in the server that all its panes share.
        let mut interrupt = profile.launch.shared.is_some();
        let mut refusal = ErrorKind::Refused.because("its pane is busy with other keys");
        while !gone() {
            if dismiss && watched.look().await.dialog.is_some() {
                dismiss = false;
                // Whether or not that works, the next step finds out.
                let _ = self
                    .delivery
                    .answer(watched, Choice { dismiss: true, ..Choice::default() })
                    .await;
            }
            match timeout_at(deadline + AGAIN, self.delivery.quit(watched, command)).await {
                Ok(Ok(())) => break,
                Ok(Err(error)) => refusal = error,
                Err(_) => {}
            }
            if manner == Manner::Reaping {
                return Err(refusal);
            } else if Instant::now() < deadline {
                sleep(AGAIN).await;
            } else if std::mem::take(&mut interrupt)
                && watched.sight().state == SessionState::Working
            {
                let _ = self.delivery.interrupt(watched).await;
                deadline = Instant::now() + profile.timing.see;
            } else {
                return Err(refusal);
            }
        }
        match all_gone(
            &[watched.session.process],
            deadline.max(Instant::now() + profile.timing.see),
        )
        .await
        {
            true => Ok(()),
            false => {
                Err(ErrorKind::Unconfirmed.because(format!("it did not exit after {command}")))
            }
        }
    }
}
