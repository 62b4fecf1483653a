use std::fs;
use std::path::{Path, PathBuf};

use testbed::fault::{Fault, Step};
use testbed::rig::{Launch, Rig, Run};

use super::git;

fn repository(rig: &Rig) -> PathBuf {
    let folder = rig.path("repo");
    fs::create_dir_all(folder.join("web")).unwrap();
    fs::write(folder.join("web/file"), "").unwrap();
    for line in ["init -q -b main", "add .", "commit -qm first"] {
        git(rig, &folder, line);
    }
    folder
}

fn spawn(rig: &Rig, name: &str, folder: &Path, faults: &[Fault], flags: &[&str]) -> Run {
    rig.try_spawn(
        name,
        faults,
        &[&["--cwd", folder.to_str().unwrap(), "--worktree"], flags].concat(),
    )
}

fn worktree(run: Run) -> PathBuf {
    run.exits(0).json()["worktree"].as_str().unwrap().into()
}

#[test]
fn the_agent_starts_in_its_own_worktree_once_setup_has_run() {
    let rig = Rig::default();
    rig.settings("[worktree]\nsetup = 'echo $GIT_TERMINAL_PROMPT > set-up'");
    let repo = repository(&rig);
    let path = worktree(spawn(&rig, "api", &repo.join("web"), &[], &["fix/a.b"]));
    assert_eq!(rig.spawned("api").folder, path.join("web"));
    assert_eq!(git(&rig, &path, "branch --show-current"), "fix/a.b");
    assert_eq!(fs::read_to_string(path.join("set-up")).unwrap(), "0\n");

    spawn(&rig, "twin", &repo, &[], &["fix/a.b"]).exits(1).says("belongs to api");
    spawn(&rig, "main", &repo, &[], &["main"]).exits(1).says("is checked out in");
    spawn(&rig, "odd", &repo, &[], &["a..b"]).exits(2);
    spawn(&rig, "bare", &rig.home, &[], &["x"]).exits(1).says("in a git repository");
    assert_eq!(git(&rig, &repo, "branch --format=%(refname:short)"), "fix/a.b\nmain");
}

#[test]
fn a_spawn_that_fails_takes_back_its_worktree_and_branch_but_no_work() {
    let rig = Rig::default();
    let repo = repository(&rig);
    git(&rig, &repo, "branch theirs");
    let failing = ["new", "--setup", "touch junk; echo no network >&2; exit 7"];
    spawn(&rig, "api", &repo, &[], &failing).exits(1).says("setup failed").says("no network");
    spawn(&rig, "api", &repo, &[Fault::Exit(Step::Now)], &["theirs", "--setup", "touch junk"])
        .exits(1);
    assert_eq!(git(&rig, &repo, "branch --format=%(refname:short)"), "main\ntheirs");
    assert_eq!(git(&rig, &repo, "worktree list").lines().count(), 1);

    let works = Fault::Run { line: "echo more >> work".into(), piped: false };
    spawn(
        &rig,
        "api",
        &repo,
        &[works, Fault::Stall(true)],
        &["new", "--timeout", "2s", "--setup", "touch work"],
    )
    .exits(1)
    .says("is kept");
    assert!(worktree(spawn(&rig, "api", &repo, &[], &["new"])).join("work").exists());
}

#[test]
fn a_worktree_that_holds_work_or_is_shared_goes_only_by_force() {
    let rig = Rig::default();
    let repo = repository(&rig);
    let path = worktree(spawn(&rig, "api", &repo, &[], &["fix"]));
    rig.run(&["rm", "api"]).exits(1).says("is running");
    fs::write(path.join("new"), "").unwrap();
    rig.json(0, &["stop", "api"]);
    rig.run(&["rm", "api"]).exits(1).says("1 uncommitted change(s)");
    git(&rig, &path, "add .");
    git(&rig, &path, "commit -qm second");
    rig.run(&["rm", "api"]).exits(1).says("1 unpushed commit(s)");
    git(&rig, &repo, "update-ref refs/remotes/origin/fix fix");
    let _by_hand = rig.stand_in(Launch::from("guest").folder(path.join("web").to_str().unwrap()));
    rig.run(&["rm", "api"]).exits(1).says("is used by guest");
    rig.json(0, &["stop", "guest"]);
    assert_eq!(rig.json(0, &["rm", "api"])["worktree_removed"], true);
    assert!(!path.exists());

    // Commits outlast even --force.
    let path = worktree(spawn(&rig, "api", &repo, &[], &["other"]));
    git(&rig, &path, "commit -q --allow-empty -m third");
    rig.json(0, &["rm", "api", "--force"]);
    assert!(!path.exists());
    assert_eq!(git(&rig, &repo, "log -1 --format=%s other"), "third");
}
