//! Sessions: finding, starting and ending them, and the one way for the layers below to reach them.

mod adopt;
mod agent_of_process;
pub mod auto_resume;
mod conversation;
mod find;
mod launch_command;
mod names;
mod process_tree;
mod remove;
mod resolve;
mod resume;
mod signals;
mod spawn;
mod start;
mod stop;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use process_tree::ChildProcess;
pub use resolve::{Purpose, check, exited};
pub use resume::{ResumeOptions, Resumed};
pub use spawn::Spawned;
pub use stop::StopReason as StopManner;

use self::names::Names;
use crate::config::Home;
use crate::delivery::Delivery;
use crate::model::{ErrorKind, Message, PaneAddress, Receipt, Result, SessionId, SessionState};
use crate::process::Process;
use crate::runtime::Context;
use crate::store::Store;
use crate::store::{NewEvent, SessionRow};
use crate::watch::{LiveSession, QueueHold, Watcher};

pub struct Sessions {
    pub watcher: Arc<Watcher>,
    pub delivery: Delivery,
    /// Held from looking for a pane's session to storing a new one, so that it never gets two.
    entering: Mutex<()>,
    home: Home,
    names: Names,
    /// The resumes that the last daemon was in the middle of.
    unchecked: Mutex<Vec<(Arc<LiveSession>, QueueHold)>>,
    /// The tmux servers that have been asked about.
    sockets: Mutex<BTreeSet<PathBuf>>,
}

impl Sessions {
    /// Takes up the sessions and the deliveries that the store has open.
    pub fn open(context: Arc<Context>, home: Home, socket: PathBuf) -> Result<Self> {
        let sessions = Self {
            watcher: Watcher::new(context),
            delivery: Delivery::default(),
            entering: Mutex::default(),
            home,
            names: Names::default(),
            unchecked: Mutex::default(),
            sockets: Mutex::new([socket].into()),
        };
        for row in sessions.store().open_sessions()? {
            sessions.note_socket(&row.session.pane.socket);
            // Better not to start than to drop what is pending for want of its profile.
            let live = match sessions.watcher.watch(row.id, row.session) {
                Ok(live) => live,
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
                live.mark_exited("it had exited before the daemon started");
            } else if row.named_session.is_some_and(|named_session| named_session.miscarried) {
                let mut unchecked = sessions.unchecked.lock().expect("no panic holds this lock");
                unchecked.push((Arc::clone(&live), live.hold_queue()));
            }
            sessions.delivery.wake(&live);
        }
        Ok(sessions)
    }

    pub fn context(&self) -> &Context {
        &self.watcher.context
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn store(&self) -> &Store {
        &self.context().store
    }

    pub fn row(&self, id: SessionId) -> Result<SessionRow> {
        let row = self.store().session(id)?;
        row.ok_or_else(|| ErrorKind::NotFound.because("there is no such session"))
    }

    /// What has been done stays done, whether or not its event could be stored.
    pub fn log(&self, session: SessionId, new_event: &NewEvent) {
        if let Err(error) = self.store().log_session(session, new_event) {
            tracing::warn!("an event went unrecorded: {error}");
        }
    }

    fn log_named(&self, name: &str, new_event: &NewEvent) {
        if let Err(error) = self.store().log_named(Some(name), new_event) {
            tracing::warn!("an event went unrecorded: {error}");
        }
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
            Some(live) => self.delivery.wake(&live),
            None => {
                if let Err(error) = self.store().fail_queue_after_exit(id) {
                    tracing::error!(session = id.0, "cannot fail what is queued: {error}");
                }
            }
        }
    }

    /// What the pane of a session whose agent has exited still shows.
    pub async fn last_screen(&self, live: &LiveSession) -> Result<Option<String>> {
        let tmux = live.tmux();
        let there = tmux
            .panes()
            .await
            .is_ok_and(|panes| panes.iter().any(|pane| pane.address == live.session.pane));
        Ok(if there { Some(tmux.last_screen(live.session.pane.id).await?) } else { None })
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
        let at_shell = Process::innermost_job(address.pid).first().is_some_and(Process::is_shell);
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
