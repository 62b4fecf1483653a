//! Look-ups for which a missing row is an error.

use super::{SessionRow, Store};
use crate::model::{ErrorKind, NamedSession, Result, SessionId};

impl Store {
    pub fn require_session(&self, id: SessionId) -> Result<SessionRow> {
        self.session(id)?.ok_or_else(|| ErrorKind::NotFound.because("there is no such session"))
    }

    pub fn require_named_session(&self, name: &str) -> Result<NamedSession> {
        self.named_session(name)?.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("no session has been spawned or adopted as {name:?}"))
                .hint("`ackmux list` shows the sessions; `ackmux adopt` gives a name to an agent that you started by hand")
        })
    }
}
