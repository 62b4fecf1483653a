//! An agent that is slow, deaf or dying.

use testbed::fault::{Fault, Step, Truth};
use testbed::rig::{Launch, Rig, until};

use crate::{NOTHING, history, with_short_timers};

#[test]
fn swallowed_enters_are_repeated_and_the_text_is_pasted_once() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::SwallowEnters(2));
    let receipt = rig.json(0, &["send", "api", "run the tests"]);
    assert_eq!(receipt["proof"], "transcript");
    assert_eq!(agent.prompts(), ["run the tests"]);
    assert_eq!((agent.pastes_of("run"), agent.enters()), (1, 3));
    let repeats = rig.events(&["--kind", "message.resubmit"]);
    assert_eq!(repeats.len(), 2);
    for event in repeats {
        assert_eq!((&event["session"], &event["attempt"]), (&"api".into(), &1.into()));
        assert_eq!(event["outcome"], "written");
    }
}

#[test]
fn text_that_will_not_go_is_withdrawn_before_it_fails() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::SwallowEnters(100));
    let text = (1..=40).map(|n| format!("line {n}")).collect::<Vec<_>>().join("\n");
    let receipt = rig.json(1, &["send", "api", &text, "--timeout", "60s"]);
    assert_eq!(receipt["reason"], "submit_not_accepted");
    assert_eq!(agent.enters(), 6);
    assert_eq!(agent.await_state("idle")["input"], "empty");
    let id = receipt["id"].as_str().unwrap();
    assert!(history(&rig, id).ends_with(&["withdrawal".into(), "failed".into()]));

    agent.fault(Fault::SwallowEnters(0));
    rig.run(&["resend", id]).exits(0);
    assert_eq!(agent.prompts(), [text]);
}

#[test]
fn blind_keys_fail_on_a_flooding_agent_where_ackmux_delivers() {
    let rig = Rig::default();
    let (blind, proven) = (rig.stand_in("blind"), rig.stand_in("proven"));
    blind.fault(Fault::Flood(10));
    proven.fault(Fault::Flood(10));
    rig.tmux(&["send-keys", "-t", &blind.id, "-l", "run the tests"]);
    // However long a script sleeps here, as long as the flood lasts longer.
    rig.tmux(&["send-keys", "-t", &blind.id, "Enter"]);
    rig.json(0, &["send", "proven", "run the tests", "--timeout", "60s"]);

    assert_eq!(proven.prompts(), ["run the tests"]);
    assert_eq!(proven.pastes_of("run"), 1);
    blind.await_text("❯\u{a0}run the tests");
    assert_eq!(blind.prompts(), NOTHING);
}

#[test]
fn discarded_input_is_never_delivered_and_goes_again_once_that_is_proven() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Discard(true));
    let id = rig.post("api", "hello", &[]);
    until("two probes", || history(&rig, &id).iter().filter(|kind| *kind == "probe").count() >= 2);
    let receipt = rig.json(3, &["status", &id]);
    assert_eq!(
        (&receipt["state"], &receipt["reason"]),
        (&"sending".into(), &"paste_not_seen".into())
    );

    agent.fault(Fault::Discard(false));
    assert_eq!(rig.verdict(0, &id)["attempts"], 2);
    assert_eq!(agent.prompts(), ["hello"]);
}

#[test]
fn an_expired_message_that_never_shows_ends_unknown_and_the_queue_moves_on() {
    let rig = Rig::default();
    rig.configure("profiles/claude.toml", "[timing]\nsee = '500ms'\ngive_up = '1s'");
    let agent = rig.stand_in("api");
    agent.fault(Fault::Discard(true));
    let receipt = rig.json(4, &["send", "api", "hello", "--expires", "3s"]);
    assert_eq!(receipt["reason"], "paste_not_seen");
    agent.fault(Fault::Discard(false));
    rig.json(0, &["send", "api", "next"]);
    assert_eq!(agent.prompts(), ["next"]);
}

#[test]
fn a_paste_that_was_only_unread_is_not_pasted_again() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Stall(true));
    let id = rig.post("api", "hello", &[]);
    until("a probe", || history(&rig, &id).contains(&"probe".into()));
    agent.fault(Fault::Stall(false));
    assert_eq!(rig.verdict(0, &id)["attempts"], 1);
    assert_eq!(agent.prompts(), ["hello"]);
}

#[test]
fn a_frozen_screen_does_not_hide_a_delivery() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let pause = rig.pause_at("before_submit");
    let id = rig.post("api", "hello", &[]);
    let pause = pause.reached();
    agent.fault(Fault::FreezeScreen(true));
    drop(pause);
    rig.verdict(0, &id);
    assert!(agent.screen().contains("❯\u{a0}hello"));

    let next = rig.post("api", "hello", &[]);
    rig.await_receipt(&next, "queued", "draft");
    agent.fault(Fault::FreezeScreen(false));
    rig.verdict(0, &next);
    assert_eq!(agent.prompts(), ["hello", "hello"]);
}

