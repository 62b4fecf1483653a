//! Merges that meet no problem: the strategies, the queue, hooks and signing.

use std::fs;

use testbed::fault::Fault;
use testbed::rig::{until, until_some};

use super::{SLOW_CHECK, await_check, check_runs, merge, rig};
use crate::sessions::names;

#[test]
fn each_strategy_merges_and_then_removes_the_session_its_worktree_and_its_branch() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.trust("[worktree]\nmerge_strategy = 'rebase'");
    repo.sh("git config rebase.updateRefs true; git config merge.ff only");
    let tips = ["s", "r", "m"].map(|name| {
        let agent = repo.spawn_with_work(name, &format!("echo 1 > {name}"));
        agent.sh(&format!("echo 2 > {name}; git commit -qam 'More of {name}'; git rev-parse HEAD"))
    });
    let squashed = merge(&repo, 0, "s", &["--squash"]);
    assert_eq!(repo.sh("git log -1 --format=%B"), "Work of s\n\nMore of s");
    let rebased = merge(&repo, 0, "r", &[]);
    repo.run(&["merge", "m", "--merge", "-m", "--- Bring in m"])
        .exits(0)
        .says("merged m into main")
        .says("deleted the branch m");
    assert_eq!(repo.log(), ["--- Bring in m", "More of r", "Work of r", "Work of s", "first"]);
    assert_eq!(repo.sh("git rev-parse HEAD^2"), tips[2]);
    for (merged, tip) in [squashed, rebased].iter().zip(&tips) {
        assert_eq!(repo.sh(&format!("git rev-parse {}", merged["backup"].as_str().unwrap())), *tip);
    }
    assert_eq!(repo.sh("cat s r m; git status --porcelain -uno; git branch"), "2\n2\n2\n* main");
    assert_eq!((repo.checkouts(), names(&rig).len()), (1, 0));
    assert!(!rig.home.join("worktrees/app").exists());
    repo.run(&["merge", "m"]).exits(0).says("an earlier request");
    assert_eq!(repo.log().len(), 5);
}

#[test]
fn the_check_runs_on_the_merged_tree_with_the_ignored_files_and_the_set_up() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("printf '.env\\nbuilt\\nstray\\n' > .gitignore; git add .; git commit -qm ignore; touch .env; echo .env > .worktreeinclude");
    repo.trust(
        "[worktree]\nsetup = 'touch built'\nteardown = 'echo $ACKMUX_NAME >> $HOME/torn-down'
         check = 'test -e ours -a -e theirs -a -e .env -a -e built -a ! -e stray && git rev-parse HEAD > $HOME/checked && echo x >> a.txt'",
    );
    repo.spawn_with_work("api", "touch ours stray");
    repo.sh("touch theirs; git add theirs; git commit -qm theirs");
    let merged = merge(&repo, 0, "api", &[]);
    assert_eq!(repo.sh("cat $HOME/checked"), repo.sh("git rev-parse main"));
    assert_eq!(
        repo.sh("cat $HOME/torn-down"),
        format!("merge-{}\napi", merged["id"].as_str().unwrap())
    );
    assert!(
        merged["warnings"][0].as_str().unwrap().contains("the check has changed 1 tracked file")
    );
    assert_eq!(repo.sh("wc -l < a.txt"), "9");
}

#[test]
fn a_merge_waits_for_the_agent_and_for_the_merge_before_it_and_can_be_cancelled() {
    let rig = rig();
    let repo = rig.repository("app");
    let [busy, _, _] = ["busy", "first", "second"]
        .map(|name| repo.spawn_with_work(name, &format!("touch {name}")));
    busy.fault(Fault::Work(true));
    let waiting = repo.json(3, &["merge", "busy", "--timeout", "0s"]);
    let await_detail = |name: &str, words: &str| {
        until(words, || {
            repo.run(&["merge", name, "--timeout", "0s"]).exits(3).stdout.contains(words)
        });
    };
    await_detail("busy", "waiting for the agent, which is working");
    repo.run(&["merge", "busy", "--rebase"]).exits(1).says("with other options");

    repo.json(
        0,
        &["merge", "first", "--no-wait", "--check", &format!("echo $$ > $HOME/pid; {SLOW_CHECK}")],
    );
    await_check(&repo);
    repo.json(0, &["merge", "second", "--no-wait"]);
    await_detail("second", "waiting for an earlier merge into main");
    assert_eq!(repo.json(0, &["merge", "first", "--cancel"])["state"], "cancelled");
    assert!(!testbed::rig::is_alive(crate::sessions::await_pid(&rig.path("pid"))));
    merge(&repo, 0, "second", &[]);

    busy.sh("touch last; git add .; git commit -qm Last");
    busy.fault(Fault::Work(false));
    assert_eq!(merge(&repo, 0, "busy", &[])["id"], waiting["id"]);
    assert_eq!(repo.sh("ls"), "a.txt\nb.txt\nbusy\nlast\nsecond");
    assert_eq!((names(&rig), repo.checkouts(), check_runs(&repo)), (vec!["first".into()], 2, 1));
}

