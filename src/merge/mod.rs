//! Merges: bringing a session's work into its base, and sending each problem back to the agent.
//!
//! `runner.rs` takes a merge through its states. One try is in `attempt.rs`, what goes back to the
//! agent is in `problem.rs` and `fixing.rs`, and the steps after the check are in `finish.rs`.

mod attempt;
mod finish;
mod fixing;
mod problem;
mod requests;
mod runner;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use self::requests::MergeRequest;
use self::runner::MergeRunner;
use crate::config::Home;
use crate::job::Jobs;
use crate::model::{MergeId, Result};
use crate::runtime::{Context, NameLocks};
use crate::session::{Lifecycle, Processes, Projects, SessionParts};
use crate::store::Store;

/// The pause after a write to the store. One delivery writes many times in quick succession.
const AFTER_STORE_WRITE: Duration = Duration::from_millis(50);

/// Accepts merges, and runs each open merge in its own task.
pub struct Merges {
    context: Arc<Context>,
    home: Home,
    lifecycle: Arc<Lifecycle>,
    jobs: Arc<Jobs>,
    processes: Processes,
    projects: Projects,
    /// One lock for each branch that is merged into. Merges get it in the order in which they ask.
    queues: NameLocks,
    runners: parking_lot::Mutex<HashMap<MergeId, tokio::task::JoinHandle<()>>>,
}

impl Merges {
    pub fn new(parts: &SessionParts, jobs: Arc<Jobs>) -> Arc<Self> {
        Arc::new(Self {
            context: parts.context.clone(),
            home: parts.home.clone(),
            lifecycle: parts.lifecycle.clone(),
            jobs,
            processes: Processes::new(parts.context.clone()),
            projects: Projects::new(parts.context.clone()),
            queues: NameLocks::default(),
            runners: parking_lot::Mutex::default(),
        })
    }

    fn store(&self) -> &Store {
        &self.context.store
    }

    /// Starts a task for each open merge that has none. A new daemon calls this to continue the
    /// merges of the previous one.
    pub fn start_runners(self: &Arc<Self>) -> Result<()> {
        let mut runners = self.runners.lock();
        runners.retain(|_, runner| !runner.is_finished());
        for (merge, _) in self.store().open_merges()? {
            let runner = MergeRunner { merges: Arc::clone(self), id: merge.id.clone() };
            runners.entry(merge.id).or_insert_with(|| tokio::spawn(runner.run()));
        }
        Ok(())
    }
}
