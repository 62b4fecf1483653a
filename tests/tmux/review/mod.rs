//! Reviewing and merging a session's work, with real git. `real` has the real agents, and the rest
//! the stand-in.

mod base;
mod crashes;
mod diff;
mod layouts;
mod merge;
mod problems;
mod prune;
mod pull_requests;
mod real;
mod refusals;

use serde_json::Value;
use testbed::fault::Fault;
use testbed::rig::{Repository, StandIn, until, until_some};

use crate::projects::rig;

/// Merges with a limit on the wait, and checks the exit code.
#[track_caller]
fn merge(repo: &Repository, code: i32, name: &str, flags: &[&str]) -> Value {
    repo.json(code, &[&["merge", name, "--timeout", "60s"], flags].concat())
}

/// Waits for the agent's prompt with this number, counted from 1, runs `line` as its work, and ends
/// its turn. Returns the prompt. The agent must have the fault `Linger`.
#[track_caller]
fn work_on_prompt(agent: &StandIn, number: usize, line: &str) -> String {
    let prompt = until_some("the agent's job", || agent.prompts().get(number - 1).cloned());
    agent.sh(line);
    agent.fault(Fault::Work(false));
    prompt
}

/// A check that counts its runs in `$HOME/runs`, and each time waits until `$HOME/go` exists.
const SLOW_CHECK: &str = "echo >> $HOME/runs; until test -e $HOME/go; do sleep 0.02; done";

fn check_runs(repo: &Repository) -> usize {
    std::fs::read_to_string(repo.rig.path("runs")).unwrap_or_default().len()
}

#[track_caller]
fn await_check(repo: &Repository) {
    until("the check to run", || check_runs(repo) > 0);
}
