//! The health checks, with the stand-in agent.
//!
//! That nothing happens to one session is shown by a witness beside it, to which it does happen.

mod limits;
mod notify;
mod reaper;
mod stuck_input;
mod triage;

use serde_json::Value;
use testbed::rig::{Rig, json_lines, until_some};

/// `top` and `health` are lines for those parts of `config.toml`.
fn watchful(top: &str, health: &str) -> Rig {
    let rig = Rig::default();
    rig.settings(&format!("notify = ['sh', '-c', 'cat >> \"$ACKMUX_HOME/told\"']\n{top}"));
    rig.settings(&format!("[health]\ninterval = '100ms'\nterm_after = '1s'\n{health}"));
    rig
}

/// What the `notify` command has been told.
fn told(rig: &Rig) -> Vec<Value> {
    json_lines(&rig.home.join("told"))
}

#[track_caller]
fn await_told(rig: &Rig, session: &str, kind: &str) -> Value {
    until_some(&format!("a {kind} notice of {session}"), || {
        told(rig).into_iter().find(|notice| notice["session"] == session && notice["kind"] == kind)
    })
}

/// The session and outcome of each event of a kind, sorted.
fn happened(rig: &Rig, kind: &str) -> Vec<String> {
    let gist = |event: &Value| {
        format!("{} {}", event["session"].as_str().unwrap(), event["outcome"].as_str().unwrap())
    };
    let mut all: Vec<_> = rig.events(&["--kind", kind]).iter().map(gist).collect();
    all.sort();
    all
}
