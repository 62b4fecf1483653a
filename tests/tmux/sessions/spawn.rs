use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Running, Stopped, is_alive, until};

use super::{TRUST, names, proc_words, trust_dialog};
use crate::NOTHING;

#[test]
fn any_name_gets_a_session_of_its_own_and_is_reached_by_it() {
    let rig = Rig::default();
    let all =
        ["api", "api.2", "api_2", "api:7", "job:8", "a,b", "#(touch ran);", "日本 語", "%70", "-x"];
    let mut tmux_names = HashSet::new();
    for name in all {
        let spawned = rig.try_spawn(name, &[], &[]).exits(0).json();
        let reported = rig.spawned(name).format("#{session_name}");
        assert_eq!(
            (&spawned["name"], &spawned["tmux_session"]),
            (&name.into(), &(&*reported).into())
        );
        assert!(tmux_names.insert(reported));
    }
    for name in all {
        assert_eq!(rig.json(0, &["send", "--", name, name])["session"], name);
        assert_eq!(rig.spawned(name).prompts(), [name]);
    }
    assert_eq!(names(&rig), all);
    rig.try_spawn("", &[], &[]).exits(2);
}

#[test]
fn the_agent_gets_the_caller_s_environment_and_arguments_and_nobody_else_does() {
    let rig = Rig::default();
    rig.settings("[agents.Claude]\nargs = ['--first']\nenv = { FROM_SETTINGS = 'yes' }");
    let _old = rig.pane("old", &["sleep", "300"]);
    rig.tmux(&["set-environment", "-g", "STALE", "1"]);
    let mut command = rig.spawn_command("api", &[], &["--", "$(x); two words;", "hunter2"]);
    command.envs([
        ("SECRET", "hunter2"),
        ("CLAUDECODE", "1"),
        ("CODEX_SANDBOX", "1"),
        ("TERM", "dumb"),
        ("CLAUDE_CONFIG_X", "kept"),
    ]);
    Running(command.spawn().unwrap()).finish().exits(0);

    let (agent, pid) = (rig.spawned("api"), rig.pid_of("api"));
    assert_eq!(
        agent.format("#{pane_pid} #{window_width}x#{window_height}"),
        format!("{pid} 200x50")
    );
    assert_eq!(proc_words(pid, "cmdline"), ["claude", "--first", "$(x); two words;", "hunter2"]);
    let env = proc_words(pid, "environ");
    for wanted in [
        "SECRET=hunter2",
        "FROM_SETTINGS=yes",
        "GIT_TERMINAL_PROMPT=0",
        "CLAUDE_CONFIG_X=kept",
        &format!("TMUX_PANE={}", agent.id),
    ] {
        assert!(env.iter().any(|entry| entry == wanted), "no {wanted} in {env:?}");
    }
    for unwanted in ["STALE=", "CLAUDECODE=", "CODEX_SANDBOX=", "TERM=dumb"] {
        assert!(!env.iter().any(|entry| entry.starts_with(unwanted)), "{unwanted} in {env:?}");
    }
    let log = std::fs::read_to_string(rig.home.join("state/daemon.log")).unwrap();
    let public = [
        agent.format("#{pane_start_command}"),
        rig.tmux(&["show-environment", "-t", &agent.id]),
        rig.run(&["events"]).stdout,
        log,
    ];
    assert!(!public.concat().contains("hunter2"), "{public:?}");
    let recipe =
        std::fs::read_dir(rig.home.join("state/recipes")).unwrap().next().unwrap().unwrap();
    assert_eq!(recipe.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_server_that_it_starts_gets_no_secret_and_outlives_the_daemon() {
    let rig = Rig::default();
    Running(rig.spawn_command("api", &[], &[]).env("SECRET", "hunter2").spawn().unwrap())
        .finish()
        .exits(0);
    assert!(!rig.tmux(&["show-environment", "-g"]).contains("hunter2"));
    let pid = rig.pid_of("api");
    rig.json(0, &["daemon", "stop"]);
    rig.json(0, &["send", "api", "hello"]);
    assert_eq!((rig.pid_of("api"), rig.spawned("api").prompts()), (pid, vec!["hello".to_owned()]));
}

#[test]
fn it_runs_in_the_folder_asked_for_when_the_server_s_own_is_gone() {
    let rig = Rig::default();
    let (gone, odd) = (rig.path("gone"), rig.path("#{pid} é;"));
    [&gone, &odd].into_iter().for_each(|dir| std::fs::create_dir(dir).unwrap());
    let mut tmux = rig.program("tmux");
    tmux.current_dir(&gone).arg("-S").arg(&rig.socket).args(["new-session", "-d", "sleep 300"]);
    assert!(tmux.status().unwrap().success());
    std::fs::remove_dir(&gone).unwrap();
    rig.spawn("api", &["--cwd", odd.to_str().unwrap()]);
    assert_eq!(std::fs::read_link(format!("/proc/{}/cwd", rig.pid_of("api"))).unwrap(), odd);
    rig.try_spawn("web", &[], &["--cwd", gone.to_str().unwrap()]).exits(2).says("is not a folder");
}

#[test]
fn a_live_holder_of_the_name_is_left_alone() {
    let rig = Rig::default();
    let by_hand = rig.pane("editor", &["sleep", "300"]);
    rig.try_spawn("editor", &[], &[]).exits(1).says("is taken by the tmux pane");
    assert_eq!(by_hand.format("#{pane_current_command}"), "sleep");

    let racers: Vec<_> = (0..4).map(|_| rig.spawn_command("api", &[], &[])).collect();
    let racers: Vec<_> =
        racers.into_iter().map(|mut command| Running(command.spawn().unwrap())).collect();
    let mut codes: Vec<_> = racers.into_iter().map(|racer| racer.finish().code.unwrap()).collect();
    codes.sort_unstable();
    assert_eq!(codes, [0, 1, 1, 1]);
    let pid = rig.pid_of("api");
    rig.try_spawn("api", &[], &[]).exits(1).says("is taken by the claude");
    assert!(is_alive(pid));

    rig.json(0, &["stop", "api"]);
    let id = rig.post("api", "waiting", &[]);
    rig.try_spawn("api", &[], &[]).exits(1).says("has queued messages");
    rig.json(0, &["cancel", &id]);
    rig.spawn("api", &[]);
    assert_eq!(names(&rig), ["api"]);
}

#[test]
fn a_start_that_fails_shows_its_last_screen_and_leaves_nothing() {
    let rig = crate::with_short_timers();
    rig.settings(
        "[agents.broken]\nprofile = 'claude'\ncommand = ['sh', '-c', 'echo no such flag; exit 3']",
    );
    rig.settings("[agents.absent]\nprofile = 'claude'\ncommand = 'absent'");
    let _keeps_the_server = rig.pane("other", &["sleep", "300"]);
    rig.run(&["spawn", "api", "--agent", "broken"])
        .exits(1)
        .says("exited as it started")
        .says("| no such flag");
    rig.run(&["spawn", "api", "--agent", "absent"]).exits(1).says("cannot run absent");
    rig.try_spawn("api", &[Fault::Stall(true)], &["--timeout", "1s"]).exits(1).says("no input box");
    rig.try_spawn("api", &[Fault::Exit(Step::BeforePaste)], &["--prompt", "hello"])
        .exits(1)
        .says("stand-in agent");
    let refused = rig.try_spawn("api", &[Fault::SwallowEnters(99)], &["--prompt", "hello"]);
    refused.exits(1).says("the prompt was not delivered");

    assert_eq!(names(&rig), NOTHING);
    assert_eq!(rig.tmux(&["list-sessions", "-F", "#{session_name}"]), "other");
    assert_eq!(rig.json(0, &["queue"]), serde_json::json!([]));
    assert_eq!(std::fs::read_dir(rig.home.join("state/recipes")).unwrap().count(), 0);
    assert_eq!(rig.outcomes("session.spawn"), ["failed"; 5]);
    assert_eq!(rig.spawn("api", &["--prompt", "hello"]).prompts(), ["hello"]);
}

#[test]
fn a_dialog_leaves_it_blocked_with_the_prompt_queued() {
    let rig = Rig::default();
    let spawned = rig.try_spawn("api", &[trust_dialog()], &["--prompt", "hello"]).exits(3).json();
    assert_eq!(
        (&spawned["state"], &spawned["prompt"]["state"]),
        (&"blocked".into(), &"queued".into())
    );
    let agent = rig.spawned("api");
    assert_eq!(agent.dialog_inputs(), NOTHING);
    rig.json(0, &["answer", "api", TRUST]);
    rig.verdict(0, spawned["prompt"]["id"].as_str().unwrap());
}

#[test]
fn trust_answers_that_dialog_by_its_label_and_no_other() {
    let rig = Rig::default();
    rig.try_spawn("api", &[trust_dialog()], &["--trust", "--prompt", "hello"]).exits(0);
    assert_eq!(rig.spawned("api").answers(), [TRUST]);

    let other = Fault::Dialog(Step::Now, Menu::list("Enable all MCP servers?", &[TRUST, "No"]));
    rig.try_spawn("web", &[other], &["--trust"]).exits(3);
    assert_eq!(rig.spawned("web").dialog_inputs(), NOTHING);
    assert_eq!(rig.spawn("none", &["--trust"]).truth(), []);
}

#[test]
fn a_daemon_that_dies_in_mid_spawn_makes_one_agent_with_one_prompt() {
    let rig = Rig::default();
    let points = ["opened", "stored", "after_submit"];
    for point in points {
        let armed = rig.kill_at(point);
        let agent = rig.spawn(point, &["--prompt", "hello"]);
        assert!(!armed.exists());
        until("the prompt", || agent.prompts() == ["hello"]);
    }
    assert_eq!(names(&rig), points);
    assert_eq!(rig.tmux(&["list-panes", "-a"]).lines().count(), points.len());
}

#[test]
fn a_spawn_whose_prompt_has_arrived_is_not_undone_when_its_client_asks_again() {
    let rig = Rig::default();
    let pause = rig.pause_at("before_submit");
    let client = rig.spawn_command("api", &[], &["--prompt", "hello"]).spawn().unwrap();
    let (pause, pid) = (pause.reached(), client.id().cast_signed());
    let stopped = Stopped::new(pid);
    rig.kill_daemon();
    drop(pause);
    let agent = rig.spawned("api");
    rig.await_event("message.delivered", "delivered");
    rig.crash("api");
    drop(stopped);
    assert_eq!(Running(client).finish().exits(0).json()["prompt"]["state"], "delivered");
    assert_eq!(rig.json(0, &["resume", "api"])["conversation"], "kept");
    assert_eq!(agent.prompts(), ["hello"]);
}

#[test]
fn any_other_prompt_can_be_spawned_as_generic() {
    let rig = Rig::default();
    rig.run(&["spawn", "repl", "--agent", "generic"]).exits(2).says("names no program");
    rig.json(0, &["spawn", "repl", "--agent", "generic", "--", "python3", "-q"]);
    assert_eq!(rig.json(0, &["send", "repl", "6 * 7"])["proof"], "screen");
    until("the result", || rig.run(&["read", "repl", "--screen"]).stdout.contains("42"));
    assert_eq!(rig.json(0, &["stop", "repl"])["how"], "sigterm");
}
