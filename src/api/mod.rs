//! The daemon's operations, their replies, and the client that calls them over a private Unix
//! socket.
//!
//! Each operation is one type, declared with `op!` in the file of its noun. `service/` has the code
//! that runs it.

mod caller;
pub mod chat;
mod client;
mod daemon;
mod events;
mod files;
pub mod fleet;
pub mod history;
pub mod jobs;
mod launch;
mod lifecycle;
pub mod merges;
mod messages;
mod op;
pub mod origins;
pub mod overview;
pub mod peers;
pub mod projects;
pub mod review;
pub mod schedules;
pub mod selection;
mod sessions;
mod target;
pub mod tickets;
pub mod v1;
pub mod web;

pub use caller::{AGENT_HEADER, Caller, CallerPane};
pub use client::Client;
pub use daemon::*;
pub use events::*;
pub use files::read_files;
pub use lifecycle::*;
pub use messages::*;
use op::op;
pub use op::{CallMode, Failure, LongRequest, Op};
pub use sessions::*;
pub use target::{SessionRef, Target, current_folder};
