use testbed::fault::Fault;
use testbed::rig::{Launch, Rig, is_alive};

use super::{await_pid, names};

#[test]
fn an_adopted_session_keeps_its_name_and_its_queue() {
    let rig = Rig::default();
    let (first, other) = (rig.stand_in("first"), rig.stand_in("other"));
    rig.run(&["adopt", "first", "--name", "other"]).exits(1).says("is taken");
    assert_eq!(rig.json(0, &["adopt", "first", "--name", "my api"])["origin"], "adopted");
    rig.tmux(&["rename-session", "-t", &first.id, "renamed"]);
    rig.run(&["adopt", "other", "--name", "my api"]).exits(1).says("is taken");
    assert_eq!(rig.json(0, &["send", &first.id, "one"])["session"], "my api");

    rig.crash("my api");
    let held = rig.json(3, &["send", "my api", "two"]);
    assert_eq!(held["reason"], "agent_exited");
    rig.json(0, &["adopt", "other", "--name", "my api"]);
    rig.verdict(0, held["id"].as_str().unwrap());
    assert_eq!(other.prompts(), ["two"]);

    let pid = rig.pid_of("my api");
    rig.json(0, &["rm", "my api"]);
    assert!(is_alive(pid));
    assert_eq!(names(&rig), ["other"]);
}

#[test]
fn stopping_one_leaves_the_shell_that_it_was_started_from() {
    let rig = Rig::default();
    let agent = rig.stand_in(Launch::from("api").by_hand());
    agent.fault(Fault::Run { line: "echo $$ > pid; exec setsid sleep 300".into(), piped: false });
    let tool = await_pid(&agent.folder.join("pid"));
    rig.json(0, &["adopt", "api", "--name", "api"]);
    let first = rig.pid_of("api");
    rig.json(0, &["send", "api", "hello"]);
    assert_eq!(rig.json(0, &["stop", "api"])["how"], "exit_command");
    assert!(!is_alive(first) && !is_alive(tool));

    let program = rig.path("claude");
    rig.settings(&format!("[agents.claude]\ncommand = {program:?}\nenv.HOME = {:?}", agent.home));
    rig.json(0, &["daemon", "reload"]);
    let resumed = rig.json(0, &["resume", "api"]);
    assert_eq!((&resumed["conversation"], &resumed["origin"]), (&"kept".into(), &"spawned".into()));
    rig.json(0, &["rm", "api", "--force"]);
    assert_eq!(agent.format("#{pane_dead} #{pane_current_command}"), "0 bash");
}

#[test]
fn a_name_that_a_later_pane_has_too_is_an_error_but_can_be_stopped() {
    let rig = Rig::default();
    let first = rig.stand_in("first");
    rig.json(0, &["adopt", &first.id, "--name", "api"]);
    let later = rig.stand_in("api");
    rig.run(&["send", "api", "whom"]).exits(1).says(&later.id);
    rig.json(0, &["stop", "api"]);
    assert_eq!(later.truth(), []);
}
