use serde_json::Value;
use testbed::rig::{Rig, until};

use super::rig;
use crate::sessions::{names, proc_words};

const TEAM: &str = "agent = 'claude'
[sessions.lead]
prompt = 'You lead'
args = ['--model', 'x']
[sessions.web]
prompt = 'You build'
worktree = 'feat/web'
cwd = 'web'";

fn actions(results: &Value) -> Vec<String> {
    let describe = |one: &Value| {
        format!("{} {}", one["action"].as_str().unwrap(), one["name"].as_str().unwrap())
    };
    results.as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn up_starts_what_is_missing_and_resumes_what_has_exited_and_down_stops_only_the_team() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("mkdir web; touch web/x; git add .; git commit -qm web");
    repo.trust(TEAM);
    let (first, second) = (repo.start(&["--json", "up"]), repo.start(&["--json", "up"]));
    let mut both = [first, second].map(|run| actions(&run.finish().exits(0).json()));
    both.sort();
    assert_eq!(
        both,
        [["started app-lead", "started app-web"], ["unchanged app-lead", "unchanged app-web"]]
    );
    let (lead, web) = (rig.stand_in_named("app-lead"), rig.stand_in_named("app-web"));
    assert_eq!(
        (&lead.folder, &web.folder),
        (&repo.top, &rig.home.join("worktrees/app/feat-web/web"))
    );
    assert!(proc_words(rig.pid_of("app-lead"), "cmdline").join(" ").contains("--model x"));

    rig.crash("app-web");
    assert_eq!(actions(&repo.json(0, &["up"])), ["unchanged app-lead", "resumed app-web"]);
    rig.reboot();
    assert_eq!(actions(&repo.json(0, &["up"])), ["resumed app-lead", "resumed app-web"]);

    repo.json(0, &["spawn", "own"]);
    rig.json(0, &["rename", "app-web", "front"]);
    repo.write_project("no longer valid");
    assert_eq!(actions(&repo.json(0, &["down"])), ["stopped app-lead", "stopped front"]);
    assert_eq!(rig.session("own")["state"], "idle");
    repo.write_project(TEAM);
    assert_eq!(actions(&repo.json(0, &["up"])), ["resumed app-lead", "resumed front"]);
    assert_eq!(
        (lead.prompts(), web.prompts()),
        (vec!["You lead".into()], vec!["You build".into()])
    );
}

#[test]
fn two_projects_each_have_their_own_lead() {
    let rig = rig();
    let (one, two, three) =
        (rig.repository("x/app"), rig.repository("y/app"), rig.repository("other"));
    for repo in [&one, &two, &three] {
        repo.trust("[sessions.lead]\nagent = 'claude'");
    }
    one.json(0, &["up"]);
    rig.json(0, &["send", "lead", "from outside"]);
    // A project whose own lead is not running must not reach another project's.
    two.run(&["send", "lead", "wrong"]).exits(1);
    two.json(0, &["up"]);
    one.json(0, &["send", "lead", "one"]);
    two.json(0, &["send", "lead", "two"]);
    rig.run(&["send", "lead", "wrong"]).exits(1).says("app-lead, app-2-lead");
    assert_eq!(rig.stand_in_named("app-lead").prompts(), ["from outside", "one"]);
    assert_eq!(rig.stand_in_named("app-2-lead").prompts(), ["two"]);

    two.json(0, &["down"]);
    two.json(0, &["rm", "lead"]);
    rig.json(0, &["spawn", "other-lead", "--agent", "claude"]);
    rig.json(0, &["stop", "other-lead"]);
    three.run(&["up"]).exits(1).says("not in this team");
    assert_eq!(names(&rig), ["app-lead", "other-lead"]);
}

fn kill_up_and_its_caller_at(rig: &Rig, point: &str, name: &str) {
    let repo = rig.repository(name);
    repo.trust("[sessions.lead]\nagent = 'claude'\nprompt = 'You lead'");
    let pause = rig.pause_at(point);
    let mut caller = repo.start(&["up"]);
    let pause = pause.reached();
    caller.0.kill().unwrap();
    caller.0.wait().unwrap();
    rig.kill_daemon();
    drop(pause);
    repo.json(0, &["up"]);
    repo.json(0, &["up"]);
    repo.json(0, &["send", "lead", "next"]);
    let lead = rig.stand_in_named(&format!("{name}-lead"));
    until("both prompts", || lead.prompts().len() >= 2);
    assert_eq!(lead.prompts(), ["You lead", "next"], "{point}");
}

#[test]
fn a_first_prompt_goes_once_wherever_up_is_killed() {
    let rig = rig();
    for point in ["opened", "taken_up", "before_paste", "after_submit"] {
        kill_up_and_its_caller_at(&rig, point, &point.replace('_', ""));
    }
}
