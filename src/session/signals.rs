//! Ending a session's processes by signals, and removing its pane.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Sessions;
use super::process_tree::ProcessTree;
use crate::model::{ErrorKind, EventKind, NamedSession, ProcessId, Result, SessionId, StopMethod};
use crate::process::{self, Liveness, Signal};
use crate::store::NewEvent;

const GLANCE: Duration = Duration::from_millis(10);
/// A process may start others while it is being ended.
const KILL_ROUNDS: usize = 3;

/// Who is to be ended.
#[derive(Default)]
pub struct KillTargets {
    pub name: String,
    pub session: Option<SessionId>,
    /// Processes that have been proven to be the session's.
    pub known: Vec<ProcessId>,
    pub mark: Option<String>,
    /// The agent's own id for the conversation that its pane has been seen to show.
    pub conversation: Option<String>,
}

impl Sessions {
    /// Ends what is left of a named session without asking it, and removes its pane.
    pub(super) async fn force_stop(&self, name: &str) -> Result<()> {
        let named_session = self.named_session(name)?;
        let mut targets = KillTargets {
            name: name.to_owned(),
            session: named_session.session,
            mark: Some(named_session.tag()),
            ..KillTargets::default()
        };
        if let Some(site) = &named_session.site {
            // Until it has become the agent, a pane's process has no mark.
            let panes = self
                .context()
                .tmux(&site.socket)
                .marked(&named_session.tag())
                .await
                .unwrap_or_default();
            targets.known.extend(
                panes
                    .iter()
                    .filter(|pane| !pane.dead)
                    .filter_map(|pane| process::identify(pane.address.pid)),
            );
        }
        self.terminate(&mut targets, Some("it is being removed")).await?;
        if let Some(id) = named_session.session {
            self.watcher.get(id).into_iter().for_each(|live| live.mark_exited("it was ended"));
            self.delivery.drained(id).await;
        }
        self.close_panes(&named_session).await;
        Ok(())
    }

    /// Ends the processes that have this mark.
    pub async fn end_marked(&self, name: &str, mark: String, why: &str) -> Result<()> {
        let mut targets =
            KillTargets { name: name.to_owned(), mark: Some(mark), ..KillTargets::default() };
        self.terminate(&mut targets, Some(why)).await.map(drop)
    }

    /// Ends these processes and all that descend from them.
    pub(super) async fn end_processes(
        &self,
        name: &str,
        known: Vec<ProcessId>,
        why: &str,
    ) -> Result<()> {
        self.terminate(
            &mut KillTargets { name: name.to_owned(), known, ..KillTargets::default() },
            Some(why),
        )
        .await
        .map(drop)
    }

    pub(super) fn gather(&self, targets: &mut KillTargets) {
        let settings = self.context().settings();
        let process_tree = ProcessTree::take(&settings);
        targets.known = process_tree
            .family(&targets.known, targets.mark.as_deref(), targets.conversation.as_deref())
            .iter()
            .map(|row| row.id)
            .collect();
    }

    /// SIGTERM, then SIGKILL, each until all have gone. Returns who got which.
    pub(super) async fn terminate(
        &self,
        targets: &mut KillTargets,
        why: Option<&str>,
    ) -> Result<Vec<(ProcessId, StopMethod)>> {
        let patience = self.context().settings().config.health.kill_after;
        let mut signalled = Vec::new();
        let mut fallback =
            (StopMethod::ExitCommand, why.unwrap_or("the agent has left them behind").to_owned());
        let kills = std::iter::repeat_n((Signal::KILL, StopMethod::Sigkill), KILL_ROUNDS);
        for (signal, ending) in [(Signal::TERM, StopMethod::Sigterm)].into_iter().chain(kills) {
            self.gather(targets);
            if targets.known.is_empty() {
                return Ok(signalled);
            }
            let (meant, why) =
                std::mem::replace(&mut fallback, (ending, format!("they outlived {ending}")));
            let why = format!("{} process(es): {why}", targets.known.len());
            let new_event = NewEvent::action(EventKind::Stop, meant, ending, why);
            match targets.session {
                Some(id) => self.log(id, &new_event),
                None => self.log_named(&targets.name, &new_event),
            }
            for &process in &targets.known {
                process::signal(process, signal);
                // One that is stopped would not see it.
                process::signal(process, Signal::CONT);
                signalled.push((process, ending));
            }
            all_gone(&targets.known, Instant::now() + patience).await;
        }
        self.gather(targets);
        let pids: Vec<_> = targets.known.iter().map(|process| process.pid.to_string()).collect();
        match pids.is_empty() {
            true => Ok(signalled),
            false => Err(ErrorKind::Unconfirmed
                .because(format!("these processes have outlived SIGKILL: {}", pids.join(", ")))
                .hint("they may be another user's, or be waiting for a disk")),
        }
    }

    /// Removes the dead panes that we made for a session. One that is left does no harm.
    pub(super) async fn close_panes(&self, named_session: &NamedSession) {
        let Some(site) = &named_session.site else {
            return;
        };
        let (tmux, deadline) =
            (self.context().tmux(&site.socket), Instant::now() + Duration::from_secs(1));
        // tmux takes a moment to see that a process has ended.
        while let Ok(panes) = tmux.marked(&named_session.tag()).await
            && !panes.is_empty()
            && Instant::now() < deadline
        {
            for pane in panes {
                let _ = tmux.close(&pane.address).await;
            }
        }
    }
}

pub async fn all_gone(processes: &[ProcessId], deadline: Instant) -> bool {
    while processes.iter().any(|&process| process::liveness(process) != Liveness::Dead) {
        if Instant::now() >= deadline {
            return false;
        }
        sleep(GLANCE).await;
    }
    true
}
