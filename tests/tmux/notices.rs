//! Losses that happen after the sender has stopped waiting.

use std::fs;

use serde_json::Value;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Pane, Rig, json_lines, until, until_some};

/// Sends as a program in `pane` would, and returns the id.
fn post_from(pane: &Pane, target: &str, text: &str) -> String {
    pane.runs(&["send", target, text, "--no-wait"]).exits(0).stdout.trim().to_owned()
}

#[test]
fn a_late_failure_shows_on_the_sender_s_pane_and_stays_until_seen() {
    let rig = Rig::default();
    let (agent, shell) = (rig.stand_in("a##{pid}%H"), rig.shell("me"));
    let person = shell.attach(false);
    agent.fault(Fault::Work(true));
    shell.enter(&format!("ackmux send {} secret-words --no-wait; clear", agent.id));
    let receipt = until_some("it to be stored", || rig.json(0, &["queue"]).get(0).cloned());
    let (id, name) = (receipt["id"].as_str().unwrap(), receipt["session"].as_str().unwrap());
    agent.fault(Fault::Exit(Step::Now));

    let words = format!("message {id} to {name} was not delivered");
    shell.await_text(&words);
    until("the status line", || person.sees().lines().last().unwrap().contains(&words));
    rig.run(&["list"]).exits(0).says("exited").says(&words);
    assert_eq!(rig.json(0, &["queue", name])[0]["notices"][0]["reason"], "agent_exited");
    rig.run(&["status", id]).exits(1);
    assert_eq!(
        (rig.json(0, &["list"]), rig.json(0, &["queue"])),
        (Value::Array(vec![]), Value::Array(vec![]))
    );
}

#[test]
fn an_agent_that_sent_is_told_in_one_message_which_causes_no_other() {
    let rig = Rig::default();
    let (sender, target) = (rig.stand_in("sender"), rig.stand_in("target"));
    target.fault(Fault::Work(true));
    let ids = ["secret-one", "secret-two"].map(|text| post_from(&sender, "target", text));
    sender.fault(Fault::Work(true));
    target.fault(Fault::Exit(Step::Now));
    until("the notice to be queued", || rig.json(0, &["queue", "sender"])[0].is_object());
    rig.kill_daemon();
    sender.fault(Fault::Work(false));
    rig.run(&["wait", "sender"]).exits(0);
    let told = sender.prompts().concat();
    assert!(ids.iter().all(|id| told.matches(&format!("message {id}")).count() == 1), "{told}");
    assert!(!told.contains("secret"));

    let third = rig.stand_in("third");
    third.fault(Fault::Work(true));
    post_from(&sender, "third", "hello");
    sender.fault(Fault::Work(true));
    third.fault(Fault::Exit(Step::Now));
    until("the notice to be queued", || rig.json(0, &["queue", "sender"])[0].is_object());
    sender.fault(Fault::Exit(Step::Now));
    until("it to fail", || rig.events(&["--kind", "message.failed"]).len() == 4);
    assert_eq!(rig.events(&["--kind", "notice.raised"]).len(), 3);
}

#[test]
fn the_notify_command_gets_the_facts_and_is_retried() {
    let rig = Rig::default();
    let (log, once) = (rig.path("notified"), rig.path("failed-once"));
    let script =
        format!("mkdir {} 2>/dev/null && exit 1; cat >> {}", once.display(), log.display());
    rig.configure(
        "config.toml",
        &format!("notify = ['sh', '-c', '{script}']\nstuck_after = '200ms'"),
    );
    let agent = rig.stand_in("$(touch ran)");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let id = rig.post(&agent.id, "secret-words", &[]);

    let facts: Value = until_some("the command", || json_lines(&log).pop());
    assert_eq!(
        (&facts["kind"], &facts["reason"], &facts["message"]),
        (&"stuck".into(), &"dialog".into(), &id.as_str().into())
    );
    assert!(facts["summary"].as_str().unwrap().contains("waiting for a person"));
    assert_eq!(rig.events(&["--kind", "notice.failed"])[0]["outcome"], "command");
    assert!(!fs::read_to_string(&log).unwrap().contains("secret"));

    // Once it has gone through, the notice is no longer true.
    rig.run(&["answer", &agent.id, "No"]).exits(0);
    until("the queue to empty", || rig.json(0, &["queue"])[0].is_null());
    assert_eq!(agent.prompts(), ["secret-words"]);
}

#[test]
fn a_notify_command_that_hangs_holds_up_nothing() {
    let rig = Rig::default();
    rig.configure("config.toml", "notify = ['sleep', '600']\nnotify_timeout = '1s'");
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    rig.post("api", "one", &["--expires", "100ms"]);
    until("its deadline", || !rig.events(&["--kind", "notice.failed"]).is_empty());
    agent.fault(Fault::Work(false));
    rig.json(0, &["send", "api", "two"]);
    rig.run(&["queue", "--seen"]).exits(0).says("expired");
    assert!(rig.json(0, &["queue"])[0].is_null());
}

#[test]
fn a_sender_that_saw_the_failure_gets_no_notice() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    rig.json(1, &["send", "api", "hello", "--expires", "100ms"]);
    assert_eq!(rig.json(0, &["list"])[0]["notices"], Value::Array(vec![]));
}

#[test]
fn a_steered_message_behind_a_dialog_is_reported_stuck() {
    let rig = Rig::default();
    rig.configure("config.toml", "stuck_after = '200ms'");
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    rig.await_receipt(&rig.post("api", "hello", &["--steer"]), "accepted", "busy");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    until("the notice", || rig.json(0, &["queue"])[0]["notices"][0]["reason"] == "dialog");
}
