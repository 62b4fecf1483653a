//! Drafts, suggestions, and the shapes and folders that Claude Code runs in.

use serde_json::json;
use testbed::rig::{Launch, Rig, Stopped, until};

use super::{TOUCH, renderers};

#[test]
fn a_three_line_draft_with_the_caret_at_its_start_is_left_alone() {
    let rig = Rig::default();
    for launch in renderers() {
        let claude = rig.claude(launch);
        claude.paste("one\ntwo\nthree");
        claude.await_text("three");
        let end: u32 = claude.format("#{cursor_y}").parse().unwrap();
        for (key, rows_up) in [("\x01", 0), ("\x1b[A", 1), ("\x1b[A", 2)] {
            claude.keys(key);
            until("the caret", || {
                claude.format("#{cursor_x} #{cursor_y}") == format!("2 {}", end - rows_up)
            });
        }
        let id = rig.post(&claude.id, "hello", &[]);
        rig.await_receipt(&id, "queued", "draft");
        claude.keys("\r");
        rig.json(0, &["status", &id, "--reply"]);
        assert_eq!(claude.prompts(), ["one\ntwo\nthree", "hello"]);
    }
}

#[test]
fn a_suggestion_is_an_empty_box_and_is_never_submitted() {
    let rig = Rig::default();
    for (name, no_colour) in [("colour", ""), ("plain", "1")] {
        let launch = Launch::from(name).env("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "1");
        let claude = rig.claude(launch.env("NO_COLOR", no_colour));
        claude.await_text("Try \"");
        rig.json(0, &["send", name, "hello", "--reply"]);
        assert_eq!(claude.prompts()[0], "hello");
    }
}

#[test]
fn a_probe_and_a_withdrawal_work_on_the_real_box() {
    let rig = Rig::default();
    let claude = rig.claude(Launch::from("api").stoppable());
    let pid = claude.status().unwrap()["pid"].as_i64().unwrap() as i32;
    let text = format!("{}\n{}the end", "wrapped words ".repeat(30), "line\n".repeat(60));

    let pause = rig.pause_at("after_paste");
    let id = rig.post("api", &text, &[]);
    let pause = pause.reached();
    let cancel = rig.start(&["cancel", &id]);
    cancel.finish().exits(3);
    drop(pause);
    assert_eq!(rig.verdict(1, &id)["state"], "cancelled");
    assert_eq!(claude.await_state("idle")["input"], "empty");

    // Stopped just before the paste, it shows nothing until it goes on.
    let pause = rig.pause_at("before_paste");
    let id = rig.post("api", "hello", &[]);
    let pause = pause.reached();
    let stopped = Stopped::new(pid);
    drop(pause);
    rig.await_receipt(&id, "sending", "not_foreground");
    let pause = rig.pause_at("before_probe");
    claude.keys("\x15");
    drop(stopped);
    drop(pause.reached());
    assert_eq!(rig.json(0, &["status", &id, "--reply"])["attempts"], 2);
    assert_eq!(claude.prompts(), ["hello"]);
}

#[test]
fn a_custom_status_line_and_odd_sizes_read_right() {
    let rig = Rig::default();
    let settings = json!({"statusLine": {"type": "command", "command": "echo '❯ my status'"}});
    for launch in [Launch::from("narrow").size(40, 24), Launch::from("tall").size(120, 100)] {
        let claude = rig.claude_with(launch, &settings);
        claude.await_text("my status");
        rig.json(0, &["send", &claude.id, &format!("<<hold go>> {TOUCH}")]);
        claude.await_state("working");
        claude.model.release("go");
        rig.run(&["wait", &claude.id, "--until", "blocked"]).exits(0);
        rig.run(&["answer", &claude.id, "Yes"]).exits(0);
        rig.json(0, &["send", &claude.id, "next", "--reply"]);
        assert!(claude.folder.join("ran").exists());
    }
}

#[test]
fn an_agent_with_a_background_command_is_idle() {
    let rig = Rig::default();
    let claude = rig.claude_with("api", &json!({"permissions": {"allow": ["Bash"]}}));
    let command = r#"<<tool Bash {"command":"while [ ! -e stop -a -d $PWD ]; do sleep 1; done","run_in_background":true}>>"#;
    rig.json(0, &["send", "api", command, "--reply"]);
    claude.await_status("shell");
    assert_eq!(rig.json(0, &["send", "api", "next", "--reply"])["reply"], "heard: next");
}

#[test]
fn the_list_of_sessions_is_not_the_box_and_a_conversation_is_followed_to_the_background() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    until("the list", || {
        claude.keys("\x1b[D");
        claude.status().unwrap()["parkedJobId"].is_string()
    });
    claude.await_text("describe a task");
    let id = rig.post("api", "second", &[]);
    rig.await_receipt(&id, "queued", "not_settled");
    until("it to let us back", || {
        // While the background process starts, Escape is turned down.
        let listed = claude.screen().contains("describe a task");
        listed.then(|| claude.keys("\x1b"));
        !listed || rig.run(&["status", &id, "--timeout", "2s"]).code == Some(0)
    });
    assert_eq!(
        rig.json(0, &["status", &id, "--reply", "--timeout", "60s"])["reply"],
        "heard: second"
    );
}

#[test]
fn a_prompt_that_a_hook_blocks_is_not_delivered() {
    let rig = crate::with_short_timers();
    let hook =
        json!({"type": "command", "command": "if grep -q secret; then echo no >&2; exit 2; fi"});
    let claude =
        rig.claude_with("api", &json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}));
    assert_eq!(rig.json(1, &["send", "api", "a secret"])["reason"], "blocked_by_hook");
    rig.json(0, &["send", "api", "harmless", "--reply"]);
    assert_eq!(claude.heard("secret"), 0);
}
