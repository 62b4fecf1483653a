use serde_json::json;
use testbed::fault::{Fault, Step};
use testbed::rig::{Rig, Running, until};

use super::{TRUST, proc_words, trust_dialog};
use crate::NOTHING;

fn at_next_start(rig: &Rig, name: &str, faults: &[Fault]) {
    std::fs::write(rig.home_of(name).join("at-start.json"), json!(faults).to_string()).unwrap();
}

#[test]
fn it_has_its_arguments_environment_and_queue_again() {
    let rig = Rig::default();
    let mut spawn =
        rig.spawn_command("api", &[], &["--prompt", "first", "--", "--model", "x", "--continue"]);
    Running(spawn.env("SECRET", "hunter2").spawn().unwrap()).finish().exits(0);
    let first = rig.pid_of("api");
    assert_eq!(rig.json(0, &["resume", "api"])["conversation"], json!(null));
    rig.run(&["resume", "api", "--fresh"]).exits(0).says("--fresh had no effect");
    rig.json(0, &["stop", "api"]);

    let held = rig.json(3, &["send", "api", "second", "--key", "k"]);
    assert_eq!(
        (&held["reason"], &rig.session("api")["state"]),
        (&json!("stopped"), &json!("exited"))
    );
    assert_eq!(rig.json(0, &["read", "api"])["text"], "heard: first");
    assert_eq!(rig.json(0, &["resume", "--all"]), json!([]));
    assert_eq!(rig.json(0, &["resume", "api"])["conversation"], "kept");
    assert_eq!(rig.json(0, &["send", "api", "second", "--key", "k"])["id"], held["id"]);

    let pid = rig.pid_of("api");
    assert_eq!(
        proc_words(pid, "cmdline"),
        ["claude", "--model", "x", "--resume", &format!("stand-in-{first}")]
    );
    assert!(proc_words(pid, "environ").contains(&"SECRET=hunter2".to_owned()));
    let agent = rig.spawned("api");
    assert_eq!(
        (agent.prompts(), agent.enters()),
        (vec!["first".to_owned(), "second".to_owned()], 3)
    );
}

#[test]
fn with_no_conversation_it_is_fresh_and_says_so() {
    let rig = Rig::default();
    rig.spawn("api", &[]);
    rig.crash("api");
    rig.run(&["resume", "api"]).exits(0).says("in a fresh conversation");
    assert_eq!(proc_words(rig.pid_of("api"), "cmdline"), ["claude"]);
    assert_eq!(rig.await_event("session.resume", "fresh")["meant"], "kept");
}

#[test]
fn an_agent_that_comes_up_in_another_conversation_gets_no_message() {
    let rig = Rig::default();
    rig.settings(
        "[agents.claude]\ncommand = ['sh', '-c', 'exec claude']\n[health]\nmax_resumes = 1",
    );
    let agent = rig.spawn("api", &["--prompt", "first"]);
    rig.crash("api");
    assert_eq!(rig.json(1, &["send", "api", "second"])["reason"], "resume_failed");
    rig.run(&["resume", "api"]).exits(1).says("without its conversation");
    assert_eq!(agent.prompts(), ["first"]);
    assert_eq!(rig.json(0, &["resume", "api", "--fresh"])["conversation"], "fresh");
}

#[test]
fn a_daemon_that_dies_in_mid_resume_still_checks_the_conversation() {
    for point in ["opened", "taken_up"] {
        let rig = Rig::default();
        rig.settings("[agents.claude]\ncommand = ['sh', '-c', 'exec claude']\n[health]\nmax_resumes = 2\nresume_backoff = '100ms'");
        let agent = rig.spawn("api", &["--prompt", "first"]);
        rig.crash("api");
        let armed = rig.kill_at(point);
        assert_eq!(rig.json(1, &["send", "api", "second"])["reason"], "resume_failed");
        assert!(!armed.exists());
        assert_eq!(agent.prompts(), ["first"]);
    }
}

