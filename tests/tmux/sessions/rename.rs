//! `ackmux rename`.

use testbed::fault::Fault;
use testbed::rig::{Rig, is_alive, until};

use super::{await_pid, names};
use crate::jobs::{await_state, delegate, outcome};

fn tmux_sessions(rig: &Rig) -> String {
    rig.tmux(&["list-sessions", "-F", "#{session_name}"])
}

#[test]
fn a_renamed_session_keeps_its_queue_its_job_and_its_processes() {
    let rig = Rig::default();
    let agent = rig.spawn("api", &[]);
    let pid_file = rig.path("child");
    let line = format!("echo $$ > {}; exec sleep 300", pid_file.display());
    agent.fault(Fault::Run { line, piped: false });
    let child = await_pid(&pid_file);
    agent.fault(Fault::Linger(true));
    let job = delegate(&rig, "api", "work", &[]);
    await_state(&rig, &job, "running");
    let queued = rig.post("api", "later", &[]);

    rig.run(&["rename", "api", "web"]).exits(0).says("renamed api to web");
    assert_eq!((names(&rig), tmux_sessions(&rig)), (vec!["web".to_owned()], "web".to_owned()));
    rig.run(&["send", "api", "hello"]).exits(1).says("no session or pane is named");
    agent.fault(Fault::Linger(false));
    agent.fault(Fault::Work(false));
    assert_eq!(outcome(&rig, 0, &job)["session"], "web");
    assert_eq!(rig.verdict(0, &queued)["session"], "web");

    // A new session with the old name shares nothing with the renamed session.
    rig.spawn("api", &[]);
    rig.json(0, &["rename", "web", "site"]);
    rig.json(0, &["daemon", "stop"]);
    rig.json(0, &["stop", "site"]);
    until("the agent's child to end", || !is_alive(child));
    rig.json(0, &["send", "api", "hello"]);
    assert_eq!(rig.outcomes("session.rename"), ["renamed", "renamed"]);
}

#[test]
fn a_stopped_session_resumes_its_conversation_under_its_new_name() {
    let rig = Rig::default();
    rig.spawn("api", &[]);
    rig.json(0, &["send", "api", "hello", "--reply"]);
    rig.json(0, &["stop", "api"]);
    rig.json(0, &["rename", "api", "job #8; x"]);
    assert_eq!(rig.json(0, &["resume", "job #8; x"])["conversation"], "kept");
    rig.json(0, &["send", "job #8; x", "again"]);
    assert_eq!(names(&rig), ["job #8; x"]);
}

#[test]
fn a_name_that_is_in_use_is_refused() {
    let rig = Rig::default();
    rig.spawn("api", &[]);
    rig.spawn("web", &[]);
    let _by_hand = rig.stand_in("notes");
    rig.run(&["rename", "api", "web"]).exits(1).says("is taken");
    rig.run(&["rename", "api", "notes"]).exits(1).says("is taken");
    rig.json(0, &["stop", "web"]);
    rig.run(&["rename", "api", "web"]).exits(1).says("ackmux rm web");
    rig.json(2, &["rename", "api", ""]);
    rig.json(1, &["rename", "nobody", "other"]);
    assert_eq!(rig.json(0, &["rename", "api", "api"])["name"], "api");
    assert!(rig.outcomes("session.rename").is_empty());
}

#[test]
fn only_a_tmux_session_that_spawn_has_named_is_renamed() {
    let rig = Rig::default();
    let by_hand = rig.stand_in("notes");
    rig.json(0, &["rename", &by_hand.id, "first"]);
    rig.json(0, &["rename", "first", "second"]);
    rig.json(0, &["send", "second", "hello"]);
    assert_eq!(tmux_sessions(&rig), "notes");

    // A tmux session keeps a name from being used only while it has a live pane.
    let exited = rig.pane("web", &["sleep", "300"]);
    rig.spawn("api", &[]);
    rig.run(&["rename", "api", "web"]).exits(1).says("is taken by the tmux pane");
    rig.run(&["rename", "api", "notes:0"]).exits(1).says("is taken by the tmux pane");
    rig.tmux(&["set-option", "-p", "-t", &exited.id, "remain-on-exit", "on"]);
    rig.tmux(&["respawn-pane", "-k", "-t", &exited.id, "true"]);
    until("a dead pane", || rig.tmux(&["display", "-p", "-t", &exited.id, "#{pane_dead}"]) == "1");
    let renamed = rig.json(0, &["rename", "api", "web"]);
    assert!(renamed["tmux_session"].as_str().unwrap().starts_with("web-"), "{renamed}");
    assert_eq!(rig.json(0, &["rename", "web", "site"])["tmux_session"], "site");
    assert_eq!(tmux_sessions(&rig), "notes\nsite\nweb");
}
