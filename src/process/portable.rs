//! The part of the macOS code that needs only sysinfo and POSIX. On Linux this file is compiled
//! only for the tests, which require the same results as from `linux.rs`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use rustix::process::{Pid, getsid, test_kill_process};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::StatError;

fn read(which: ProcessesToUpdate<'_>, what: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new()
        .inspect_err(|error| tracing::warn!("cannot read the system's processes: {error}"))
        .ok()?;
    system.refresh_processes_specifics(which, true, what);
    Some(system)
}

/// Returns the pid of every process, with the processor time that the process has used.
pub fn cpu_times() -> Vec<(i32, Duration)> {
    let system = read(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_cpu());
    let processes = system.iter().flat_map(System::processes);
    processes
        .map(|(pid, process)| {
            (pid.as_u32().cast_signed(), Duration::from_millis(process.accumulated_cpu_time()))
        })
        .collect()
}

/// Works out why the system gave no information about a pid. macOS gives none for a zombie, and
/// none for another user's process. Only the other user's process refuses a signal.
pub fn why_unreadable(pid: i32) -> StatError {
    match Pid::from_raw(pid.max(0)).map(test_kill_process) {
        Some(Err(Errno::PERM)) => StatError::Unknown,
        _ => StatError::Gone,
    }
}

/// Returns the pid of the leader of a process's terminal session, or 0.
pub fn session_leader(pid: i32) -> i32 {
    Pid::from_raw(pid.max(0)).and_then(|pid| getsid(Some(pid)).ok()).map_or(0, Pid::as_raw_pid)
}

/// Decodes a name from a fixed-size kernel field. The name ends with a zero byte unless the name
/// fills the field.
pub fn name(field: &[u8]) -> String {
    String::from_utf8_lossy(field.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

/// `start` is in microseconds since 1970.
pub fn age(start: u64) -> Duration {
    (SystemTime::UNIX_EPOCH + Duration::from_micros(start)).elapsed().unwrap_or_default()
}

/// A snapshot of a process, taken when the handle was opened.
pub struct Handle {
    arguments: Vec<OsString>,
    executable: Option<PathBuf>,
    folder: Option<PathBuf>,
    environment: Vec<OsString>,
}

impl Handle {
    pub fn open(pid: i32) -> Option<Self> {
        let pid = sysinfo::Pid::from_u32(pid.try_into().ok()?);
        let what = ProcessRefreshKind::nothing()
            .with_cmd(UpdateKind::Always)
            .with_exe(UpdateKind::Always)
            .with_cwd(UpdateKind::Always)
            .with_environ(UpdateKind::Always);
        let system = read(ProcessesToUpdate::Some(&[pid]), what)?;
        let process = system.process(pid)?;
        Some(Self {
            arguments: process.cmd().to_vec(),
            executable: process.exe().map(Into::into),
            folder: process.cwd().map(Into::into),
            environment: process.environ().to_vec(),
        })
    }

    pub fn arguments(&self) -> Vec<String> {
        self.arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    pub fn executable(&self) -> Option<PathBuf> {
        self.executable.clone()
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.folder.clone()
    }

    /// No safe call returns the paths of open files on macOS. A conversation is then found by its
    /// first record instead.
    #[cfg(target_os = "macos")]
    pub fn open_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub fn variable(&self, name: &str) -> Option<OsString> {
        let prefix = format!("{name}=");
        let mut entries = self.environment.iter();
        let value = entries.find_map(|entry| entry.as_bytes().strip_prefix(prefix.as_bytes()));
        value.map(|value| OsStr::from_bytes(value).to_owned())
    }
}
