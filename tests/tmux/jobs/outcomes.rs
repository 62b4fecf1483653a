use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Running, is_alive, json_lines, until};

use super::{await_state, briefs, delegate, history, outcome};
use crate::sessions::{await_pid, git};
use crate::with_short_timers;

#[test]
fn a_failing_check_goes_back_until_it_passes_or_its_retries_are_used() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let check =
        "echo x >> runs; printf '\\033[31m%s\\033[m\\n' \"$WORD\" >&2; [ $(wc -l < runs) = 2 ]";
    let mut run = rig.command(&["--json", "job", "run", "api", "work", "--wait", "--check", check]);
    let job =
        Running(run.env("WORD", "the caller's word").spawn().unwrap()).finish().exits(0).json();
    assert_eq!(
        (history(&job), &job["failed_checks"]),
        (vec!["started".into(), "progress".into(), "completed".into()], &json!(1))
    );
    assert!(
        agent.prompts()[1].contains(">\nthe caller's word\n</")
            && agent.folder.join("runs").exists()
    );

    rig.run(&[
        "job",
        "run",
        "api",
        "more",
        "--wait",
        "--check",
        "echo nope; false",
        "--retries",
        "1",
    ])
    .exits(1)
    .says("check_failed")
    .says("2 of 2")
    .says("| nope");
    assert_eq!(agent.prompts().len(), 4);
    rig.run(&["job", "list"]).exits(0).says("completed").says("error");
    assert_eq!(std::fs::read_dir(rig.home.join("state/recipes")).unwrap().count(), 0);
}

#[test]
fn a_delivery_that_fails_is_an_error_at_once_with_its_reason() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::SwallowEnters(1_000));
    let job = outcome(&rig, 1, &delegate(&rig, "api", "work", &[]));
    assert_eq!(
        (history(&job), &job["reason"]),
        (vec!["error".to_owned()], &json!("submit_not_accepted"))
    );
    agent.fault(Fault::SwallowEnters(0));
    // Once a record has been understood, the screen does not stand in for a missing one.
    rig.json(0, &["send", "api", "first"]);
    agent.fault(Fault::HoldRecords(true));
    assert_eq!(outcome(&rig, 4, &delegate(&rig, "api", "work", &[]))["reason"], "no_record");

    rig.spawn("stopped", &[]);
    rig.json(0, &["stop", "stopped"]);
    assert_eq!(outcome(&rig, 1, &delegate(&rig, "stopped", "work", &[]))["reason"], "stopped");
    assert_eq!(rig.json(0, &["queue"]), json!([]));
    rig.json(1, &["job", "run", "nobody", "work"]);
    rig.json(2, &["job", "run", "api", " "]);
    rig.run(&["job", "run", "repl", "work", "--spawn", "--agent", "generic"])
        .exits(1)
        .says("no transcript");
}

#[test]
fn whoever_has_delegated_it_is_told_of_a_dialog_and_of_the_outcome() {
    let rig = Rig::default();
    rig.settings("notify = ['sh', '-c', 'cat >> \"$ACKMUX_HOME/told\"']");
    let (boss, agent) = (rig.spawn("boss", &[]), rig.stand_in("api"));
    agent.fault(Fault::Linger(true));
    let id = boss
        .runs(&["job", "run", "api", "work", "--max-quiet", "2s"])
        .exits(0)
        .stdout
        .trim()
        .to_owned();
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    until("the dialog to be told", || {
        boss.prompts().iter().any(|prompt| prompt.contains("Do you want to proceed?"))
    });
    rig.json(3, &["job", "wait", &id, "--timeout", "3s"]);
    rig.json(0, &["answer", "api", "Yes"]);
    await_state(&rig, &id, "running");
    rig.json(0, &["job", "report", &id, "half way"]);
    // Neither its being away nor somebody else's wait keeps the news from it.
    rig.crash("boss");
    agent.fault(Fault::Work(false));
    outcome(&rig, 0, &id);
    until("the outcome to be told", || {
        boss.prompts().last().unwrap().contains(&format!("Your job {id} on api has completed"))
    });
    let mut events = history(&outcome(&rig, 0, &id));
    events.sort();
    assert_eq!(events, ["completed", "permission_required", "progress", "started"]);
    until("the command", || {
        json_lines::<serde_json::Value>(&rig.home.join("told"))
            .iter()
            .any(|notice| notice["kind"] == "job_completed" && notice["job"] == id)
    });
    rig.run(&["job", "report", &id, "late"]).exits(1).says("is completed");
}

