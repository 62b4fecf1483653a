//! Jobs that one host delegates to another.

use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Running, until};

use super::{allow, pair_with};
use crate::jobs::{await_state, briefs, delegate, history, outcome};

#[test]
fn a_job_its_check_and_its_spawn_each_need_their_own_word() {
    let (_hub, laptop, far) = pair_with("", Rig::use_stand_ins_for_spawns);
    let agent = far.stand_in("api");
    let folder = far.path("new");
    std::fs::create_dir(&folder).unwrap();
    let checked =
        ["job", "run", "box/api", "work", "--check", "echo \"[$MY_SECRET]\" > checked", "--wait"];
    let spawning = [
        "job",
        "run",
        "box/new",
        "work",
        "--spawn",
        "--agent",
        "claude",
        "--cwd",
        folder.to_str().unwrap(),
        "--wait",
    ];
    laptop.run(&["job", "run", "box/api", "work"]).exits(1).says("\"jobs\" is not in `allow`");
    allow(&far, "'jobs'");
    laptop.run(&checked).exits(1).says("\"check\" is not in `allow`");
    laptop
        .run(&["job", "run", "box/api", "work", "--spec", "spec.md"])
        .exits(1)
        .says("\"check\" is not in `allow`");
    laptop.run(&spawning).exits(1).says("\"spawn\" is not in `allow`");
    laptop.run(&["job", "run", "box/nobody", "work"]).exits(1).says("no session or pane is named");
    let no_jobs = [json!([]), json!([])];
    assert_eq!([&laptop, &far].map(|host| host.json(0, &["job", "list"])), no_jobs);
    assert_eq!(agent.truth(), []);

    allow(&far, "'jobs', 'check', 'spawn'");
    let mut run = laptop.command(&checked);
    let job =
        Running(run.arg("--json").env("MY_SECRET", "x").spawn().unwrap()).finish().exits(0).json();
    assert_eq!(
        (&job["session"], history(&job)),
        (&json!("box/api"), vec!["started".into(), "completed".into()])
    );
    assert!(job["reply"].as_str().unwrap().starts_with("heard: work"), "{job}");
    assert_eq!(std::fs::read_to_string(agent.folder.join("checked")).unwrap(), "[]\n");
    assert_eq!(laptop.json(0, &spawning)["session"], "box/new");
    assert_eq!(far.session("new")["origin"], "spawned");
}

#[test]
fn the_delegating_host_is_told_of_a_dialog_and_an_error_and_can_cancel() {
    let (_hub, laptop, far) = pair_with("'jobs'", |_| ());
    let agent = far.stand_in("api");
    agent.fault(Fault::Linger(true));
    let first = delegate(&laptop, "box/api", "first", &[]);
    let second = delegate(&laptop, "box/api", "second", &["--after", &first]);
    await_state(&laptop, &first, "running");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    until("the question", || laptop.outcomes("job.permission_required").len() == 1);
    far.json(0, &["answer", "api", "Yes"]);
    laptop.run(&["job", "report", &first, "hello"]).exits(1).says("runs on the host box");

    assert_eq!(laptop.json(0, &["job", "cancel", &first])["state"], "cancelled");
    assert_eq!(far.json(0, &["job", "show", &first])["state"], "cancelled");
    until("the notice", || {
        let sessions = laptop.json(0, &["list", "--fleet"]);
        sessions[0]["notices"].as_array().unwrap().iter().any(|notice| notice["job"] == *second)
    });
    assert_eq!(outcome(&laptop, 1, &second)["reason"], "earlier_round_failed");
    assert_eq!(
        (briefs(agent.prompts()), &far.session("api")["notices"]),
        (vec!["first".to_owned()], &json!([]))
    );
}

#[test]
fn a_job_goes_on_while_its_delegator_is_off_and_a_local_job_can_follow_it() {
    let (_hub, laptop, far) = pair_with("'jobs'", |_| ());
    let (worker, reviewer) = (far.stand_in("api"), laptop.stand_in("reviewer"));
    worker.fault(Fault::Work(true));
    let work = delegate(&laptop, "box/api", "work", &[]);
    let review = delegate(&laptop, "reviewer", "review", &["--after", &work]);
    laptop
        .run(&["job", "run", "box/api", "more", "--after", &review])
        .exits(1)
        .says("can only follow another job on box");

    far.kill_daemon();
    until("the host to be offline", || {
        laptop.json(0, &["job", "show", &work])["detail"]
            .as_str()
            .is_some_and(|detail| detail.contains("box is offline"))
    });
    laptop.run(&["job", "cancel", &work]).exits(1).says("box does not answer");
    laptop.kill_daemon();
    far.join();
    worker.fault(Fault::Work(false));
    outcome(&far, 0, &work);
    outcome(&laptop, 0, &review);
    assert_eq!([briefs(worker.prompts()), briefs(reviewer.prompts())], [["work"], ["review"]]);
}

#[test]
fn a_kill_on_either_host_while_a_job_is_handed_over_runs_it_once() {
    let (_hub, laptop, far) = pair_with("'jobs'", |_| ());
    let agent = far.stand_in("api");
    laptop.kill_supervisor();
    laptop.kill_at("before_remote_job");
    outcome(&laptop, 0, &delegate(&laptop, "box/api", "first", &[]));

    let pause = far.pause_at("delegated");
    let run = laptop.start(&["job", "run", "box/api", "second"]);
    let pause = pause.reached();
    laptop.kill_daemon();
    drop(pause);
    outcome(&laptop, 0, run.finish().exits(0).stdout.trim());
    assert_eq!(briefs(agent.prompts()), ["first", "second"]);
}
