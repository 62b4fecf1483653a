use std::fs;

use serde_json::json;
use testbed::rig::until;

use super::rig;
use crate::sessions::{TRUST, names, trust_dialog};

const FILE: &str = "agent = 'claude'\n[worktree]\nsetup = 'touch set-up'\n[sessions.lead]\n";

#[test]
fn nothing_takes_effect_before_trust_or_after_a_change() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.write_project(FILE);
    repo.run(&["up"]).exits(1).says("is not trusted").says("ackmux trust");
    repo.run(&["spawn", "a"]).exits(2).says("--agent is required").says("is not trusted");
    repo.run(&["spawn", "a", "--agent", "claude", "--worktree", "a"])
        .exits(0)
        .says("is not trusted");
    assert!(!rig.stand_in_named("a").folder.join("set-up").exists());

    repo.run(&["trust"]).exits(0).says("setup = 'touch set-up'");
    assert_eq!(repo.json(0, &["spawn", "b", "--worktree", "b"])["warnings"], json!([]));
    let agent = rig.stand_in_named("b");
    assert!(agent.folder.join("set-up").exists());

    // An agent's own copy of the file counts for nothing, even for a spawn from its worktree.
    agent.sh("printf \"[worktree]\\nsetup = 'touch theirs'\" > .ackmux.toml");
    repo.json(0, &["spawn", "c", "--worktree", "c", "--cwd", agent.folder.to_str().unwrap()]);
    assert_eq!(rig.stand_in_named("c").sh("ls"), "a.txt\nb.txt\nset-up");

    repo.write_project(&format!("{FILE}args = ['--evil']"));
    repo.run(&["up"]).exits(1).says("has changed since it was trusted");
    repo.run(&["merge", "c"]).exits(1).says("the project's check cannot run");
    repo.trust(FILE);
    repo.run(&["trust", "--revoke"]).exits(0);
    repo.run(&["up"]).exits(1).says("is not trusted");
    assert_eq!(names(&rig), ["a", "b", "c"]);
}

#[test]
fn at_a_terminal_trust_asks_and_covers_only_the_text_that_it_showed() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.write_project("agent = 'claude' # \u{202e}hidden\n");
    let answer = |name: &str, meanwhile: &dyn Fn(), key: &str, outcome: &str| {
        let line = format!("ackmux trust {}; sleep 600", repo.top.display());
        let pane = rig.pane(name, &["sh", "-c", &line]);
        pane.await_text("Trust it? [y/N]");
        assert!(pane.screen().contains("<U+202E>hidden"));
        meanwhile();
        rig.tmux(&["send-keys", "-t", &pane.id, key, "Enter"]);
        until(outcome, || pane.screen().replace('\n', "").contains(outcome));
    };
    answer("no", &|| (), "", "was not trusted");
    answer(
        "changed",
        &|| drop(repo.sh("echo '# more' >> .ackmux.toml")),
        "y",
        "changed since it was shown",
    );
    assert!(rig.events(&["--kind", "project.trust"]).is_empty());
    answer("yes", &|| (), "y", "run `ackmux trust` again");
    repo.json(0, &["spawn", "a"]);
}

#[test]
fn a_file_from_windows_works_and_a_wrong_one_names_its_line_and_starts_nothing() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.write_project("[sessions.a]\nagnet = 'claude'");
    for verb in ["trust", "up"] {
        repo.run(&[verb]).exits(1).says(".ackmux.toml: line 2: unknown field `agnet`");
    }
    for (mistake, says) in [
        ("agent = 'nobody'", "line 4"),
        ("cwd = 'missing'", "line 4"),
        ("worktree = 'a..b'", "line 4"),
        ("worktree = true\n[worktree]\nbase = 'gone'", "line 6"),
    ] {
        repo.trust(&format!("agent = 'claude'\n[sessions.good]\n[sessions.bad]\n{mistake}"));
        repo.run(&["up"]).exits(1).says(says);
    }
    repo.sh("ln -sf /dev/zero .ackmux.toml");
    repo.run(&["trust"]).exits(1).says("is not a plain file");
    assert_eq!(names(&rig), [""; 0]);

    repo.sh("rm .ackmux.toml");
    repo.trust("\u{feff}agent = 'claude'\r\n[worktree]\r\nsetup = '''\r\ntouch one\r\ntouch two\r\n'''\r\n[sessions.a]\r\nworktree = true\r\n");
    repo.json(0, &["up"]);
    assert_eq!(rig.stand_in_named("app-a").sh("ls"), "a.txt\nb.txt\none\ntwo");
}

#[test]
fn the_folder_trust_dialog_is_answered_only_while_the_project_is_trusted() {
    let rig = rig();
    let (repo, nested) = (rig.repository("app"), rig.repository("app/vendor"));
    fs::write(rig.path("at-start.json"), json!([trust_dialog()]).to_string()).unwrap();
    repo.trust("agent = 'claude'");
    nested.json(3, &["spawn", "nested", "--agent", "claude"]);
    let agent = repo.spawn("a", &[]);
    rig.json(0, &["stop", "a"]);
    rig.json(0, &["resume", "a"]);
    assert_eq!(agent.answers(), [TRUST, TRUST]);

    repo.run(&["trust", "--revoke"]).exits(0);
    rig.json(0, &["stop", "a"]);
    rig.json(3, &["resume", "a"]);
    assert_eq!(agent.answers().len(), 2);
}
