//! A fleet of this build and of release 0.1.0. `docs/testing.md` says how to run this test.

use testbed::hub::Hub;
use testbed::rig::{CLAUDE, Rig, until};

use super::listed;

#[test]
#[ignore = "needs the program of release 0.1.0, in TESTBED_RELEASED"]
fn a_host_of_the_first_release_works_with_this_one_in_both_directions() {
    let released = std::env::var_os("TESTBED_RELEASED").expect("TESTBED_RELEASED is set");
    let (hub, old, new) = (Hub::default(), Rig::default(), Rig::default());
    std::fs::remove_file(old.path("bin/ackmux")).unwrap();
    std::os::unix::fs::symlink(released, old.path("bin/ackmux")).unwrap();
    old.run(&["--version"]).exits(0).says("0.1.0");
    let claudes = [&old, &new].map(|rig| rig.spawner(&CLAUDE, true).without_caller());
    for (rig, name, other) in [(&old, "box", "laptop"), (&new, "laptop", "box")] {
        hub.enrol(rig, name, &[other]);
        rig.settings("allow = ['spawn', 'answer', 'stop']");
        rig.join();
    }

    for (from, host, claude) in [(&new, "box", &claudes[0]), (&old, "laptop", &claudes[1])] {
        from.await_event("fleet.host", "online");
        let (api, folder) = (&format!("{host}/api"), claude.folder.to_str().unwrap());
        from.json(0, &["spawn", api, "--agent", "claude", "--cwd", folder]);
        assert_eq!(listed(from, api)["agent"], "claude");
        assert_eq!(from.json(0, &["send", api, "hello", "--reply"])["reply"], "heard: hello");
        from.run(&["read", api]).exits(0).says("heard: hello");
        from.json(0, &["send", api, "<<run touch approved>>"]);
        from.json(0, &["wait", api, "--until", "blocked"]);
        until("the dialog", || {
            from.run(&["explain", api]).exits(0).stdout.contains(CLAUDE.approval[0])
        });
        from.json(0, &["answer", api, CLAUDE.approval[1]]);
        from.json(0, &["wait", api]);
        assert!(claude.folder.join("approved").exists());
        assert_eq!(from.json(1, &["send", &format!("{host}/nobody"), "x"])["reason"], "refused");
    }

    for command in
        [&["interrupt", "box/api"][..], &["resume", "box/api"], &["job", "run", "box/api", "x"]]
    {
        new.run(command).exits(1).says("the host box runs ackmux 0.1.0");
    }
    assert_eq!(new.json(0, &["job", "list"]), serde_json::json!([]));
    new.json(0, &["stop", "box/api"]);
    old.json(0, &["stop", "laptop/api"]);
    super::allow(&new, "");
    assert_eq!(old.json(1, &["stop", "laptop/api"])["error"]["kind"], "refused");
}