#[test]
fn a_session_is_kept_if_it_has_no_work_or_gains_work_or_a_draft_during_the_check() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.spawn("idle", &[]);
    assert_eq!(merge(&repo, 1, "idle", &[])["reason"], "nothing_to_merge");

    let agent = repo.spawn_with_work("api", "touch checked");
    let merging = repo.start(&["merge", "api", "--check", SLOW_CHECK]);
    await_check(&repo);
    agent.sh("touch unchecked; git add .; git commit -qm Late; touch $HOME/go");
    merging.finish().exits(0).says("the session is kept").says("1 unpushed commit(s)");
    assert_eq!(repo.sh("ls"), "a.txt\nb.txt\nchecked");

    rig.tmux(&["send-keys", "-t", &agent.id, "-l", "my next idea"]);
    agent.await_text("my next idea");
    repo.run(&["merge", "api"]).exits(0).says("has text in its input box");
    assert_eq!((repo.log().len(), names(&rig).len()), (3, 2));
}

#[test]
fn a_session_that_builds_on_a_merged_one_gets_its_base() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.spawn_with_work("lower", "echo 1 > file");
    repo.spawn("upper", &["--base", "lower"]).sh("echo 2 > file; git commit -qam Upper");
    merge(&repo, 0, "lower", &["--keep"]);
    assert_eq!(rig.session("upper")["base"], "lower");
    merge(&repo, 0, "lower", &[]);
    assert_eq!(merge(&repo, 0, "upper", &["--retries", "0"])["into"], "main");
    assert_eq!(repo.log(), ["Upper", "Work of lower", "first"]);
}

#[test]
fn the_users_hooks_and_signing_apply() {
    let rig = rig();
    let repo = rig.repository("app");
    for name in ["squash", "rebase", "merge", "unsigned"] {
        repo.spawn_with_work(name, &format!("touch {name}"));
    }
    // The folder of hooks is not committed, so no other checkout has it.
    repo.sh("mkdir hooks; git config core.hooksPath hooks
        for hook in pre-commit commit-msg pre-merge-commit pre-rebase post-commit post-merge; do
            printf '#!/bin/sh\necho %s >> $HOME/hooks-run\n' $hook > hooks/$hook; chmod +x hooks/$hook
        done
        ssh-keygen -q -t ed25519 -N '' -f $HOME/key; echo \"user@example.com $(cat $HOME/key.pub)\" > $HOME/signers
        git config gpg.format ssh; git config user.signingKey $HOME/key; git config commit.gpgSign true
        git config gpg.ssh.allowedSignersFile $HOME/signers");
    for (name, hooks) in [
        ("squash", "pre-commit commit-msg post-merge"),
        ("rebase", "pre-rebase post-merge"),
        ("merge", "pre-merge-commit commit-msg post-merge"),
    ] {
        merge(&repo, 0, name, &[&format!("--{name}")]);
        assert_eq!(
            repo.sh("git verify-commit HEAD; echo $(cat $HOME/hooks-run); rm $HOME/hooks-run"),
            hooks
        );
    }

    // The agent cannot mend a missing key, so that does not go back to it.
    fs::remove_file(rig.path("key")).unwrap();
    let failed = merge(&repo, 1, "unsigned", &[]);
    assert_eq!(
        (failed["reason"].as_str(), failed["jobs"].as_array().unwrap().len()),
        (Some("other"), 0)
    );
}

#[test]
fn an_agent_that_merges_is_told_the_outcome_and_does_not_wait_for_its_own_turn() {
    let rig = rig();
    let repo = rig.repository("app");
    let agent = repo.spawn_with_work("api", "touch work");
    agent.fault(Fault::Work(true));
    let line =
        format!("HOME={} ackmux merge api --keep; echo $? > $HOME/exit", rig.path("").display());
    agent.fault(Fault::Run { line, piped: false });
    assert_eq!(crate::sessions::await_pid(&agent.home.join("exit")), 3);
    agent.fault(Fault::Work(false));
    let notice = until_some("the notice", || agent.prompts().pop());
    assert!(notice.starts_with("[ackmux] Your merge is done: merged api into main"), "{notice}");
}

#[test]
fn an_ignored_file_that_was_edited_in_the_worktree_outlasts_the_session() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("printf '.env*\\ncache/\\n' | tee .gitignore > .worktreeinclude; git add .; git commit -qm Ignore");
    repo.sh("mkdir cache; echo A=1 | tee .env .env.same .env.port > cache/file");
    let agent = repo.spawn("api", &["--setup", "echo PORT=$ACKMUX_PORT >> .env.port"]);
    agent.sh("echo B=2 | tee -a .env >> cache/file; touch .env.same work; git add .; git commit -qm Work");
    let merged = merge(&repo, 0, "api", &[]);
    assert!(
        merged["removed"]["warnings"][0].as_str().unwrap().contains("such as .env,"),
        "{merged}"
    );
    assert_eq!(repo.sh("cd .git/ackmux/backup/api-*; ls -A; cat .env"), ".env\nA=1\nB=2");
}
