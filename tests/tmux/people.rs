//! A person at the same pane, through a real attached client.

use std::io::Write;
use std::process::Stdio;

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, tool, until};

use crate::with_short_timers;

#[test]
fn a_draft_holds_the_queue_until_its_writer_sends_it() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let person = agent.attach(false);
    person.types("my draft");
    agent.await_text("my draft");
    let id = rig.post("api", "hello", &[]);
    rig.await_receipt(&id, "queued", "draft");
    person.types("\r");
    rig.verdict(0, &id);
    assert_eq!(agent.prompts(), ["my draft", "hello"]);
}

#[test]
fn a_recent_key_holds_the_queue_even_with_an_empty_box() {
    let rig = Rig::default();
    rig.configure("config.toml", "typing_pause = '1h'");
    let (agent, other) = (rig.stand_in("api"), rig.stand_in("web"));
    agent.attach(false).types("x\x7f");
    rig.await_receipt(&rig.post("api", "hello", &[]), "queued", "typing");
    rig.json(0, &["send", "web", "hello"]);
    assert_eq!((agent.prompts().len(), other.prompts().len()), (0, 1));
}

#[test]
fn typing_between_paste_and_submit_is_neither_submitted_nor_erased() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let person = agent.attach(false);
    let pause = rig.pause_at("before_submit");
    let id = rig.post("api", "hello", &[]);
    let pause = pause.reached();
    person.types("mine");
    agent.await_text("hello mine");
    drop(pause);
    rig.await_receipt(&id, "sending", "draft");
    until("the report", || rig.json(0, &["queue"])[0]["notices"][0]["kind"] == "stuck");
    rig.json(3, &["cancel", &id]);
    assert_eq!(agent.enters(), 0);
    assert!(agent.screen().contains("hello mine"));

    // What they then send holds our text but is not it.
    person.types("\r");
    assert_eq!(rig.verdict(4, &id)["reason"], "draft");
    assert_eq!(agent.prompts(), ["hello mine"]);
}

#[test]
fn delivery_goes_on_once_the_person_has_taken_their_text_away() {
    let rig = with_short_timers();
    for (name, undo) in [("backspace", "\x7f"), ("clear", "\x15")] {
        let agent = rig.stand_in(name);
        let person = agent.attach(false);
        let pause = rig.pause_at("after_paste");
        let id = rig.post(name, "hello", &[]);
        let pause = pause.reached();
        person.types("x");
        agent.await_text("hello x");
        drop(pause);
        rig.await_receipt(&id, "sending", "draft");
        person.types(undo);
        rig.verdict(0, &id);
        assert_eq!(agent.prompts(), ["hello"]);
    }
}

#[test]
fn a_person_who_submits_our_text_has_delivered_it() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let pause = rig.pause_at("after_paste");
    let id = rig.post("api", "hello", &[]);
    let pause = pause.reached();
    agent.await_text("hello");
    agent.attach(false).types("\r");
    until("their Enter", || agent.enters() == 1);
    drop(pause);
    rig.verdict(0, &id);
    assert_eq!((agent.prompts(), agent.enters()), (vec!["hello".into()], 1));
}

#[test]
fn copy_mode_and_input_off_are_waited_out() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let pane = agent.id.as_str();
    for (reason, on, off) in [
        ("copy_mode", ["copy-mode", "-e"], ["copy-mode", "-q"]),
        ("input_off", ["select-pane", "-d"], ["select-pane", "-e"]),
    ] {
        // First before the message, then between the look and the paste.
        for late in [false, true] {
            let set = |command: [&str; 2]| rig.tmux(&[command[0], command[1], "-t", pane]);
            let pause = late.then(|| rig.pause_at("before_paste"));
            (!late).then(|| set(on));
            let id = rig.post("api", "one\ntwo", &[]);
            drop(pause.map(|pause| (pause.reached(), set(on))));
            rig.await_receipt(&id, "queued", reason);
            set(off);
            assert_eq!(rig.verdict(0, &id)["attempts"], 1);
        }
    }
    assert_eq!(agent.prompts(), ["one\ntwo"; 4]);
}

