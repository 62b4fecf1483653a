//! Relays: programs such as `script`, or the shell wrappers of Kiro, Amazon Q and Fig, which run a
//! command on an inner terminal and pass every key and all output through.
//!
//! A relay is known by what it does, whatever its name:
//!
//! - it is in the foreground of its own terminal, and has put that terminal into raw mode. A terminal
//!   emulator that was started from the pane has not;
//! - exactly one of its children is on another terminal. The windows of a nested tmux or screen are
//!   children of a server, and not of the client in the pane;
//! - the inner terminal has the size of the outer one, or no size. An editor's terminal is smaller.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, tcgetattr, tcgetwinsize};

use super::{Condition, Liveness, Process, Stat, liveness_from, stat, system};
use crate::model::ProcessId;

/// More relays inside each other than anyone has. Processes are not read in one instant, so without a
/// limit their links could form a ring.
const DEEPEST: usize = 8;

impl Process {
    /// The foreground job of a pane's terminal, followed by that of each terminal that it relays to.
    pub fn foreground_jobs(pane_pid: i32) -> impl Iterator<Item = Vec<Self>> {
        let mut root = Some(pane_pid);
        let next_job = move || {
            let job = Self::foreground(root?);
            root = job.iter().find_map(Self::relays_to);
            Some(job)
        };
        std::iter::from_fn(next_job).take(DEEPEST)
    }

    /// The job that reads the keys typed in a pane.
    pub fn innermost_job(pane_pid: i32) -> Vec<Self> {
        Self::foreground_jobs(pane_pid).last().unwrap_or_default()
    }

    /// The first process of the inner terminal, if this process is a relay.
    fn relays_to(&self) -> Option<i32> {
        let outer = stat(self.id.pid).ok().filter(Stat::is_running_in_foreground)?;
        let (pid, inner) = only_child_on_another_terminal(self.id.pid, &outer)?;
        // Another user's process, as under sudo, can neither be inspected nor checked before a write.
        Self::of(ProcessId { pid, start: inner.start })?.executable()?;
        let (outer, inner) = (open_terminal(outer.terminal?)?, open_terminal(inner.terminal?)?);
        let is_raw = !tcgetattr(&outer).ok()?.local_modes.contains(LocalModes::ICANON);
        let size = |terminal| tcgetwinsize(terminal).ok().map(|size| (size.ws_row, size.ws_col));
        (is_raw && [size(&outer)?, (0, 0)].contains(&size(&inner)?)).then_some(pid)
    }
}

/// Whether keys sent to a pane would reach a process, through any relays between the two.
///
/// The terminals' sizes are not compared again, since they differ for a moment in each resize.
pub fn liveness_in_pane(id: ProcessId, pane_pid: i32) -> Liveness {
    // The process is read once for both checks, because this function runs often for every session.
    let stat = stat(id.pid);
    match liveness_from(id, &stat) {
        Liveness::Foreground if !relays_are_in_foreground(stat.ok(), pane_pid) => {
            Liveness::Background
        }
        liveness => liveness,
    }
}

/// The process group of a process that is on an inner terminal, and not on the pane's own.
pub fn relayed_group(id: ProcessId, pane_pid: i32) -> Option<i32> {
    stat(id.pid).ok().filter(|stat| stat.leader != pane_pid).map(|stat| stat.group)
}

fn relays_are_in_foreground(mut current: Option<Stat>, pane_pid: i32) -> bool {
    let relay_above = |below: &Stat| {
        let relay_pid = stat(below.leader).ok()?.parent;
        let relay = stat(relay_pid).ok().filter(Stat::is_running_in_foreground)?;
        only_child_on_another_terminal(relay_pid, &relay).map(|_| relay)
    };
    // tmux makes a pane's process the leader of the pane's terminal session.
    for _ in 0..DEEPEST {
        match current {
            Some(process) if process.leader == pane_pid => return true,
            Some(process) => current = relay_above(&process),
            None => break,
        }
    }
    false
}

fn only_child_on_another_terminal(pid: i32, parent: &Stat) -> Option<(i32, Stat)> {
    let children = system::children(pid).into_iter();
    let mut found = children.filter_map(|pid| Some((pid, stat(pid).ok()?))).filter(|(_, child)| {
        child.condition != Condition::Ended
            && child.terminal.is_some()
            && child.terminal != parent.terminal
    });
    found.next().filter(|_| found.next().is_none())
}

/// Opens the pseudo-terminal with a device number: `/dev/pts/N` on Linux, `/dev/ttysN` on macOS.
fn open_terminal(device: u64) -> Option<File> {
    let entries = |folder| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let of_macos = std::iter::once("/dev")
        .flat_map(entries)
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"ttys"));
    let mut terminals = entries("/dev/pts").chain(of_macos);
    let entry = terminals.find(|entry| entry.metadata().is_ok_and(|file| file.rdev() == device))?;
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(entry.path(), flags, Mode::empty()).ok().map(File::from)
}
