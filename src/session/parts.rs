//! Builds the parts of this module when the daemon starts.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Directory, Dispatcher, Lifecycle};
use crate::config::Home;
use crate::delivery::Delivery;
use crate::model::Result;
use crate::runtime::Context;
use crate::watch::Watcher;

/// Everything that works with sessions. An engine's constructor takes this, and keeps only the
/// parts that the engine uses.
pub struct SessionParts {
    pub context: Arc<Context>,
    pub home: Home,
    /// The tmux server of the command that started the daemon.
    pub socket: PathBuf,
    pub watcher: Arc<Watcher>,
    pub delivery: Arc<Delivery>,
    pub directory: Arc<Directory>,
    pub dispatcher: Dispatcher,
    pub lifecycle: Arc<Lifecycle>,
}

impl SessionParts {
    /// Builds the parts, and picks up the sessions and deliveries that the previous daemon left
    /// open.
    pub fn open(context: Arc<Context>, home: Home, socket: PathBuf) -> Result<Self> {
        let (watcher, delivery) = (Watcher::new(context.clone()), Arc::<Delivery>::default());
        let directory = Arc::new(Directory::new(context.clone(), watcher.clone(), socket.clone()));
        let dispatcher = Dispatcher::new(context.clone(), watcher.clone(), delivery.clone());
        let lifecycle = Lifecycle::new(
            context.clone(),
            home.clone(),
            watcher.clone(),
            delivery.clone(),
            directory.clone(),
        );
        lifecycle.recover()?;
        Ok(Self { context, home, socket, watcher, delivery, directory, dispatcher, lifecycle })
    }
}
