//! `send --attach`. `conformance::history` sends a picture to each real agent.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use testbed::fault::Fault;
use testbed::rig::{Rig, until};

#[test]
fn a_file_is_stored_with_its_message_and_goes_when_retention_ends() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    agent.await_state("working");
    let content: Vec<u8> = (0..8 << 20).map(|at: u32| (at % 251) as u8).collect();
    fs::write(rig.path("my $(data).bin"), &content).unwrap();
    let id = rig.post("api", "secret words", &["--attach", "my $(data).bin"]);
    fs::remove_file(rig.path("my $(data).bin")).unwrap();
    rig.kill_daemon();
    agent.fault(Fault::Work(false));
    let file = rig.json(0, &["status", &id, "--reply"])["attachments"][0].take();
    let path = Path::new(file["path"].as_str().unwrap());
    assert!(file["arrived_as"] == "path" && fs::read(path).unwrap() == content, "{file}");
    assert_eq!(path.parent().unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(matches!(&agent.prompts()[..], [prompt] if prompt.contains(path.to_str().unwrap())));
    rig.run(&["status", &id]).says("my___data_.bin arrived as its path");

    rig.settings("retention = '1s'");
    until("the file and the topic to go", || {
        // Each start of the daemon deletes what is old.
        rig.json(0, &["daemon", "stop"]);
        rig.run(&["status", &id]).code == Some(1)
            && rig.session("api")["topic"].is_null()
            && !path.exists()
    });
}

#[test]
fn files_past_the_limits_or_unreadable_are_refused_and_nothing_is_sent() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    fs::write(rig.path("small"), "x").unwrap();
    let send = |flags: &[&str]| rig.run(&[&["send", "api", "look"], flags].concat());
    send(&["--attach", "/dev/zero"]).exits(1).says("8 MiB");
    send(&["--attach", "small"].repeat(11)).exits(1).says("at most 10 files");
    send(&["--attach", "missing"]).exits(2).says("cannot attach missing");
    send(&["--attach", "."]).exits(2).says("cannot attach");
    assert_eq!(agent.truth(), []);
}
