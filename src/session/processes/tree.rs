//! Works out which processes belong to a session.
//!
//! No decision here rests on a stored pid. A process belongs to a session if it descends from a
//! process that tmux has just shown to be the session's, or if its environment holds the session's
//! tag or conversation id.

use std::collections::HashSet;

use crate::agent::profile::{Pattern, Shared};
use crate::model::{ProcessId, TAG_VARIABLE};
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

    /// Returns the `roots`, the processes that have `tag`, those that a shared server runs for
    /// `conversation`, and all their descendants. Never returns a process that serves other
    /// sessions too.
    pub fn family(
        &self,
        roots: &[ProcessId],
        tag: Option<&str>,
        conversation: Option<&str>,
    ) -> Vec<&Row> {
        // A shared server's children have the tag of whichever pane happened to start the server,
        // so for them only the conversation id counts.
        let owner_of = |row: &Row| {
            let process = tag.or(conversation).and_then(|_| Process::of(row.id))?;
            match self
                .shared
                .iter()
                .find_map(|shared| process.variable(&shared.conversation_variable))
            {
                Some(id) => conversation.filter(|ours| id == **ours),
                None => tag.filter(|ours| {
                    process.variable(TAG_VARIABLE).is_some_and(|found| found == **ours)
                }),
            }
        };
        // A server passes its own environment to the processes of all its clients, so a tag that is
        // inherited from a server proves nothing.
        let is_ours = |row: &&Row| {
            owner_of(row).is_some_and(|own| {
                !self
                    .table
                    .ancestors(row)
                    .any(|up| owner_of(up) == Some(own) && self.serves_others(up))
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

    /// Whether `process` has this pid, or descends from the process that has it.
    pub fn descends(&self, process: ProcessId, pid: i32) -> bool {
        self.table
            .get(process)
            .is_some_and(|row| self.table.ancestors(row).any(|up| up.id.pid == pid))
    }

    /// Returns `process` and its ancestors, stopping before the first that serves other sessions
    /// too.
    pub fn ancestors(&self, process: ProcessId) -> Vec<ProcessId> {
        let line = self.table.get(process).into_iter().flat_map(|row| self.table.ancestors(row));
        line.take_while(|row| !self.serves_others(row)).map(|row| row.id).collect()
    }

    /// Whether the process is a tmux server, an ackmux daemon, an agent's shared server or matches
    /// a profile's `keep_running`, no matter who started it.
    fn serves_others(&self, row: &Row) -> bool {
        let Some(process) = Process::of(row.id) else {
            return false;
        };
        let words = process.arguments();
        let daemon = row.name == "ackmux" && words.iter().any(|word| word == "daemon");
        let line = words.join("\n");
        daemon
            // The tmux server has this name only on Linux. Elsewhere it is the tmux whose parent is
            // init.
            || row.name == "tmux: server"
            || (row.name == "tmux" && row.parent == 1)
            || self.shared.iter().any(|shared| shared.command.is_match(&line))
            || self.keep_running.iter().any(|keep_running| keep_running.is_match(&line))
    }
}
