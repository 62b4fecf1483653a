use testbed::fault::Fault;
use testbed::rig::{Signal, Stopped, signal, until};

use super::{happened, watchful};
use crate::sessions::await_pid;

#[test]
fn only_what_is_proven_idle_is_reaped_and_a_message_brings_it_back() {
    let rig = watchful("", "");
    let run = |line: &str, piped| Fault::Run { line: format!("echo $$ > pid; exec {line}"), piped };
    let adopted = rig.stand_in("adopted");
    rig.json(0, &["adopt", &adopted.id, "--name", "adopted"]);
    rig.spawn("protected", &[]);
    rig.json(0, &["protect", "protected"]);
    rig.spawn("draft", &[]).keys("half a thought");
    rig.spawn("working", &[]).fault(Fault::Work(true));
    let _watcher = rig.spawn("watched", &[]).attach(true);
    let copying = rig.spawn("queue", &[]);
    rig.tmux(&["copy-mode", "-t", &copying.id]);
    rig.post("queue", "held", &[]);
    let (tool, busy) = (rig.spawn("tool", &[]), rig.spawn("busy-helper", &[]));
    tool.fault(run("sleep 300", false));
    busy.fault(run("timeout --foreground 60 yes", true));
    let pids = [&tool, &busy].map(|agent| await_pid(&agent.folder.join("pid")));
    let idle = rig.spawn("idle", &["--prompt", "first"]);
    idle.fault(run("sleep 300", true));

    rig.settings("reap_after = '1s'");
    rig.json(0, &["daemon", "reload"]);
    rig.await_event("session.reap", "reaped");
    assert_eq!(rig.session("idle")["course"], "reaped");
    rig.json(0, &["send", "idle", "second"]);
    assert_eq!(happened(&rig, "session.resume"), ["idle kept"]);
    until("a second reaping", || happened(&rig, "session.reap").len() > 1);
    assert_eq!(happened(&rig, "session.reap"), ["idle reaped"; 2]);
    assert_eq!(idle.prompts(), ["first", "second"]);
    pids.into_iter().for_each(|pid| signal(pid, Signal::TERM));
}

#[test]
fn an_exit_command_that_shows_too_late_is_erased() {
    let rig = watchful("", "reap_after = '1s'");
    let agent = rig.spawn("api", &[]);
    agent.fault(Fault::Stall(true));
    rig.await_event("session.reap", "spared");
    rig.json(0, &["protect", "api"]);
    agent.fault(Fault::Stall(false));
    rig.json(0, &["send", "api", "hello"]);
    assert_eq!((agent.pastes_of("/exit"), agent.prompts()), (1, vec!["hello".to_owned()]));
}

#[test]
fn a_daemon_that_was_paused_does_not_count_that_time() {
    let rig = watchful("", "reap_after = '3s'");
    rig.spawn("api", &[]);
    let stopped = Stopped::new(rig.daemon_pid().unwrap());
    // This takes longer than `reap_after`.
    rig.run(&["daemon", "status"]).exits(1).says("does not answer");
    let woken = jiff::Timestamp::now();
    drop(stopped);
    let reaped: jiff::Timestamp =
        rig.await_event("session.reap", "reaped")["at"].as_str().unwrap().parse().unwrap();
    assert!(reaped.duration_since(woken).as_secs() >= 2, "{woken} {reaped}");
}
