//! Sessions: finding them in panes, and the one way for the layers below to reach them.

mod find;
mod resolve;

use std::sync::{Arc, Mutex};

use jiff::Timestamp;

pub use resolve::Purpose;

use crate::delivery::Delivery;
use crate::model::{Message, PaneAddress, Reason, Receipt, Result, SessionId, SessionState};
use crate::process::Process;
use crate::store::Store;
use crate::watch::{Context, Watcher};

pub struct Sessions {
    pub watcher: Arc<Watcher>,
    pub delivery: Delivery,
    /// Held from looking for a pane's session to storing a new one, so that it never gets two.
    entering: Mutex<()>,
}

impl Sessions {
    /// Takes up the sessions and the deliveries that the store has open.
    pub fn resume(context: Arc<Context>) -> Result<Self> {
        let sessions = Self {
            watcher: Watcher::new(context),
            delivery: Delivery::default(),
            entering: Mutex::default(),
        };
        for row in sessions.store().open_sessions()? {
            // Better not to start than to drop what is pending for want of its profile.
            let watched = match sessions.watcher.watch(row.id, row.session) {
                Ok(watched) => watched,
                Err(error) if row.pending > 0 => {
                    return Err(error
                        .hint(format!("{} has messages pending: put its profile back", row.name)));
                }
                Err(_) => {
                    sessions.store().set_session_state(row.id, SessionState::Exited, None)?;
                    continue;
                }
            };
            if row.state == SessionState::Exited {
                watched.retire("it had exited before the daemon started");
            }
            sessions.delivery.wake(&watched);
        }
        Ok(sessions)
    }

    pub fn context(&self) -> &Context {
        &self.watcher.context
    }

    pub fn store(&self) -> &Store {
        &self.context().store
    }

    /// Stores all of the messages or none, and sets their deliveries going.
    pub async fn enqueue(&self, messages: &[Message]) -> Result<Vec<Receipt>> {
        let receipts = self.store().enqueue(messages)?;
        crate::hooks::at("stored").await;
        messages.iter().for_each(|message| self.wake(message.session));
        Ok(receipts)
    }

    /// Tells a session's delivery that the store has something new for it.
    pub fn wake(&self, id: SessionId) {
        match self.watcher.get(id) {
            Some(watched) => self.delivery.wake(&watched),
            None => {
                if let Err(error) =
                    self.store().fail_queued(id, Timestamp::MAX, Reason::AgentExited)
                {
                    tracing::error!(session = id.0, "cannot fail what is queued: {error}");
                }
            }
        }
    }

    /// Shows a line to whoever looks at a pane, if it still exists.
    pub async fn announce(&self, address: &PaneAddress, line: &str) -> Result<()> {
        if !crate::process::exists(address.server_pid) {
            return Ok(());
        }
        let tmux = self.context().tmux(&address.socket);
        let panes = tmux.panes().await?;
        if !panes.iter().any(|pane| pane.address == *address && !pane.dead) {
            return Ok(());
        }
        let captures = tmux.capture(&[address.id]).await?;
        let Some((pane, _)) = captures.first() else {
            return Ok(());
        };
        tmux.flash(pane, line).await?;
        // A line in the middle of some other program's screen would garble it.
        let at_shell = Process::foreground(address.pid).first().is_some_and(Process::is_shell);
        let agent = crate::agent::detect(&self.context().settings().profiles, address);
        if at_shell
            && agent.is_none()
            && !pane.alternate_screen
            && let Err(error) = pane.print(line)
        {
            tracing::warn!("cannot print a notice in {}: {error}", address.id);
        }
        Ok(())
    }
}
