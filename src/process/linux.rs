//! Reads processes on Linux, from `/proc`.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::time::Duration;

use procfs::process::Process;
use procfs::{Current, FromRead, ProcError};

use super::{RunState, Stat, StatError};

pub fn stat(pid: i32) -> Result<Stat, StatError> {
    stat_and_cpu_time(pid).map(|(stat, _)| stat)
}

fn stat_and_cpu_time(pid: i32) -> Result<(Stat, Duration), StatError> {
    let stat = procfs::process::Stat::from_file(format!("/proc/{pid}/stat"));
    let stat = stat.map_err(|error| {
        if matches!(error, ProcError::NotFound(_)) { StatError::Gone } else { StatError::Unknown }
    })?;
    let cpu_time = from_ticks(stat.utime + stat.stime);
    let stat = Stat {
        start: stat.starttime,
        run_state: match stat.state {
            'Z' | 'X' => RunState::Ended,
            'T' => RunState::Stopped,
            _ => RunState::Live,
        },
        parent: stat.ppid,
        group: stat.pgrp,
        foreground_group: stat.tpgid,
        leader: stat.session,
        terminal: (stat.tty_nr != 0).then_some(stat.tty_nr.cast_unsigned().into()),
        name: stat.comm,
    };
    Ok((stat, cpu_time))
}

fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / procfs::ticks_per_second())
}

pub fn age(start: u64) -> Duration {
    procfs::Uptime::current()
        .map_or(Duration::MAX, |up| up.uptime_duration().saturating_sub(from_ticks(start)))
}

/// Returns every process that can be read, with the processor time that the process has used.
pub fn all() -> Vec<(i32, Stat, Duration)> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let read = |pid| stat_and_cpu_time(pid).ok().map(|(stat, cpu_time)| (pid, stat, cpu_time));
    pids.filter_map(read).collect()
}

/// Returns a path that leads to a process's program even after the file has been replaced or
/// removed.
pub fn executable_link(pid: i32) -> Option<PathBuf> {
    Some(format!("/proc/{pid}/exe").into())
}

pub fn shares_our_file_system(pid: i32) -> bool {
    let mounts = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
    mounts(&pid.to_string()) == mounts("self")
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

/// A handle that keeps referring to the same process, even if the pid is reused.
pub struct Handle(Process);

impl Handle {
    pub fn open(pid: i32) -> Option<Self> {
        Process::new(pid).ok().map(Self)
    }

    pub fn arguments(&self) -> Vec<String> {
        self.0.cmdline().unwrap_or_default()
    }

    pub fn executable(&self) -> Option<PathBuf> {
        let path = self.0.exe().ok()?;
        // The kernel adds this suffix to the path of a file that has been removed, as happens in an
        // upgrade.
        let former = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
        Some(former.map_or_else(|| path.clone(), PathBuf::from))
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
