//! What `rm` and a failed spawn refuse to destroy, and what becomes of a worktree's branch.

use std::fs;
use std::path::{Path, PathBuf};

use testbed::fault::Fault;
use testbed::rig::{Rig, Run, Running};

use super::git;

/// Runs lines for `sh`, in which git has an author and may clone submodules from folders.
#[track_caller]
fn sh(rig: &Rig, folder: &Path, script: &str) {
    let mut sh = rig.program("sh");
    sh.current_dir(folder).args(["-ec", script]);
    Running(sh.spawn().unwrap()).finish().exits(0);
}

/// A repository with an `origin`, and the submodule `lib`, which has the submodule `inner`.
fn project(rig: &Rig) -> PathBuf {
    let config = "[user]\nname = t\nemail = t@example.com\n[protocol \"file\"]\nallow = always\n\
                  [init]\ndefaultBranch = main\n";
    fs::write(rig.path(".gitconfig"), config).unwrap();
    let script = "
        for name in inner lib repo; do
            git init -q $name; seq 20 > $name/file; echo ignored > $name/.gitignore
            git -C $name add .; git -C $name commit -qm $name
        done
        git -C lib submodule -q add ~/inner; git -C lib commit -qm submodule
        git -C repo submodule -q add ~/lib; git -C repo commit -qm submodule
        git init -q --bare origin; git -C repo remote add origin ~/origin; git -C repo push -q origin main";
    sh(rig, &rig.path(""), script);
    rig.path("repo")
}

fn try_spawn(rig: &Rig, branch: &str, faults: &[Fault], flags: &[&str]) -> Run {
    let repo = rig.path("repo");
    let place = ["--cwd", repo.to_str().unwrap(), "--worktree", branch];
    rig.try_spawn("api", faults, &[&place, flags].concat())
}

/// The worktree of a session `api` that has been stopped.
fn stopped(rig: &Rig, branch: &str) -> PathBuf {
    let spawned = try_spawn(rig, branch, &[], &[]).exits(0).json();
    rig.json(0, &["stop", "api"]);
    spawned["worktree"].as_str().unwrap().into()
}

/// Each case is a script that makes work, the words of the refusal, and a script that saves the work
/// or gives it up. At the end `rm` succeeds.
#[track_caller]
fn refuses_each(prepare: &str, cases: &[(&str, &str, &str)]) {
    let rig = Rig::default();
    project(&rig);
    let path = stopped(&rig, "fix");
    sh(&rig, &path, prepare);
    for (make, words, settle) in cases {
        sh(&rig, &path, make);
        rig.run(&["rm", "api"]).exits(1).says(&format!("has {words}"));
        sh(&rig, &path, settle);
    }
    rig.run(&["rm", "api"]).exits(0);
    assert!(!path.exists());
}

#[test]
fn a_submodule_s_commit_is_kept_although_its_pointer_is_merged() {
    let rig = Rig::default();
    let repo = project(&rig);
    let path = stopped(&rig, "fix");
    let work = "git submodule -q update --init; git -C lib commit -q --allow-empty -m mine
                git commit -qam pointer; git -C ~/repo merge -q fix";
    sh(&rig, &path, work);
    let commit = git(&rig, &path, "-C lib rev-parse HEAD");
    let named =
        format!("1 unpushed commit(s) (at {commit:.10}) in the submodule or nested repository lib");
    rig.run(&["rm", "api"]).exits(1).says(&named);

    // The commit is in the worktree's private git directory, and not in its folder.
    sh(&rig, &path, "git submodule -q deinit -f lib");
    rig.run(&["rm", "api"]).exits(1).says(&named);
    fs::remove_dir_all(&path).unwrap();
    rig.run(&["rm", "api"]).exits(1).says(&named);
    rig.run(&["rm", "api", "--keep-worktree"]).exits(0);
    try_spawn(&rig, "fix", &[], &[]).exits(1).says(&named);

    let rescue = "cd lib; export GIT_DIR=~/repo/.git/worktrees/fix/modules/lib
                  git --work-tree=. push -q ~/repo/lib HEAD:refs/heads/rescued";
    sh(&rig, &repo, rescue);
    stopped(&rig, "fix");
    rig.run(&["rm", "api"]).exits(0);
    assert_eq!(git(&rig, &repo, "-C lib rev-parse rescued"), commit);
}

