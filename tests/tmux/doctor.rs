//! What `doctor` says about the versions of agents and of git.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use testbed::rig::{Rig, built};

/// Puts a shell script on the rig's path, in place of any earlier file.
fn install(rig: &Rig, name: &str, script: &str) {
    let new = rig.path("new");
    fs::write(&new, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&new, PermissionsExt::from_mode(0o755)).unwrap();
    fs::rename(new, rig.path("bin").join(name)).unwrap();
}

/// The status and detail of each check with that name, as one line each.
pub fn lines(report: &Value, name: &str) -> Vec<String> {
    let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["name"] == name);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    checks.map(|check| format!("{} {}", text(&check["status"]), text(&check["detail"]))).collect()
}

fn doctor(rig: &Rig, name: &str) -> Vec<String> {
    let bin = format!("{}/", rig.path("bin").display());
    lines(&rig.json(0, &["doctor"]), name).iter().map(|line| line.replace(&bin, "")).collect()
}

#[test]
fn an_agent_on_the_path_is_compared_with_the_tested_releases_of_its_major_version() {
    let rig = Rig::default();
    rig.configure("profiles/opencode.toml", "tested = ['1.2.0', '1.10.0', '2.1.0', '2.3.0']");
    rig.configure("profiles/shell.toml", "extends = 'generic'\nlaunch.command = 'other'");
    install(&rig, "other", &format!("touch {}", rig.path("ran").display()));
    for (printed, status, words) in [
        ("1.9.0", "ok", "1.9.0 at opencode; tested with 1.2.0 and 1.10.0"),
        ("opencode v2.3.0", "ok", "2.3.0 at opencode; tested with 2.1.0 and 2.3.0"),
        ("1.11.0", "warning", "1.11.0 at opencode is newer than the tested 1.2.0 and 1.10.0"),
        ("2.0.9", "warning", "2.0.9 at opencode is older than the tested 2.1.0 and 2.3.0"),
        ("3.0.0", "warning", "3.0.0 at opencode is newer than the tested 2.1.0 and 2.3.0"),
        ("hello", "warning", "at opencode, of an unknown version: `--version` printed no"),
    ] {
        install(&rig, "opencode", &format!("echo {printed}"));
        let (lines, start) = (doctor(&rig, "installed"), format!("{status} opencode {words}"));
        assert!(lines.iter().any(|line| line.starts_with(&start)), "no {start:?} in {lines:?}");
    }
    assert!(!rig.path("ran").exists());
}

#[test]
fn a_running_agent_keeps_its_version_through_an_upgrade() {
    let rig = Rig::default();
    fs::copy(built("stand-in-agent"), rig.path("bin/claude")).unwrap();
    for name in ["api", "web"] {
        rig.pane(name, &["claude"]).await_text("? for shortcuts");
    }
    install(&rig, "claude", "echo '9.0.0 (Claude Code)'");
    let running = doctor(&rig, "running");
    assert!(
        running.len() == 1 && running[0].contains(" claude 2.1.358 in api, web"),
        "{running:?}"
    );
    assert!(doctor(&rig, "installed")[0].starts_with("warning claude 9.0.0 at claude is newer"));
}

#[test]
fn a_script_that_has_changed_no_longer_tells_the_version_that_runs() {
    let rig = Rig::default();
    let script = rig.path("gemini.js");
    let release = |version: &str| {
        let code = "if (process.argv[2] != '--version') setInterval(() => {}, 1000)";
        fs::write(&script, format!("console.log('{version}'); {code}")).unwrap();
    };
    release("0.60.0");
    rig.pane("api", &["node", script.to_str().unwrap()]).await_text("0.60.0");
    assert!(doctor(&rig, "running")[0].contains(" gemini 0.60.0 in api"));
    release("0.61.0");
    assert!(doctor(&rig, "running")[0].contains("have changed since"));
}

#[test]
fn a_program_that_only_calls_itself_an_agent_is_not_run() {
    let rig = Rig::default();
    let start = "exec -a claude python3 -c 'input(\"waiting\")'";
    rig.pane("api", &["bash", "-c", start]).await_text("waiting");
    let running = doctor(&rig, "running");
    assert!(running[0].starts_with("ok claude in api, of an unknown version"), "{running:?}");
}

#[test]
fn git_is_checked_for_its_version_and_is_no_cause_of_failure() {
    let rig = Rig::default();
    assert!(doctor(&rig, "git")[0].starts_with("ok version "));
    install(&rig, "git", "echo 'git version 2.39.5 (Apple Git-154)'");
    assert_eq!(doctor(&rig, "git"), ["ok version 2.39.5 (Apple Git-154)"]);
    install(&rig, "git", "echo 'git version 2.25.1'");
    assert_eq!(doctor(&rig, "git"), ["warning version 2.25.1 is too old"]);
    install(&rig, "git", "echo 'no developer tools were found' >&2; exit 1");
    rig.run(&["doctor"]).exits(0).says("no developer tools").says("need git 2.");
}
