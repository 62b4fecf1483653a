//! Ends a session's processes with signals.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{ProcessTree, Processes};
use crate::model::{ErrorKind, EventKind, ProcessId, Result, SessionId, StopMethod};
use crate::process::{self, Liveness, Signal};
use crate::store::NewEvent;

const PROCESS_POLL: Duration = Duration::from_millis(10);
/// SIGKILL is sent in several rounds, because a process may start others while it is being ended.
const KILL_ROUNDS: usize = 3;

/// Selects the processes to end. `name` and `session` only say where the events go.
#[derive(Default)]
pub struct KillTargets {
    pub name: String,
    pub session: Option<SessionId>,
    /// Processes that are proven to belong to the session.
    pub known: Vec<ProcessId>,
    pub tag: Option<String>,
    /// The agent's own id for its conversation. Set only if the pane was seen to show that
    /// conversation.
    pub conversation: Option<String>,
}

impl Processes {
    /// Ends the processes that have this tag, and their descendants.
    pub async fn end_marked(&self, name: &str, tag: String, why: &str) -> Result<()> {
        let mut targets =
            KillTargets { name: name.to_owned(), tag: Some(tag), ..KillTargets::default() };
        self.terminate(&mut targets, Some(why)).await.map(drop)
    }

    /// Ends these processes and their descendants.
    pub(in crate::session) async fn end_processes(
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

    /// Replaces `targets.known` with all running processes that `targets` selects.
    pub(in crate::session) fn collect_targets(&self, targets: &mut KillTargets) {
        let settings = self.context.settings();
        let process_tree = ProcessTree::take(&settings);
        targets.known = process_tree
            .family(&targets.known, targets.tag.as_deref(), targets.conversation.as_deref())
            .iter()
            .map(|row| row.id)
            .collect();
    }

    /// Sends SIGTERM and then SIGKILL, waiting up to `kill_after` after each. Returns every signal
    /// that was sent, with its process.
    pub(in crate::session) async fn terminate(
        &self,
        targets: &mut KillTargets,
        why: Option<&str>,
    ) -> Result<Vec<(ProcessId, StopMethod)>> {
        let timeout = self.context.settings().config.health.kill_after;
        let mut signalled = Vec::new();
        let mut fallback =
            (StopMethod::ExitCommand, why.unwrap_or("left running by the agent").to_owned());
        let kills = std::iter::repeat_n((Signal::KILL, StopMethod::Sigkill), KILL_ROUNDS);
        for (signal, method) in [(Signal::TERM, StopMethod::Sigterm)].into_iter().chain(kills) {
            self.collect_targets(targets);
            if targets.known.is_empty() {
                return Ok(signalled);
            }
            let (intended, why) =
                std::mem::replace(&mut fallback, (method, format!("still running after {method}")));
            let why = format!("{} process(es): {why}", targets.known.len());
            let new_event = NewEvent::action(EventKind::Stop, intended, method, why);
            match targets.session {
                Some(id) => self.context.log(id, &new_event),
                None => self.context.log_named(&targets.name, &new_event),
            }
            for &process in &targets.known {
                process::signal(process, signal);
                // A suspended process handles the signal only once it continues.
                process::signal(process, Signal::CONT);
                signalled.push((process, method));
            }
            wait_for_exit(&targets.known, Instant::now() + timeout).await;
        }
        self.collect_targets(targets);
        let pids: Vec<_> = targets.known.iter().map(|process| process.pid.to_string()).collect();
        match pids.is_empty() {
            true => Ok(signalled),
            false => Err(ErrorKind::Unconfirmed
                .because(format!(
                    "these processes are still running after SIGKILL: {}",
                    pids.join(", ")
                ))
                .hint("the processes may belong to another user, or be waiting for a disk")),
        }
    }
}

/// Waits for the processes to exit. Returns false if any is still alive at the deadline.
pub async fn wait_for_exit(processes: &[ProcessId], deadline: Instant) -> bool {
    while processes.iter().any(|&process| process::liveness(process) != Liveness::Dead) {
        if Instant::now() >= deadline {
            return false;
        }
        sleep(PROCESS_POLL).await;
    }
    true
}
