use testbed::rig::{
    AIDER, CLAUDE, CODEX, COPILOT, GEMINI, Kind, OPENCODE, PI, QWEN, Rig, until_some,
};

use super::{await_state, delegate, history, outcome};

fn a_job_runs_from_its_spawn_to_its_check(kind: &'static Kind) {
    let rig = Rig::default();
    let spawner = rig.spawner(kind, false).without_caller();
    let flags = [
        "--spawn",
        "--agent",
        kind.profile,
        "--trust",
        "--cwd",
        spawner.folder.to_str().unwrap(),
        "--check",
        "test -f ran",
    ];
    let id = delegate(&rig, "api", "<<run touch ran>>", &flags);
    let asked = || {
        Some(rig.json(0, &["job", "show", &id])).filter(|job| {
            job["asking"].as_str().is_some_and(|question| question.contains(kind.approval[0]))
        })
    };
    until_some("its dialog", asked);
    rig.json(0, &["answer", "api", kind.approval[1]]);
    assert_eq!(history(&outcome(&rig, 0, &id)), ["started", "permission_required", "completed"]);

    let id = delegate(&rig, "api", "<<hold never>>", &[]);
    await_state(&rig, &id, "running");
    rig.json(0, &["job", "cancel", &id]);
    assert_eq!(
        outcome(&rig, 1, &delegate(&rig, "api", "<<fail 400>>", &[]))["reason"],
        "turn_error"
    );
}

#[test]
fn claude() {
    a_job_runs_from_its_spawn_to_its_check(&CLAUDE);
}

#[test]
fn codex() {
    a_job_runs_from_its_spawn_to_its_check(&CODEX);
}

#[test]
fn gemini() {
    a_job_runs_from_its_spawn_to_its_check(&GEMINI);
}

#[test]
fn opencode() {
    a_job_runs_from_its_spawn_to_its_check(&OPENCODE);
}

#[test]
fn copilot() {
    a_job_runs_from_its_spawn_to_its_check(&COPILOT);
}

#[test]
fn pi() {
    a_job_runs_from_its_spawn_to_its_check(&PI);
}

#[test]
fn qwen() {
    a_job_runs_from_its_spawn_to_its_check(&QWEN);
}

#[test]
fn aider() {
    a_job_runs_from_its_spawn_to_its_check(&AIDER);
}

#[test]
fn an_agent_reports_that_it_cannot_be_done() {
    let rig = Rig::default();
    let spawner = rig.spawner(&CLAUDE, true).without_caller();
    let flags = [
        "--spawn",
        "--agent",
        "claude",
        "--cwd",
        spawner.folder.to_str().unwrap(),
        "--arg=--allowedTools=Bash",
    ];
    let id = delegate(&rig, "api", "<<hold go>> <<run sh report>>", &flags);
    std::fs::write(
        spawner.folder.join("report"),
        format!("ackmux job report {id} --error 'no database'"),
    )
    .unwrap();
    spawner.model.release("go");
    assert_eq!(outcome(&rig, 1, &id)["detail"], "its agent reports: no database");
    assert!(spawner.model.prompts()[0].contains(&format!("`ackmux job report {id} --error WHY`")));
}
