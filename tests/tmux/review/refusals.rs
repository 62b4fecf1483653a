//! The merges that would bring too little, too much or unchecked work into the base.

use testbed::fault::Fault;

use super::{SLOW_CHECK, await_check, merge, rig, work_on_prompt};

#[track_caller]
fn assert_detail(merge: &serde_json::Value, words: &str) {
    assert!(merge["detail"].as_str().unwrap().contains(words), "{merge}");
}

#[test]
fn work_that_only_a_remote_has_is_not_reported_as_merged() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh(
        "git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q",
    );
    repo.spawn_with_work("pushed", "touch one");
    repo.sh("git push -q origin pushed:main");
    assert_detail(&merge(&repo, 1, "pushed", &[]), "pull into main first");

    repo.sh("git merge -q origin/main");
    repo.spawn_with_work("kept", "touch two");
    merge(&repo, 0, "kept", &["--keep"]);
    repo.sh("git push -q origin main; git reset -q --hard HEAD~");
    assert_detail(&merge(&repo, 1, "kept", &[]), "pull into main first");
    repo.sh("git merge -q origin/main");
    let merged = merge(&repo, 0, "kept", &[]);
    assert_eq!(merged["commit"], merged["previous"]);
    assert_eq!(repo.json(1, &["merge", "kept", "--into", "other"])["error"]["kind"], "not_found");
}

#[test]
fn a_worktree_that_has_left_its_branch_is_merged_only_with_all_of_that_branch() {
    let rig = rig();
    let repo = rig.repository("app");
    let agent = repo.spawn_with_work("api", "touch one");
    agent.sh("git switch -qc other main; touch two; git add .; git commit -qm Two");
    assert_detail(&merge(&repo, 1, "api", &[]), "lacks 1 commit(s) of that branch");
    agent.sh("git merge -q --no-edit api");
    merge(&repo, 0, "api", &[]);
    assert_eq!(repo.sh("ls one two"), "one\ntwo");
}

#[test]
fn another_branch_gets_the_sessions_work_and_none_of_its_bases() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh(
        "git switch -qc release; echo release > a.txt; git commit -qam Release; git switch -q main",
    );
    repo.sh("touch unreleased; git add .; git commit -qm Unreleased");
    let agent = repo.spawn_with_work("fix", "echo fix > a.txt");
    let into = ["--into", "release", "--keep"];
    let merging = || merge(&repo, 1, "fix", &into);
    assert_detail(
        &merge(&repo, 1, "fix", &["--into", "release", "--merge"]),
        "1 commit(s) of the session's base",
    );
    agent.sh("git merge -q --no-edit -X ours release");
    assert_detail(&merging(), "1 commit(s) of the session's base");

    agent.sh("git reset -q --hard HEAD~");
    agent.fault(Fault::Linger(true));
    let merging = repo.start(&[&["merge", "fix"], &into[..]].concat());
    let rebase = format!("git rebase --onto release {}", repo.sh("git rev-parse --short=12 main"));
    assert!(work_on_prompt(&agent, 1, &format!("{rebase} -q -X theirs")).contains(&rebase));
    merging.finish().exits(0);
    assert_eq!(
        repo.sh("git show release:a.txt; git ls-tree --name-only release unreleased"),
        "fix"
    );
    // The session's base still lacks the work.
    assert_eq!(repo.json(0, &["prune"]), serde_json::json!([]));
}

#[test]
fn work_that_its_base_has_already_can_be_merged_into_another_branch_too() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("git branch release; touch unreleased; git add .; git commit -qm Unreleased");
    repo.spawn_with_work("fix", "touch fix");
    merge(&repo, 0, "fix", &["--merge", "--keep"]);
    merge(&repo, 0, "fix", &["--into", "release"]);
    assert_eq!(repo.sh("git ls-tree --name-only release fix unreleased"), "fix");
}

#[test]
fn a_trusted_check_is_never_left_out_because_its_file_is_missing_or_has_changed() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("git branch old; printf '[worktree]\\ncheck = \"test ! -e bad\"\\n' > .ackmux.toml; git add .; git commit -qm Project");
    repo.json(0, &["trust"]);
    repo.spawn_with_work("bad", "touch bad");
    repo.sh("git switch -q old");
    repo.run(&["merge", "bad"]).exits(1).says("is now missing");
    repo.sh("git switch -q main");

    repo.spawn_with_work("edit", "echo '# more' >> .ackmux.toml");
    let editing = repo.start(&["merge", "edit", "--check", SLOW_CHECK]);
    await_check(&repo);
    repo.json(0, &["merge", "bad", "--no-wait"]);
    let waiting = repo.start(&["--json", "merge", "bad"]);
    repo.sh("touch $HOME/go");
    editing.finish().exits(0);
    waiting.finish().exits(1);
    rig.run(&["merge", "--list"]).says("since the merge was requested");

    repo.sh("git rm -q .ackmux.toml; git commit -qm Gone");
    repo.json(0, &["trust", "--revoke"]);
    merge(&repo, 0, "bad", &[]);
}

#[test]
fn a_session_that_is_removed_during_its_check_is_not_merged() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.spawn_with_work("api", "touch work");
    let merging = repo.start(&["--json", "merge", "api", "--check", SLOW_CHECK]);
    await_check(&repo);
    rig.json(0, &["rename", "api", "web"]);
    rig.run(&["rm", "web"]).exits(1).says("is being merged");
    rig.json(0, &["rm", "web", "--force"]);
    repo.sh("touch $HOME/go");
    let merge = merging.finish().exits(1).json();
    assert_eq!((&merge["state"], &merge["session"]), (&"cancelled".into(), &"web".into()));
    assert_eq!((repo.log().len(), repo.checkouts()), (1, 1));
}
