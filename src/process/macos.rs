//! Reads processes on macOS. This file holds only the calls to libproc, because no test on Linux
//! can run them. The rest is in `portable.rs`. `make check-macos` type-checks this file; see
//! `docs/install.md`.

use std::path::PathBuf;
use std::time::Duration;

use libproc::bsd_info::BSDInfo;
use libproc::file_info::{ListFDs, ProcFDType};
use libproc::proc_pid::{listpidinfo, pidinfo};
use libproc::processes::{ProcFilter, pids_by_type};

pub use super::portable::{Handle, age};
use super::{RunState, Stat, StatError, portable};

/// `SSTOP` and `SZOMB` of `sys/proc.h`, and `NODEV` of `sys/param.h`.
const STOPPED: u32 = 4;
const ZOMBIE: u32 = 5;
const NO_DEVICE: u32 = u32::MAX;

pub fn stat(pid: i32) -> Result<Stat, StatError> {
    let info: BSDInfo = pidinfo(pid, 0).map_err(|_| portable::why_unreadable(pid))?;
    Ok(Stat {
        start: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        run_state: match info.pbi_status {
            ZOMBIE => RunState::Ended,
            STOPPED => RunState::Stopped,
            _ => RunState::Live,
        },
        parent: info.pbi_ppid.cast_signed(),
        group: info.pbi_pgid.cast_signed(),
        terminal: (info.e_tdev != NO_DEVICE).then_some(info.e_tdev.into()),
        foreground_group: info.e_tpgid.cast_signed(),
        leader: portable::session_leader(pid),
        name: portable::name(&info.pbi_comm.map(i8::cast_unsigned)),
    })
}

/// Returns every process that can be read, with the processor time that the process has used.
pub fn all() -> Vec<(i32, Stat, Duration)> {
    let times = portable::cpu_times().into_iter();
    times.filter_map(|(pid, cpu_time)| Some((pid, stat(pid).ok()?, cpu_time))).collect()
}

pub fn children(pid: i32) -> Vec<i32> {
    let pids = pids_by_type(ProcFilter::ByParentProcess { ppid: pid.cast_unsigned() });
    pids.unwrap_or_default().into_iter().map(u32::cast_signed).filter(|pid| *pid > 0).collect()
}

pub fn reads_a_pipe(pid: i32) -> bool {
    let files = listpidinfo::<ListFDs>(pid, 1).unwrap_or_default();
    files.into_iter().find(|file| file.proc_fd == 0).is_some_and(|input| {
        matches!(input.proc_fdtype.into(), ProcFDType::Pipe | ProcFDType::Socket)
    })
}

/// macOS has no path to a program whose file has been replaced.
pub fn executable_link(_pid: i32) -> Option<PathBuf> {
    None
}

/// macOS has no mount namespaces.
pub fn shares_our_file_system(_pid: i32) -> bool {
    true
}
