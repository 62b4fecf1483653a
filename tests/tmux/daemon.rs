//! The daemon's own life, and its files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use testbed::fault::Fault;
use testbed::rig::{Rig, Running, until};

#[test]
fn racing_clients_start_one_daemon_on_a_private_socket() {
    let rig = Rig::default();
    assert_eq!(rig.json(1, &["daemon", "status"])["running"], false);
    let racers: Vec<_> = (0..8).map(|_| rig.start(&["--json", "daemon", "start"])).collect();
    let infos: Vec<_> = racers.into_iter().map(|racer| racer.finish().exits(0).json()).collect();
    assert!(infos.iter().all(|info| info["pid"] == infos[0]["pid"]));
    let socket = Path::new(infos[0]["socket"].as_str().unwrap());
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(socket), mode(socket.parent().unwrap())), (0o600, 0o700));
    rig.run(&["daemon", "run"]).exits(1).says("already running");

    fs::remove_file(socket).unwrap();
    assert_eq!(rig.json(0, &["daemon", "start"])["pid"], infos[0]["pid"]);
    rig.run(&["daemon", "stop"]).exits(0);
    assert_eq!(rig.daemon_pid(), None);
}

#[test]
fn a_newer_client_replaces_an_older_daemon_and_its_queue_goes_on() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let old = |arguments: &[&str]| {
        let mut command = rig.command(arguments);
        Running(command.env("ACKMUX_TEST_VERSION", "0.0.1").spawn().unwrap()).finish().exits(0)
    };
    old(&["send", "api", "one", "--no-wait"]);
    assert_eq!(rig.json(0, &["daemon", "status"])["version"], "0.0.1");
    let old_supervisor = rig.supervisor_pid().unwrap();
    rig.post("api", "two", &[]);
    until("the old supervisor to end", || !testbed::rig::is_alive(old_supervisor));
    let new = rig.json(0, &["daemon", "status"]);
    assert_eq!(new["version"], env!("CARGO_PKG_VERSION"));
    agent.fault(Fault::Work(false));
    old(&["wait", "api"]);
    assert_eq!(rig.json(0, &["daemon", "status"])["pid"], new["pid"]);
    assert_eq!(agent.prompts(), ["one", "two"]);
}

#[test]
fn a_store_from_a_newer_version_is_refused_untouched() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let store = rig.home.join("state/store.db");
    fs::create_dir_all(store.parent().unwrap()).unwrap();
    let newer = "PRAGMA journal_mode = wal; CREATE TABLE future (x); PRAGMA user_version = 999";
    rusqlite::Connection::open(&store).unwrap().execute_batch(newer).unwrap();
    let before = fs::read(&store).unwrap();
    rig.run(&["send", "api", "hello"]).exits(1).says("newer ackmux (format 999");
    rig.run(&["doctor"]).exits(1).says("newer ackmux");
    assert!(fs::read(&store).unwrap() == before);
    assert_eq!(agent.truth(), []);
}

#[test]
fn a_state_folder_too_long_for_a_socket_works() {
    let mut rig = Rig::default();
    rig.home = rig.path(&"long".repeat(50));
    let agent = rig.stand_in("api");
    rig.run(&["send", "api", "hello"]).exits(0);
    assert_eq!(agent.prompts(), ["hello"]);
}

#[test]
fn without_ackmux_home_it_follows_xdg_and_ends_with_its_folder() {
    let rig = Rig::default();
    let mut start = rig.command(&["--json", "daemon", "start"]);
    start.env_remove("ACKMUX_HOME").env("XDG_STATE_HOME", rig.path("xdg"));
    let info = Running(start.spawn().unwrap()).finish().exits(0).json();
    assert_eq!(info["state_dir"], rig.path("xdg/ackmux").to_str().unwrap());
    fs::remove_dir_all(rig.path("xdg")).unwrap();
    until("it to end", || fs::read_link(format!("/proc/{}/cwd", info["pid"])).is_err());
}

#[test]
fn message_text_is_in_no_log_event_or_command_line() {
    let rig = crate::with_short_timers();
    let agent = rig.stand_in("api");
    let calls = rig.path("calls");
    rig.before_each_tmux_call(&format!("echo \"$@\" >> {}", calls.display()));
    rig.pipe(&["send", "api"], b"zebra one").exits(0);
    agent.fault(Fault::SwallowEnters(100));
    rig.pipe(&["send", "api"], b"zebra two").exits(1);

    let calls = fs::read_to_string(calls).unwrap();
    assert!(
        calls.contains("paste-buffer") && !calls.contains("send-keys") && !calls.contains(" -g ")
    );
    let log = fs::read_to_string(rig.home.join("state/daemon.log")).unwrap();
    let events = format!("{:?}", rig.events(&[]));
    assert!([calls, log, events].iter().all(|text| !text.contains("zebra")));
}
