//! Records events about work that is already done. A failure to store such an event is only logged,
//! so that the finished work is not reported as failed.

use super::Context;
use crate::model::{HostName, Result, SessionId};
use crate::store::NewEvent;

impl Context {
    /// Stores an event about a session. A failure only goes to the daemon's log.
    pub fn log(&self, session: SessionId, event: &NewEvent) {
        warn_on_failure(self.store.log_session(session, event));
    }

    /// Like [`Self::log`], for a name that may have no session.
    pub fn log_named(&self, name: &str, event: &NewEvent) {
        warn_on_failure(self.store.log_named(Some(name), event));
    }

    /// Like [`Self::log`], for another host, or with `None` for the fleet as a whole.
    pub fn log_host(&self, host: Option<&HostName>, event: &NewEvent) {
        warn_on_failure(match host {
            Some(host) => self.store.log_host(host, event),
            None => self.store.log_named(None, event),
        });
    }
}

fn warn_on_failure(stored: Result<()>) {
    if let Err(error) = stored {
        tracing::warn!("cannot store an event: {error}");
    }
}
