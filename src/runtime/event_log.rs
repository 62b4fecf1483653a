//! Records events for work that is already done, and so must not fail with its event.

use super::Context;
use crate::model::SessionId;
use crate::store::NewEvent;

impl Context {
    /// Stores an event of a session. A failure only goes to the daemon's log.
    pub fn log(&self, session: SessionId, event: &NewEvent) {
        if let Err(error) = self.store.log_session(session, event) {
            tracing::warn!("an event went unrecorded: {error}");
        }
    }

    /// Like [`Self::log`], for a name that may have no session.
    pub fn log_named(&self, name: &str, event: &NewEvent) {
        if let Err(error) = self.store.log_named(Some(name), event) {
            tracing::warn!("an event went unrecorded: {error}");
        }
    }
}