#[test]
fn the_watchdog_ends_a_job_but_no_turn() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Linger(true));
    let job = outcome(&rig, 1, &delegate(&rig, "api", "quiet", &["--max-quiet", "1s"]));
    assert_eq!(
        (&job["reason"], &rig.session("api")["state"]),
        (&json!("no_progress"), &json!("working"))
    );
    assert_eq!(
        outcome(&rig, 1, &delegate(&rig, "api", "behind it", &["--max-time", "1s"]))["reason"],
        "time_limit"
    );
    agent.fault(Fault::Work(false));

    let id = delegate(&rig, "api", "lively", &["--max-quiet", "3s", "--max-time", "5s"]);
    let mut rows = 0..;
    until("its end", || {
        agent.fault(Fault::Show(vec![format!("  row {:?}", rows.next())]));
        rig.run(&["job", "wait", &id, "--timeout", "300ms"]).code != Some(3)
    });
    assert_eq!(outcome(&rig, 1, &id)["reason"], "time_limit");
    agent.fault(Fault::Linger(false));
    agent.fault(Fault::Work(false));

    let id = delegate(&rig, "api", "checked", &["--check", "sleep 300 & echo $! > pid; wait"]);
    let orphan = await_pid(&agent.folder.join("pid"));
    std::fs::remove_file(agent.folder.join("pid")).unwrap();
    rig.kill_daemon();
    rig.json(0, &["daemon", "start"]);
    let check = await_pid(&agent.folder.join("pid"));
    assert!(!is_alive(orphan));
    assert_eq!(rig.json(0, &["job", "cancel", &id])["state"], "cancelled");
    until("its check to be ended", || !is_alive(check));
    assert_eq!(briefs(agent.prompts()), ["quiet", "lively", "checked"]);
}

#[test]
fn a_spawn_is_rolled_back_if_its_job_never_starts() {
    let rig = with_short_timers();
    rig.use_stand_ins_for_spawns();
    git(&rig, &rig.path(""), "init -q -b main repo");
    git(&rig, &rig.path("repo"), "commit -q --allow-empty -m first");
    let flags = ["--spawn", "--agent", "claude", "--cwd", "repo", "--worktree", "fix"];
    for (faults, reason) in [
        (vec![Fault::Exit(Step::Now)], "spawn_failed"),
        (vec![Fault::SwallowEnters(1_000)], "submit_not_accepted"),
    ] {
        std::fs::write(rig.path("at-start.json"), json!(faults).to_string()).unwrap();
        let first = delegate(&rig, "new", "work", &flags);
        assert_eq!(outcome(&rig, 1, &first)["reason"], reason);
        assert_eq!(git(&rig, &rig.path("repo"), "branch --format=%(refname:short)"), "main");
        assert_eq!(rig.json(0, &["list"]), json!([]));
    }
    std::fs::write(rig.path("at-start.json"), "[]").unwrap();
    let failed = delegate(
        &rig,
        "new",
        "work",
        &[&flags[..], &["--check", "false", "--retries", "0"]].concat(),
    );
    assert_eq!(outcome(&rig, 1, &failed)["reason"], "check_failed");
    assert_eq!(rig.session("new")["state"], "idle");
    rig.run(&[&["job", "run", "new", "work"], &flags[..]].concat()).exits(1).says("is taken");
}

#[test]
fn a_kill_at_any_step_makes_one_agent_one_brief_and_one_outcome() {
    let rig = Rig::default();
    rig.use_stand_ins_for_spawns();
    for point in [
        "delegated",
        "opened",
        "staffed",
        "enqueued",
        "after_submit",
        "after_verdict",
        "checked",
        "wound_up",
    ] {
        std::fs::create_dir(rig.path(point)).unwrap();
        let armed = rig.kill_at(point);
        let job = rig.json(
            0,
            &[
                "job", "run", point, "work", "--wait", "--spawn", "--agent", "claude", "--cwd",
                point, "--check", "true",
            ],
        );
        assert!(!armed.exists(), "{point}");
        assert_eq!(history(&job), ["started", "completed"], "{point}");
        let truth = std::fs::read_to_string(rig.path(point).join("truth.jsonl")).unwrap();
        assert_eq!(truth.matches("\"Prompt\"").count(), 1, "{point}");
        // Or the supervisor would take this for a crash loop.
        rig.json(0, &["daemon", "stop"]);
    }
    assert_eq!(rig.json(0, &["job", "list"]).as_array().unwrap().len(), 8);
}

#[test]
fn a_dialog_that_is_drawn_late_is_announced_once() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Linger(true));
    let id = delegate(&rig, "api", "work", &[]);
    await_state(&rig, &id, "running");
    let asking = || rig.json(0, &["job", "show", &id])["asking"].take();

    // The status file reports the dialog, while the screen does not show it yet.
    agent.fault(Fault::FreezeScreen(true));
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    until("the unread dialog", || asking() == "");
    agent.fault(Fault::FreezeScreen(false));
    until("the question", || asking() == "Do you want to proceed?");

    rig.json(0, &["answer", "api", "Yes"]);
    agent.fault(Fault::Work(false));
    assert_eq!(history(&outcome(&rig, 0, &id)), ["started", "permission_required", "completed"]);
}
