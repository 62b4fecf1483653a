//! Which pane a session's name means, and what `list` shows as a name.

use serde_json::Value;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Running, Signal, is_alive, signal, until};

use super::{names, proc_words};
use crate::NOTHING;

/// The first column of `list`.
fn shown(rig: &Rig) -> Vec<String> {
    let table = rig.run(&["list"]).exits(0).stdout;
    table.lines().skip(1).map(|row| row.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn a_user_s_hook_does_not_move_the_mark_to_another_pane() {
    let rig = Rig::default();
    let _first = rig.pane("first", &["sleep", "300"]);
    rig.tmux(&["set-hook", "-g", "after-new-session", "split-window -hb 'exec bash --norc'"]);
    let agent = rig.spawn("api", &[]);
    let marked = ["list-panes", "-a", "-f", "#{@ackmux_owner}", "-F", "#{pane_id}"];
    assert_eq!(rig.tmux(&marked), agent.id);
    let side = ["list-panes", "-t", "=api:", "-f", "#{==:#{pane_index},0}", "-F", "#{pane_pid}"];
    let side: i32 = rig.tmux(&side).parse().unwrap();

    assert_eq!(rig.json(0, &["stop", "api"])["how"], "exit_command");
    rig.json(0, &["resume", "api"]);
    rig.json(0, &["rm", "api", "--force"]);
    assert!(is_alive(side));
    rig.spawn("api", &[]);

    // This hook renames the session, opens a second window in it, and makes the command list wait.
    let hook = "rename-session other ; new-window 'sleep 300' ; run-shell 'sleep 0.3'";
    rig.tmux(&["set-hook", "-g", "after-new-session", hook]);
    rig.settings("[agents.broken]\nprofile = 'claude'\ncommand = ['sh', '-c', 'echo last words']");
    let failed = rig.json(1, &["spawn", "web", "--agent", "broken"]);
    assert!(failed["error"]["screen"].to_string().contains("last words"), "{failed}");
    assert_eq!(rig.tmux(&["list-panes", "-s", "-t", "=other:", "-F", "#{pane_dead}"]), "0");
}

#[test]
fn a_session_survives_destroy_unattached() {
    let rig = Rig::default();
    let first = rig.pane("first", &["sleep", "300"]);
    rig.tmux(&["set-option", "-t", &first.id, "destroy-unattached", "off"]);
    rig.tmux(&["set-option", "-g", "destroy-unattached", "on"]);
    rig.spawn("api", &[]);
    rig.json(0, &["send", "api", "hello"]);
}

#[test]
fn a_name_is_free_as_soon_as_its_agent_is_dead() {
    let rig = Rig::default();
    rig.spawn("api", &[]);
    // The watcher's own look may come first, but not every time.
    for _ in 0..3 {
        let pid = rig.pid_of("api");
        signal(pid, Signal::KILL);
        until("the agent to die", || !is_alive(pid));
        rig.spawn("api", &[]);
    }
}

#[test]
fn a_name_is_free_after_a_crash_and_its_conversation_is_named() {
    let rig = Rig::default();
    rig.spawn("api", &["--prompt", "remember this"]);
    rig.json(0, &["wait", "api"]);
    rig.reboot();
    let spawned = rig.try_spawn("api", &[], &[]).exits(0).json();
    let earlier = &spawned["previous_conversation"];
    let (id, command) = (earlier["id"].as_str().unwrap(), earlier["command"].as_str().unwrap());

    let mut sh = rig.program("sh");
    sh.env("HOME", rig.home_of("api")).arg("-c");
    sh.arg(command.replacen("ackmux", &format!("ackmux -S {}", rig.socket.display()), 1));
    Running(sh.spawn().unwrap()).finish().exits(0);
    assert_eq!(proc_words(rig.pid_of("api-earlier"), "cmdline"), ["claude", "--resume", id]);
    rig.run(&["read", "api-earlier"]).exits(0).says("remember this");
}

#[test]
fn a_name_that_reads_as_another_pane_is_an_error_while_both_exist() {
    let rig = Rig::default();
    let first = rig.stand_in("first");
    rig.json(0, &["adopt", &first.id, "--name", "%1"]);
    rig.json(0, &["send", "%1", "one"]);
    let shell = rig.shell("dev");
    assert_eq!(shell.id, "%1");
    let adopt = ["adopt", "%1", "--name", "new"];
    for command in [&["send", "%1", "whom"][..], &["stop", "%1"], &["read", "%1"], &adopt] {
        rig.run(command).exits(1).says("the claude in %0").says("the pane %1 (dev:0.0)");
    }
    rig.tmux(&["kill-pane", "-t", "%1"]);
    rig.json(0, &["send", "%1", "two"]);

    // The other pane may be that of a named session, and be given by its position.
    for name in ["%2", "web:0", "web:0.0"] {
        rig.json(0, &["adopt", &first.id, "--name", name]);
        if name == "%2" {
            assert_eq!(rig.spawn("web", &[]).id, "%2");
        }
        assert_eq!(rig.json(1, &["send", name, "whom"])["error"]["kind"], "ambiguous");
    }
    assert_eq!(first.prompts(), ["one", "two"]);
    assert_eq!(rig.spawned("web").prompts(), NOTHING);
}

#[test]
fn a_name_that_reads_as_a_list_of_agents_is_an_error() {
    let rig = Rig::default();
    let (both, _api) = (rig.spawn("api,web", &[]), rig.stand_in("api"));
    rig.json(0, &["send", "api,web", "one"]);
    let _web = rig.stand_in("web");
    assert_eq!(rig.json(1, &["send", "api,web", "whom"])["error"]["kind"], "ambiguous");
    assert_eq!(both.prompts(), ["one"]);
}

#[test]
fn list_shows_a_target_that_outlasts_renumbering() {
    let rig = Rig::default();
    let shell = rig.shell("dev");
    let agents = ["web", "twin", "same", "auto"].map(|name| rig.stand_in(name));
    for (agent, name) in agents.iter().zip(["web", "twin", "twin"]) {
        rig.tmux(&["rename-window", "-t", &agent.id, name]);
    }
    for (index, agent) in agents.iter().enumerate() {
        rig.tmux(&["move-window", "-s", &agent.id, "-t", &format!("=dev:{}", index + 1)]);
    }
    rig.tmux(&["set-option", "-g", "renumber-windows", "on"]);
    let targets = shown(&rig);
    assert_eq!(targets, ["dev:web", &agents[1].id, &agents[2].id, &agents[3].id]);
    assert_eq!(names(&rig), ["dev:1.0", "dev:2.0", "dev:3.0", "dev:4.0"]);

    rig.tmux(&["kill-window", "-t", &shell.id]);
    for (target, agent) in targets.iter().zip(&agents) {
        let location = &rig.json(0, &["send", target, target])["location"];
        assert_eq!(location["target"], **target);
        assert_eq!(location["folder"], agent.folder.to_str().unwrap());
        assert_eq!(agent.prompts(), [&**target]);
    }
    assert_eq!(shown(&rig), targets);

    // The position that `web` had is now another agent's, and the receipt says whose.
    let receipt = format!("delivered to {} (window \"twin\", ~/h-twin/app)", agents[1].id);
    rig.run(&["send", "dev:1.0", "by position"]).exits(0).says(&receipt);
    agents[0].fault(Fault::Dialog(Step::Now, Menu::approval()));
    agents[0].await_state("blocked");
    let held = rig.run(&["send", "dev:0.0", "held", "--timeout", "3s"]);
    held.exits(3).says("`ackmux answer dev:web LABEL`");
    rig.json(0, &["adopt", "dev:web", "--name", "site"]);
    assert_eq!(shown(&rig)[0], "site");
}

#[test]
fn a_removed_session_leaves_the_list_and_its_notices_stay_in_the_queue() {
    let rig = Rig::default();
    rig.spawn("api", &[]);
    rig.json(0, &["stop", "api"]);
    let id = rig.post("api", "never", &[]);
    rig.run(&["rm", "api"]).exits(0).says("1 queued message(s) have failed");
    assert_eq!(rig.json(0, &["list"]), Value::Array(Vec::new()));
    assert_eq!(rig.json(0, &["queue"])[0]["id"], id);
}

#[test]
fn resume_all_names_the_adopted_sessions_that_it_leaves() {
    let rig = Rig::default();
    let _agent = rig.stand_in("first");
    rig.json(0, &["adopt", "first", "--name", "my api"]);
    rig.crash("my api");
    until("its exit", || rig.session("my api")["state"] == "exited");
    let run = rig.run(&["resume", "--all"]).exits(0).says("`ackmux resume 'my api'`");
    assert!(!run.stderr.contains("no session needs resuming"));
}
