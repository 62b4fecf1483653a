//! The database's files on disk: the main file, and the log and index that SQLite keeps beside it.
//!
//! Once a connection is open, this module uses only paths. Closing any other descriptor of the main
//! file would release SQLite's locks on it.

use std::fs::{self, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::model::{ErrorKind, Result};

/// The write-ahead log, which holds the latest commits.
const LOG: &str = "-wal";
const INDEX: &str = "-shm";

/// The path of one of SQLite's extra files. If `path` is a symbolic link, SQLite puts those files
/// beside the link's target.
fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.canonicalize().unwrap_or_else(|_| path.to_owned()).into_os_string();
    name.push(suffix);
    name.into()
}

/// Creates the main file if it is missing, and lets only the user read the store's files. SQLite
/// gives the files that it creates later the mode of the main file.
pub fn make_private(path: &Path) -> io::Result<()> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    for suffix in ["", LOG, INDEX] {
        // Ignore errors: the file may not exist, or its file system may have no modes. The folder
        // is private too.
        let _ = fs::set_permissions(beside(path, suffix), Permissions::from_mode(0o600));
    }
    Ok(())
}

/// The files that a connection has open. The connection can go on writing to these files after they
/// have been removed or replaced, but no later daemon would find those writes.
pub struct OpenFiles {
    path: PathBuf,
    /// Each file's path, with its device and inode.
    files: [(PathBuf, Option<(u64, u64)>); 2],
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

impl OpenFiles {
    pub fn note(path: &Path) -> Self {
        let files =
            [path.to_owned(), beside(path, LOG)].map(|file| (file.clone(), identity(&file)));
        Self { path: path.to_owned(), files }
    }

    pub fn is_truncated(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.len() == 0)
    }

    /// Returns an error unless the store's paths still lead to the open files.
    pub fn check_in_place(&self) -> Result<()> {
        let moved = self.files.iter().find(|(file, opened)| identity(file) != *opened);
        let (file, what) = match moved {
            Some((file, _)) => (file, "removed or replaced"),
            None if self.is_truncated() => (&self.path, "emptied"),
            None => return Ok(()),
        };
        Err(ErrorKind::Store
            .because(format!("{} was {what} while the daemon was using it", file.display()))
            .hint("the daemon restarts in a moment, and opens whatever store is at that path"))
    }
}
