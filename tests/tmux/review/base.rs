//! The base branch: checked out, dirty, in no worktree, or moving.

use super::{SLOW_CHECK, await_check, check_runs, merge, rig};

const STATE: &str = "git status --porcelain --ignored; git diff; git diff --cached; git stash list";

#[test]
fn a_persons_uncommitted_work_is_never_touched() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("git config merge.autoStash true; echo ignored > .git/info/exclude");
    repo.spawn_with_work("api", "echo ours >> a.txt; touch new ignored; mkdir folder; touch folder/file; git add -f ignored");
    for (work, undo) in [
        ("echo mine >> a.txt", "git checkout a.txt"),
        ("echo mine >> a.txt; git add a.txt", "git reset --hard"),
        ("rm a.txt", "git checkout a.txt"),
        ("echo mine > new", "grep mine new; rm new"),
        ("echo mine > ignored", "grep mine ignored; rm ignored"),
        ("echo mine > folder", "grep mine folder; rm folder"),
        (
            "git update-index --assume-unchanged a.txt; echo mine >> a.txt",
            "grep mine a.txt; git update-index --no-assume-unchanged a.txt; git checkout a.txt",
        ),
        ("git bisect start", "git bisect reset"),
    ] {
        repo.sh(work);
        let before = repo.sh(STATE);
        assert_eq!(merge(&repo, 1, "api", &[])["reason"], "base_busy", "{work}");
        assert_eq!((repo.sh(STATE), repo.log().len()), (before, 1), "{work}");
        repo.sh(undo);
    }

    repo.sh("echo staged >> b.txt; git add b.txt; echo unstaged >> b.txt; touch untracked");
    let before = repo.sh(STATE);
    merge(&repo, 0, "api", &[]);
    assert_eq!((repo.sh(STATE), repo.sh("tail -1 a.txt")), (before, "ours".into()));
}

#[test]
fn work_that_a_person_begins_during_the_check_is_not_touched_either() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.spawn_with_work("api", "echo ours > a.txt");
    let pause = rig.pause_at("merge_before_move");
    let merging = repo.start(&["merge", "api"]);
    let pause = pause.reached();
    repo.sh("echo mine > a.txt");
    drop(pause);
    merging.finish().exits(1).says("would be overwritten");
    assert_eq!((repo.sh("cat a.txt"), repo.log().len()), ("mine".into(), 1));
}

#[test]
fn the_base_may_be_in_another_worktree_in_none_or_only_on_a_remote() {
    let rig = rig();
    let repo = rig.repository("app");
    for name in ["a", "b", "c", "d"] {
        repo.spawn_with_work(name, &format!("touch {name}"));
    }
    repo.sh("git switch -qc mine; echo mine > a.txt");
    let before = repo.sh(STATE);
    merge(&repo, 0, "a", &[]);
    repo.sh("git worktree add -q ../elsewhere main");
    merge(&repo, 0, "b", &[]);
    assert_eq!(repo.sh("ls ../elsewhere"), "a\na.txt\nb\nb.txt");

    repo.sh("cd ../elsewhere; git rebase -x false HEAD~ || true");
    repo.run(&["merge", "c"]).exits(1).says("rebasing or bisecting main");
    repo.run(&["merge", "c", "--into", "nowhere"]).exits(1).says("has no branch nowhere");
    repo.sh("git remote add origin /nowhere; git update-ref refs/remotes/origin/next main");
    merge(&repo, 0, "d", &["--into", "next"]);
    assert_eq!(repo.sh("git log -1 --format=%s next"), "Work of d");
    assert_eq!((repo.sh(STATE), repo.sh("git branch --show-current")), (before, "mine".into()));
}

#[test]
fn work_on_commits_that_only_the_remote_has_waits_for_a_pull() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("git remote add origin /nowhere; touch new; git add .; git commit -qm upstream; git update-ref refs/remotes/origin/main HEAD; git reset -q --hard HEAD~");
    repo.spawn("api", &["--base", "origin/main"]).sh("touch work; git add .; git commit -qm Work");
    repo.run(&["merge", "api"]).exits(1).says("pull into main first");
    repo.sh("git merge -q origin/main");
    merge(&repo, 0, "api", &[]);
    assert_eq!(repo.log(), ["Work", "upstream", "first"]);
}

#[test]
fn a_base_that_moves_during_the_check_is_merged_and_checked_again() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.spawn_with_work("api", "touch ours");
    let check = format!("{SLOW_CHECK}; git rev-parse HEAD > $HOME/checked");
    let merging = repo.start(&["merge", "api", "--retries", "0", "--check", &check]);
    await_check(&repo);
    repo.sh("touch theirs; git add .; git commit -qm theirs; touch $HOME/go");
    merging.finish().exits(0);
    assert_eq!(
        (repo.log(), check_runs(&repo)),
        (["Work of api", "theirs", "first"].map(Into::into).into(), 2)
    );
    assert_eq!(repo.sh("cat $HOME/checked"), repo.sh("git rev-parse main"));
}
