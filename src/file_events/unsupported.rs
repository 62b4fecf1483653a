//! File events on a system without inotify. `linux.rs` describes the methods.

use std::io;
use std::path::Path;

use super::{FileEvent, WatchId};

/// This type has no values, so only its constructors can be called.
pub enum FileEvents {}

impl FileEvents {
    pub fn new() -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this system has no inotify"))
    }

    pub fn for_terminals() -> io::Result<Self> {
        Self::new()
    }

    pub fn watch_next_write(&self, _: &Path) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn watch_next_read(&self, _: &Path) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn watch_folder(&self, _: &Path) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn unwatch(&self, _: WatchId) {
        match *self {}
    }

    pub fn wait(&self) {
        match *self {}
    }

    pub fn take(&self) -> Vec<FileEvent> {
        match *self {}
    }
}
