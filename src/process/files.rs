//! Whether the files that a process was started from are still the ones on the disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Process, age, system};

/// A process's start and a file's change are stamped by different clocks, which tick every 10 ms.
const CLOCK_ERROR: Duration = Duration::from_millis(30);

impl Process {
    /// False for a process in a container, whose paths lead to other files than ours do.
    pub fn shares_our_file_system(&self) -> bool {
        system::shares_our_file_system(self.id.pid)
    }

    /// A path to the very program that the process runs, also after an upgrade where the system allows.
    pub fn running_executable(&self) -> Option<PathBuf> {
        let path = self.executable()?;
        let Some(link) = system::executable_link(self.id.pid) else {
            return self.started_after_last_change(&path).then_some(path);
        };
        // The usual path is better while it holds, since a program may go by the name that it is run under.
        let inode = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        Some(if inode(&path) == inode(&link) { path } else { link })
    }

    /// Whether a file, and each symbolic link on the way to it, is as it was when the process started.
    pub fn started_after_last_change(&self, path: &Path) -> bool {
        let started = SystemTime::now().checked_sub(age(self.id));
        last_change(path).zip(started).is_some_and(|(change, start)| change <= start + CLOCK_ERROR)
    }
}

/// Goes by the inode's change time, since package managers set the modification time as they like.
fn last_change(path: &Path) -> Option<SystemTime> {
    let changed = |file: std::fs::Metadata| {
        let (seconds, nanoseconds) = (file.ctime().try_into(), file.ctime_nsec().try_into());
        Some(SystemTime::UNIX_EPOCH + Duration::new(seconds.ok()?, nanoseconds.ok()?))
    };
    // This fails for a ring of links, so the recursion below ends.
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
