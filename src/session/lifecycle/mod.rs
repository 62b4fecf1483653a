//! Spawns, adopts, renames, resumes, stops and removes sessions.

mod adopt;
pub mod auto_resume;
mod finished;
mod force_stop;
mod launch_command;
mod names;
mod placement;
mod prune;
mod recovery;
mod remove;
mod rename;
mod resume;
mod spawn;
mod start;
mod stop;
mod team;
mod verify;

use std::fmt::Display;
use std::sync::Arc;

pub use resume::{ResumeOptions, Resumed};
pub use spawn::Spawned;
pub use stop::StopReason;
pub use team::TeamCaller;

use super::{Directory, Dispatcher, Processes, Projects};
use crate::config::Home;
use crate::delivery::Delivery;
use crate::runtime::{Context, NameLocks};
use crate::watch::Watcher;

/// Starts and ends agents. Operations on the same session name run one at a time.
///
/// A named session's *tag* ([`NamedSession::process_tag`](crate::model::NamedSession::process_tag)) is set on its
/// pane and in its agent's environment. Pids repeat after a reboot, so the tag decides which panes
/// and processes may be ended.
///
/// A `requester` argument says who asked, in words for the event log, such as "the command line" or
/// "the host mini". It has no effect on what is allowed.
pub struct Lifecycle {
    context: Arc<Context>,
    home: Home,
    watcher: Arc<Watcher>,
    delivery: Arc<Delivery>,
    directory: Arc<Directory>,
    dispatcher: Dispatcher,
    processes: Processes,
    projects: Projects,
    /// One lock for each name, held for the whole of a spawn, adoption, renaming, resume, stop or
    /// removal.
    names: NameLocks,
    /// One lock for each project, held for the whole of an `up` or a `down`.
    teams: NameLocks,
}

impl Lifecycle {
    /// The caller must run [`Self::recover`] before it serves any request.
    pub fn new(
        context: Arc<Context>,
        home: Home,
        watcher: Arc<Watcher>,
        delivery: Arc<Delivery>,
        directory: Arc<Directory>,
    ) -> Arc<Self> {
        Arc::new(Self {
            dispatcher: Dispatcher::new(
                Arc::clone(&context),
                Arc::clone(&watcher),
                Arc::clone(&delivery),
            ),
            processes: Processes::new(Arc::clone(&context)),
            projects: Projects::new(Arc::clone(&context)),
            names: NameLocks::default(),
            teams: NameLocks::default(),
            context,
            home,
            watcher,
            delivery,
            directory,
        })
    }
}

/// Appends the requester to an event's reason.
fn requested_by(why: impl Display, requester: &str) -> String {
    format!("{why}; requested by {requester}")
}
