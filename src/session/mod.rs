//! Sessions, in five parts:
//!
//! - [`Directory`] finds the agents in tmux panes, and resolves targets.
//! - [`Lifecycle`] spawns, adopts, resumes, stops and removes sessions.
//! - [`Processes`] lists a session's processes, and ends them with signals.
//! - [`Projects`] finds the project around a folder, and says whether the user has trusted it.
//! - [`Dispatcher`] queues messages and wakes their delivery task.
//!
//! No layer above this module uses `tmux/`.

pub mod check;
mod conversation;
mod directory;
mod dispatcher;
mod lifecycle;
pub mod pane;
mod parts;
mod processes;
mod projects;
mod worktree_setup;

pub use conversation::observe_conversation;
pub use directory::{Directory, Purpose, exited_error};
pub use dispatcher::{Dispatcher, check_message};
pub use lifecycle::{
    Lifecycle, ResumeOptions, Resumed, Spawned, StopReason, TeamCaller, auto_resume,
};
pub use parts::SessionParts;
pub use processes::{ChildProcess, Processes};
pub use projects::{Project, ProjectState, Projects, TrustedProject};
pub use worktree_setup::{WorktreeSetup, free_port_block, set_session_variables};

pub use crate::tmux::PaneListing;
