//! Sessions: finding, starting and ending them, and the one way for the layers below to reach them.

mod adopt;
mod behind;
mod conversation;
mod family;
mod find;
pub mod keeper;
mod names;
mod recipe;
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

pub use family::Job;
pub use resolve::{Purpose, check, exited};
pub use resume::{Resumed, Resumption};
pub use spawn::Spawned;
pub use stop::Manner as StopManner;

use self::names::Names;
use crate::config::Home;
use crate::delivery::Delivery;
use crate::model::{ErrorKind, Message, PaneAddress, Receipt, Result, SessionId, SessionState};
use crate::process::Process;
use crate::runtime::Context;
use crate::store::Store;
use crate::store::{Happening, SessionRow};
use crate::watch::{Hold, Watched, Watcher};

pub struct Sessions {
    pub watcher: Arc<Watcher>,
    pub delivery: Delivery,
    /// Held from looking for a pane's session to storing a new one, so that it never gets two.
    entering: Mutex<()>,
    home: Home,
    names: Names,
    /// The resumes that the last daemon was in the middle of.
    unchecked: Mutex<Vec<(Arc<Watched>, Hold)>>,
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
            } else if row.charter.is_some_and(|charter| charter.miscarried) {
                let mut unchecked = sessions.unchecked.lock().expect("no panic holds this lock");
                unchecked.push((Arc::clone(&watched), watched.hold_queue()));
            }
            sessions.delivery.wake(&watched);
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
    pub fn log(&self, session: SessionId, happening: &Happening) {
        if let Err(error) = self.store().log_session(session, happening) {
            tracing::warn!("an event went unrecorded: {error}");
        }
    }

    fn log_named(&self, name: &str, happening: &Happening) {
        if let Err(error) = self.store().log_named(Some(name), happening) {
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
            Some(watched) => self.delivery.wake(&watched),
            None => {
                if let Err(error) = self.store().abandon(id) {
                    tracing::error!(session = id.0, "cannot fail what is queued: {error}");
                }
            }
        }
    }

    /// What the pane of a session whose agent has exited still shows.
    pub async fn last_screen(&self, watched: &Watched) -> Result<Option<String>> {
        let tmux = watched.tmux();
        let there = tmux
            .panes()
            .await
            .is_ok_and(|panes| panes.iter().any(|pane| pane.address == watched.session.pane));
        Ok(if there { Some(tmux.last_screen(watched.session.pane.id).await?) } else { None })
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
