//! Relays: programs such as `script`, or the shell wrappers of Kiro, Amazon Q and Fig, which run a
//! command on an inner terminal and pass every key and all output through.
//!
//! ackmux recognises a relay by its behaviour, and not by its name:
//!
//! - The relay is in the foreground of its own terminal, and has put that terminal into raw mode.
//!   This rules out a terminal emulator that was started from the pane.
//! - Exactly one of the relay's children is on another terminal. This rules out a nested tmux or
//!   screen, whose windows are children of a server and not of the client in the pane.
//! - The inner terminal has the size of the outer terminal, or no size. This rules out an editor's
//!   terminal, which is smaller.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, tcgetattr, tcgetwinsize};

use super::{Liveness, Process, RunState, Stat, liveness_from, stat, system};
use crate::model::ProcessId;

/// The limit on nested relays, which is more than any real setup has. Processes are not all read at
/// the same instant, so without a limit their links could form a cycle.
const MAX_NESTING: usize = 8;

impl Process {
    /// Returns the foreground job of a pane's terminal, followed by the foreground job of each
    /// inner terminal behind a relay.
    pub fn foreground_jobs(pane_pid: i32) -> impl Iterator<Item = Vec<Self>> {
        let mut root = Some(pane_pid);
        let next_job = move || {
            let job = Self::foreground(root?);
            root = job.iter().find_map(Self::relays_to);
            Some(job)
        };
        std::iter::from_fn(next_job).take(MAX_NESTING)
    }

    /// Returns the job that reads the keys typed in a pane.
    pub fn innermost_job(pane_pid: i32) -> Vec<Self> {
        Self::foreground_jobs(pane_pid).last().unwrap_or_default()
    }

    /// If this process is a relay, returns the first process on the inner terminal.
    fn relays_to(&self) -> Option<i32> {
        let outer = stat(self.id.pid).ok().filter(Stat::is_running_in_foreground)?;
        let (pid, inner) = only_child_on_another_terminal(self.id.pid, &outer)?;
        // Give up on another user's process, as under sudo. Such a process can be neither inspected
        // nor checked before a write.
        Self::of(ProcessId { pid, start: inner.start })?.executable()?;
        let (outer, inner) = (open_terminal(outer.terminal?)?, open_terminal(inner.terminal?)?);
        let is_raw = !tcgetattr(&outer).ok()?.local_modes.contains(LocalModes::ICANON);
        let size = |terminal| tcgetwinsize(terminal).ok().map(|size| (size.ws_row, size.ws_col));
        (is_raw && [size(&outer)?, (0, 0)].contains(&size(&inner)?)).then_some(pid)
    }
}

/// Whether keys sent to a pane would reach a process, through any relays in between.
///
/// The terminals' sizes are not compared again, because the sizes differ for a moment during each
/// resize.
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

/// Returns the process's group if the process is on an inner terminal, and not on the pane's own
/// terminal.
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
    for _ in 0..MAX_NESTING {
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
        child.run_state != RunState::Ended
            && child.terminal.is_some()
            && child.terminal != parent.terminal
    });
    found.next().filter(|_| found.next().is_none())
}

/// Opens the pseudo-terminal with a device number: `/dev/pts/N` on Linux, `/dev/ttysN` on macOS.
fn open_terminal(device: u64) -> Option<File> {
    let entries = |folder| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let macos_terminals = std::iter::once("/dev")
        .flat_map(entries)
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"ttys"));
    let mut terminals = entries("/dev/pts").chain(macos_terminals);
    let entry = terminals.find(|entry| entry.metadata().is_ok_and(|file| file.rdev() == device))?;
    open_terminal_at(&entry.path())
}

fn open_terminal_at(path: &Path) -> Option<File> {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::open(path, flags, Mode::empty()).ok().map(File::from)
}

/// Whether a terminal passes each key on at once, and does not collect lines.
pub fn reads_single_keys(terminal: &Path) -> bool {
    let settings = open_terminal_at(terminal).and_then(|file| tcgetattr(file).ok());
    settings.is_some_and(|settings| !settings.local_modes.contains(LocalModes::ICANON))
}
