use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Signal, StandIn, Stopped, is_alive, signal, until};

use super::{await_told, happened, watchful};
use crate::sessions::await_pid;

fn working<'a>(rig: &'a Rig, name: &str, flags: &[&str]) -> StandIn<'a> {
    let agent = rig.spawn(name, &[&["--prompt", "first"], flags].concat());
    agent.fault(Fault::Work(true));
    agent
}

fn run_tool(agent: &StandIn) -> i32 {
    agent.fault(Fault::Run { line: "echo $$ > pid; exec sleep 300".into(), piped: false });
    await_pid(&agent.folder.join("pid"))
}

#[test]
fn whoever_waits_is_told_the_diagnosis_and_nothing_is_done() {
    let rig = watchful("", "stall_after = '1s'");
    let (hung, sender) = (working(&rig, "hung", &[]), rig.stand_in("sender"));
    sender.runs(&["send", "hung", "next", "--no-wait"]).exits(0);
    let notice = await_told(&rig, "hung", "stalled");
    assert!(notice["detail"].as_str().unwrap().contains("hang"), "{notice}");
    until("the sender to be told", || {
        sender.prompts().iter().any(|text| text.contains("shows no progress"))
    });
    assert_eq!(happened(&rig, "session.triage"), ["hung hung"]);
    assert_eq!(rig.session("hung")["state"], "working");

    let diagnosis = || rig.json(0, &["triage", "hung"])["diagnosis"].clone();
    run_tool(&hung);
    assert_eq!(diagnosis(), "long_tool_call");
    hung.fault(Fault::Dialog(Step::Now, Menu::approval()));
    assert_eq!(diagnosis(), "dialog");
    assert_eq!(rig.json(0, &["triage", "sender"])["diagnosis"], "idle");
    rig.json(0, &["stop", "hung"]);
    assert_eq!(diagnosis(), "dead");
}

#[test]
fn the_steps_are_taken_in_turn_and_only_for_a_hang() {
    let rig = watchful("", "stall_after = '2s'\non_stall = ['restart', 'interrupt']");
    let tool = rig.spawn("tool", &[]);
    let sleeper = run_tool(&tool);
    tool.fault(Fault::Work(true));
    let chatty = working(&rig, "chatty", &[]);
    chatty.fault(Fault::Discard(true));
    working(&rig, "protected", &["--protect"]);
    working(&rig, "slow", &[]);
    let deaf = working(&rig, "deaf", &[]);
    deaf.fault(Fault::Stall(true));
    let first = rig.pid_of("deaf");

    until("the restart", || {
        happened(&rig, "session.triage").contains(&"deaf recovered".to_owned())
    });
    let all = [
        "deaf failed",
        "deaf hung",
        "deaf recovered",
        "protected hung",
        "slow hung",
        "slow recovered",
        "tool long_tool_call",
    ];
    assert_eq!(happened(&rig, "session.triage"), all);
    assert_eq!(happened(&rig, "session.resume"), ["deaf kept"]);
    assert!(!is_alive(first) && is_alive(sleeper));
    signal(sleeper, Signal::KILL);
}

#[test]
fn time_in_which_nothing_could_be_seen_ends_no_session() {
    let rig =
        watchful("", "stall_after = '3s'\nreap_after = '3s'\non_stall = ['interrupt', 'restart']");
    let (agent, _idle) = (working(&rig, "api", &[]), rig.spawn("idle", &[]));
    agent.await_state("working");
    let server = rig.server_pid();
    let stopped = Stopped::new(server);
    rig.post("api", "next", &[]);
    let unreachable = rig.await_event("session.triage", "unreachable");
    let acts = [happened(&rig, "session.stop"), happened(&rig, "turn.interrupt")].concat();
    drop(stopped);
    assert_eq!((unreachable["session"].as_str(), acts), (Some("api"), vec![]));
}
