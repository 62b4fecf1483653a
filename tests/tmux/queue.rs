//! Waiting, cancelling, expiring, repeating and steering.

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Signal, signal, until};

use crate::{NOTHING, history, with_short_timers};

#[test]
fn a_timeout_leaves_the_message_queued_unless_told_otherwise() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let run = rig.run(&["send", "api", "stays", "--timeout", "300ms"]).exits(3);
    run.says("queued for api").says("--wait` follows it").says("ackmux cancel");
    let receipt = rig.json(1, &["send", "api", "goes", "--timeout", "0.3", "--cancel-on-timeout"]);
    assert_eq!(receipt["state"], "cancelled");
    let cancelled = rig.post("api", "goes too", &[]);
    rig.json(0, &["cancel", &cancelled]);
    assert_eq!(rig.json(1, &["send", "api", "expires", "--expires", "300ms"])["reason"], "expired");
    agent.fault(Fault::Work(false));
    rig.run(&["wait", "api", "--until", "idle"]).exits(0);
    assert_eq!(agent.prompts(), ["stays"]);
}

#[test]
fn ctrl_c_prints_the_id_and_the_message_stays_queued() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let sender = rig.start(&["send", "api", "hello", "--timeout", "1h"]);
    until("it to be stored", || rig.json(0, &["queue"])[0].is_object());
    signal(sender.0.id() as i32, Signal::INT);
    let id = rig.json(0, &["queue", "api"])[0]["id"].as_str().unwrap().to_owned();
    sender.finish().exits(3).says("queued for api").says(&id);
    agent.fault(Fault::Work(false));
    rig.verdict(0, &id);
}

#[test]
fn a_cancel_withdraws_pasted_text_but_cannot_undo_a_delivery() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Stall(true));
    let id = rig.post("api", "one\ntwo", &[]);
    rig.await_receipt(&id, "sending", "paste_not_seen");
    rig.json(3, &["cancel", &id]);
    agent.fault(Fault::Stall(false));
    assert_eq!(rig.verdict(1, &id)["state"], "cancelled");
    assert_eq!((agent.enters(), &agent.await_state("idle")["input"]), (0, &"empty".into()));
    assert!(history(&rig, &id).ends_with(&["withdrawal".into(), "cancelled".into()]));

    let again = rig.json(0, &["resend", &id])["id"].as_str().unwrap().to_owned();
    rig.run(&["cancel", &again]).exits(1).says("too late");
    rig.run(&["resend", &again]).exits(1).says("would deliver it twice");
    assert_eq!(agent.prompts(), ["one\ntwo"]);
}

#[test]
fn a_key_gives_one_message_for_each_target() {
    let rig = Rig::default();
    let (api, web) = (rig.stand_in("api"), rig.stand_in("web"));
    let racers: Vec<_> =
        (0..5).map(|_| rig.start(&["--json", "send", "api", "deploy", "--key", "k"])).collect();
    let ids: Vec<_> =
        racers.into_iter().map(|racer| racer.finish().exits(0).json()["id"].clone()).collect();
    assert!(ids.iter().all(|id| *id == ids[0]));
    assert_eq!(
        rig.json(0, &["send", &format!("{},web", api.id), "deploy", "--key", "k"])[0]["id"],
        ids[0]
    );
    rig.run(&["send", "api", "other", "--key", "k"]).exits(1).says("other text");
    assert_eq!((api.prompts(), web.prompts()), (vec!["deploy".into()], vec!["deploy".into()]));
}

#[test]
fn steering_goes_ahead_of_those_that_wait() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let waits = rig.post("api", "waits", &[]);
    let steers = rig.post("api", "steers", &["--steer"]);
    rig.await_receipt(&steers, "accepted", "busy");
    rig.await_receipt(&waits, "queued", "busy");
    rig.kill_daemon();
    agent.fault(Fault::Work(false));
    assert_eq!(rig.json(0, &["status", &steers, "--reply"])["reply"], "heard: steers");
    rig.verdict(0, &waits);
    assert_eq!(agent.prompts(), ["steers", "waits"]);
}

#[test]
fn in_a_running_turn_an_enter_is_repeated_only_once_the_first_is_known_to_be_lost() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    agent.fault(Fault::SwallowEnters(1));
    let id = rig.post("api", "steers", &["--steer"]);
    rig.await_receipt(&id, "accepted", "busy");
    assert_eq!(history(&rig, &id), ["queued", "sending", "probe", "resubmit", "accepted"]);
    agent.fault(Fault::Exit(Step::Now));
    assert_eq!(rig.verdict(4, &id)["reason"], "agent_exited");
}

#[test]
fn a_profile_that_cannot_steer_waits_and_says_why() {
    let rig = Rig::default();
    rig.configure("profiles/claude.toml", "steer = false");
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let receipt = rig.await_receipt(&rig.post("api", "hello", &["--steer"]), "queued", "busy");
    assert!(receipt["warnings"][0].as_str().unwrap().contains("cannot steer"));
    assert_eq!(agent.truth(), []);
}

#[test]
fn text_is_withdrawn_when_a_turn_starts_between_paste_and_submit() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let pause = rig.pause_at("after_paste");
    let id = rig.post("api", "hello", &[]);
    let pause = pause.reached();
    agent.fault(Fault::Work(true));
    drop(pause);
    rig.await_receipt(&id, "queued", "busy");
    assert_eq!((agent.enters(), agent.prompts()), (0, NOTHING.map(String::from).to_vec()));
    agent.fault(Fault::Work(false));
    assert_eq!(rig.verdict(0, &id)["attempts"], 2);
}

#[test]
fn reply_returns_early_when_a_dialog_needs_a_person() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let receipt = rig.json(3, &["send", "api", "hello", "--reply"]);
    assert_eq!(receipt["dialog"]["question"], "Do you want to proceed?");
}

#[test]
fn a_key_and_a_resend_are_safe_to_repeat_whatever_happens_in_between() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let send = ["send", "api", "once", "--key", "k"];
    let first = rig.json(0, &send)["id"].clone();
    assert_eq!(rig.json(0, &["explain", "api", "--agent", "generic"])["agent"], "claude");
    assert_eq!(rig.json(0, &send)["id"], first);

    agent.fault(Fault::Work(true));
    let id = rig.post("api", "again", &[]);
    rig.json(0, &["cancel", &id]);
    agent.fault(Fault::Work(false));
    assert_eq!(rig.json(0, &["resend", &id])["id"], rig.json(0, &["resend", &id])["id"]);
    assert_eq!(agent.prompts(), ["once", "again"]);

    agent.fault(Fault::Exit(Step::Now));
    rig.run(&["wait", "api", "--until", "exited"]).exits(0);
    assert_eq!(rig.json(0, &send)["id"], first);
}

#[test]
fn an_agent_that_asks_itself_for_a_reply_does_not_wait_for_ever() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    agent.runs(&["send", "api", "hello", "--reply"]).exits(3).says("own pane");
}

#[test]
fn status_never_says_safe_to_send_again_because_the_daemon_cannot_start() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let id = rig.post("api", "hello", &[]);
    rig.kill_daemon();
    rig.configure("config.toml", "broken");
    rig.run(&["status", &id]).exits(4).says("config.toml");
}
