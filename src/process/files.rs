//! Checks whether the files that a process was started from have been replaced on the disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Process, age, system};

/// A process's start and a file's change are timed by different clocks, which tick every 10 ms.
const CLOCK_ERROR: Duration = Duration::from_millis(30);

impl Process {
    /// False for a process in a container, in which a path may lead to a different file than for
    /// ackmux.
    pub fn shares_our_file_system(&self) -> bool {
        system::shares_our_file_system(self.id.pid)
    }

    /// Returns a path to the exact program that the process runs. After an upgrade, only some
    /// systems still have such a path.
    pub fn running_executable(&self) -> Option<PathBuf> {
        let path = self.executable()?;
        let Some(link) = system::executable_link(self.id.pid) else {
            return self.started_after_last_change(&path).then_some(path);
        };
        // Prefer the ordinary path while it leads to the same file, because a program's behaviour
        // may depend on the name that it is run under.
        let inode = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        Some(if inode(&path) == inode(&link) { path } else { link })
    }

    /// Whether a file, and each symbolic link on the way to the file, is unchanged since the
    /// process started.
    pub fn started_after_last_change(&self, path: &Path) -> bool {
        let started = SystemTime::now().checked_sub(age(self.id));
        last_change(path).zip(started).is_some_and(|(change, start)| change <= start + CLOCK_ERROR)
    }
}

/// Returns the latest change to a file or to a link on the way to the file. Uses the inode's change
/// time, because package managers set arbitrary modification times.
fn last_change(path: &Path) -> Option<SystemTime> {
    let changed = |file: std::fs::Metadata| {
        let (seconds, nanoseconds) = (file.ctime().try_into(), file.ctime_nsec().try_into());
        Some(SystemTime::UNIX_EPOCH + Duration::new(seconds.ok()?, nanoseconds.ok()?))
    };
    // This call fails for a cycle of links, so the recursion below always ends.
    let mut latest = changed(path.metadata().ok()?)?;
    for link in path.ancestors().filter(|part| part.is_symlink()) {
        latest = latest.max(changed(link.symlink_metadata().ok()?)?);
        let rest = path.strip_prefix(link).ok()?.components();
        let mut target = link.parent()?.join(link.read_link().ok()?);
        target.extend(rest);
        latest = latest.max(last_change(&target)?);
    }
    Some(latest)
}
