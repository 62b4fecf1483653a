//! SIGKILL between every two steps of a merge.

use testbed::fault::Fault;
use testbed::rig::{Repository, until};

use super::{SLOW_CHECK, await_check, check_runs, merge, rig, work_on_prompt};
use crate::sessions::names;

/// The named points of a merge that meets no problem, in their order.
const STEPS: [&str; 13] = [
    "merge_stored",
    "merge_backed_up",
    "merge_worktree_added",
    "merge_combined",
    "merge_set_up",
    "merge_committed",
    "merge_checked",
    "merge_before_move",
    "merge_after_move",
    "merge_cleaning_up",
    "worktree_removed",
    "merge_cleaned_up",
    "merge_ending",
];

#[track_caller]
fn assert_nothing_is_left(repo: &Repository) {
    assert_eq!(repo.sh("git status --porcelain; git branch"), "* main");
    assert_eq!((repo.checkouts(), names(repo.rig).len()), (1, 0));
    assert_eq!(repo.rig.home.join("state/recipes").read_dir().unwrap().count(), 0);
}

#[test]
fn a_kill_at_any_step_loses_nothing_and_merges_once() {
    let rig = rig();
    let repo = rig.repository("app");
    for (done, point) in STEPS.into_iter().enumerate() {
        repo.spawn_with_work(point, &format!("echo {point} >> a.txt"));
        // The waiting command starts the next daemon, and does so sooner than the supervisor would.
        rig.kill_supervisor();
        let kill = rig.kill_at(point);
        let strategy = ["--squash", "--rebase", "--merge"][done % 3];
        let merged =
            merge(&repo, 0, point, &[strategy, "--check", "git rev-parse HEAD >> $HOME/checked"]);
        assert!(!kill.exists(), "{point}");
        assert_eq!(
            (repo.log().len(), merged["commit"].as_str().unwrap()),
            (done + 2, &*repo.sh("git rev-parse main")),
            "{point}"
        );
        assert!(
            repo.sh("cat $HOME/checked").contains(merged["commit"].as_str().unwrap()),
            "{point}"
        );
        assert_nothing_is_left(&repo);
    }
    assert_eq!(Vec::from_iter(repo.sh("tail -n +10 a.txt").lines()), STEPS);
}

#[test]
fn a_kill_around_a_job_sends_that_job_once() {
    let rig = rig();
    let repo = rig.repository("app");
    for point in ["merge_before_job", "merge_after_job", "merge_job_ended"] {
        let agent = repo.spawn(point, &[]);
        agent.sh(&format!("touch {point}"));
        agent.fault(Fault::Linger(true));
        let kill = rig.kill_at(point);
        let merging = repo.start(&["merge", point]);
        work_on_prompt(&agent, 1, "git add .; git commit -qm Work");
        merging.finish().exits(0);
        assert_eq!((kill.exists(), agent.prompts().len()), (false, 1), "{point}");
    }
    assert_eq!(repo.log().len(), 4);
    assert_nothing_is_left(&repo);
}

#[test]
fn a_check_that_outlives_its_daemon_is_ended_and_run_again() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.spawn_with_work("api", "touch work");
    repo.json(
        0,
        &["merge", "api", "--no-wait", "--check", &format!("echo $$ > $HOME/pid; {SLOW_CHECK}")],
    );
    await_check(&repo);
    let first = crate::sessions::await_pid(&rig.path("pid"));
    rig.kill_daemon();
    rig.json(0, &["daemon", "start"]);
    until("the second check", || check_runs(&repo) == 2);
    assert!(!testbed::rig::is_alive(first));
    repo.sh("touch $HOME/go");
    merge(&repo, 0, "api", &[]);
    assert_nothing_is_left(&repo);
}

#[test]
fn git_finishes_moving_the_base_although_its_daemon_is_stopped_or_killed() {
    let rig = rig();
    let repo = rig.repository("app");
    // The hook runs when git has updated the checkout, but not yet the branch.
    let hook = format!(
        "#!/bin/sh\nif test $1 = prepared && grep -q refs/heads/main; then {SLOW_CHECK}; fi"
    );
    repo.sh(&format!("echo '{hook}' > .git/hooks/reference-transaction; chmod +x .git/hooks/reference-transaction"));
    for name in ["stopped", "killed"] {
        repo.sh("rm -f $HOME/go $HOME/runs");
        repo.spawn_with_work(name, &format!("touch {name}"));
        repo.json(0, &["merge", name, "--no-wait"]);
        await_check(&repo);
        if name == "killed" {
            rig.kill_daemon()
        } else {
            drop(rig.json(0, &["daemon", "stop"]))
        }
        assert_eq!(repo.json(3, &["merge", name, "--timeout", "0s"])["state"], "moving");
        repo.sh("touch $HOME/go");
        merge(&repo, 0, name, &[]);
        assert_eq!(check_runs(&repo), 1);
    }
    assert_eq!(repo.log(), ["Work of killed", "Work of stopped", "first"]);
    assert_nothing_is_left(&repo);
}
