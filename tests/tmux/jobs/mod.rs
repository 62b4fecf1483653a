//! Jobs. `real` has the real agents, and the rest the stand-in.

mod outcomes;
mod real;
mod rounds;
mod screen;
mod sleep;

use serde_json::Value;
use testbed::rig::{Rig, until_some};

#[track_caller]
pub fn delegate(rig: &Rig, target: &str, brief: &str, flags: &[&str]) -> String {
    rig.run(&[&["job", "run", target, brief], flags].concat()).exits(0).stdout.trim().to_owned()
}

#[track_caller]
pub fn outcome(rig: &Rig, code: i32, id: &str) -> Value {
    rig.json(code, &["job", "wait", id, "--timeout", "60s"])
}

#[track_caller]
pub fn await_state(rig: &Rig, id: &str, state: &str) -> Value {
    until_some(&format!("job {id} to be {state}"), || {
        Some(rig.json(0, &["job", "show", id])).filter(|job| job["state"] == state)
    })
}

pub fn history(job: &Value) -> Vec<String> {
    job["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["kind"].as_str().unwrap().replace("job.", ""))
        .collect()
}

/// The first line of each.
pub fn briefs(prompts: Vec<String>) -> Vec<String> {
    prompts.iter().map(|prompt| prompt.lines().next().unwrap().to_owned()).collect()
}
