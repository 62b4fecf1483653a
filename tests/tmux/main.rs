//! The binary, end to end, on real tmux. `conformance` and the modules named after one have the real agents; the
//! rest use the stand-in agent, for faults that have to be injected.

mod aider;
mod attachments;
mod chat;
mod claude;
mod codex;
mod commands;
mod compatibility;
mod conformance;
mod copilot;
mod crashes;
mod daemon;
mod dialogs;
mod doctor;
mod drift;
mod faults;
mod fleet;
mod front;
mod gemini;
mod generic;
mod guard;
mod health;
mod history;
mod jobs;
mod later;
mod limits;
mod notices;
mod opencode;
mod people;
mod pi_and_qwen;
mod probes;
mod profiles;
mod projects;
mod queue;
mod releases;
mod resources;
mod review;
mod sessions;
mod settings;
mod several;
mod soak;
mod store;
mod supervisor;
mod targets;
mod tickets;
mod watching;
mod wrappers;

use testbed::fault::Fault;
use testbed::rig::{Rig, StandIn};

/// A rig whose profile runs through its retries and time limits quickly.
fn with_short_timers() -> Rig {
    let rig = Rig::default();
    let timing = "[timing]\nresubmit = ['200ms', '200ms']\nsee = '500ms'\nrecord = '1s'";
    rig.configure("profiles/claude.toml", timing);
    rig
}

/// Posts a message to `api`, and stalls that agent just before the message's Enter. Returns the id.
fn post_with_unread_enter(agent: &StandIn, text: &str, flags: &[&str]) -> String {
    let pause = agent.rig.pause_at("before_submit");
    let id = agent.rig.post("api", text, flags);
    let pause = pause.reached();
    agent.fault(Fault::Stall(true));
    drop(pause);
    id
}

/// The kinds of the events of one message.
fn history(rig: &Rig, id: &str) -> Vec<String> {
    let events = rig.events(&["--message", id, "--kind", "message"]);
    let kind = |event: &serde_json::Value| event["kind"].as_str().unwrap().replace("message.", "");
    events.iter().map(kind).collect()
}

/// The named points on the way of a message that meets no fault.
const STEPS: [&str; 7] = [
    "stored",
    "before_paste",
    "after_paste",
    "before_submit",
    "after_submit",
    "before_verdict",
    "after_verdict",
];

const TOUCH: &str = "<<run touch ran>>";

/// Two options for a question, with the labels Red and Blue.
fn colours() -> serde_json::Value {
    serde_json::json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}])
}

const NOTHING: [&str; 0] = [];