#[test]
fn work_in_nested_submodules_is_named() {
    refuses_each(
        "git submodule -q update --init --recursive",
        &[
            (
                "cd lib/inner; echo more >> file; git stash -q",
                "1 stash(es) in the submodule or nested repository lib/inner",
                "git -C lib/inner stash drop",
            ),
            (
                "cd lib/inner; git checkout -qb side; git commit -q --allow-empty -m a; git checkout -q -",
                "1 unpushed commit(s)",
                "git -C lib/inner push -q origin side",
            ),
            (
                "git -C lib commit -q --allow-empty -m left; git submodule -q update",
                "1 unpushed commit(s)",
                "git -C lib push -q origin HEAD@{1}:refs/heads/left",
            ),
            (
                "git -C lib config status.showUntrackedFiles no; touch lib/new",
                "1 uncommitted change(s) in the submodule or nested repository lib,",
                "rm lib/new",
            ),
        ],
    );
}

#[test]
fn repositories_in_ignored_folders_are_named() {
    // A clone with nothing of its own is no work, nor is a cache's file that is named `.git`.
    refuses_each(
        "mkdir -p ignored/cache; touch ignored/cache/.git; git clone -q ~/inner ignored/clone
         cd ~/inner; git checkout -q --detach; git commit -q --allow-empty -m release; git tag v1
         git checkout -q main; cd -; git clone -q --depth 1 --branch v1 file://$HOME/inner ignored/tag",
        &[
            (
                "git -C ignored/clone commit -q --allow-empty -m mine",
                "1 unpushed commit(s)",
                "git -C ignored/clone push -q origin HEAD:mine",
            ),
            (
                "git init -q ignored/new; touch ignored/new/file",
                "1 uncommitted change(s) in the submodule or nested repository ignored/new",
                "rm -rf ignored/new",
            ),
            (
                "git init -q --bare ignored/bare; git push -q ignored/bare HEAD:main",
                "2 unpushed commit(s)",
                "rm -rf ignored/bare",
            ),
            (
                "git worktree add -q ignored/tree -b side; touch ignored/tree/new",
                "1 uncommitted change(s) in the submodule or nested repository ignored/tree",
                "rm ignored/tree/new",
            ),
        ],
    );
}

#[test]
fn work_that_git_status_does_not_show_is_named() {
    let hidden = "1 changed file(s) marked assume-unchanged or skip-worktree";
    refuses_each(
        "true",
        &[
            (
                "git update-index --assume-unchanged file; echo more >> file",
                hidden,
                "seq 20 > file",
            ),
            (
                "git update-index --no-assume-unchanged file; git update-index --skip-worktree file; echo more >> file",
                hidden,
                "seq 20 > file; git update-index --no-skip-worktree file",
            ),
            ("touch lib/new", "files in 1 submodule(s) that are not checked out", "rm lib/new"),
            ("echo more >> file; git stash -q", "1 stash(es) made on its branch", "git stash drop"),
            ("git bisect start", "an unfinished bisect", "git bisect reset"),
            (
                "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD",
                "an unfinished rebase",
                "git rebase --abort",
            ),
            (
                "git checkout -q --detach; git commit -q --allow-empty -m left; git checkout -q fix",
                "1 commit(s) on no branch",
                "git branch left HEAD@{1}",
            ),
            (
                "git update-ref refs/worktree/mine $(git commit-tree -m mine -p HEAD HEAD^{tree})",
                "1 commit(s) on no branch",
                // A file that a sparse checkout leaves out is no change.
                "git branch mine refs/worktree/mine; git update-index --skip-worktree file; rm file",
            ),
        ],
    );
}

