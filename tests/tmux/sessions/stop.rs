use testbed::fault::{Fault, Menu, Step, Truth};
use testbed::rig::{Rig, StandIn, is_alive};

use super::await_pid;
use crate::NOTHING;

fn impatient() -> Rig {
    let rig = Rig::default();
    rig.settings("[health]\nterm_after = '1s'\nkill_after = '500ms'");
    rig
}

/// Has the agent run a line, which writes a pid to the file `name`.
fn child(agent: &StandIn, name: &str, line: &str) -> i32 {
    agent.fault(Fault::Run {
        line: line.replace("PID", &format!("echo $$ > {name}")),
        piped: false,
    });
    await_pid(&agent.folder.join(name))
}

#[test]
fn the_exit_command_goes_ahead_of_the_queue_which_is_kept() {
    let rig = Rig::default();
    let agent = rig.spawn("api", &[]);
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let id = rig.post("api", "later", &[]);
    rig.await_receipt(&id, "queued", "dialog");
    assert_eq!(rig.json(0, &["stop", "api", "--dismiss-dialog"])["how"], "exit_command");
    assert_eq!((agent.answers(), agent.prompts()), (vec!["Escape".to_owned()], vec![]));
    assert_eq!(agent.truth().pop(), Some(Truth::ExitCommand));
    rig.await_receipt(&id, "queued", "stopped");
    assert_eq!(rig.json(0, &["stop", "api"])["how"], "already_exited");
    assert_eq!(rig.outcomes("notice.raised"), NOTHING);

    assert_eq!(rig.json(0, &["rm", "api"])["failed"], 1);
    assert_eq!(rig.verdict(1, &id)["reason"], "agent_exited");
}

#[test]
fn no_key_goes_to_a_dialog_a_draft_or_a_turn_and_signals_follow() {
    let rig = impatient();
    let (asking, drafted, working) =
        (rig.spawn("a", &[]), rig.spawn("b", &[]), rig.spawn("c", &[]));
    asking.fault(Fault::Dialog(Step::Now, Menu::approval()));
    drafted.keys("half a thought");
    drafted.await_text("half a thought");
    working.fault(Fault::Work(true));
    for (agent, why) in [(asking, "dialog"), (drafted, "your draft"), (working, "busy")] {
        let pid = rig.pid_of(&agent.name);
        rig.run(&["stop", &agent.name]).exits(0).says("with SIGTERM").says(why);
        assert!(!is_alive(pid));
        assert_eq!(agent.truth(), []);
    }
    let fallback = rig.await_event("session.stop", "sigterm");
    assert!(
        fallback["meant"] == "exit_command" && fallback["why"].as_str().unwrap().contains("dialog")
    );
}

#[test]
fn what_ignores_signals_or_has_detached_is_ended_and_nothing_else() {
    let rig = impatient();
    rig.settings(
        r#"[agents.claude]
command = ['sh', '-c', 'trap "" TERM HUP; exec claude']"#,
    );
    let (agent, neighbour) = (rig.spawn("api", &[]), rig.spawn("api.2", &[]));
    let detached = child(&agent, "detached", "(setsid sh -c 'PID; exec sleep 300' &)");
    let scrubbed = child(&agent, "scrubbed", "env -i sh -c 'PID; exec sleep 300'");
    let theirs = child(&neighbour, "theirs", "(setsid sh -c 'PID; exec sleep 300' &)");
    // The rig ends the server at this socket.
    let line =
        format!("tmux -S {} new-session -d 'PID; exec sleep 300'", rig.path("outer").display());
    let in_tmux = child(&agent, "in-tmux", &line);
    agent.fault(Fault::SwallowEnters(9));

    let pid = rig.pid_of("api");
    rig.run(&["stop", "api"]).exits(0).says("with SIGKILL: the agent did not exit after /exit");
    assert_eq!(
        [pid, detached, scrubbed, theirs, in_tmux].map(is_alive),
        [false, false, false, true, true]
    );
    rig.crash("api.2");
    assert_eq!(rig.json(0, &["stop", "api.2"])["leftovers"], 1);
    assert!(!is_alive(theirs));
}

#[test]
fn an_edited_record_gets_no_stranger_a_signal_or_a_key() {
    let rig = impatient();
    rig.spawn("api", &[]);
    let (victim, adopted) = (rig.spawn("victim", &[]), rig.stand_in("by-hand"));
    rig.json(0, &["adopt", &adopted.id, "--name", "adopted"]);
    let pids = ["api", "victim", "adopted"].map(|name| rig.pid_of(name));
    rig.json(0, &["daemon", "stop"]);
    let store = rusqlite::Connection::open(rig.home.join("state/store.db")).unwrap();
    let edits = "UPDATE sessions SET record = (SELECT record FROM sessions WHERE name = 'victim');
        UPDATE charters SET charter = json_set(charter, '$.token',
            (SELECT charter ->> 'token' FROM charters WHERE name = 'victim')) WHERE name = 'adopted'";
    store.execute_batch(edits).unwrap();

    rig.run(&["stop", "adopted"]).exits(1).says("cannot be proven");
    rig.run(&["stop", "api"]).exits(0).says("cannot be proven");
    assert_eq!(pids.map(is_alive), [false, true, true]);
    assert_eq!(victim.truth(), []);
}

#[test]
fn an_agent_may_stop_itself_and_a_daemon_that_it_started_lives_on() {
    let rig = impatient();
    let agent = rig.spawn("api", &[]);
    let pid = rig.pid_of("api");
    rig.json(0, &["daemon", "stop"]);
    child(&agent, "client", "ackmux daemon start; PID; ackmux stop api");
    let daemon = rig.daemon_pid();
    rig.await_event("session.stop", "exit_command");
    assert!(!is_alive(pid) && daemon.is_some() && rig.daemon_pid() == daemon);
}
