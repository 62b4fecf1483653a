//! Asks the kernel to report changes to files, so that ackmux need not poll them.
//!
//! Only Linux is supported, through inotify. On other systems [`FileEvents::new`] fails. It can
//! also fail on Linux, where each user has a limited number of watches, so every caller has a way
//! to work without events.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod system;

use std::ffi::OsString;

pub use system::FileEvents;

/// Identifies a watch. Watching a file that is already watched gives the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct WatchId(i32);

#[derive(Debug, PartialEq)]
pub enum FileEvent {
    /// The watched file or folder itself has changed, or its watch has ended.
    Changed(WatchId),
    /// A file in a watched folder was created, written to, moved or removed.
    FileChanged(WatchId, OsString),
    /// A folder in a watched folder was created, moved or removed.
    FolderChanged(WatchId, OsString),
    /// The kernel has dropped events, so any watched file may have changed.
    Overflow,
}
