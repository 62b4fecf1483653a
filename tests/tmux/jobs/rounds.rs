use serde_json::json;
use testbed::fault::Fault;
use testbed::rig::{Rig, until};

use super::{await_state, briefs, delegate, history, outcome};
use crate::drift::{Lab, answer};

#[test]
fn each_round_waits_for_the_one_before_and_an_error_halts_the_rest() {
    let rig = Rig::default();
    rig.staff_with_stand_ins();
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
