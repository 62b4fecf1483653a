//! What the tasks of the daemon share: the store, the settings, and the loops that several of them run.

mod context;
mod event_log;
pub mod outbox;
mod settings;
mod settings_files;

pub use context::Context;
pub use settings::Settings;
pub use settings_files::SettingsFiles;
