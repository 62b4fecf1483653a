//! Agents on an inner terminal, as under `script` or Kiro's shell wrapper, and under packagers' names.

use std::fs;

use serde_json::Value;
use testbed::fault::Fault;
use testbed::rig::{
    CLAUDE, CODEX, GEMINI, Kind, Launch, OPENCODE, OPENCODE2, Rig, Signal, built, is_alive, signal,
    tool, until,
};

use crate::NOTHING;

/// Has `script` run a line for `sh`, in which `$AGENT` is the agent's command.
fn under_script(name: &str, line: &str) -> Launch {
    let start = r#"AGENT="$0 $*" SHELL=/bin/sh exec script -qec "$LINE" /dev/null"#;
    Launch::from(name).env("LINE", line).wrapper(&["sh", "-c", start])
}

fn listed(rig: &Rig) -> Vec<Value> {
    serde_json::from_value(rig.json(0, &["list"])).unwrap()
}

fn pid_of_the_agent(rig: &Rig) -> i32 {
    listed(rig)[0]["pid"].as_i64().unwrap() as i32
}

fn is_proven_under_script(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, under_script("api", "$AGENT"));
    assert_eq!(agent.format("#{pane_current_command}"), "script");
    assert_eq!(listed(&rig)[0]["agent"], kind.profile);
    let receipt = rig.json(0, &["send", "api", "one\ntwo", "--timeout", "60s"]);
    assert_eq!(receipt["proof"], "transcript");
    assert_eq!(agent.await_prompts(1), ["one\ntwo"]);

    // While the real agent is up, also see that `doctor` finds its release. The folder of a pinned
    // agent is named after the release.
    let program = tool(kind.program);
    std::os::unix::fs::symlink(&program, rig.path("bin").join(kind.profile)).unwrap();
    let jail = agent.model.jail();
    let mut doctor = rig.program(&jail[0]);
    doctor.args(&jail[1..]).args(["ackmux", "--json", "doctor", "-S"]).arg(&rig.socket);
    let report = serde_json::from_slice(&doctor.output().unwrap().stdout).unwrap();
    for check in ["installed", "running"] {
        let lines = crate::doctor::lines(&report, check);
        let is_right = |line: &String| {
            let release = format!("{}-{}", kind.program, line.split(' ').nth(2).unwrap());
            program.iter().any(|folder| *folder == *release)
        };
        assert!(lines.iter().any(is_right), "{lines:?}");
    }
}

#[test]
fn claude_under_script_gets_a_message_with_proof() {
    is_proven_under_script(&CLAUDE);
}

#[test]
fn codex_under_script_gets_a_message_with_proof() {
    is_proven_under_script(&CODEX);
}

#[test]
fn gemini_under_script_gets_a_message_with_proof() {
    is_proven_under_script(&GEMINI);
}

#[test]
fn opencode_under_script_gets_a_message_with_proof() {
    is_proven_under_script(&OPENCODE);
}

#[test]
fn opencode_2_under_script_gets_a_message_with_proof() {
    is_proven_under_script(&OPENCODE2);
}

#[test]
fn a_wrapper_that_is_named_like_a_shell_shows_its_agent_and_shields_its_shell() {
    let rig = Rig::default();
    let wrapper = rig.path("bash (kiro-cli-term)");
    fs::copy("/usr/bin/script", &wrapper).unwrap();
    // The inner shell starts a second relay, as someone who records a session in it would.
    let shell = "env PS1='inner> ' bash --norc --noprofile";
    let pane = rig.pane("api", &[wrapper.to_str().unwrap(), "-qec", shell, "/dev/null"]);
    pane.await_text("inner>");
    std::os::unix::fs::symlink(built("stand-in-agent"), rig.path("bin/claude")).unwrap();
    pane.enter("script -qec claude /dev/null; echo ended$?");
    pane.await_text("? for shortcuts");
    assert_eq!(rig.json(0, &["send", "api", "hello"])["proof"], "transcript");

    signal(pid_of_the_agent(&rig), Signal::KILL);
    pane.await_text("ended137");
    rig.run(&["send", "api", "touch ran"]).exits(1).says("is at a shell");
}

#[test]
fn no_named_profile_reaches_a_shell_through_a_relay() {
    let rig = Rig::default();
    let pane = rig.pane(under_script("api", "PS1='>>> ' $AGENT"), &["bash", "--norc"]);
    pane.await_text(">>>");
    let send = ["send", "api", "touch ran", "--agent", "generic", "--timeout", "5s"];
    rig.run(&send).exits(1).says("is at a shell");
    assert!(!pane.screen().contains("touch"));
}

