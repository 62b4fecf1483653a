//! What the tasks of the daemon share: the store, the settings, and the loops that several of them
//! run.

mod commits;
mod configured;
mod connection;
mod context;
mod event_log;
mod name_locks;
pub mod outbox;
mod send_error;
mod settings;
mod settings_files;

pub use commits::{Commits, time_until, wait_until};
pub use configured::run_while_configured;
pub use connection::{ConnectionSnapshot, ConnectionStatus};
pub use context::Context;
pub use name_locks::{NameLock, NameLocks};
pub use send_error::{Retry, SendError, Sent};
pub use settings::Settings;
pub use settings_files::SettingsFiles;
