//! The state that every task of the daemon shares.

use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

use super::Settings;
use crate::store::Store;
use crate::tmux::Tmux;

/// The store, the current settings, and the signal that a screen has changed.
pub struct Context {
    pub store: Store,
    settings: watch::Sender<Arc<Settings>>,
    screen_changes: watch::Sender<()>,
}

impl Context {
    pub fn new(store: Store, settings: Settings) -> Self {
        Self {
            store,
            settings: watch::Sender::new(Arc::new(settings)),
            screen_changes: watch::Sender::new(()),
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }

    pub fn settings_changes(&self) -> watch::Receiver<Arc<Settings>> {
        self.settings.subscribe()
    }

    /// Wakes when any session's screen or state has changed.
    pub fn screen_changes(&self) -> watch::Receiver<()> {
        self.screen_changes.subscribe()
    }

    pub fn note_screen_change(&self) {
        self.screen_changes.send_replace(());
    }

    pub fn replace_settings(&self, settings: Settings) {
        self.settings.send_replace(Arc::new(settings));
    }

    pub fn tmux(&self, socket: &Path) -> Tmux {
        Tmux::new(&self.settings().config.tmux, socket)
    }
}