#[test]
fn a_missing_record_is_unknown_and_a_late_one_delivers() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    // Once its records are known to be understood, the screen cannot stand in for one.
    rig.json(0, &["send", "api", "first", "--reply"]);
    agent.fault(Fault::HoldRecords(true));
    let receipt = rig.json(4, &["send", "api", "hello"]);
    assert_eq!(receipt["reason"], "no_record");
    rig.kill_daemon();
    agent.fault(Fault::HoldRecords(false));
    rig.await_receipt(receipt["id"].as_str().unwrap(), "delivered", "");
    assert_eq!(agent.prompts(), ["first", "hello"]);
}

#[test]
fn collapsed_pastes_are_known_by_their_placeholders() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Collapse(true));
    let text = "first line\nsecond line\nthird line";
    rig.json(0, &["send", "api", text]);
    assert_eq!(agent.prompts(), [text]);
}

#[test]
fn nothing_is_typed_at_the_shell_that_an_agent_left_behind() {
    let rig = Rig::default();
    let agent = rig.stand_in(Launch::from("api").by_hand());
    agent.fault(Fault::Work(true));
    let id = rig.post("api", "touch queued", &[]);
    agent.fault(Fault::Exit(Step::Now));
    assert_eq!(rig.verdict(1, &id)["reason"], "agent_exited");
    rig.run(&["send", "api", "touch late"]).exits(1).says("at a shell");
    rig.run(&["send", "api", "touch forced", "--agent", "claude"]).exits(1).says("at a shell");
    assert!(!agent.screen().contains("touch"));
}

#[test]
fn an_agent_that_dies_in_mid_send_gives_the_verdict_that_is_true() {
    let rig = Rig::default();
    for (name, step, code) in [("pasted", Step::AfterPaste, 1), ("entered", Step::AtEnter, 4)] {
        let agent = rig.stand_in(Launch::from(name).by_hand());
        agent.fault(Fault::Exit(step));
        assert_eq!(rig.json(code, &["send", name, "touch ran"])["reason"], "agent_exited");
        agent.enter("touch end");
        until("the shell", || agent.folder.join("end").exists());
        assert!(!agent.folder.join("ran").exists());
    }
}

#[test]
fn an_agent_that_dies_between_the_look_and_the_paste_gets_nothing() {
    let rig = Rig::default();
    let agent = rig.stand_in(Launch::from("api").by_hand());
    let pause = rig.pause_at("before_paste");
    let id = rig.post("api", "touch ran", &[]);
    let pause = pause.reached();
    agent.fault(Fault::Exit(Step::Now));
    until("the shell", || agent.format("#{pane_current_command}") == "bash");
    drop(pause);
    assert_eq!(rig.verdict(1, &id)["reason"], "agent_exited");
    assert!(!agent.screen().contains("touch"));
}

#[test]
fn a_suspended_agent_is_waited_for() {
    let rig = Rig::default();
    let agent = rig.stand_in(Launch::from("api").by_hand());
    let pid = agent.await_state("idle")["pid"].as_i64().unwrap();
    testbed::rig::signal(pid as i32, testbed::rig::Signal::STOP);
    agent.await_text("Stopped");
    let id = rig.post("api", "hello", &[]);
    rig.await_receipt(&id, "queued", "not_foreground");
    assert!(!agent.truth().iter().any(|truth| matches!(truth, Truth::Pasted(_))));
    assert!(!agent.screen().contains("hello"));
}

#[test]
fn without_a_status_file_equal_texts_in_one_folder_each_get_their_own_proof() {
    let rig = with_short_timers();
    let (config, folder) = (rig.path("config"), rig.path("shared"));
    let launch = |name| {
        let launch = Launch::from(name).arg("--no-status").folder(folder.to_str().unwrap());
        launch.env("CLAUDE_CONFIG_DIR", config.to_str().unwrap())
    };
    let (deaf, fine) = (rig.stand_in(launch("deaf")), rig.stand_in(launch("fine")));
    for round in 0..15 {
        // Both set out at the same instant, and the one that is slower must not take the other's proof.
        deaf.fault(Fault::SwallowEnters(1));
        rig.json(0, &["send", "deaf,fine", &format!("round {round}"), "--timeout", "60s"]);
        assert_eq!((deaf.prompts().len(), fine.prompts().len()), (round + 1, round + 1));
    }
    deaf.fault(Fault::SwallowEnters(100));
    let receipts = rig.json(6, &["send", "deaf,fine", "same text", "--timeout", "60s"]);
    assert_eq!(
        (&receipts[0]["state"], &receipts[1]["state"]),
        (&"failed".into(), &"delivered".into())
    );
    assert_eq!(receipts[1]["proof"], "transcript");
    assert_eq!((deaf.prompts().len(), fine.prompts().len()), (15, 16));
}
