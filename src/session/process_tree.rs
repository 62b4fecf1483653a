//! The processes that belong to a session.
//!
//! Nothing here rests on a stored pid. A process belongs if it descends from one that tmux has just
//! shown to be the session's, or if its environment has the session's mark or conversation.

use std::collections::HashSet;
use std::time::Duration;

use super::Sessions;
use crate::agent;
use crate::agent::profile::{Pattern, Shared};
use crate::model::{MARK_VARIABLE, ProcessId, Result};
use crate::process::{self, Process, Row, Table};
use crate::runtime::Settings;
use crate::watch::LiveSession;

/// A helper that is started this soon after its agent is part of it.
const START_UP: Duration = Duration::from_secs(30);

/// A process that an agent has started.
pub struct ChildProcess {
    pub id: ProcessId,
    pub name: String,
    pub cpu: Duration,
    /// It serves the agent for as long as that runs, as an MCP server does.
    pub helper: bool,
}

pub struct ProcessTree<'a> {
    table: Table,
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

impl Sessions {
    /// What a session's agent has running, apart from itself.
    pub fn jobs(&self, live: &LiveSession) -> Result<Vec<ChildProcess>> {
        let (row, settings) = (self.row(live.id)?, self.context().settings());
        let (process_tree, profile, agent) =
            (ProcessTree::take(&settings), live.profile(), live.session.process);
        let id = live
            .transcript()
            .zip(row.conversation)
            .and_then(|(transcript, name)| transcript.id(&name));
        let mark = row.named_session.map(|named_session| named_session.tag());
        let rows = process_tree.family(&[agent], mark.as_deref(), id.as_deref());

        // With its wrappers and launchers. A tool's command leads a terminal session of its own.
        let leader = process_tree.table.get(agent).map(|row| row.leader);
        let is_agent = |row: &Row| {
            process_tree.descends(agent, row.id.pid)
                || (Some(row.leader) == leader
                    && Process::of(row.id)
                        .is_some_and(|process| agent::has_its_name(&profile, &process)))
        };
        let is_helper = |row: &Row| {
            let early = process::age(agent).saturating_sub(process::age(row.id)) < START_UP;
            early
                && Some(row.leader) == leader
                && row.is_piped()
                && Process::of(row.id).is_some_and(|process| !process.is_shell())
        };
        let job = |row: &Row| ChildProcess {
            id: row.id,
            name: row.name.clone(),
            cpu: row.cpu,
            helper: process_tree
                .table
                .line(row)
                .take_while(|up| !is_agent(up))
                .last()
                .is_some_and(is_helper),
        };
        Ok(rows.into_iter().filter(|row| !is_agent(row)).map(job).collect())
    }

    /// Whether any client is attached to its tmux session.
    pub async fn is_attended(&self, live: &LiveSession) -> Result<bool> {
        Ok(live.tmux().is_attended(live.session.pane.id).await?)
    }
}
