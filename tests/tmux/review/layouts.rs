//! Unusual repositories and files.

use testbed::rig::Repository;

use super::{merge, rig};

#[test]
fn renames_binary_files_and_odd_names_are_merged_by_each_strategy() {
    let rig = rig();
    for strategy in ["--squash", "--rebase", "--merge"] {
        let (name, repo) = (&strategy[2..], rig.repository(&format!("a b#{strategy}")));
        repo.spawn_with_work(name, r#"git mv a.txt 'moved ü.txt'; printf '\0\377' > ./-binary; touch "$(printf 'new\nline\351')" '$(x)*'; chmod +x b.txt; ln -s b.txt link"#);
        repo.sh("echo 10 >> a.txt; git commit -qam longer");
        merge(&repo, 0, name, &[strategy, "--retries", "0", "--check", "test -x link"]);
        repo.sh(r#"seq 10 | cmp - 'moved ü.txt'; printf '\0\377' | cmp - ./-binary; test -f "$(printf 'new\nline\351')" -a -f '$(x)*' -a ! -e a.txt"#);
        assert_eq!(repo.sh("git status --porcelain"), "");
    }
    let repo = rig.repository("binary");
    repo.spawn_with_work("api", r"printf '\0a' > 'im age'");
    repo.sh(r"printf '\0b' > 'im age'; git add .; git commit -qm theirs");
    assert_eq!(merge(&repo, 1, "api", &["--retries", "0"])["output"], "im age");
}

#[test]
fn a_bare_repository_works_with_and_without_a_checkout_of_its_base() {
    let rig = rig();
    let source = rig.repository("source");
    source.sh("git clone -q --bare . ../app.git; mkdir ../site; cd ../site; git clone -q --bare ../source .bare
        echo 'gitdir: ./.bare' > .git; git worktree add -q main main");
    let bare = Repository { rig: &rig, top: rig.path("app.git") };
    let agent = bare.spawn_with_work("api", "touch work");
    assert_eq!(agent.folder, rig.home.join("worktrees/app/api"));
    rig.run(&["diff", "api", "--stat"]).exits(0).says("work");
    merge(&bare, 0, "api", &["--check", "test -e work"]);
    assert_eq!(bare.log(), ["Work of api", "first"]);

    let (site, main) = (
        Repository { rig: &rig, top: rig.path("site") },
        Repository { rig: &rig, top: rig.path("site/main") },
    );
    main.trust(
        "agent = 'claude'\n[worktree]\ncheck = 'test -e work'\n[sessions.web]\nworktree = true",
    );
    site.json(0, &["up"]);
    rig.stand_in_named("site-web").sh("touch work; git add .; git commit -qm Work");
    assert_eq!(merge(&site, 0, "web", &[])["check"], "test -e work");
    assert!(main.top.join("work").exists());
}

#[test]
fn a_commit_in_a_submodule_is_checked_and_outlasts_its_worktree() {
    let rig = rig();
    let (repo, _library) = (rig.repository("app"), rig.repository("library"));
    repo.sh("git submodule -q add ../library lib; git commit -qm lib");
    repo.spawn_with_work("plain", "touch plain");
    merge(&repo, 0, "plain", &["--check", "test -e lib/a.txt", "--retries", "0"]);

    let agent = repo.spawn("api", &[]);
    agent.sh("git submodule -q update --init; echo new > lib/a.txt");
    assert_eq!(merge(&repo, 1, "api", &["--retries", "0"])["reason"], "uncommitted");
    agent.sh("git -C lib commit -qam Inner; git commit -qam Outer");
    repo.run(&["merge", "api", "--check", "grep new lib/a.txt", "--retries", "0"])
        .exits(0)
        .says("is on no remote")
        .says("removed api");
    assert_eq!(repo.sh("git submodule -q update --no-fetch; cat lib/a.txt"), "new");

    // The repository may itself be a submodule.
    let inner = Repository { rig: &rig, top: repo.top.join("lib") };
    inner.sh("git switch -q main");
    inner.trust("[worktree]\ncheck = 'test -e deep'");
    inner.spawn_with_work("inner", "touch deep");
    assert_eq!(merge(&inner, 0, "inner", &[])["check"], "test -e deep");
    assert!(inner.top.join("deep").exists());
}

#[test]
fn the_check_sees_the_whole_tree_of_a_sparse_checkout() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("mkdir in out; touch in/a out/b; git add .; git commit -qm Folders; git sparse-checkout set in");
    repo.spawn_with_work("api", "touch in/work");
    let settings = repo.sh("cat .git/config");
    merge(&repo, 0, "api", &["--check", "ls out/b in/work", "--retries", "0"]);
    assert_eq!(repo.sh("ls -d */*"), "in/a\nin/work");
    assert_eq!(repo.sh("cat .git/config"), settings);
}

#[test]
fn a_checkout_whose_git_directory_is_elsewhere_keeps_its_check_and_gets_the_files() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh("git init -q --separate-git-dir ../app-git; printf '[worktree]\\ncheck = \"ls work\"\\n' > .ackmux.toml; git add .; git commit -qm Project");
    repo.json(0, &["trust"]);
    repo.spawn_with_work("api", "touch work");
    assert_eq!(merge(&repo, 0, "api", &[])["check"], "ls work");
    assert_eq!(repo.sh("git status --porcelain; ls work"), "work");
}
