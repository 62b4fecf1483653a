//! Processes, from `/proc`.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::time::Duration;

use procfs::process::Process;
use procfs::{Current, FromRead, ProcError};

use super::{Condition, Stat, Unread};

pub fn stat(pid: i32) -> Result<Stat, Unread> {
    let stat = procfs::process::Stat::from_file(format!("/proc/{pid}/stat"));
    let stat = stat.map_err(|error| {
        if matches!(error, ProcError::NotFound(_)) { Unread::Gone } else { Unread::Unclear }
    })?;
    Ok(Stat {
        start: stat.starttime,
        condition: match stat.state {
            'Z' | 'X' => Condition::Ended,
            'T' => Condition::Stopped,
            _ => Condition::Live,
        },
        parent: stat.ppid,
        group: stat.pgrp,
        foreground_group: stat.tpgid,
        leader: stat.session,
        cpu: from_ticks(stat.utime + stat.stime),
        name: stat.comm,
    })
}

fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / procfs::ticks_per_second())
}

pub fn age(start: u64) -> Duration {
    procfs::Uptime::current()
        .map_or(Duration::MAX, |up| up.uptime_duration().saturating_sub(from_ticks(start)))
}

pub fn all() -> Vec<i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn children(pid: i32) -> Vec<i32> {
    let tasks =
        Process::new(pid).and_then(|process| process.tasks()).into_iter().flatten().flatten();
    tasks.flat_map(|task| task.children().unwrap_or_default()).map(u32::cast_signed).collect()
}

pub fn reads_a_pipe(pid: i32) -> bool {
    let input = std::fs::metadata(format!("/proc/{pid}/fd/0"));
    input.is_ok_and(|input| input.file_type().is_fifo() || input.file_type().is_socket())
}

/// It stays with one process, even when the pid is used again.
pub struct Handle(Process);

impl Handle {
    pub fn open(pid: i32) -> Option<Self> {
        Process::new(pid).ok().map(Self)
    }

    pub fn arguments(&self) -> Vec<String> {
        self.0.cmdline().unwrap_or_default()
    }

    pub fn executable(&self) -> Option<PathBuf> {
        self.0.exe().ok()
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.0.cwd().ok()
    }

    pub fn open_files(&self) -> Vec<PathBuf> {
        let links = std::fs::read_dir(format!("/proc/{}/fd", self.0.pid)).into_iter().flatten();
        links.filter_map(|link| link.ok()?.path().read_link().ok()).collect()
    }

    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.0.environ().ok()?.remove(OsStr::new(name))
    }
}
