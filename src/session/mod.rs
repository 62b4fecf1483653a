//! Sessions, in four parts:
//!
//! - [`Directory`] finds the agents in tmux panes, and resolves targets.
//! - [`Lifecycle`] spawns, adopts, resumes, stops and removes sessions.
//! - [`Processes`] lists a session's processes, and ends them with signals.
//! - [`Dispatcher`] queues messages and wakes their delivery task.
//!
//! No layer above this module uses `tmux/`.

mod conversation;
mod directory;
mod dispatcher;
mod lifecycle;
pub mod pane;
mod parts;
mod processes;

pub use conversation::observe_conversation;
pub use directory::{Directory, Purpose, exited_error};
pub use dispatcher::{Dispatcher, check_message};
pub use lifecycle::{Lifecycle, ResumeOptions, Resumed, Spawned, StopReason, auto_resume};
pub use parts::SessionParts;
pub use processes::{ChildProcess, Processes};

pub use crate::tmux::PaneListing;
