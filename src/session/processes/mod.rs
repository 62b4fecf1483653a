//! Finds the processes that belong to a session, and ends them with signals.

mod signals;
mod tree;

use std::sync::Arc;
use std::time::Duration;

pub(super) use signals::{KillTargets, wait_for_exit};
pub(super) use tree::ProcessTree;

use crate::agent;
use crate::model::{ProcessId, Result};
use crate::process::{self, Process, Row};
use crate::runtime::Context;
use crate::watch::LiveSession;

/// Only a process that starts this soon after its agent can count as a helper.
const START_UP: Duration = Duration::from_secs(30);

/// A process that an agent has started.
pub struct ChildProcess {
    pub id: ProcessId,
    pub name: String,
    pub cpu: Duration,
    /// Whether the process serves the agent for the agent's whole life, as an MCP server does.
    pub helper: bool,
}

/// Lists and ends the processes of a session. Has no state of its own.
pub struct Processes {
    context: Arc<Context>,
}

impl Processes {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context }
    }

    /// Whether a process with this name has this tag in its environment.
    pub fn is_running_with_tag(&self, name: &str, tag: &str) -> bool {
        let settings = self.context.settings();
        let process_tree = ProcessTree::take(&settings);
        process_tree.family(&[], Some(tag), None).iter().any(|row| row.name == name)
    }

    /// Lists the processes that a session's agent has running, without the agent itself.
    pub fn children(&self, live: &LiveSession) -> Result<Vec<ChildProcess>> {
        let (row, settings) =
            (self.context.store.require_session(live.id)?, self.context.settings());
        let (process_tree, profile, agent) =
            (ProcessTree::take(&settings), live.profile(), live.run.process);
        let id = live
            .transcript()
            .zip(row.conversation)
            .and_then(|(transcript, name)| transcript.id(&name));
        let tag = row.named_session.map(|named_session| named_session.process_tag());
        let rows = process_tree.family(&[agent], tag.as_deref(), id.as_deref());

        // The agent's wrappers and launchers count as the agent. A tool's command does not, because
        // it leads its own terminal session.
        let leader = process_tree.table.get(agent).map(|row| row.leader);
        let is_agent = |row: &Row| {
            process_tree.descends(agent, row.id.pid)
                || (Some(row.leader) == leader
                    && Process::of(row.id)
                        .is_some_and(|process| agent::has_agent_name(&profile, &process)))
        };
        let is_helper = |row: &Row| {
            let early = process::age(agent).saturating_sub(process::age(row.id)) < START_UP;
            early
                && Some(row.leader) == leader
                && row.is_piped()
                && Process::of(row.id).is_some_and(|process| !process.is_shell())
        };
        let describe = |row: &Row| ChildProcess {
            id: row.id,
            name: row.name.clone(),
            cpu: row.cpu,
            helper: process_tree
                .table
                .ancestors(row)
                .take_while(|up| !is_agent(up))
                .last()
                .is_some_and(is_helper),
        };
        Ok(rows.into_iter().filter(|row| !is_agent(row)).map(describe).collect())
    }
}
