//! Remembers requests that are under way and not yet in the store, so that discovery leaves their
//! panes alone.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use crate::model::{AgentRun, SessionId, TAG_VARIABLE};
use crate::process::Process;

#[derive(Default)]
pub struct Pending {
    /// The tags of agents that have been started, but have no session yet.
    expected: Mutex<HashSet<String>>,
    /// When `--agent` last declared each session's profile, for a message that was not yet stored.
    declared: Mutex<HashMap<SessionId, Timestamp>>,
}

/// While this guard lives, discovery ignores the agent that has this tag, instead of registering it
/// as an agent that a person started.
pub struct ExpectedAgent<'a>(&'a Pending, String);

impl Drop for ExpectedAgent<'_> {
    fn drop(&mut self) {
        self.0.expected.lock().remove(&self.1);
    }
}

impl Pending {
    pub fn expect(&self, tag: String) -> ExpectedAgent<'_> {
        self.expected.lock().insert(tag.clone());
        ExpectedAgent(self, tag)
    }

    pub fn note_declared(&self, id: SessionId) {
        let mut declared = self.declared.lock();
        declared.retain(|_, at| is_recent(*at));
        declared.insert(id, Timestamp::now());
    }

    pub fn recently_declared(&self, id: SessionId) -> Option<Timestamp> {
        let declared = self.declared.lock();
        declared.get(&id).copied().filter(|at| is_recent(*at))
    }

    pub fn is_expected(&self, session: &AgentRun) -> bool {
        let expected = self.expected.lock();
        let tag = || Process::of(session.process)?.variable(TAG_VARIABLE)?.into_string().ok();
        !expected.is_empty() && tag().is_some_and(|tag| expected.contains(&tag))
    }
}

/// A `send` that has stored no message within five seconds has failed.
fn is_recent(declared: Timestamp) -> bool {
    Timestamp::now().duration_since(declared) < SignedDuration::from_secs(5)
}
