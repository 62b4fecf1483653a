//! Processes, from libproc and sysctl. This has been compiled, and never run.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use libproc::bsd_info::BSDInfo;
use libproc::file_info::{ListFDs, ProcFDType};
use libproc::proc_pid::{listpidinfo, pidinfo};
use libproc::processes::{ProcFilter, pids_by_type};
use rustix::io::Errno;
use rustix::process::{Pid, getsid, test_kill_process};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{Condition, Stat, Unread};

/// `SSTOP` and `SZOMB` of `sys/proc.h`.
const STOPPED: u32 = 4;
const ZOMBIE: u32 = 5;

fn look_up(pid: i32, what: ProcessRefreshKind) -> (System, sysinfo::Pid) {
    let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid.cast_unsigned()));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, what);
    (system, pid)
}

pub fn stat(pid: i32) -> Result<Stat, Unread> {
    let id = Pid::from_raw(pid.max(0)).ok_or(Unread::Gone)?;
    // A zombie has no info, and neither has another user's process, which takes no signal from us.
    let unread =
        |_| if test_kill_process(id) == Err(Errno::PERM) { Unread::Unclear } else { Unread::Gone };
    let info: BSDInfo = pidinfo(pid, 0).map_err(unread)?;
    let name: Vec<_> =
        info.pbi_comm.iter().take_while(|c| **c != 0).map(|c| c.cast_unsigned()).collect();
    Ok(Stat {
        start: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        condition: match info.pbi_status {
            ZOMBIE => Condition::Ended,
            STOPPED => Condition::Stopped,
            _ => Condition::Live,
        },
        parent: info.pbi_ppid.cast_signed(),
        group: info.pbi_pgid.cast_signed(),
        foreground_group: info.e_tpgid.cast_signed(),
        leader: getsid(Some(id)).map_or(0, Pid::as_raw_pid),
        cpu: cpu(pid),
        name: String::from_utf8_lossy(&name).into_owned(),
    })
}

fn cpu(pid: i32) -> Duration {
    let (system, pid) = look_up(pid, ProcessRefreshKind::nothing().with_cpu());
    Duration::from_millis(system.process(pid).map_or(0, sysinfo::Process::accumulated_cpu_time))
}

pub fn age(start: u64) -> Duration {
    (SystemTime::UNIX_EPOCH + Duration::from_micros(start)).elapsed().unwrap_or_default()
}

fn listed(filter: ProcFilter) -> Vec<i32> {
    pids_by_type(filter)
        .unwrap_or_default()
        .into_iter()
        .map(u32::cast_signed)
        .filter(|pid| *pid > 0)
        .collect()
}

pub fn all() -> Vec<i32> {
    listed(ProcFilter::All)
}

pub fn children(pid: i32) -> Vec<i32> {
    listed(ProcFilter::ByParentProcess { ppid: pid.cast_unsigned() })
}

pub fn reads_a_pipe(pid: i32) -> bool {
    let input = listpidinfo::<ListFDs>(pid, 1)
        .unwrap_or_default()
        .into_iter()
        .find(|file| file.proc_fd == 0);
    input.is_some_and(|input| {
        matches!(input.proc_fdtype.into(), ProcFDType::Pipe | ProcFDType::Socket)
    })
}

/// The process as it was when this was opened.
pub struct Handle(System, sysinfo::Pid);

impl Handle {
    pub fn open(pid: i32) -> Option<Self> {
        let what =
            ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_exe(UpdateKind::Always);
        let (system, pid) =
            look_up(pid, what.with_cwd(UpdateKind::Always).with_environ(UpdateKind::Always));
        system.process(pid).is_some().then_some(Self(system, pid))
    }

    fn process(&self) -> &sysinfo::Process {
        self.0.process(self.1).expect("it was there when this was opened")
    }

    pub fn arguments(&self) -> Vec<String> {
        self.process().cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    pub fn executable(&self) -> Option<PathBuf> {
        self.process().exe().map(Into::into)
    }

    pub fn folder(&self) -> Option<PathBuf> {
        self.process().cwd().map(Into::into)
    }

    /// No safe call gives their paths, so a conversation is then found by its first record.
    pub fn open_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    pub fn variable(&self, name: &str) -> Option<OsString> {
        let prefix = format!("{name}=");
        let value = self
            .process()
            .environ()
            .iter()
            .find_map(|entry| entry.as_bytes().strip_prefix(prefix.as_bytes()));
        value.map(|value| OsStr::from_bytes(value).to_owned())
    }
}
