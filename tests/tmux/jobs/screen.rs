//! Jobs whose turn is in no transcript that ackmux can read, as behind ssh.

use std::time::Duration;

use serde_json::json;
use testbed::fault::Fault;
use testbed::rig::{Launch, Rig, StandIn, Stopped};

use super::{await_state, delegate, outcome};
use crate::with_short_timers;

/// Copies between its terminal and a second one, as ssh does. The agent's process is no child of
/// the pane's, so that nothing leads to its transcript.
const RELAY: &str = "import os, pty, sys, tty
outer, inner = pty.openpty()
if os.fork() == 0:
    if os.fork() == 0:
        os.close(outer)
        os.setsid()
        terminal = os.open(os.ttyname(inner), os.O_RDWR)
        for stream in range(3):
            os.dup2(terminal, stream)
        os.execvp('sh', ['sh', '-c', 'stty rows 40 cols 120; exec $0', sys.argv[1]])
    os._exit(0)
tty.setraw(0)
pty._copy(outer)";

fn behind_a_relay(rig: &Rig) -> StandIn<'_> {
    let agent = rig.stand_in(Launch::from("far").wrapper(&["python3", "-c", RELAY]));
    agent.fault(Fault::Linger(true));
    agent
}

#[test]
fn the_screen_tells_when_the_turn_has_ended() {
    let rig = with_short_timers();
    let agent = behind_a_relay(&rig);
    let id = delegate(&rig, "far", "work", &["--agent", "claude", "--check", "touch checked"]);
    let job = await_state(&rig, &id, "running");
    assert_eq!(rig.verdict(0, job["message"].as_str().unwrap())["proof"], "screen");
    rig.json(3, &["job", "wait", &id, "--timeout", "2s"]);
    assert!(!agent.folder.join("checked").exists());
    agent.fault(Fault::Work(false));
    let job = outcome(&rig, 0, &id);
    assert!(job["detail"].as_str().unwrap().contains("only on the screen"), "{job}");
    assert!(agent.folder.join("checked").exists());

    rig.run(&["send", "far", "hello", "--agent", "claude", "--reply"])
        .exits(5)
        .says("`ackmux wait far`");
}

/// SIGSTOP stands in for a sleep: the daemon sees nothing for a while, and then its clock has jumped.
#[test]
fn a_sleep_between_two_steps_of_a_turn_does_not_end_the_job() {
    let rig = Rig::default();
    rig.configure("profiles/claude.toml", "[timing]\nsee = '4s'");
    let agent = behind_a_relay(&rig);
    let id = delegate(&rig, "far", "work", &["--agent", "claude"]);
    await_state(&rig, &id, "running");
    agent.await_state("working");
    rig.json(3, &["job", "wait", &id, "--timeout", "300ms"]);
    agent.fault(Fault::Work(false));
    agent.await_state("idle");
    rig.json(3, &["job", "wait", &id, "--timeout", "200ms"]);

    let stopped = Stopped::new(rig.daemon_pid().unwrap());
    agent.fault(Fault::Work(true));
    // The daemon stays stopped for longer than `timing.see`, the idle time that ends a turn.
    std::thread::sleep(Duration::from_secs(5));
    drop(stopped);
    rig.json(3, &["job", "wait", &id, "--timeout", "1s"]);
    agent.fault(Fault::Work(false));
    outcome(&rig, 0, &id);
}

#[test]
fn a_waiting_message_does_not_hide_the_end_of_the_job_s_turn() {
    let rig = with_short_timers();
    let agent = behind_a_relay(&rig);
    let id = delegate(&rig, "far", "work", &["--agent", "claude"]);
    await_state(&rig, &id, "running");
    let next = rig.post("far", "a turn that never ends", &["--agent", "claude"]);
    agent.fault(Fault::Work(false));
    outcome(&rig, 0, &id);
    rig.verdict(0, &next);
}

#[test]
fn a_turn_that_is_followed_on_the_screen_can_be_cancelled_or_interrupted() {
    let rig = with_short_timers();
    let agent = behind_a_relay(&rig);
    let id = delegate(&rig, "far", "work", &["--agent", "claude"]);
    await_state(&rig, &id, "running");
    rig.json(0, &["job", "cancel", &id]);
    agent.await_state("idle");

    let id = delegate(&rig, "far", "more", &["--agent", "claude"]);
    await_state(&rig, &id, "running");
    rig.json(0, &["interrupt", "far"]);
    assert_eq!(outcome(&rig, 1, &id)["reason"], json!("turn_interrupted"));
}

#[test]
fn records_in_an_unknown_form_end_a_job_and_a_reply_by_the_screen() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::NewFormat);
    agent.fault(Fault::Linger(true));
    let id = delegate(&rig, "api", "work", &["--check", "touch checked"]);
    await_state(&rig, &id, "running");
    assert!(!agent.folder.join("checked").exists());
    agent.fault(Fault::Work(false));
    outcome(&rig, 0, &id);
    assert!(agent.folder.join("checked").exists());

    rig.run(&["send", "api", "hello", "--reply"]).exits(5).says("`ackmux wait api`");
}
