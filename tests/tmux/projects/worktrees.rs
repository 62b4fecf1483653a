use std::fs;

use super::rig;
use crate::sessions::proc_words;

#[test]
fn a_new_worktree_gets_the_ignored_files_that_are_named_and_no_others() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.sh(r"printf '.env*\nnode_modules/\nbuild/\n*.key\n' > .gitignore; ln -s /tmp elsewhere; git add .; git commit -qm ignore
        printf '\357\273\277.env*\r\n*.key\r\nnotes.txt\r\n!.env.skip\r\n' > .worktreeinclude
        mkdir -p node_modules/x build deep/er; echo secret > .env; chmod 600 .env; ln -s .env .env.link
        touch .env.skip notes.txt build/out 'deep/er/a b.key' ':odd.key' $(printf 'latin\351.key')
        rm elsewhere; mkdir elsewhere; touch elsewhere/escape.key");
    repo.trust("[worktree]\nlink = ['node_modules/', 'missing']");
    repo.run(&["spawn", "a", "--agent", "claude", "--worktree", "a"])
        .exits(0)
        .says("missing was not linked");
    let agent = rig.stand_in_named("a");
    assert_eq!(agent.sh("cat .env.link; stat -c %a .env; readlink .env.link"), "secret\n600\n.env");
    agent.sh(r"test -f 'deep/er/a b.key' -a -f :odd.key -a -f $(printf 'latin\351.key')
        test ! -e .env.skip -a ! -e notes.txt -a ! -e build -a ! -e elsewhere/escape.key");
    assert_eq!(
        fs::read_link(agent.folder.join("node_modules")).unwrap(),
        repo.top.join("node_modules")
    );
    assert_eq!(agent.sh("git status --porcelain"), "");

    rig.json(0, &["stop", "a"]);
    rig.json(0, &["rm", "a"]);
    repo.sh("test -d node_modules/x -a -f .env");
}

#[test]
fn set_up_agent_and_tear_down_get_the_same_variables_and_each_worktree_its_own_ports() {
    let rig = rig();
    rig.settings("[worktree]\nsetup = 'exit 9'");
    let repo = rig.repository("app");
    let dump = |step| {
        format!(
            "env | grep -E \"^ACKMUX_(NAME|MAIN|BRANCH|BASE|PORT)\" | sort > $HOME/{step}-$ACKMUX_NAME"
        )
    };
    repo.trust(&format!(
        "agent = 'claude'\n[worktree]\nsetup = '{}'\nteardown = '{}; test ! -e $HOME/refuse'",
        dump("up"),
        dump("down")
    ));
    let read = |file: &str| fs::read_to_string(rig.path(file)).unwrap();
    let ports = ["a", "b"].map(|name| {
        repo.json(0, &["spawn", name, "--worktree", &format!("fix/{name}")]);
        let (variables, of_agent) = (read(&format!("up-{name}")), proc_words(rig.pid_of(name), "environ"));
        let port: u16 = variables.split("ACKMUX_PORT=").nth(1).unwrap()[..5].parse().unwrap();
        let top = repo.top.display();
        assert_eq!(variables, format!("ACKMUX_BASE=main\nACKMUX_BRANCH=fix/{name}\nACKMUX_MAIN_CHECKOUT={top}\nACKMUX_NAME={name}\nACKMUX_PORT={port}\nACKMUX_PORT_COUNT=10\n"));
        assert!(variables.lines().all(|line| of_agent.iter().any(|word| word == line)));
        port
    });
    assert!(ports[0].abs_diff(ports[1]) >= 10);

    rig.json(0, &["stop", "a"]);
    fs::write(rig.path("refuse"), "").unwrap();
    rig.run(&["rm", "a"]).exits(1).says("teardown failed");
    assert_eq!(repo.checkouts(), 3);
    rig.run(&["rm", "a", "--force"]).exits(0).says("teardown failed");
    assert_eq!(read("down-a"), read("up-a"));
}

#[test]
fn a_branch_starts_at_its_base_in_a_folder_that_can_be_guessed() {
    let rig = rig();
    let (repo, namesake) = (rig.repository("app"), rig.repository("other/app"));
    repo.sh("git tag v1; git branch develop; git commit -q --allow-empty -m second
        git remote add origin /nowhere; git update-ref refs/remotes/origin/next develop");
    repo.trust("[worktree]\nbase = 'develop'");
    for (name, flags, base, subject) in [
        ("a", &[][..], "develop", "first"),
        ("b", &["--base", "main"], "main", "second"),
        ("c", &["--base", "v1"], "v1", "first"),
        ("d", &["--base", "next"], "origin/next", "first"),
    ] {
        let agent = repo.spawn(name, flags);
        assert_eq!(
            (rig.session(name)["base"].as_str(), &*agent.sh("git log -1 --format=%s")),
            (Some(base), subject)
        );
        assert_eq!(
            rig.run(&["path", name]).stdout,
            format!("{}/worktrees/app/{name}\n", rig.home.display())
        );
    }
    repo.run(&["spawn", "e", "--agent", "claude", "--worktree", "e", "--base=--help"])
        .exits(1)
        .says("is not a branch, tag or commit");
    let other = namesake.json(0, &["spawn", "f", "--agent", "claude", "--worktree", "a"]);
    assert_eq!(
        other["worktree"].as_str().unwrap(),
        rig.home.join("worktrees/app/a-2").to_str().unwrap()
    );
}
