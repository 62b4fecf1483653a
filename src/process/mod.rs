//! The only code that inspects other processes or runs the user's programs.

mod files;
mod launch;
#[cfg(any(target_os = "macos", test))]
mod portable;
mod relay;
mod run;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;
mod table;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use launch::{launch, own_program, read_private_json, write_private_json};
pub use relay::{liveness_in_pane, reads_single_keys, relayed_group};
pub use run::{Finished, Run};
pub use rustix::process::Signal;
pub use table::{Row, Table, signal};

use self::system::{Handle, stat};
use crate::model::ProcessId;

const SHELLS: [&str; 16] = [
    "sh", "ash", "bash", "rbash", "busybox", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu",
    "pwsh", "tcsh", "xonsh", "zsh",
];

/// Whether keys sent to a process's terminal would reach the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    Foreground,
    /// The process is suspended, is behind another job, or cannot be read at the moment.
    Background,
    Dead,
}

/// What the kernel reports about a process.
struct Stat {
    /// The start time, in a unit that depends on the system.
    start: u64,
    name: String,
    run_state: RunState,
    parent: i32,
    group: i32,
    /// The device number of the process's controlling terminal.
    terminal: Option<u64>,
    /// The foreground process group of that terminal.
    foreground_group: i32,
    /// The pid of the leader of the process's terminal session.
    leader: i32,
}

impl Stat {
    fn is_running_in_foreground(&self) -> bool {
        self.group == self.foreground_group && self.run_state == RunState::Live
    }
}

#[derive(PartialEq)]
enum RunState {
    Live,
    Stopped,
    Ended,
}

#[derive(Debug, PartialEq)]
enum StatError {
    /// The process no longer exists.
    Gone,
    /// The process may exist, but cannot be read.
    Unknown,
}

pub fn liveness(id: ProcessId) -> Liveness {
    liveness_from(id, &stat(id.pid))
}

fn liveness_from(id: ProcessId, stat: &Result<Stat, StatError>) -> Liveness {
    match stat {
        Ok(stat) if stat.start != id.start || stat.run_state == RunState::Ended => Liveness::Dead,
        Ok(stat) if stat.is_running_in_foreground() => Liveness::Foreground,
        Err(StatError::Gone) => Liveness::Dead,
        _ => Liveness::Background,
    }
}

/// Whether the process is in the foreground of its terminal, but has been stopped by a signal.
pub fn is_frozen(id: ProcessId) -> bool {
    stat(id.pid).is_ok_and(|stat| {
        stat.group == stat.foreground_group && stat.run_state == RunState::Stopped
    })
}

/// Returns the id of the process that currently has `pid`.
pub fn identify(pid: i32) -> Option<ProcessId> {
    Some(ProcessId { pid, start: stat(pid).ok()?.start })
}

pub fn exists(pid: i32) -> bool {
    stat(pid)
        .map_or_else(|error| error != StatError::Gone, |stat| stat.run_state != RunState::Ended)
}

pub fn age(id: ProcessId) -> Duration {
    system::age(id.start)
}

pub struct Process {
    pub id: ProcessId,
    /// The kernel's short name for the process.
    pub name: String,
    handle: Handle,
}

impl Process {
    pub fn of(id: ProcessId) -> Option<Self> {
        let handle = Handle::open(id.pid)?;
        let stat = stat(id.pid).ok().filter(|stat| stat.start == id.start)?;
        Some(Self { id, name: stat.name, handle })
    }

    /// Returns the foreground job of the terminal on which `root` runs, with parents before their
    /// children.
    pub fn foreground(root: i32) -> Vec<Self> {
        let Ok(Stat { foreground_group, .. }) = stat(root) else {
            return Vec::new();
        };
        let mut job = Vec::new();
        let mut pids = VecDeque::from([root]);
        while let Some(pid) = pids.pop_front() {
            let Some(stat) =
                stat(pid).ok().filter(|stat| stat.foreground_group == foreground_group)
            else {
                continue;
            };
            pids.extend(system::children(pid));
            if stat.group == foreground_group && stat.run_state != RunState::Ended {
                job.extend(Self::of(ProcessId { pid, start: stat.start }));
            }
        }
        job
    }

    pub fn arguments(&self) -> Vec<String> {
        self.handle.arguments()
    }

    pub fn executable(&self) -> Option<PathBuf> {
        self.handle.executable()
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.handle.folder()
    }

    pub fn open_files(&self) -> Vec<PathBuf> {
        self.handle.open_files()
    }

    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.handle.variable(name).filter(|value| !value.is_empty())
    }

    /// Reads a path from the process's environment, and makes the path absolute.
    pub fn path_variable(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder().unwrap_or_default().join(self.variable(name)?))
    }

    /// Checks the executable as well as the name, because a shell that runs a script gets the
    /// script's name.
    pub fn is_shell(&self) -> bool {
        let executable = self.executable();
        let file = executable.as_deref().and_then(Path::file_name);
        let file = file.unwrap_or_default().to_string_lossy();
        [self.name.as_str(), &file].iter().any(|name| {
            // Nix gives the name `.zsh-wrapped` to the program behind a wrapper.
            let stem =
                name.trim_start_matches('.').split(|c: char| !c.is_ascii_alphabetic()).next();
            SHELLS.contains(&stem.unwrap_or_default())
        })
    }
}
