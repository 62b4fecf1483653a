//! No part of a request is left out without a word: text, piped input, or the fields of `/v1`.

use std::fs::{self, File};
use std::process::Stdio;

use serde_json::json;
use testbed::fault::Fault;
use testbed::rig::{Rig, Running};

const WARNING: &str = "standard input was not read";

#[test]
fn text_and_a_file_go_together_as_instruction_and_material() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    fs::write(rig.path("diff"), "\u{feff}-old\r\n+new\r\n").unwrap();
    let piped = rig.pipe(&["send", "api", "review this", "-f", "-"], b"-old\n+new\n").exits(0);
    assert!(!piped.stderr.contains(WARNING), "{piped:?}");
    rig.run(&["send", "api", "review this", "-f", "diff"]).exits(0);
    rig.pipe(&["send", "api", "-", "-f", "diff"], b"review this\n").exits(0);
    rig.run(&["job", "run", "api", "review this", "-f", "diff", "--wait"]).exits(0);
    rig.spawn("web", &["--prompt", "review this", "-f", rig.path("diff").to_str().unwrap()]);
    let prompts = [agent.prompts(), rig.spawned("web").prompts()].concat();
    let is_whole = |prompt: &String| prompt.starts_with("review this\n\n-old\n+new");
    assert!(prompts.len() == 5 && prompts.iter().all(is_whole), "{prompts:?}");

    rig.pipe(&["send", "api", "review this", "-f", "-"], b"").exits(0).says("is empty");
    rig.pipe(&["send", "api", "-", "-f", "-"], b"x").exits(2).says("only once");
    rig.run(&["send", "api", "review this", "-f", "missing"]).exits(2).says("cannot read missing");
    rig.pipe(&["send", "api", "review this", "-f", "-"], &vec![b'a'; 1 << 20])
        .exits(1)
        .says("1 MiB");
    assert_eq!(agent.prompts()[4..], ["review this"]);
}

#[test]
fn piped_input_that_is_not_read_gets_a_warning_and_stays_for_the_next_reader() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    for command in [
        &["send", "api", "review this"][..],
        &["--json", "job", "run", "api", "review this", "--wait"],
        &["spawn", "web", "--agent", "nope", "--prompt", "review this"],
        &["reply", "review this"],
        &["job", "report", "nosuchid", "review this"],
        &["answer", "api", "--text", "review this"],
        &["resend", "nosuchid"],
    ] {
        rig.pipe(command, b"the diff").says(WARNING);
    }
    fs::write(rig.path("lines"), "one\ntwo\n").unwrap();
    let stderr_with = |input: Stdio| {
        let mut send = rig.command(&["send", "api", "hello"]).stdin(input).spawn().unwrap();
        let _open_pipe = send.stdin.take();
        Running(send).finish().exits(0).stderr
    };
    assert!(stderr_with(File::open(rig.path("lines")).unwrap().into()).contains(WARNING));
    // A program that is slow to write, as in `make test | ackmux send api "fix this"`.
    assert!(stderr_with(Stdio::piped()).contains(WARNING));
    // cron gives each command a pipe that is empty and closed.
    let (closed_pipe, _) = std::io::pipe().unwrap();
    assert_eq!([stderr_with(closed_pipe.into()), stderr_with(Stdio::null())], ["", ""]);

    let script = "cat lines | while read line; do ackmux -S tmux send api $line; done";
    Running(rig.program("sh").args(["-c", script]).spawn().unwrap()).finish().exits(0);
    assert!(agent.prompts().ends_with(&["one".into(), "two".into()]));
}

#[test]
fn a_field_that_a_route_does_not_have_is_refused() {
    let rig = Rig::default();
    rig.settings("[[project]]\nid = 'web'\nroot = '.'");
    let agent = rig.spawn("api", &[]);
    agent.fault(Fault::Work(true));
    let id = rig.post("api", "hello", &[]);
    rig.json(0, &["cancel", &id]);
    let socket = rig.json(0, &["daemon", "status"])["socket"].take();
    let curl = |method: &str, path: &str, body: &str| {
        let mut curl = rig.program("curl");
        curl.args(["-s", "--unix-socket", socket.as_str().unwrap(), "-X", method, "--json", body]);
        curl.args(["-w", "%{stderr}%{http_code}", &format!("http://ackmux/v1/{path}")]);
        Running(curl.spawn().unwrap()).finish()
    };
    let resend = format!("messages/{id}/resend");
    for (method, path, body, field) in [
        ("POST", &*resend, r#"{"to": "web"}"#, "to"),
        ("POST", &format!("{resend}?to=web"), "", "to"),
        ("POST", "sessions/api/interrupt", r#"{"socket": "/other"}"#, "socket"),
        ("POST", "sessions/api/stop", r#"{"dismiss_dialog": true}"#, "dismiss_dialog"),
        ("POST", "sessions/api/resume", r#"{"fresh": true}"#, "fresh"),
        ("DELETE", "sessions/api?keep_worktree=true", "", "keep_worktree"),
        ("POST", "origins/sms/messages?steer=true", r#"{"target": "api", "text": "x"}"#, "steer"),
        ("POST", "projects/web/drift-check", r#"{"spec": "a.md", "file": ["a.rs"]}"#, "file"),
        ("GET", "messages?target=web", "", "target"),
    ] {
        let run = curl(method, path, body);
        assert!(
            run.stderr == "400" && run.stdout.contains(&format!("`{field}`")),
            "{path}: {run:?}"
        );
    }
    assert_eq!(
        (rig.json(0, &["queue"]), &rig.session("api")["state"]),
        (json!([]), &json!("working"))
    );

    let on_another_server = format!("origins/sms/messages?socket={}", rig.path("none").display());
    let to_pane = json!({"target": agent.id, "text": "x"}).to_string();
    assert_eq!(curl("POST", &on_another_server, &to_pane).stderr, "502");
    for empty in ["", "{}", "null"] {
        assert_eq!(curl("POST", &format!("{resend}?socket=/any"), empty).stderr, "200");
    }
}