#[test]
fn a_read_only_observer_on_tmux_3_7_changes_nothing_for_any_command_that_writes() {
    let rig = Rig::with_tmux(&tool("tmux-3.7/bin/tmux"));
    rig.configure("config.toml", "typing_pause = '1h'");
    rig.configure("profiles/claude.toml", "[timing]\nresubmit = ['200ms']\nsee = '500ms'");
    let agent = rig.stand_in("api");
    agent.attach(true).types("ignored");
    let blind = rig.program("tmux").arg("-S").arg(&rig.socket).args(["send-keys", "x"]).output();
    assert!(!blind.unwrap().status.success(), "the observer should break send-keys");

    rig.json(0, &["send", "api", "one"]);
    agent.fault(Fault::SwallowEnters(2));
    let failed = rig.json(1, &["send", "api", "two"]);
    rig.json(0, &["resend", failed["id"].as_str().unwrap()]);
    for command in [
        &["answer", "api", "No"][..],
        &["answer", "api", "--dismiss"],
        &["send", "api", "three", "--dismiss-dialog"],
    ] {
        agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
        rig.json(0, command);
    }
    agent.fault(Fault::Work(true));
    assert_eq!(rig.json(0, &["interrupt", "api"])["interrupted"], true);
    assert_eq!(agent.prompts(), ["one", "two", "three"]);
    assert_eq!(agent.answers(), ["No", "Escape", "Escape"]);
}

#[test]
fn synchronised_panes_do_not_share_a_message() {
    let rig = Rig::default();
    let (agent, other) = (rig.stand_in("api"), rig.stand_in("web"));
    rig.tmux(&["join-pane", "-s", &other.id, "-t", &agent.id]);
    rig.tmux(&["set-option", "-w", "-t", &agent.id, "synchronize-panes", "on"]);
    rig.json(0, &["send", &agent.id, "hello"]);
    assert_eq!((agent.prompts().len(), other.truth()), (1, vec![]));
}

#[test]
fn a_key_that_a_stalled_agent_has_not_shown_is_not_submitted() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let person = agent.attach(false);
    let pause = rig.pause_at("before_submit");
    let id = rig.post("api", "hello", &[]);
    let pause = pause.reached();
    agent.fault(Fault::Stall(true));
    let activity = agent.format("#{session_activity}");
    person.types("x");
    until("tmux to have the key", || agent.format("#{session_activity}") != activity);
    drop(pause);
    until("a probe", || crate::history(&rig, &id).contains(&"probe".into()));
    agent.fault(Fault::Stall(false));
    rig.await_receipt(&id, "sending", "draft");
    assert_eq!(agent.enters(), 0);
}

#[test]
fn typing_after_a_swallowed_enter_shows_that_it_was_swallowed() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let person = agent.attach(false);
    agent.fault(Fault::SwallowEnters(1));
    let pause = rig.pause_at("after_submit");
    let id = rig.post("api", "hello", &[]);
    let pause = pause.reached();
    until("the Enter", || agent.enters() == 1);
    person.types("x");
    agent.await_text("hello x");
    drop(pause);
    rig.await_receipt(&id, "sending", "draft");
    person.types("\x15");
    assert_eq!(rig.verdict(0, &id)["attempts"], 2);
    assert_eq!(agent.prompts(), ["hello"]);
}

#[test]
fn typing_through_a_control_mode_client_holds_the_queue() {
    let rig = Rig::default();
    rig.configure("config.toml", "typing_pause = '3s'");
    let agent = rig.stand_in("api");
    // iTerm2 attaches like this, and types with `send-keys`.
    let mut tmux = rig.program("tmux");
    tmux.arg("-S").arg(&rig.socket).args(["-C", "attach-session", "-t", &agent.id]);
    let mut client = tmux.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    until("the client", || !rig.tmux(&["list-clients"]).is_empty());
    let mut press =
        |key| writeln!(client.stdin.as_mut().unwrap(), "send-keys -t {} {key}", agent.id).unwrap();
    // Attaching counts as a key.
    until("that key to be past", || rig.json(0, &["explain", "api"])["obstacle"].is_null());
    press("x");
    until("their text", || agent.cursor_row().contains('x'));
    let id = rig.post("api", "hello", &[]);
    rig.await_receipt(&id, "queued", "draft");
    press("BSpace");
    rig.await_receipt(&id, "queued", "typing");
    rig.verdict(0, &id);
    drop(client.stdin.take());
    client.wait().unwrap();
}
