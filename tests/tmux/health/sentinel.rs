use testbed::fault::Fault;
use testbed::rig::{Rig, StandIn, until};

use super::{await_told, happened, watchful};
use crate::NOTHING;

/// Has a message given up on while the agent is stalled, with its text in the box and every Enter
/// so far swallowed. The agent then swallows `more`. Returns its id, and how many Enters it has had.
fn strand(rig: &Rig, agent: &StandIn, text: &str, more: u32) -> (String, usize) {
    // No check comes while the agent is stalled.
    let watchful = std::fs::read_to_string(rig.home.join("config.toml")).unwrap();
    rig.configure("config.toml", &watchful.replace("'100ms'", "'1h'"));
    let pause = rig.pause_at("before_submit");
    let id = rig.post(&agent.name, text, &["--expires", "4s"]);
    let pause = pause.reached();
    agent.fault(Fault::Stall(true));
    drop(pause);
    rig.verdict(4, &id);
    let enters = 1 + rig.events(&["--message", &id, "--kind", "message.resubmit"]).len();
    agent.fault(Fault::SwallowEnters(enters as u32 + more));
    agent.fault(Fault::Stall(false));
    until("the agent to catch up", || agent.enters() == enters);
    rig.configure("config.toml", &watchful);
    rig.json(0, &["daemon", "reload"]);
    (id, enters)
}

fn hasty() -> Rig {
    let rig = watchful("", "");
    rig.configure(
        "profiles/claude.toml",
        "[timing]\nresubmit = ['200ms']\nsee = '500ms'\ngive_up = '1s'",
    );
    rig
}

#[test]
fn our_text_that_was_given_up_on_is_submitted_and_proven() {
    let rig = hasty();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Collapse(true));
    let (id, _) = strand(&rig, &agent, "one\ntwo", 0);
    rig.await_receipt(&id, "delivered", "");
    assert_eq!(agent.prompts(), ["one\ntwo"]);
    assert_eq!(rig.await_event("input.submit", "submitted")["message"], id);
}

#[test]
fn it_is_submitted_four_times_at_most_even_across_a_restart() {
    let rig = hasty();
    let agent = rig.stand_in("api");
    let (id, before) = strand(&rig, &agent, "hello", 99);
    rig.await_event("input.stuck", "ours");
    until("a try", || agent.enters() > before);
    rig.kill_daemon();
    rig.await_event("input.exhausted", "left");
    assert_eq!(await_told(&rig, "api", "input_stuck")["message"], id);
    assert_eq!(agent.enters(), before + 4);
}

#[test]
fn other_text_is_reported_once_and_submitted_only_on_request() {
    let rig = watchful("", "");
    let (agent, witness) = (rig.stand_in("api"), rig.stand_in("witness"));
    rig.run(&["submit", "api"]).exits(1).says("is empty");
    // The same words as a message that has arrived are a person's.
    rig.json(0, &["send", "api", "again"]);
    agent.keys("again");
    rig.await_event("input.stuck", "foreign");
    rig.kill_daemon();
    rig.json(0, &["list"]);
    witness.keys("theirs");
    until("the witness", || happened(&rig, "input.stuck").len() > 1);
    assert_eq!(happened(&rig, "input.stuck"), ["api foreign", "witness foreign"]);
    assert_eq!(agent.enters(), 1);

    rig.json(0, &["submit", "api"]);
    assert_eq!(agent.prompts(), ["again", "again"]);
    assert_eq!(witness.prompts(), NOTHING);
}

#[test]
fn submit_foreign_leaves_a_working_agent_and_a_delivery_s_retries_alone() {
    let rig = watchful("", "submit_foreign = true");
    let (working, retried, idle) =
        (rig.stand_in("working"), rig.stand_in("retried"), rig.stand_in("idle"));
    rig.json(0, &["list"]);
    working.fault(Fault::Work(true));
    working.keys("for later");
    retried.fault(Fault::SwallowEnters(3));
    rig.json(0, &["send", "retried", "ours"]);
    idle.keys("theirs");
    rig.await_event("input.submit", "submitted");
    assert_eq!(happened(&rig, "input"), ["idle foreign", "idle submitted"]);
    assert_eq!(
        (idle.prompts(), working.enters(), retried.enters()),
        (vec!["theirs".to_owned()], 0, 4)
    );
}
