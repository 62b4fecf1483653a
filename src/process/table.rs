//! A snapshot of all processes, and a way to signal a process that guards against reused pids.

use std::collections::HashMap;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{Liveness, RunState, liveness, system};
use crate::model::ProcessId;

#[derive(Debug, Clone)]
pub struct Row {
    pub id: ProcessId,
    pub name: String,
    pub parent: i32,
    /// The pid of the leader of the process's terminal session.
    pub leader: i32,
    pub cpu: Duration,
}

impl Row {
    /// Whether the process's input comes from another program, and not from a terminal or a file.
    pub fn is_piped(&self) -> bool {
        system::reads_a_pipe(self.id.pid)
    }
}

pub struct Table {
    rows: HashMap<i32, Row>,
    children: HashMap<i32, Vec<i32>>,
}

impl Table {
    pub fn read() -> Self {
        let stats = system::all().into_iter();
        let mut table = Self { rows: HashMap::new(), children: HashMap::new() };
        for (pid, stat, cpu) in stats.filter(|(_, stat, _)| stat.run_state != RunState::Ended) {
            let id = ProcessId { pid, start: stat.start };
            table.children.entry(stat.parent).or_default().push(pid);
            table.rows.insert(
                pid,
                Row { id, name: stat.name, parent: stat.parent, leader: stat.leader, cpu },
            );
        }
        table
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.values()
    }

    pub fn get(&self, id: ProcessId) -> Option<&Row> {
        self.rows.get(&id.pid).filter(|row| row.id == id)
    }

    pub fn children(&self, row: &Row) -> impl Iterator<Item = &Row> {
        self.children.get(&row.id.pid).into_iter().flatten().filter_map(|pid| self.rows.get(pid))
    }

    /// Returns the process, then its parent, and so on.
    pub fn ancestors<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a Row> {
        // The table is not read at one instant, so its links could form a cycle.
        std::iter::successors(Some(row), |row| self.rows.get(&row.parent)).take(self.rows.len())
    }
}

/// Signals a process, unless its pid now belongs to another process.
pub fn signal(id: ProcessId, signal: Signal) {
    let pid = Pid::from_raw(id.pid.max(0)).filter(|pid| !pid.is_init());
    if let Some(pid) = pid.filter(|_| liveness(id) != Liveness::Dead) {
        // Ignore the result: callers check whether the process has exited.
        let _ = kill_process(pid, signal);
    }
}
