//! An Enter that a stalled agent has not read, and the probe that follows it.

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, StandIn, until};

use crate::{NOTHING, history, post_with_unread_enter, with_short_timers};

/// Stalls the agent just before the Enter of `text`, and returns the message's id once a probe has followed.
fn post_until_probed(agent: &StandIn, text: &str) -> String {
    let id = post_with_unread_enter(agent, text, &[]);
    until("a probe", || history(agent.rig, &id).contains(&"probe".into()));
    id
}

#[test]
fn an_enter_that_was_only_unread_delivers_once_and_leaves_no_probe_behind() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let id = post_until_probed(&agent, "hello");
    agent.fault(Fault::Stall(false));
    rig.verdict(0, &id);
    rig.json(0, &["send", "api", "next"]);
    assert_eq!(agent.prompts(), ["hello", "next"]);
}

#[test]
fn a_slow_agent_gets_no_second_enter_that_would_approve_what_its_prompt_asks_for() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::AfterPrompt, Menu::approval()));
    let id = post_until_probed(&agent, "hello");
    agent.fault(Fault::Stall(false));
    rig.verdict(0, &id);
    assert_eq!(agent.answers(), NOTHING);
    rig.run(&["answer", "api", "No"]).exits(0);
    rig.json(0, &["send", "api", "next"]);
    assert_eq!(agent.prompts(), ["hello", "next"]);
}

#[test]
fn a_probe_that_shows_long_after_the_record_is_still_removed() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let id = post_until_probed(&agent, "hello");
    agent.fault(Fault::FreezeScreen(true));
    agent.fault(Fault::Stall(false));
    rig.verdict(0, &id);
    let next = rig.json(3, &["send", "api", "next", "--timeout", "2s"]);
    agent.fault(Fault::FreezeScreen(false));
    rig.verdict(0, next["id"].as_str().unwrap());
    assert_eq!(agent.prompts(), ["hello", "next"]);
}

#[test]
fn a_probe_is_erased_again_after_a_dialog_has_taken_the_backspace() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let person = agent.attach(false);
    agent.fault(Fault::Dialog(Step::AtBackspace, Menu::approval()));
    let id = post_until_probed(&agent, "hello");
    agent.fault(Fault::Stall(false));
    rig.verdict(0, &id);
    agent.await_state("blocked");
    let next = rig.json(3, &["send", "api", "next", "--timeout", "1s"]);
    person.types("\r");
    rig.verdict(0, next["id"].as_str().unwrap());
    assert_eq!(agent.prompts(), ["hello", "next"]);
}

#[test]
fn sent_text_that_comes_back_with_the_probe_is_erased() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::RestoreSentText);
    let id = post_until_probed(&agent, "one\ntwo");
    agent.fault(Fault::Stall(false));
    rig.verdict(0, &id);
    rig.json(0, &["send", "api", "next", "--timeout", "60s"]);
    assert_eq!(agent.prompts(), ["one\ntwo", "next"]);
}

#[test]
fn sent_text_that_comes_back_is_erased_if_its_record_follows_the_probe_s_removal() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::RestoreSentText);
    agent.fault(Fault::HoldRecords(true));
    let id = post_until_probed(&agent, "hello");
    let pause = rig.pause_at("before_backspace");
    agent.fault(Fault::Stall(false));
    let pause = pause.reached();
    agent.fault(Fault::HoldRecords(false));
    drop(pause);
    rig.verdict(0, &id);
    rig.json(0, &["send", "api", "next", "--timeout", "60s"]);
    assert_eq!(agent.prompts(), ["hello", "next"]);
}