#[test]
fn a_spawn_that_fails_keeps_what_its_agent_has_done_in_a_submodule() {
    let rig = Rig::default();
    let repo = project(&rig);
    let home = format!("export HOME={}", rig.path("").display());
    let line = format!("{home}; cd lib; echo more >> file; git stash -q");
    let faults = [Fault::Run { line, piped: false }, Fault::Stall(true)];
    let setup = format!("{home}; git submodule -q update --init");
    try_spawn(&rig, "fix", &faults, &["--timeout", "3s", "--setup", &setup])
        .exits(1)
        .says("is kept");
    assert!(repo.join(".git/worktrees/fix/modules/lib/refs/stash").exists());
}

#[test]
fn rm_says_what_has_become_of_the_branch() {
    let rig = Rig::default();
    let repo = project(&rig);
    let path = stopped(&rig, "pushed");
    sh(&rig, &path, "git commit -q --allow-empty -m one; git push -q origin pushed");
    let commit = git(&rig, &path, "rev-parse HEAD");
    rig.run(&["rm", "api"]).exits(0).says(&format!(
        "deleted the branch pushed (was {commit:.10}): all its commits are on origin/pushed"
    ));

    let path = stopped(&rig, "forced");
    sh(&rig, &path, "git commit -q --allow-empty -m two; touch new");
    rig.run(&["rm", "api", "--force"])
        .exits(0)
        .says("kept the branch forced: it has commits")
        .says("destroyed 1 uncommitted change(s)\n");

    git(&rig, &repo, "branch theirs");
    let path = stopped(&rig, "theirs");
    sh(&rig, &path, "git worktree lock .");
    rig.run(&["rm", "api"]).exits(1).says("git worktree unlock");
    sh(&rig, &path, "git worktree unlock .");
    let branch = &rig.json(0, &["rm", "api"])["branch"];
    assert_eq!(
        (&branch["deleted"], &branch["reason"]),
        (&false.into(), &"not_made_by_spawn".into())
    );
    assert_eq!(git(&rig, &repo, "branch --format=%(refname:short)"), "forced\nmain\ntheirs");
}

#[test]
fn squashed_and_rebased_work_counts_as_merged() {
    let rig = Rig::default();
    let repo = project(&rig);
    for (branch, merge) in [
        ("squashed", "git merge -q --squash squashed; git commit -qm squash"),
        ("rebased", "git cherry-pick ..rebased"),
    ] {
        let path = stopped(&rig, branch);
        sh(&rig, &path, "for n in 1 2; do echo $n >> file; git commit -qam $n; done");
        // The main branch changes the same file before the merge, and the same lines after it.
        let before = "{ echo first; cat file; } > new; mv new file; git commit -qam before";
        sh(&rig, &repo, &format!("{before}; {merge}; seq 20 > file; git commit -qam after"));
        sh(&rig, &path, "echo later >> file; git commit -qam later");
        rig.run(&["rm", "api"]).exits(1).says("3 unpushed commit(s)");
        git(&rig, &path, "reset -q --hard HEAD~");
        rig.run(&["rm", "api"]).exits(0).says("all its changes are on main, squashed or rebased");
    }
    assert_eq!(git(&rig, &repo, "branch --format=%(refname:short)"), "main");

    // A merge driver that drops one side's changes does not make them merged.
    let path = stopped(&rig, "dropped");
    sh(&rig, &path, "echo mine >> file; git commit -qam mine");
    let driver = "git config merge.ours.driver true; echo 'file merge=ours' > .git/info/attributes";
    sh(&rig, &repo, &format!("{driver}; echo theirs >> file; git commit -qam theirs"));
    rig.run(&["rm", "api"]).exits(1).says("1 unpushed commit(s)");
}

#[test]
fn a_worktree_that_git_would_refuse_is_explained() {
    let rig = Rig::default();
    fs::create_dir(rig.path("repo")).unwrap();
    try_spawn(&rig, "fix", &[], &[]).exits(1).says("repo is not in a git repository");
    git(&rig, &rig.path("repo"), "init -q -b main");
    try_spawn(&rig, "fix", &[], &[]).exits(1).says("has no commit yet").says("make a first commit");
    git(&rig, &rig.path("repo"), "commit -q --allow-empty -m first");
    try_spawn(&rig, "main", &[], &[]).exits(1).says("is checked out in").says("--cwd");
    try_spawn(&rig, "main/fix", &[], &[]).exits(1).says("beside the branch main");
}
