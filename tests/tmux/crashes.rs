//! SIGKILL at each named point, and a tmux server that stops answering.

use testbed::fault::Fault;
use testbed::rig::{Rig, Stopped, until};

use crate::{history, with_short_timers};

#[test]
fn killed_between_any_two_steps_each_message_arrives_once() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let points = crate::STEPS;
    for point in points {
        let armed = rig.kill_at(point);
        let receipt = rig.json(0, &["send", "api", point, "--reply"]);
        assert!(!armed.exists(), "{point} was not reached");
        assert_eq!(
            (&receipt["attempts"], &receipt["reply"]),
            (&1.into(), &format!("heard: {point}").into())
        );
        assert_eq!(agent.pastes_of(point), 1);
    }
    assert_eq!(agent.prompts(), points);
    assert_eq!(agent.enters(), points.len());
    assert_eq!(rig.tmux(&["list-buffers"]), "");
}

#[test]
fn killed_during_a_withdrawal_the_box_ends_empty_and_the_verdict_true() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    for point in ["before_probe", "after_probe", "before_erase", "after_erase", "before_verdict"] {
        agent.fault(Fault::SwallowEnters(100));
        let armed = rig.kill_at(point);
        assert_eq!(
            rig.json(1, &["send", "api", "one\ntwo\nthree"])["reason"],
            "submit_not_accepted"
        );
        assert!(!armed.exists(), "{point} was not reached");
        assert_eq!(agent.await_state("idle")["input"], "empty");
    }
    assert_eq!(agent.prompts().len(), 0);
}

#[test]
fn killed_while_trimming_a_probe_the_text_arrives_without_it() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    let points = ["before_backspace", "after_backspace"];
    for point in points {
        agent.fault(Fault::Stall(true));
        let armed = rig.kill_at(point);
        let id = rig.post("api", point, &[]);
        until("a probe", || history(&rig, &id).contains(&"probe".into()));
        agent.fault(Fault::Stall(false));
        rig.verdict(0, &id);
        assert!(!armed.exists(), "{point} was not reached");
    }
    assert_eq!(agent.prompts(), points);
}

#[test]
fn a_killed_client_and_daemon_lose_nothing_and_keep_the_order() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let mut client = rig.start(&["send", "api", "one"]);
    until("it to be stored", || rig.json(0, &["queue"])[0].is_object());
    client.0.kill().unwrap();
    client.finish();
    rig.post("api", "two", &[]);
    rig.kill_daemon();
    agent.fault(Fault::Work(false));
    rig.json(0, &["send", "api", "three"]);
    assert_eq!(agent.prompts(), ["one", "two", "three"]);
}

#[test]
fn a_write_that_a_stopped_server_runs_late_is_not_doubled() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let server = rig.server_pid();
    let points = ["before_paste", "before_submit"];
    for point in points {
        let pause = rig.pause_at(point);
        let id = rig.post("api", point, &[]);
        let pause = pause.reached();
        let stopped = Stopped::new(server);
        drop(pause);
        rig.await_receipt(&id, "sending", "tmux_unreachable");
        drop(stopped);
        rig.verdict(0, &id);
        assert_eq!(agent.pastes_of(point), 1);
    }
    assert_eq!((agent.prompts(), agent.enters()), (points.map(String::from).to_vec(), 2));
}

#[test]
fn a_stopped_server_means_unknown_and_delays_no_other() {
    let (rig, elsewhere) = (Rig::default(), Rig::default());
    let (agent, other) = (rig.stand_in("api"), elsewhere.stand_in("web"));
    let before = agent.await_state("idle");
    let server = rig.server_pid();
    let stopped = Stopped::new(server);
    let socket = elsewhere.socket.to_str().unwrap();
    let runs =
        [&["send", "api", "hello"][..], &["--json", "list"], &["send", "web", "hi", "-S", socket]];
    let [send, list, other_send] =
        runs.map(|arguments| rig.start(arguments)).map(|run| run.finish());
    drop(stopped);

    send.exits(1).says("did not answer");
    assert_eq!(list.exits(0).json()[0]["state"], "unknown");
    other_send.exits(0);
    assert_eq!(agent.await_state("idle")["id"], before["id"]);
    assert_eq!((agent.prompts().len(), other.prompts().len()), (0, 1));
}
