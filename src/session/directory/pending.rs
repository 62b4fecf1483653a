//! Remembers requests that are under way and not yet in the store, so that discovery leaves their
//! panes alone.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};

use crate::model::{AgentRun, MARK_VARIABLE, SessionId};
use crate::process::Process;

#[derive(Default)]
pub struct Pending {
    /// The marks of agents that have been started, and have no session yet.
    expected: Mutex<HashSet<String>>,
    /// When `--agent` last named the profile of a session, for a message that was yet to be stored.
    declared: Mutex<HashMap<SessionId, Timestamp>>,
}

/// While one is held, an agent with that mark is not taken for one that a person has started.
pub struct Expectation<'a>(&'a Pending, String);

impl Drop for Expectation<'_> {
    fn drop(&mut self) {
        self.0.expected.lock().expect("no panic holds this lock").remove(&self.1);
    }
}

impl Pending {
    pub fn expect(&self, mark: String) -> Expectation<'_> {
        self.expected.lock().expect("no panic holds this lock").insert(mark.clone());
        Expectation(self, mark)
    }

    pub fn note_declared(&self, id: SessionId) {
        let mut declared = self.declared.lock().expect("no panic holds this lock");
        declared.retain(|_, at| is_recent(*at));
        declared.insert(id, Timestamp::now());
    }

    pub fn declared_lately(&self, id: SessionId) -> Option<Timestamp> {
        let declared = self.declared.lock().expect("no panic holds this lock");
        declared.get(&id).copied().filter(|at| is_recent(*at))
    }

    pub fn is_expected(&self, session: &AgentRun) -> bool {
        let expected = self.expected.lock().expect("no panic holds this lock");
        let mark = || Process::of(session.process)?.variable(MARK_VARIABLE)?.into_string().ok();
        !expected.is_empty() && mark().is_some_and(|mark| expected.contains(&mark))
    }
}

/// A `send` that has stored no message after this long has failed.
fn is_recent(declared: Timestamp) -> bool {
    Timestamp::now().duration_since(declared) < SignedDuration::from_secs(5)
}
