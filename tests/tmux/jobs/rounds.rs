use crate::sessions::git;
use serde_json::json;
use testbed::fault::Fault;
use testbed::rig::{Rig, Running, until};

use super::{await_state, briefs, delegate, history, outcome};
use crate::drift::{Lab, answer};

#[test]
fn each_round_waits_for_the_one_before_and_an_error_halts_the_rest() {
    let rig = Rig::default();
    rig.use_stand_ins_for_spawns();
    let other = rig.stand_in("other");
    let (pause, folder) = (rig.pause_at("opened"), rig.path("new"));
    std::fs::create_dir(&folder).unwrap();
    let first = delegate(&rig, "new", "first", &["--spawn", "--agent", "claude", "--cwd", "new"]);
    let second = delegate(&rig, "other", "second", &["--after", &first]);
    let third =
        delegate(&rig, "new", "third", &["--after", &second, "--check", "false", "--retries", "0"]);
    let fourth = delegate(&rig, "other", "fourth", &["--after", &third]);
    let fifth = delegate(&rig, "other", "fifth", &["--after", &fourth]);
    rig.json(0, &["job", "run", "other", "unrelated", "--wait"]);
    drop(pause.reached());

    let last = outcome(&rig, 1, &fifth);
    let states: Vec<_> = last["earlier_rounds"]
        .as_array()
        .unwrap()
        .iter()
        .map(|round| round["state"].clone())
        .collect();
    assert_eq!(
        (json!(states), &last["reason"]),
        (json!(["completed", "completed", "error", "error"]), &json!("earlier_round_failed"))
    );
    assert_eq!(briefs(other.prompts()), ["unrelated", "second"]);
    rig.run(&["job", "run", "other", "x", "--after", "none"]).exits(1).says("no job none");
}

#[test]
fn a_round_needs_a_passing_verdict_on_the_files_as_they_are_then() {
    let lab = Lab::new("");
    let (rig, agent) = (&lab.rig, lab.rig.stand_in("api"));
    let spec = ["--spec", "spec.md", "--root", "project"];
    agent.fault(Fault::Linger(true));
    let first = delegate(rig, "api", "first", &spec);
    let second = delegate(rig, "api", "second", &[&spec[..], &["--after", &first]].concat());
    let third = delegate(rig, "api", "third", &[&spec[..], &["--after", &second]].concat());
    await_state(rig, &first, "running");
    lab.write("src/a.rs", "the first round's work");
    lab.says(&answer("premise-violated", &[]));
    agent.fault(Fault::Linger(false));
    agent.fault(Fault::Work(false));
    assert_eq!(outcome(rig, 3, &third)["earlier_rounds"][1]["state"], "halted");
    until("the notice", || rig.session("api")["notices"][0]["kind"] == "job_halted");
    rig.run(&["job", "approve", &third]).exits(1).says("not halted");

    // An approval is for the files that were checked.
    rig.kill_daemon();
    lab.write("src/a.rs", "someone else's work");
    rig.json(0, &["job", "approve", &second]);
    assert_eq!(history(&outcome(rig, 3, &second)), ["halted", "approved", "halted"]);
    rig.json(0, &["job", "approve", &second]);
    let rounds = await_state(rig, &third, "halted");
    assert_eq!(briefs(agent.prompts()), ["first", "second"]);
    let hash = |round: usize| {
        rounds["earlier_rounds"][round]["verdicts"][0]["files"][1]["sha256"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_ne!(hash(0), hash(1));
    rig.run(&["job", "show", &third])
        .exits(0)
        .says("no-drift")
        .says("premise-violated")
        .says(&hash(0))
        .says("approved at");
    rig.json(0, &["job", "cancel", &third]);
}

#[test]
fn files_that_change_under_the_check_are_checked_again() {
    let lab = Lab::new("");
    let (rig, agent) = (&lab.rig, lab.rig.stand_in("api"));
    lab.model.script("<<read answer>> <<hold go>>", &answer("no-drift", &[]));
    let id = delegate(rig, "api", "work", &["--spec", "spec.md", "--root", "project"]);
    until("the call", || lab.model.calls().len() == 1);
    lab.write("src/a.rs", "changed");
    lab.model.script("<<fail 500>>", &answer("no-drift", &[]));
    lab.model.release("go");
    assert_eq!(outcome(rig, 3, &id)["verdicts"][0]["reason"], "provider-error");
    assert!(agent.prompts().is_empty());
}

#[test]
fn a_brief_that_waits_while_its_files_change_is_checked_again() {
    let lab = Lab::new("");
    let (rig, agent) = (&lab.rig, lab.rig.stand_in("api"));
    agent.keys("a draft");
    let id = delegate(rig, "api", "work", &["--spec", "spec.md", "--root", "project"]);
    await_state(rig, &id, "queued");
    lab.says(&answer("premise-violated", &[]));
    lab.write("src/a.rs", "changed");
    assert_eq!(outcome(rig, 3, &id)["verdicts"][1]["verdict"], "premise-violated");
    assert_eq!(rig.session("api")["queued"], 0);
}

#[test]
fn the_caller_s_spec_meets_the_worktree_s_files_and_a_session_in_use_is_not_rolled_back() {
    let lab = Lab::new("");
    for line in ["init -q", "add src", "commit -qm first"] {
        git(&lab.rig, &lab.root, line);
    }
    lab.write("src/a.rs", "not committed");
    lab.says(&answer("premise-violated", &[("src/a.rs", "fn add")]));
    lab.rig.use_stand_ins_for_spawns();
    let run = |spec| {
        let mut command = lab.rig.command(&[
            "--json",
            "job",
            "run",
            "new",
            "work",
            "--spawn",
            "--agent=claude",
            "--worktree=fix",
            "--wait",
            spec,
        ]);
        Running(command.current_dir(&lab.root).spawn().unwrap()).finish()
    };
    run("--spec=typo.md").exits(1).says("no spec typo.md");
    let job = run("--spec=spec.md").exits(3).json();
    assert_eq!(job["verdicts"][0]["citations"][0]["line"], 2);
    lab.rig.spawned("new").say("by hand");
    until("that turn", || lab.rig.run(&["read", "new"]).stdout.contains("by hand"));
    lab.rig.run(&["job", "cancel", job["id"].as_str().unwrap()]).exits(0).says("is kept");
    assert_eq!(lab.rig.session("new")["state"], "idle");
}