/// tmux sees `script` in the foreground throughout, and the agent's successor moves no cursor.
#[test]
fn nothing_is_typed_after_the_agent_has_lost_the_inner_terminal() {
    for (point, how) in [
        ("before_paste", Signal::KILL),
        ("before_submit", Signal::KILL),
        ("before_submit", Signal::STOP),
    ] {
        let rig = Rig::default();
        let line = "set -m; exec 2>/dev/null; $AGENT; cat >typed";
        let agent = rig.stand_in(under_script("api", line));
        let (pid, typed) = (pid_of_the_agent(&rig), agent.folder.join("typed"));
        let pause = rig.pause_at(point);
        let id = rig.post("api", "hello", &[]);
        let pause = pause.reached();
        signal(pid, how);
        until("the next program to start", || typed.exists());
        let written = rig.pause_at(&point.replace("before", "after"));
        drop(pause);
        drop(written.reached());

        agent.keys("end\n");
        let read = || fs::read_to_string(&typed).unwrap();
        until("our own keys", || read().contains("end"));
        assert_eq!(read(), "end\n", "{point}");
        assert_ne!(rig.run(&["--json", "status", &id]).json()["state"], "delivered");
        signal(pid, Signal::KILL);
    }
}

#[test]
fn a_message_waits_while_the_relay_is_suspended() {
    let rig = Rig::default();
    let start = rig.path("start");
    fs::write(&start, r#"exec script -qec "$1" /dev/null"#).unwrap();
    let agent =
        rig.stand_in(Launch::from("api").wrapper(&["sh", start.to_str().unwrap()]).by_hand());
    let pid = pid_of_the_agent(&rig);
    let shell = agent.format("#{pane_pid}");
    let relay = fs::read_to_string(format!("/proc/{shell}/task/{shell}/children")).unwrap();
    agent.fault(Fault::Work(true));
    let id = rig.post("api", "hello", &[]);
    signal(relay.trim().parse().unwrap(), Signal::STOP);
    agent.await_text("Stopped");
    agent.fault(Fault::Work(false));
    rig.await_receipt(&id, "queued", "not_foreground");
    assert!(is_alive(pid) && !agent.screen().contains("hello"));
    assert_eq!(agent.prompts(), NOTHING);
}

#[test]
fn a_terminal_that_the_pane_s_keys_may_not_reach_hides_its_agent() {
    let rig = Rig::default();
    let inner = rig.path("inner");
    let inner = inner.to_str().unwrap();
    let tmux = ["env", "-u", "TMUX", "tmux", "-u", "-f", "/dev/null", "-S", inner, "new-session"];
    let screens = rig.path("screens");
    let screen = Launch::from("screen").env("SCREENDIR", screens.to_str().unwrap());
    // As a terminal emulator does, this leaves the pane's own terminal as it is.
    let emulator = "import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execvp('sh', ['sh', '-c', 'stty rows 40 cols 120; exec $0', sys.argv[1]])
while True: os.write(1, os.read(terminal, 4096))";
    let agents = [
        rig.stand_in(Launch::from("tmux").wrapper(&tmux)),
        rig.stand_in(screen.wrapper(&["screen", "-U", "-c", "/dev/null"])),
        rig.stand_in(Launch::from("emulator").wrapper(&["python3", "-c", emulator])),
        // An editor keeps a row for itself.
        rig.stand_in(under_script("editor", "stty rows 39; $AGENT")),
    ];
    let found = listed(&rig);
    // The two servers would outlast their panes.
    for agent in &agents {
        for file in fs::read_dir(agent.home.join(".claude/sessions")).unwrap() {
            let name = file.unwrap().file_name().into_string().unwrap();
            signal(name.split('.').next().unwrap().parse().unwrap(), Signal::KILL);
        }
    }
    assert_eq!(found, Vec::<Value>::new());
}

#[test]
fn an_agent_is_found_under_a_packager_s_name_and_after_its_file_has_gone() {
    let rig = Rig::default();
    for (name, file) in [("nix", ".claude-wrapped"), ("cask", "claude-aarch64-apple-darwin")] {
        fs::copy(built("stand-in-agent"), rig.path(file)).unwrap();
        // With no status file and another title, only the file's name tells what the program is.
        let start = r#"exec -a agent "$0" --no-status"#;
        rig.pane(name, &["bash", "-c", start, rig.path(file).to_str().unwrap()])
            .await_text("? for shortcuts");
    }
    fs::remove_file(rig.path(".claude-wrapped")).unwrap();
    let agents: Vec<_> = listed(&rig).iter().map(|session| session["agent"].clone()).collect();
    assert_eq!(agents, ["claude", "claude"]);
}
