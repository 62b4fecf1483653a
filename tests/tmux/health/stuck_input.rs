use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, StandIn, until};

use super::{await_told, happened, watchful};
use crate::{NOTHING, post_with_unread_enter};

/// Has a message given up on while the agent is stalled, with its text in the box and its one Enter
/// swallowed. The agent then swallows `more`. Returns the message's id.
fn strand(rig: &Rig, agent: &StandIn, text: &str, more: u32) -> String {
    let id = strand_unchecked(rig, &agent.name, agent, text, more);
    resume_checks(rig);
    id
}

fn set_interval(rig: &Rig, from: &str, to: &str) {
    let settings = std::fs::read_to_string(rig.home.join("config.toml")).unwrap();
    rig.configure("config.toml", &settings.replace(from, to));
    rig.json(0, &["daemon", "start"]);
    rig.json(0, &["daemon", "reload"]);
}

fn resume_checks(rig: &Rig) {
    set_interval(rig, "'1h'", "'100ms'");
}

/// As `strand`, but no health check comes until `resume_checks`. The sender may be another host.
fn strand_unchecked(sender: &Rig, target: &str, agent: &StandIn, text: &str, more: u32) -> String {
    let rig = agent.rig;
    set_interval(rig, "'100ms'", "'1h'");
    let pause = rig.pause_at("before_submit");
    let id = sender.post(target, text, &["--expires", "4s"]);
    let pause = pause.reached();
    agent.fault(Fault::Stall(true));
    drop(pause);
    sender.verdict(4, &id);
    let probes = rig.outcomes("message.probe").iter().filter(|&probe| probe == "written").count();
    agent.fault(Fault::SwallowEnters(1 + more));
    agent.fault(Fault::Stall(false));
    agent.await_text(&ackmux::agent::probe(probes.try_into().unwrap()).to_string());
    id
}

fn with_short_timers() -> Rig {
    let rig = watchful("", "");
    rig.configure(
        "profiles/claude.toml",
        "[timing]\nresubmit = ['200ms']\nsee = '500ms'\ngive_up = '1s'",
    );
    rig
}

#[test]
fn our_text_that_was_given_up_on_is_submitted_and_proven() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Collapse(true));
    let id = strand(&rig, &agent, "one\ntwo", 0);
    rig.await_receipt(&id, "delivered", "");
    assert_eq!(agent.prompts(), ["one\ntwo"]);
    assert_eq!(rig.await_event("input.submit", "submitted")["message"], id);
}

#[test]
fn our_text_gets_no_enter_while_the_last_one_may_be_unread() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::AfterPrompt, Menu::approval()));
    let id = post_with_unread_enter(&agent, "hello", &["--expires", "4s"]);
    rig.await_event("input.exhausted", "left");
    assert_eq!(rig.outcomes("input.submit"), ["refused"; 4]);
    agent.fault(Fault::Stall(false));
    rig.await_receipt(&id, "delivered", "");
    assert_eq!((agent.enters(), agent.answers()), (1, Vec::new()));
}

#[test]
fn a_box_that_went_with_its_agent_proves_no_late_submit() {
    let rig = with_short_timers();
    let profile = std::fs::read_to_string(rig.home.join("profiles/claude.toml")).unwrap();
    rig.configure("profiles/claude.toml", &format!("transcript = 'none'\n{profile}"));
    let agent = rig.stand_in("api");
    let id = strand_unchecked(&rig, "api", &agent, "hello", 0);
    agent.fault(Fault::Exit(Step::AtEnter));
    rig.run(&["submit", "api"]);
    until("the exit to be seen", || rig.outcomes("session.state").contains(&"exited".to_owned()));
    assert_eq!(rig.run(&["--json", "status", &id]).json()["state"], "unknown");
    assert_eq!(agent.prompts(), NOTHING);
}

#[test]
fn it_is_submitted_four_times_at_most_even_across_a_restart() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let id = strand(&rig, &agent, "hello", 99);
    rig.await_event("input.stuck", "ours");
    until("a try", || agent.enters() > 1);
    rig.kill_daemon();
    rig.await_event("input.exhausted", "left");
    assert_eq!(await_told(&rig, "api", "input_stuck")["message"], id);
    assert_eq!(agent.enters(), 1 + 4);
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

/// Stores a resend while the first copy is in the box, lets the checks go on, and returns the new id.
fn resend_stranded(sender: &Rig, target: &str, agent: &StandIn, flags: &[&str]) -> String {
    let id = strand_unchecked(sender, target, agent, "hello", 0);
    let again = sender.run(&[&["resend", &id, "--no-wait"], flags].concat()).exits(0);
    if agent.rig.home != sender.home {
        until("the resend to reach its host", || agent.rig.outcomes("message.queued").len() == 2);
    }
    resume_checks(agent.rig);
    again.stdout.trim().to_owned()
}

#[test]
fn a_resend_of_text_that_is_still_in_the_box_gives_one_copy_and_its_reply() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let again = resend_stranded(&rig, "api", &agent, &[]);
    let again = rig.json(0, &["status", &again, "--reply", "--timeout", "60s"]);
    rig.json(0, &["send", "api", "next"]);
    assert_eq!(agent.prompts(), ["hello", "next"]);
    assert_eq!((&again["proof"], &again["reply"]), (&"transcript".into(), &"heard: hello".into()));
}

#[test]
fn a_resend_submits_the_first_copy_at_once_and_types_no_second_even_without_a_record() {
    let rig = with_short_timers();
    let timing = "[timing]\nresubmit = ['200ms']\nsee = '500ms'\ngive_up = '1s'\nrecord = '1s'";
    rig.configure("profiles/claude.toml", timing);
    let agent = rig.stand_in("api");
    agent.fault(Fault::HoldRecords(true));
    let id = strand_unchecked(&rig, "api", &agent, "hello", 0);
    assert_eq!(rig.json(4, &["resend", &id, "--timeout", "60s"])["reason"], "no_record");
    assert_eq!(agent.pastes_of("hello"), 1);
}

#[test]
fn a_resend_to_another_agent_keeps_the_first_copy_from_being_submitted() {
    let rig = with_short_timers();
    let (agent, other) = (rig.stand_in("api"), rig.stand_in("other"));
    rig.verdict(0, &resend_stranded(&rig, "api", &agent, &["--to", "other"]));
    until("a check", || !happened(&rig, "input.stuck").is_empty());
    assert_eq!(happened(&rig, "input.stuck"), ["api foreign"]);
    assert_eq!((agent.prompts(), other.prompts()), (Vec::new(), vec!["hello".to_owned()]));
}

#[test]
fn a_resend_from_another_host_gives_one_copy() {
    let (hub, laptop, far) = (testbed::hub::Hub::default(), Rig::default(), with_short_timers());
    hub.enrol(&laptop, "laptop", &[]);
    hub.enrol(&far, "box", &["laptop"]);
    let agent = far.stand_in("api");
    far.join();
    laptop.join();
    laptop.await_event("fleet.host", "online");
    let again = resend_stranded(&laptop, "box/api", &agent, &[]);
    let again = laptop.json(0, &["status", &again, "--reply", "--timeout", "60s"]);
    laptop.json(0, &["send", "box/api", "next"]);
    assert_eq!(agent.prompts(), ["hello", "next"]);
    assert_eq!(again["reply"], "heard: hello");
}
