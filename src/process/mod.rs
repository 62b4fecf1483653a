//! The only code that looks at other processes, or runs the user's programs.

mod launch;
mod run;
mod table;

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs::process::Stat;
use procfs::{Current, FromRead, ProcError};

pub use launch::{launch, own_program, read_recipe, write_recipe};
pub use run::{Finished, Run};
pub use rustix::process::Signal;
pub use table::{Row, Table, signal};

use crate::model::ProcessId;

const SHELLS: [&str; 16] = [
    "sh", "ash", "bash", "rbash", "busybox", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu",
    "pwsh", "tcsh", "xonsh", "zsh",
];

/// Whether keys sent to a process's terminal would reach it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Liveness {
    Foreground,
    /// Suspended, behind another job, or not readable just now.
    Background,
    Dead,
}

pub fn liveness(id: ProcessId) -> Liveness {
    match stat(id.pid) {
        Ok(stat) if stat.starttime != id.start || has_ended(&stat) => Liveness::Dead,
        Ok(stat) if stat.pgrp == stat.tpgid && stat.state != 'T' => Liveness::Foreground,
        Err(ProcError::NotFound(_)) => Liveness::Dead,
        _ => Liveness::Background,
    }
}

/// Whether it has its terminal, but has been stopped by a signal.
pub fn is_frozen(id: ProcessId) -> bool {
    stat(id.pid).is_ok_and(|stat| stat.pgrp == stat.tpgid && stat.state == 'T')
}

/// The process that has a pid now.
pub fn identify(pid: i32) -> Option<ProcessId> {
    Some(ProcessId { pid, start: stat(pid).ok()?.starttime })
}

pub fn exists(pid: i32) -> bool {
    match stat(pid) {
        Ok(stat) => !has_ended(&stat),
        Err(error) => !matches!(error, ProcError::NotFound(_)),
    }
}

pub fn age(id: ProcessId) -> Duration {
    let started = Duration::from_millis(id.start * 1000 / procfs::ticks_per_second());
    procfs::Uptime::current()
        .map_or(Duration::MAX, |up| up.uptime_duration().saturating_sub(started))
}

fn stat(pid: i32) -> Result<Stat, ProcError> {
    Stat::from_file(format!("/proc/{pid}/stat"))
}

fn has_ended(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X')
}

pub struct Process {
    pub id: ProcessId,
    /// The kernel's short name for it.
    pub name: String,
    handle: procfs::process::Process,
}

impl Process {
    pub fn of(id: ProcessId) -> Option<Self> {
        let handle = procfs::process::Process::new(id.pid).ok()?;
        let stat = handle.stat().ok().filter(|stat| stat.starttime == id.start)?;
        Some(Self { id, name: stat.comm, handle })
    }

    /// The foreground job of the terminal on which `root` runs, parents before their children.
    pub fn foreground(root: i32) -> Vec<Self> {
        let Ok(Stat { tpgid, .. }) = stat(root) else {
            return Vec::new();
        };
        let mut job = Vec::new();
        let mut pids = VecDeque::from([root]);
        while let Some(pid) = pids.pop_front() {
            let Ok(handle) = procfs::process::Process::new(pid) else {
                continue;
            };
            let Some(stat) = handle.stat().ok().filter(|stat| stat.tpgid == tpgid) else {
                continue;
            };
            let tasks = handle.tasks().into_iter().flatten().flatten();
            let children = tasks.flat_map(|task| task.children().unwrap_or_default());
            pids.extend(children.map(u32::cast_signed));
            if stat.pgrp == tpgid && !has_ended(&stat) {
                let start = stat.starttime;
                job.push(Self { id: ProcessId { pid, start }, name: stat.comm, handle });
            }
        }
        job
    }

    pub fn arguments(&self) -> Vec<String> {
        self.handle.cmdline().unwrap_or_default()
    }

    pub fn executable(&self) -> Option<PathBuf> {
        self.handle.exe().ok()
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.handle.cwd().ok()
    }

    pub fn open_files(&self) -> Vec<PathBuf> {
        let links = std::fs::read_dir(format!("/proc/{}/fd", self.id.pid)).into_iter().flatten();
        links.filter_map(|link| link.ok()?.path().read_link().ok()).collect()
    }

    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.handle.environ().ok()?.remove(OsStr::new(name)).filter(|value| !value.is_empty())
    }

    /// A variable of its environment that names a path, made absolute.
    pub fn path_variable(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder().unwrap_or_default().join(self.variable(name)?))
    }

    /// Judged by its executable too, since a script gives its own name to the shell that runs it.
    pub fn is_shell(&self) -> bool {
        let executable = self.executable();
        let file = executable.as_deref().and_then(Path::file_name);
        let file = file.unwrap_or_default().to_string_lossy();
        [self.name.as_str(), &file].iter().any(|name| {
            let stem = name.split(|c: char| !c.is_ascii_alphabetic()).next();
            SHELLS.contains(&stem.unwrap_or_default())
        })
    }
}
