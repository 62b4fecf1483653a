use std::fs;

use serde_json::json;
use testbed::rig::{Running, until};

use super::{merge, rig};

#[test]
fn a_diff_has_the_sessions_own_work_and_leaves_the_index_alone() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("echo '*.log' > .gitignore; seq 100 > old.txt; echo x > same.txt; git add .; git commit -qm more");
    let agent = repo.spawn_with_work("api", "echo committed >> a.txt");
    repo.sh("echo theirs > theirs.txt; git add .; git commit -qm theirs");
    agent.sh("git merge -q --no-edit main; echo staged > staged.txt; git add staged.txt; rm b.txt; mv old.txt new.txt
        printf '\\0\\1' > binary; echo odd > 'a\tb \"ü\"\n*'; echo x > debug.log; touch empty; touch -d 2001-01-01 same.txt
        git init -q nested; git -C nested commit -q --allow-empty -m x");
    repo.sh("echo later > later.txt; git add .; git commit -qm later");
    let index = || fs::read(repo.top.join(".git/worktrees/api/index")).unwrap();
    let before = index();

    let diff = rig.json(0, &["diff", "api"]);
    let row = |file: &serde_json::Value| {
        json!([file["path"], file["status"], file["added"], file["deleted"]])
    };
    assert_eq!(
        json!(Vec::from_iter(diff["files"].as_array().unwrap().iter().map(row))),
        json!([
            ["a\tb \"ü\"\n*", "added", 1, 0],
            ["a.txt", "modified", 1, 0],
            ["b.txt", "deleted", 0, 9],
            ["binary", "added", null, null],
            ["empty", "added", 0, 0],
            ["nested", "added", 1, 0],
            ["new.txt", "renamed", 0, 0],
            ["staged.txt", "added", 1, 0],
        ])
    );
    assert_eq!(
        (&diff["commits"][0]["subject"], &diff["files"][6]["old_path"]),
        (&json!("Work of api"), &json!("old.txt"))
    );
    assert_eq!(rig.run(&["diff", "api"]).exits(0).stdout, diff["patch"].as_str().unwrap());
    rig.run(&["diff", "api", "--stat"])
        .exits(0)
        .says("8 files changed, 4 insertions(+), 9 deletions(-)");
    rig.run(&["diff", "api", "--stat", "a.txt"]).exits(0).says("1 file changed");
    assert_eq!(index(), before);

    rig.json(0, &["spawn", "plain", "--agent", "claude"]);
    rig.run(&["diff", "plain"]).exits(1).says("has no worktree of its own");
}

#[test]
fn at_a_terminal_a_diff_has_gits_pager_and_colours() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.spawn_with_work("api", "seq 100000 > long.txt");
    repo.sh(&format!("git config core.pager 'head -n 20 > {}'", rig.path("paged").display()));
    let line = format!("ackmux -S {} diff api; echo exit $?; sleep 600", rig.socket.display());
    rig.pane("user", &["sh", "-c", &line]).await_text("exit 0");
    assert!(fs::read_to_string(rig.path("paged")).unwrap().contains("\x1b[32m+"));
}

#[test]
fn a_diff_starts_after_a_rewritten_base_and_after_work_that_was_squashed() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("echo draft > draft.txt; git add .; git commit -qm draft");
    let agent = repo.spawn_with_work("api", "echo one > one.txt");
    repo.sh("echo final > draft.txt; git commit -qa --amend -m final");
    let files = || rig.json(0, &["diff", "api", "--stat"])["files"].as_array().unwrap().len();
    assert_eq!(files(), 1);
    merge(&repo, 0, "api", &["--keep"]);
    assert_eq!(files(), 0);
    agent.sh("echo two > one.txt; git commit -qam Again");
    rig.run(&["diff", "api"]).says("-one\n+two");
    merge(&repo, 0, "api", &["--keep"]);
    assert_eq!(repo.log(), ["Again", "Work of api", "final", "first"]);

    // Once the user has undone the merges, the work counts as not merged again.
    repo.sh("git reset -q --hard HEAD~2");
    rig.run(&["diff", "api"]).says("new file mode");
    assert_eq!(rig.json(0, &["prune"]), json!([]));
}

#[test]
fn list_shows_the_branch_and_the_lines_and_never_waits_for_git() {
    let rig = rig();
    let repo = rig.repository("app");
    let agent = repo.spawn("api", &[]);
    agent.sh("seq 3 > new.txt; seq 7 > a.txt");
    until("the lines in the list", || rig.run(&["list"]).stdout.contains("api     +3 -2"));

    // From now on, git hangs whenever it reads a changed file.
    let filter = format!(
        "touch {0}/reading; until test -e {0}/go; do sleep 0.02; done; cat",
        rig.path("").display()
    );
    repo.sh(&format!(
        "git config filter.slow.clean '{filter}'; echo '* filter=slow' > .git/info/attributes"
    ));
    until("git to hang", || rig.run(&["list"]).code == Some(0) && rig.path("reading").exists());
    let list = Running(rig.command(&["--json", "list"]).spawn().unwrap()).finish().json();
    assert_eq!(list[0]["changes"], json!({"files": 2, "added": 3, "deleted": 2}));
    fs::write(rig.path("go"), "").unwrap();
}
