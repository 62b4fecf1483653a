//! A saved change of the settings or a profile takes effect without `daemon reload`.

use std::net::TcpListener;
use std::net::TcpStream;

use testbed::rig::{Rig, until};

#[test]
fn the_next_command_uses_a_saved_change() {
    let rig = Rig::default();
    let pid = rig.json(0, &["daemon", "start"])["pid"].take();
    rig.settings("[agents.claude.env]\nCOLOUR = 'green'");
    let agent = rig.spawn("api", &[]);
    let variables = std::fs::read(format!("/proc/{}/environ", rig.pid_of("api"))).unwrap();
    assert!(String::from_utf8_lossy(&variables).contains("COLOUR=green"));

    rig.configure(
        "profiles/claude.toml",
        "text.escapes = [{ when = '^hello', prefix = 'well, ' }]",
    );
    rig.json(0, &["send", "api", "hello"]);
    std::fs::remove_file(rig.home.join("profiles/claude.toml")).unwrap();
    rig.json(0, &["send", "api", "hello"]);
    assert_eq!(agent.prompts(), ["well, hello", "hello"]);
    assert_eq!(rig.json(0, &["daemon", "status"])["pid"], pid);
}

#[test]
fn a_saved_change_takes_effect_with_no_command_at_all() {
    let rig = Rig::default();
    rig.json(0, &["daemon", "start"]);
    // An address of its own, so that no other test takes the port in between.
    let ip =
        std::net::Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    let address = TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap();
    rig.settings(&format!("[http]\nlisten = '{address}'"));
    until("the port to open", || TcpStream::connect(address).is_ok());
}

#[test]
fn a_session_keeps_its_profile_when_the_profiles_file_is_removed() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    // Profiles are tried in the order of their names, so this one detects the agent.
    rig.configure("profiles/a-claude.toml", "extends = 'claude'");
    assert_eq!(agent.await_state("idle")["agent"], "a-claude");
    std::fs::remove_file(rig.home.join("profiles/a-claude.toml")).unwrap();
    assert_eq!(rig.json(0, &["send", "api", "hello"])["proof"], "transcript");
    assert_eq!(agent.await_state("idle")["agent"], "a-claude");
}

#[test]
fn a_broken_file_keeps_the_old_settings_and_each_command_says_so() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let profile = "text.escapes = [{ when = '^hello', prefix = 'well, ' }]";
    rig.configure("profiles/claude.toml", profile);
    rig.json(0, &["daemon", "start"]);
    for (file, broken, sound) in [
        ("config.toml", "stuck_afer = '1m'", ""),
        ("profiles/claude.toml", "input.rule = '('", profile),
    ] {
        rig.configure(file, broken);
        for command in [&["list"][..], &["daemon", "status"], &["--json", "send", "api", "hello"]] {
            let said = rig.run(command).exits(0).stderr;
            assert!(said.contains(file) && said.contains("keeps its old settings"), "{said}");
        }
        rig.configure(file, sound);
        assert!(!rig.run(&["list"]).exits(0).stderr.contains("old settings"));
    }
    assert_eq!(agent.prompts(), ["well, hello"; 2]);
}
