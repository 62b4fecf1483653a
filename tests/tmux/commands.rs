//! What the commands print.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Launch, Rig};

#[test]
fn json_has_the_fields_that_scripts_rely_on() {
    let rig = Rig::default();
    assert_eq!(rig.json(0, &["list"]), json!([]));
    let agent = rig.stand_in("api");
    let has = |value: &Value, fields: Value| {
        for (name, expected) in fields.as_object().unwrap() {
            assert_eq!(value.get(name), Some(expected), "{name} in {value}");
        }
    };
    let listed = json!({"name": "api", "agent": "claude", "state": "idle", "pane": agent.id, "tmux_session": "api"});
    has(&rig.run(&["list", "--json"]).json()[0], listed);
    let receipt = json!({
        "session": "api", "state": "delivered", "proof": "transcript", "reason": null,
        "turn": "completed", "reply": "heard: hello", "changes": ["crlf_to_lf", "trailing_space_trimmed"],
    });
    has(&rig.pipe(&["send", "api", "--reply", "--json"], b"hello\r\n").json(), receipt);
    has(&rig.json(0, &["read", "api"]), json!({"text": "heard: hello"}));
    let daemon = rig.json(0, &["daemon", "status"]);
    has(&daemon, json!({"running": true}));
    assert!(daemon["supervisor_pid"].is_i64() && daemon["supervisor_pid"] != daemon["pid"]);
    has(&rig.json(0, &["doctor"]), json!({"ok": true}));
}

#[test]
fn in_a_pipe_the_output_is_plain_and_a_reply_stands_alone() {
    let rig = Rig::default();
    let _agent = rig.stand_in("api");
    let run = rig.run(&["send", "api", "- item"]).exits(0);
    assert!(
        run.stdout.starts_with("delivered to api in ") && run.stdout.ends_with("s (transcript)\n")
    );
    assert_eq!(run.stderr, "");
    let run = rig.run(&["send", "api", "hello", "--reply"]).exits(0);
    assert_eq!(run.stdout, "heard: hello\n");
    assert_eq!(run.stderr.lines().count(), 1);
}

#[test]
fn on_a_terminal_a_spinner_says_what_is_waited_for() {
    let rig = Rig::default();
    let (agent, shell) = (rig.stand_in("api"), rig.shell("me"));
    agent.fault(Fault::Work(true));
    shell.enter("ackmux send api hello --timeout 1m");
    shell.await_text("queued for api: the agent is busy");
    agent.fault(Fault::Work(false));
    shell.await_text("delivered to api");
    assert!(!shell.screen().contains("busy"));
}

#[test]
fn explain_gives_the_state_its_evidence_and_why_the_queue_waits() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let id = rig.post("api", "hello", &[]);
    rig.await_receipt(&id, "queued", "dialog");
    let run = rig
        .run(&["explain", "api"])
        .exits(0)
        .says("api is blocked")
        .says("status file says waiting");
    run.says("> Yes")
        .says("the queue waits: a dialog is open")
        .says(&id)
        .says("ackmux answer api LABEL");
}

#[test]
fn wait_ends_on_its_state_on_a_timeout_and_on_an_exit() {
    let rig = Rig::default();
    let (agent, _keeps_the_server) = (rig.stand_in("api"), rig.shell("me"));
    agent.fault(Fault::Work(true));
    rig.run(&["wait", "api", "--until", "idle", "--timeout", "200ms"])
        .exits(3)
        .says("api is working");
    let blocked = rig.start(&["wait", "api", "--until", "idle,Blocked"]);
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    blocked.finish().exits(0).says("asking");
    let idle = rig.start(&["wait", "api", "--until", "idle"]);
    agent.fault(Fault::Exit(Step::Now));
    idle.finish().exits(1);
    rig.run(&["wait", "api", "--until", "sleepy"]).exits(2).says("possible values");
}

#[test]
fn events_are_filtered_and_followed_across_a_restart() {
    let rig = Rig::default();
    let _agents = (rig.stand_in("api"), rig.stand_in("web"));
    rig.json(0, &["send", "api", "before"]);
    let filters =
        ["--json", "events", "--follow", "--session", "api", "--kind", "message.delivered"];
    let mut follower = rig.start(&filters);
    let mut lines = BufReader::new(follower.0.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    assert_eq!(next()["outcome"], "delivered");
    rig.kill_daemon();
    rig.json(0, &["send", "web", "elsewhere"]);
    assert_eq!(rig.json(0, &["send", "api", "after"])["id"], next()["message"]);

    // A reader that has gone ends it quietly.
    drop(lines);
    rig.json(0, &["send", "api", "unread"]);
    assert_eq!(follower.finish().exits(0).stderr, "");
    assert_eq!(rig.run(&["events", "-n", "2"]).stdout.lines().count(), 2);
    assert_eq!(rig.run(&["events", "--since", "0s", "--kind", "message"]).stdout, "");
}

#[test]
fn a_folder_s_name_cannot_send_escapes_to_the_terminal() {
    let rig = Rig::default();
    let _agent = rig.stand_in(Launch::from("api").folder("a\x1b]0;x\x07\u{9b}b"));
    for arguments in [&["list"][..], &["list", "--json"]] {
        let output = rig.run(arguments).exits(0).stdout;
        assert!(
            output.contains("]0;x") && !output.contains(['\x1b', '\x07', '\u{9b}']),
            "{output:?}"
        );
    }
}
