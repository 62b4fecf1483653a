//! File events on Linux, from inotify.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::pty::{self, OpenptFlags};

use super::{FileEvent, WatchId};

/// A set of watches, with one queue for their events.
pub struct FileEvents(OwnedFd);

impl FileEvents {
    pub fn new() -> io::Result<Self> {
        let queue = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC);
        queue.map(Self).map_err(name_the_limit)
    }

    /// Like `new`, but fails unless a write to a terminal really raises an event. A sandbox that
    /// imitates Linux may accept a watch on a terminal, and then report nothing.
    pub fn for_terminals() -> io::Result<Self> {
        let events = Self::new()?;
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        pty::unlockpt(&master)?;
        let name = pty::ptsname(&master, Vec::new())?;
        let path = Path::new(OsStr::from_bytes(name.as_bytes()));
        let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal = rustix::fs::open(path, flags, Mode::empty())?;
        let watch = events.watch_next_write(path)?;
        rustix::io::write(&terminal, b" ")?;
        match events.take().contains(&FileEvent::Changed(watch)) {
            true => Ok(events),
            false => Err(io::Error::other("this kernel does not report writes to a terminal")),
        }
    }

    /// Watches a file until it is next written to, closed by a writer or removed. The watch then
    /// ends, so a file that is written to without pause raises only one event.
    pub fn watch_next_write(&self, file: &Path) -> io::Result<WatchId> {
        let changes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::DELETE_SELF;
        self.watch(file, changes | WatchFlags::ONESHOT)
    }

    /// Watches a file until a process next reads something from it.
    pub fn watch_next_read(&self, file: &Path) -> io::Result<WatchId> {
        self.watch(file, WatchFlags::ACCESS | WatchFlags::ONESHOT)
    }

    /// Watches a folder and its direct entries.
    pub fn watch_folder(&self, folder: &Path) -> io::Result<WatchId> {
        let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let contents = WatchFlags::MODIFY | WatchFlags::ATTRIB;
        self.watch(folder, entries | contents | WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR)
    }

    fn watch(&self, path: &Path, flags: WatchFlags) -> io::Result<WatchId> {
        inotify::add_watch(&self.0, path, flags).map(WatchId).map_err(name_the_limit)
    }

    /// Ends a watch. Does nothing if the watch has already ended.
    pub fn unwatch(&self, watch: WatchId) {
        let _ = inotify::remove_watch(&self.0, watch.0);
    }

    /// Blocks the thread until there are events, or until a signal interrupts the wait.
    pub fn wait(&self) {
        let _ = poll(&mut [PollFd::new(&self.0, PollFlags::IN)], None);
    }

    /// Returns the events since the last call, without waiting.
    pub fn take(&self) -> Vec<FileEvent> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.0, &mut buffer);
        let mut events = Vec::new();
        while let Ok(event) = reader.next() {
            let (watch, flags) = (WatchId(event.wd()), event.events());
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
            events.push(match name {
                _ if flags.contains(ReadFlags::QUEUE_OVERFLOW) => FileEvent::Overflow,
                None => FileEvent::Changed(watch),
                Some(name) if flags.contains(ReadFlags::ISDIR) => {
                    FileEvent::FolderChanged(watch, name)
                }
                Some(name) => FileEvent::FileChanged(watch, name),
            });
        }
        events
    }
}

/// Replaces the kernel's words for inotify's limits, such as "No space left on device".
fn name_the_limit(error: Errno) -> io::Error {
    let reached = |limit| io::Error::other(format!("the limit `fs.inotify.{limit}` is reached"));
    match error {
        Errno::NOSPC => reached("max_user_watches"),
        // The same error means that this process may open no more files, so rule that out.
        Errno::MFILE if File::open("/").is_ok() => reached("max_user_instances"),
        other => other.into(),
    }
}
