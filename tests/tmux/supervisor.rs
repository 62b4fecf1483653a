use testbed::fault::Fault;
use testbed::rig::{Rig, Signal, is_alive, signal, until, until_some};

/// Waits for the daemon that follows, and starts none.
fn successor(rig: &Rig, pid: i32) -> i32 {
    until_some("another daemon", || rig.daemon_pid().filter(|now| *now != pid))
}

#[test]
fn a_daemon_that_dies_or_hangs_is_replaced_and_the_queue_goes_on() {
    let rig = Rig::default();
    rig.settings("[health]\nhang_after = '3s'");
    let agent = rig.spawn("api", &[]);
    let supervisor = rig.supervisor_pid();
    for (count, blow) in [(1, Signal::KILL), (2, Signal::STOP)] {
        agent.fault(Fault::Work(true));
        rig.post("api", &format!("message {count}"), &[]);
        let pid = rig.daemon_pid().unwrap();
        signal(pid, blow);
        agent.fault(Fault::Work(false));
        until("the message", || agent.prompts().len() == count);
        assert!(!is_alive(pid));
    }
    assert!(supervisor.is_some() && rig.supervisor_pid() == supervisor);
    let whys: Vec<_> = rig
        .events(&["--kind", "daemon.restart"])
        .iter()
        .map(|event| event["why"].to_string())
        .collect();
    assert!(whys[0].contains("SIGKILL") && whys[1].contains("hung"), "{whys:?}");
}

#[test]
fn it_gives_up_at_a_crash_loop_and_doctor_says_why() {
    let rig = Rig::default();
    let _agent = rig.spawn("api", &[]);
    let (agent, supervisor) = (rig.pid_of("api"), rig.supervisor_pid().unwrap());
    rig.settings("stuck_afterr = '1s'");
    signal(rig.daemon_pid().unwrap(), Signal::KILL);
    until("the supervisor to give up", || !is_alive(supervisor));
    rig.configure("config.toml", "");
    rig.run(&["doctor"]).exits(1).says("crash loop").says("SIGKILL").says("stuck_afterr");
    assert_eq!(rig.daemon_pid(), None);
    rig.json(0, &["daemon", "start"]);
    assert_eq!(rig.pid_of("api"), agent);
}

#[test]
fn stop_ends_even_a_daemon_that_hangs_and_one_with_no_supervisor() {
    let rig = Rig::default();
    let status = rig.json(0, &["daemon", "start"]);
    let pids = ["pid", "supervisor_pid"].map(|field| status[field].as_i64().unwrap() as i32);
    signal(pids[0], Signal::STOP);
    assert_eq!(rig.json(0, &["daemon", "stop"])["stopped"], true);
    assert_eq!(pids.map(is_alive), [false; 2]);

    rig.json(0, &["daemon", "start"]);
    rig.kill_supervisor();
    rig.run(&["doctor"]).exits(0).says("the supervisor is not running");
    assert_eq!(rig.json(0, &["daemon", "stop"])["stopped"], true);
    assert_eq!(rig.daemon_pid(), None);
}

#[test]
fn a_service_takes_over_and_its_restart_ends_no_agent() {
    let rig = Rig::default();
    let path = rig.json(0, &["service", "install"])["path"].as_str().unwrap().to_owned();
    let unit = std::fs::read_to_string(&path).unwrap();
    assert!(path.starts_with(rig.path(".config/systemd/user").to_str().unwrap()));
    assert!(
        unit.contains("\nKillMode=process\n")
            && unit.contains(&format!("ACKMUX_HOME={}", rig.home.display()))
    );
    // With that KillMode, systemd runs this line and ends it with SIGTERM.
    let line = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let start = || rig.program("sh").args(["-c", &format!("exec {line}")]).spawn().unwrap();

    let mut daemon = rig.json(0, &["daemon", "start"])["pid"].as_i64().unwrap() as i32;
    let mut agents = Vec::new();
    for name in ["first", "second"] {
        let mut service = start();
        daemon = successor(&rig, daemon);
        assert_eq!(rig.supervisor_pid(), Some(service.id().cast_signed()));
        rig.spawn(name, &[]);
        agents.push(rig.pid_of(name));
        signal(service.id().cast_signed(), Signal::TERM);
        assert!(service.wait().unwrap().success() && !is_alive(daemon));
    }
    rig.json(0, &["send", "first,second", "hello"]);
    assert_eq!(agents, ["first", "second"].map(|name| rig.pid_of(name)));

    rig.json(0, &["service", "uninstall"]);
    assert!(!std::path::Path::new(&path).exists());
}

#[test]
fn launchd_is_told_to_restart_a_killed_supervisor_and_not_one_that_gave_up() {
    let rig = Rig::default();
    let plist = rig.run(&["service", "install", "--manager", "launchd", "--print"]).exits(0).stdout;
    let agent: serde_json::Value = plist::from_bytes(plist.as_bytes()).unwrap();
    assert_eq!(agent["AbandonProcessGroup"], true);
    assert_eq!(agent["ProcessType"], "Interactive");
    // With this, launchd runs the command again after any end but an exit with 0.
    assert_eq!(agent["KeepAlive"], serde_json::json!({"SuccessfulExit": false}));
    let command: Vec<String> = serde_json::from_value(agent["ProgramArguments"].clone()).unwrap();
    let start = || rig.program(&command[0]).args(&command[1..]).spawn().unwrap();

    let mut killed = start();
    let daemon = until_some("the daemon", || rig.daemon_pid());
    killed.kill().unwrap();
    assert!(!killed.wait().unwrap().success());

    let mut restarted = start();
    let daemon = successor(&rig, daemon);
    assert_eq!(rig.supervisor_pid(), Some(restarted.id().cast_signed()));
    rig.settings("stuck_afterr = '1s'");
    signal(daemon, Signal::KILL);
    assert!(restarted.wait().unwrap().success());
    rig.run(&["doctor"]).exits(1).says("crash loop");
    assert!(start().wait().unwrap().success(), "a daemon that cannot start is not tried for ever");
}