#[test]
fn an_agent_that_its_wrapper_has_started_again_is_ended_by_neither_rm_nor_spawn() {
    let rig = Rig::default();
    rig.settings("[agents.claude]\ncommand = ['sh', '-c', 'claude; claude']");
    let agent = rig.spawn("job 8", &[]);
    let first = rig.pid_of("job 8");
    agent.fault(Fault::Exit(Step::Now));
    until("the second agent", || {
        let all = rig.json(0, &["list"]);
        all.as_array()
            .unwrap()
            .iter()
            .any(|session| session["pid"] != first && session["state"] == "idle")
    });
    rig.run(&["rm", "job 8"]).exits(1).says("an agent is running");
    rig.try_spawn("job 8", &[], &[]).exits(1).says("an agent is running");
    rig.json(0, &["resume", "job 8"]);
    rig.json(0, &["send", "job 8", "hello"]);
}

#[test]
fn a_dialog_blocks_it_as_it_does_a_spawn() {
    let rig = Rig::default();
    let agent = rig.spawn("api", &["--prompt", "first"]);
    at_next_start(&rig, "api", &[trust_dialog()]);
    rig.crash("api");
    assert_eq!(rig.json(3, &["resume", "api"])["conversation"], "unconfirmed");
    assert_eq!(agent.dialog_inputs(), NOTHING);
    rig.crash("api");
    assert_eq!(rig.json(0, &["resume", "api", "--trust"])["conversation"], "kept");
    assert_eq!(agent.answers(), [TRUST]);
}

#[test]
fn a_message_resumes_an_agent_that_has_died_even_under_it() {
    let rig = Rig::default();
    let agent = rig.spawn("api", &["--prompt", "first"]);
    rig.crash("api");
    until("the news", || rig.session("api")["notices"][0]["kind"] == "exited");
    rig.run(&["read", "api", "--screen"]).exits(0).says("heard: first");
    rig.post("api", "second", &[]);
    rig.json(0, &["wait", "api", "--timeout", "60s"]);
    assert_eq!(
        (&rig.session("api")["pane"], &rig.session("api")["notices"]),
        (&json!(agent.id), &json!([]))
    );

    agent.fault(Fault::Exit(Step::BeforePaste));
    assert_eq!(rig.json(0, &["send", "api", "third"])["attempts"], 2);
    assert_eq!(agent.prompts(), ["first", "second", "third"]);
}

#[test]
fn resumes_back_off_and_stop_at_their_cap() {
    let rig = Rig::default();
    rig.settings("[health]\nmax_resumes = 3\nresume_backoff = '400ms'");
    rig.spawn("api", &[]);
    at_next_start(&rig, "api", &[Fault::Exit(Step::Now)]);
    rig.crash("api");
    let ids = ["one", "two"].map(|text| rig.post("api", text, &[]));
    ids.iter().for_each(|id| assert_eq!(rig.verdict(1, id)["reason"], "resume_failed"));
    assert_eq!(rig.outcomes("session.resume"), ["failed", "failed", "failed", "given_up"]);
    let at = |event: &serde_json::Value| {
        event["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
    };
    let times: Vec<_> = rig.events(&["--kind", "session.resume"]).iter().map(at).collect();
    assert!(times[2].duration_since(times[1]).as_millis() >= 800, "{times:?}");

    at_next_start(&rig, "api", &[]);
    rig.json(1, &["send", "api", "three"]);
    rig.json(0, &["resume", "api"]);
    rig.json(0, &["resend", &ids[0]]);
    assert_eq!(rig.spawned("api").prompts(), ["one"]);
}

#[test]
fn after_a_reboot_all_that_ran_comes_back() {
    let rig = Rig::default();
    for name in ["a", "b", "c", "stopped"] {
        rig.spawn(name, &["--prompt", "first"]);
    }
    rig.json(0, &["stop", "stopped"]);
    rig.reboot();
    rig.json(0, &["send", "c", "second"]);
    let resumed = rig.json(0, &["resume", "--all"]);
    let gist = |one: &serde_json::Value| json!([one["name"], one["conversation"], one["state"]]);
    assert_eq!(
        json!(resumed.as_array().unwrap().iter().map(gist).collect::<Vec<_>>()),
        json!([["a", "kept", "idle"], ["b", "kept", "idle"]])
    );
    assert_eq!(rig.session("stopped")["course"], "stopped");
}
