//! The processes that belong to a session.
//!
//! Nothing here rests on a stored pid. A process belongs if it descends from one that tmux has just
//! shown to be the session's, or if its environment has the session's mark or conversation.

use std::collections::HashSet;

use crate::agent::profile::{Pattern, Shared};
use crate::model::{MARK_VARIABLE, ProcessId};
use crate::process::{Process, Row, Table};
use crate::runtime::Settings;

pub struct ProcessTree<'a> {
    pub(super) table: Table,
    shared: Vec<&'a Shared>,
    keep_running: Vec<&'a Pattern>,
}

impl<'a> ProcessTree<'a> {
    pub fn take(settings: &'a Settings) -> Self {
        let shared = settings.profiles.iter().filter_map(|profile| profile.launch.shared.as_ref());
        let keep_running =
            settings.profiles.iter().filter_map(|profile| profile.launch.keep_running.as_ref());
        let table = tokio::task::block_in_place(Table::read);
        Self { table, shared: shared.collect(), keep_running: keep_running.collect() }
    }

    /// The roots, the processes with the mark, those that a shared server runs for the conversation
    /// with that id, and all that descend from any of them.
    pub fn family(
        &self,
        roots: &[ProcessId],
        mark: Option<&str>,
        conversation: Option<&str>,
    ) -> Vec<&Row> {
        // What a shared server runs has the mark of whichever pane happened to start it.
        let badge = |row: &Row| {
            let process = mark.or(conversation).and_then(|_| Process::of(row.id))?;
            match self
                .shared
                .iter()
                .find_map(|shared| process.variable(&shared.conversation_variable))
            {
                Some(id) => conversation.filter(|ours| id == **ours),
                None => mark.filter(|ours| {
                    process.variable(MARK_VARIABLE).is_some_and(|found| found == **ours)
                }),
            }
        };
        // A server passes on to all its clients what it was started with.
        let is_ours = |row: &&Row| {
            badge(row).is_some_and(|own| {
                !self.table.line(row).any(|up| badge(up) == Some(own) && self.serves_others(up))
            })
        };
        let mut todo: Vec<_> = self.table.rows().filter(is_ours).collect();
        todo.extend(roots.iter().filter_map(|&id| self.table.get(id)));
        let (mut family, mut seen) = (Vec::new(), HashSet::new());
        while let Some(row) = todo.pop() {
            if seen.insert(row.id) && !self.serves_others(row) {
                todo.extend(self.table.children(row));
                family.push(row);
            }
        }
        family
    }

    /// Whether `process` is the process with that pid, or descends from it.
    pub fn descends(&self, process: ProcessId, pid: i32) -> bool {
        self.table.get(process).is_some_and(|row| self.table.line(row).any(|up| up.id.pid == pid))
    }

    /// The process and those above it, up to any that serves others too.
    pub fn forebears(&self, process: ProcessId) -> Vec<ProcessId> {
        let line = self.table.get(process).into_iter().flat_map(|row| self.table.line(row));
        line.take_while(|row| !self.serves_others(row)).map(|row| row.id).collect()
    }

    /// A tmux server, a daemon of ours or an agent's shared server, whoever has started it.
    fn serves_others(&self, row: &Row) -> bool {
        let Some(process) = Process::of(row.id) else {
            return false;
        };
        let words = process.arguments();
        let daemon = row.name == "ackmux" && words.iter().any(|word| word == "daemon");
        let line = words.join("\n");
        daemon
            // Only on Linux does it name itself so; elsewhere it is the one with no parent.
            || row.name == "tmux: server"
            || (row.name == "tmux" && row.parent == 1)
            || self.shared.iter().any(|shared| shared.command.is_match(&line))
            || self.keep_running.iter().any(|keep_running| keep_running.is_match(&line))
    }
}
