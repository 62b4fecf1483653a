use serde_json::json;
use testbed::fault::{Fault, Menu, Step, Truth};
use testbed::rig::{Launch, Rig};

use super::{listed, pair, pair_with};

#[test]
fn answering_spawning_and_stopping_are_refused_unless_the_receiving_host_allows_them() {
    let (_hub, laptop, far) = pair_with("", Rig::staff_with_stand_ins);
    let agent = far.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    laptop.run(&["wait", "box/api", "--until", "blocked"]).exits(0).says("box/api is blocked");
    let folder = far.path("web");
    std::fs::create_dir(&folder).unwrap();
    let spawn = [
        "spawn",
        "box/web",
        "--agent",
        "claude",
        "--cwd",
        folder.to_str().unwrap(),
        "--prompt",
        "hello",
    ];
    laptop.run(&["answer", "box/api", "Yes"]).exits(1).says("\"answer\" is not in `allow`");
    laptop
        .run(&["send", "box/api", "x", "--dismiss-dialog"])
        .exits(1)
        .says("\"answer\" is not in `allow`");
    laptop.run(&spawn).exits(1).says("\"spawn\" is not in `allow`");
    laptop.run(&["stop", "box/api"]).exits(1).says("\"stop\" is not in `allow`");
    for command in ["/exit", "/QUIT", "/clear"] {
        laptop
            .run(&["send", "box/api", command, "--command"])
            .exits(1)
            .says("\"stop\" is not in `allow`");
    }
    assert_eq!(
        (agent.truth(), far.outcomes("fleet.call")),
        (vec![], vec!["refused".to_owned(); 3])
    );

    let settings = std::fs::read_to_string(far.home.join("config.toml")).unwrap();
    far.configure(
        "config.toml",
        &settings.replace("allow = []", "allow = ['answer', 'spawn', 'stop']"),
    );
    far.run(&["daemon", "reload"]).exits(0);
    testbed::rig::until("the new connection", || far.outcomes("fleet.link").len() == 2);
    laptop.run(&["answer", "box/api", "No"]).exits(0).says("in box/api");
    assert_eq!(agent.answers(), ["No"]);
    let spawned = testbed::rig::Running(
        laptop.command(&spawn).arg("--json").env("MY_SECRET", "x").spawn().unwrap(),
    );
    let spawned = spawned.finish().exits(0).json();
    assert_eq!(
        (&spawned["name"], &spawned["prompt"]["state"]),
        (&json!("box/web"), &json!("delivered"))
    );
    let variables = std::fs::read(format!("/proc/{}/environ", spawned["pid"])).unwrap();
    assert!(
        !["MY_SECRET", "GLIBC_TUNABLES"]
            .iter()
            .any(|name| String::from_utf8_lossy(&variables).contains(name))
    );
    assert_eq!(laptop.json(0, &["stop", "box/web"])["how"], "exit_command");
    assert_eq!(listed(&laptop, "box/web")["course"], "stopped");
    laptop.post("box/api", "/exit", &["--command"]);
    testbed::rig::until("the exit command", || agent.truth().contains(&Truth::ExitCommand));
}

#[test]
fn the_dashboard_shows_another_host_s_agents_and_how_old_that_is() {
    let (_hub, laptop, far) = pair();
    let top = laptop.pane(Launch::from("top").size(100, 24), &["env", "ackmux", "top"]);
    let agent = far.stand_in("api");
    top.await_text("> box/api");
    top.await_text("stand-in agent");
    top.keys("shello\r");
    top.await_text("completed");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    top.await_text("blocked!");
    far.kill_daemon();
    top.await_text("offline, as of ");
    assert_eq!(
        (agent.prompts(), &listed(&laptop, "box/api")["host"]["online"]),
        (vec!["hello".to_owned()], &json!(false))
    );
}
