//! The problems that go back to the agent.

use serde_json::json;
use testbed::fault::Fault;
use testbed::rig::until;

use super::{merge, rig, work_on_prompt};

#[test]
fn uncommitted_work_a_conflict_and_a_failed_check_each_go_back_until_the_merge_succeeds() {
    let rig = rig();
    let repo = rig.repository("app");
    let agent = repo.spawn("api", &[]);
    agent.sh("echo ours > a.txt");
    agent.fault(Fault::Linger(true));
    repo.sh("echo theirs > a.txt; git commit -qam theirs");
    let merging = repo.start(&[
        "--json",
        "merge",
        "api",
        "--retries",
        "4",
        "--check",
        "test -e fixed || ls fixed",
    ]);

    assert!(work_on_prompt(&agent, 1, "git commit -qam Ours").contains(" M a.txt"));
    let prompt = work_on_prompt(&agent, 2, "git merge main || git commit -qam Unresolved");
    assert!(prompt.contains("`git merge main`") && prompt.contains("\na.txt\n"), "{prompt}");
    assert!(
        work_on_prompt(&agent, 3, "echo both > a.txt; git commit -qam Both")
            .contains("conflict markers")
    );
    until("the fourth job", || agent.prompts().len() == 4);
    assert_eq!(repo.sh("git status --porcelain; cat a.txt"), "theirs");
    assert!(
        work_on_prompt(&agent, 4, "touch fixed; git add .; git commit -qm Fixed")
            .contains("ls: cannot access 'fixed'")
    );

    let merged = merging.finish().exits(0).json();
    for job in merged["jobs"].as_array().unwrap() {
        let job = rig.json(0, &["job", "show", job.as_str().unwrap()]);
        assert_eq!(
            rig.json(0, &["status", job["message"].as_str().unwrap()])["proof"],
            "transcript"
        );
    }
    assert_eq!(
        rig.outcomes("merge.returned"),
        ["uncommitted", "conflict", "conflict", "check_failed"]
    );
    assert_eq!(
        (repo.log(), repo.sh("cat a.txt")),
        (vec!["Ours".into(), "theirs".into(), "first".into()], "both".into())
    );
}

#[test]
fn a_merge_ends_when_its_retries_are_used_up_or_its_job_fails_and_says_so() {
    let rig = rig();
    let repo = rig.repository("app");
    let agent = repo.spawn_with_work("api", "touch work");
    assert_eq!(
        merge(&repo, 1, "api", &["--check", "echo wrong; false", "--retries", "0"])["output"],
        "wrong"
    );
    assert_eq!(agent.prompts().len(), 0);
    assert_eq!(merge(&repo, 1, "api", &["--check", "false"])["reason"], "check_failed");
    assert_eq!(agent.prompts().len(), 2);

    repo.sh("printf '#!/bin/sh\necho bad style; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    merge(&repo, 1, "api", &["--retries", "1"]);
    assert!(agent.prompts()[2].contains("bad style"));

    // Nobody waits for this merge, so its failure stays in the list.
    assert_eq!(rig.session("api")["notices"], json!([]));
    rig.json(0, &["stop", "api"]);
    repo.json(0, &["merge", "api", "--no-wait"]);
    until("the notice", || {
        rig.run(&["list"]).stderr.contains("merge has failed: api was not merged into main")
    });
    rig.run(&["merge", "--list"]).says("`ackmux resume NAME`");
    assert_eq!((repo.log().len(), repo.checkouts()), (1, 2));
}

#[test]
fn a_new_conflict_after_a_resolved_one_uses_no_retry_and_others_merge_meanwhile() {
    let rig = rig();
    let repo = rig.repository("app");
    let agent = repo.spawn_with_work("api", "echo ours | tee a.txt > b.txt");
    repo.spawn_with_work("other", "echo other > b.txt");
    agent.fault(Fault::Linger(true));
    repo.sh("echo theirs > a.txt; git commit -qam theirs");
    let merging = repo.start(&["merge", "api", "--rebase", "--retries", "1"]);
    until("the first job", || agent.prompts().len() == 1);
    agent.sh("git rebase -q -X theirs main");
    merge(&repo, 0, "other", &[]);
    assert!(work_on_prompt(&agent, 1, "true").contains("`git rebase main`"));
    work_on_prompt(&agent, 2, "git rebase -q -X theirs main");
    merging.finish().exits(0);
    assert_eq!(repo.log(), ["Work of api", "Work of other", "theirs", "first"]);
}

#[test]
fn work_that_an_agent_drops_or_that_a_rebase_would_drop_is_not_reported_as_merged() {
    let rig = rig();
    let repo = rig.repository("app");
    let dropper = repo.spawn_with_work("dropper", "echo ours > a.txt");
    let merger = repo.spawn_with_work("merger", "touch one");
    repo.sh("echo theirs > a.txt; git commit -qam theirs");
    dropper.fault(Fault::Linger(true));
    let merging = repo.start(&["--json", "merge", "dropper"]);
    work_on_prompt(&dropper, 1, "git reset -q --hard main");
    let failed = merging.finish().exits(1).json();
    assert_eq!(failed["reason"], "nothing_to_merge");
    assert_eq!(repo.sh(&format!("git show {}:a.txt", failed["backup"].as_str().unwrap())), "ours");
    assert_eq!(merge(&repo, 1, "dropper", &[])["reason"], "nothing_to_merge");

    merger
        .sh("git merge -q --no-commit main; touch only-in-merge; git add .; git commit -qm Merge");
    assert_eq!(
        merge(&repo, 1, "merger", &["--rebase", "--retries", "0"])["output"],
        "only-in-merge"
    );
    assert_eq!(repo.log().len(), 2);
}

#[test]
fn changes_that_an_agent_drops_while_it_fixes_a_problem_are_reported_with_their_backup() {
    let rig = rig();
    let repo = rig.repository("app");
    let agent = repo.spawn_with_work("api", "touch feature");
    agent.fault(Fault::Linger(true));
    let merging = repo.start(&["--json", "merge", "api", "--check", "test -e fixed"]);
    work_on_prompt(
        &agent,
        1,
        "git reset -q --hard main; touch fixed; git add .; git commit -qm Fixed",
    );
    let merged = merging.finish().exits(0).json();
    let warning = merged["warnings"][0].as_str().unwrap();
    let backup = warning.split(' ').find(|word| word.starts_with("refs/")).unwrap();
    assert_eq!(repo.sh(&format!("git ls-tree --name-only {backup} feature")), "feature");
}
