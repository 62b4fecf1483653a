use serde_json::json;
use testbed::fault::{Fault, Menu, Step, Truth};
use testbed::rig::{Launch, Rig, Running};

use super::{allow, listed, pair, pair_with};

#[test]
fn answering_spawning_and_stopping_are_refused_unless_the_receiving_host_allows_them() {
    let (_hub, laptop, far) = pair_with("", Rig::use_stand_ins_for_spawns);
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

    allow(&far, "'answer', 'spawn', 'stop'");
    laptop.run(&["answer", "box/api", "No"]).exits(0).says("in box/api");
    assert_eq!(agent.answers(), ["No"]);
    let spawned =
        Running(laptop.command(&spawn).arg("--json").env("MY_SECRET", "x").spawn().unwrap());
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
fn interrupting_and_resuming_each_need_their_own_word() {
    let (_hub, laptop, far) = pair_with("'answer', 'spawn'", |_| ());
    let agent = far.spawn("api", &[]);
    agent.fault(Fault::Linger(true));
    let id = laptop.json(0, &["send", "box/api", "work"])["id"].take();
    laptop.run(&["interrupt", "box/api"]).exits(1).says("\"interrupt\" is not in `allow`");
    laptop.run(&["resume", "box/api"]).exits(1).says("\"resume\" is not in `allow`");
    assert_eq!(far.session("api")["state"], "working");

    allow(&far, "'interrupt', 'resume'");
    laptop.run(&["interrupt", "box/api"]).exits(0).says("interrupted box/api");
    assert_eq!(laptop.json(5, &["status", id.as_str().unwrap(), "--reply"])["turn"], "interrupted");
    assert_eq!(laptop.outcomes("notice.raised"), [] as [&str; 0]);

    far.json(0, &["stop", "api"]);
    laptop.run(&["resume", "box/api", "--fresh"]).exits(1).says("\"stop\" is not in `allow`");
    let mut resume = laptop.command(&["--json", "resume", "box/api"]);
    let resumed = Running(resume.env("MY_SECRET", "x").spawn().unwrap()).finish().exits(0).json();
    assert_eq!((&resumed["name"], &resumed["readiness"]), (&json!("box/api"), &json!("ready")));
    let variables = std::fs::read(format!("/proc/{}/environ", resumed["pid"])).unwrap();
    assert!(!String::from_utf8_lossy(&variables).contains("MY_SECRET"));
    laptop.run(&["triage", "box/api"]).exits(1).says("on another host");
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
