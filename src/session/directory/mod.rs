//! Finds the agents in tmux panes, and resolves a target to a session.

mod agent_of_process;
mod discover;
mod named;
mod pending;
mod register;
mod resolve;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(super) use discover::mark_exited_if_dead;
pub use resolve::{Purpose, exited_error};

use parking_lot::Mutex;

use self::pending::Pending;
use crate::model::{ErrorKind, Result};
use crate::runtime::Context;
use crate::tmux::{self, PaneListing, TmuxError};
use crate::watch::{CaptureTime, Watcher};

/// Knows which agent is in which pane. Never types into a pane, and never starts or ends a process.
pub struct Directory {
    context: Arc<Context>,
    watcher: Arc<Watcher>,
    pending: Pending,
    /// Held from looking for a pane's session until a new one is stored, so that no pane gets two.
    registration: Mutex<()>,
    /// The sockets of all tmux servers that a request or a stored session has named.
    sockets: Mutex<BTreeSet<PathBuf>>,
}

impl Directory {
    /// `socket` is the default tmux server's socket.
    pub fn new(context: Arc<Context>, watcher: Arc<Watcher>, socket: PathBuf) -> Self {
        Self {
            context,
            watcher,
            pending: Pending::default(),
            registration: Mutex::default(),
            sockets: Mutex::new([socket].into()),
        }
    }

    pub async fn panes(&self, socket: &Path) -> Result<Vec<PaneListing>, TmuxError> {
        self.note_socket(socket);
        self.context.tmux(socket).panes().await
    }

    /// Like `panes`, but a server that has not answered after `timeout` counts as not answering.
    pub async fn panes_within(&self, socket: &Path, timeout: Duration) -> Result<Vec<PaneListing>> {
        Ok(tokio::time::timeout(timeout, self.panes(socket))
            .await
            .unwrap_or(Err(TmuxError::Timeout))?)
    }

    /// Finds the agents on a tmux server, and brings their states up to date.
    pub async fn refresh_server(&self, socket: &Path) -> Result<()> {
        let (watcher, began) = (&self.watcher, CaptureTime::now());
        match self.panes(socket).await {
            Ok(panes) => {
                self.discover(&panes)?;
                watcher.refresh_server(socket, began, &panes).await;
            }
            Err(failure @ TmuxError::Spawn(_)) => return Err(failure.into()),
            Err(failure)
                if matches!(failure, TmuxError::NoServer(_))
                    || !watcher.on_server(socket).is_empty() =>
            {
                watcher.on_tmux_failure(socket, &failure);
            }
            Err(failure) => return Err(failure.into()),
        }
        Ok(())
    }

    /// Like `panes`, but a server that is not running has no panes and is no error.
    pub(in crate::session) async fn panes_if_any(&self, socket: &Path) -> Result<Vec<PaneListing>> {
        match self.panes(socket).await {
            Err(failure @ TmuxError::NoServer(_)) => {
                self.watcher.on_tmux_failure(socket, &failure);
                // A server that still has sessions has only lost its socket. A new server would
                // take the socket's path, and the old one could never be reached again.
                match self.watcher.on_server(socket).first() {
                    Some(live) => Err(ErrorKind::Tmux
                        .because(format!(
                            "the tmux server of {} is running, but has lost its socket",
                            socket.display()
                        ))
                        .hint(format!(
                            "`kill -USR1 {}` makes the server create its socket again",
                            live.run.pane.server_pid
                        ))),
                    None => Ok(Vec::new()),
                }
            }
            Err(failure) if failure.is_exit() => Ok(Vec::new()),
            other => Ok(other?),
        }
    }

    /// Returns the live panes that `name` matches as a tmux target, except those of named sessions.
    pub(in crate::session) fn panes_named<'a>(
        &self,
        panes: &'a [PaneListing],
        name: &str,
    ) -> Result<Vec<&'a PaneListing>> {
        let mut same_name = Vec::new();
        for pane in tmux::matching(panes, name).into_iter().filter(|pane| !pane.dead) {
            let known = self.watcher.in_pane(&pane.address);
            if !known.first().map_or(Ok(false), |live| self.context.store.is_named(live.id))? {
                same_name.push(pane);
            }
        }
        Ok(same_name)
    }

    pub(in crate::session) fn note_socket(&self, socket: &Path) {
        self.sockets.lock().insert(socket.to_owned());
    }
}
