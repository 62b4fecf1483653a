//! Ending a session's processes by signals, and removing its pane.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Sessions;
use super::family::Census;
use crate::model::{Charter, Ending, ErrorKind, EventKind, ProcessId, Result, SessionId};
use crate::process::{self, Liveness, Signal};
use crate::store::Happening;

const GLANCE: Duration = Duration::from_millis(10);
/// A process may start others while it is being ended.
const KILL_ROUNDS: usize = 3;

/// Who is to be ended.
#[derive(Default)]
pub struct Quarry {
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
    pub(super) async fn clear_away(&self, name: &str) -> Result<()> {
        let charter = self.charter(name)?;
        let mut quarry = Quarry {
            name: name.to_owned(),
            session: charter.session,
            mark: Some(charter.mark()),
            ..Quarry::default()
        };
        if let Some(site) = &charter.site {
            // Until it has become the agent, a pane's process has no mark.
            let panes =
                self.context().tmux(&site.socket).marked(&charter.mark()).await.unwrap_or_default();
            quarry.known.extend(
                panes
                    .iter()
                    .filter(|pane| !pane.dead)
                    .filter_map(|pane| process::identify(pane.address.pid)),
            );
        }
        self.terminate(&mut quarry, Some("it is being removed")).await?;
        if let Some(id) = charter.session {
            self.watcher.get(id).into_iter().for_each(|watched| watched.retire("it was ended"));
            self.delivery.wound_up(id).await;
        }
        self.close_panes(&charter).await;
        Ok(())
    }

    /// Ends the processes that have this mark.
    pub async fn end_marked(&self, name: &str, mark: String, why: &str) -> Result<()> {
        let mut quarry = Quarry { name: name.to_owned(), mark: Some(mark), ..Quarry::default() };
        self.terminate(&mut quarry, Some(why)).await.map(drop)
    }

    /// Ends these processes and all that descend from them.
    pub(super) async fn end_processes(
        &self,
        name: &str,
        known: Vec<ProcessId>,
        why: &str,
    ) -> Result<()> {
        self.terminate(&mut Quarry { name: name.to_owned(), known, ..Quarry::default() }, Some(why))
            .await
            .map(drop)
    }

    pub(super) fn gather(&self, quarry: &mut Quarry) {
        let settings = self.context().settings();
        let census = Census::take(&settings);
        quarry.known = census
            .family(&quarry.known, quarry.mark.as_deref(), quarry.conversation.as_deref())
            .iter()
            .map(|row| row.id)
            .collect();
    }

    /// SIGTERM, then SIGKILL, each until all have gone. Returns who got which.
    pub(super) async fn terminate(
        &self,
        quarry: &mut Quarry,
        why: Option<&str>,
    ) -> Result<Vec<(ProcessId, Ending)>> {
        let patience = self.context().settings().config.health.kill_after;
        let mut signalled = Vec::new();
        let mut fallback =
            (Ending::ExitCommand, why.unwrap_or("the agent has left them behind").to_owned());
        let kills = std::iter::repeat_n((Signal::KILL, Ending::Sigkill), KILL_ROUNDS);
        for (signal, ending) in [(Signal::TERM, Ending::Sigterm)].into_iter().chain(kills) {
            self.gather(quarry);
            if quarry.known.is_empty() {
                return Ok(signalled);
            }
            let (meant, why) =
                std::mem::replace(&mut fallback, (ending, format!("they outlived {ending}")));
            let why = format!("{} process(es): {why}", quarry.known.len());
            let happening = Happening::action(EventKind::Stop, meant, ending, why);
            match quarry.session {
                Some(id) => self.log(id, &happening),
                None => self.log_named(&quarry.name, &happening),
            }
            for &process in &quarry.known {
                process::signal(process, signal);
                // One that is stopped would not see it.
                process::signal(process, Signal::CONT);
                signalled.push((process, ending));
            }
            all_gone(&quarry.known, Instant::now() + patience).await;
        }
        self.gather(quarry);
        let pids: Vec<_> = quarry.known.iter().map(|process| process.pid.to_string()).collect();
        match pids.is_empty() {
            true => Ok(signalled),
            false => Err(ErrorKind::Unconfirmed
                .because(format!("these processes have outlived SIGKILL: {}", pids.join(", ")))
                .hint("they may be another user's, or be waiting for a disk")),
        }
    }

    /// Removes the dead panes that we made for a session. One that is left does no harm.
    pub(super) async fn close_panes(&self, charter: &Charter) {
        let Some(site) = &charter.site else {
            return;
        };
        let (tmux, deadline) =
            (self.context().tmux(&site.socket), Instant::now() + Duration::from_secs(1));
        // tmux takes a moment to see that a process has ended.
        while let Ok(panes) = tmux.marked(&charter.mark()).await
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
