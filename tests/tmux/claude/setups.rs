//! Claude Code as people set it up: status lines, key bindings, other renderers, subagents, shared
//! conversations and real accounts.

use serde_json::json;
use testbed::rig::{CLAUDE, Launch, Rig, is_alive, until, until_some};

#[test]
fn a_status_line_and_a_reply_may_say_anything_but_an_account_s_banner_holds_the_queue() {
    let rig = Rig::default();
    let line = "echo 'gh: Not logged in · esc to interrupt'";
    let claude =
        rig.claude_with("api", &json!({"statusLine": {"type": "command", "command": line}}));
    claude.await_text("gh: Not logged in");
    let quote = r"<<say The log ends:\n```\n⎿  You've hit your limit\n```>>";
    for text in [quote, "next"] {
        rig.json(0, &["send", "api", text, "--reply", "--timeout", "60s"]);
    }
    let question = json!({"questions": [{
        "question": "Stop and wait for limit?", "header": "Limit", "multiSelect": false,
        "options": crate::colours(),
    }]});
    rig.json(5, &["send", "api", &format!("<<tool AskUserQuestion {question} >>"), "--reply"]);
    assert_eq!(rig.session("api")["state"], "blocked");
    rig.run(&["answer", "api", "Red"]).exits(0);

    for (error, cause) in [
        ("400 invalid_request_error Your credit balance is too low to access the API", "usage"),
        ("401 authentication_error invalid x-api-key", "logged_out"),
        ("400 invalid_request_error This organization has been disabled.", "logged_out"),
    ] {
        // The prompt does not name the error, since an agent repeats a prompt that got no answer.
        claude.model.script(&format!("<<fail {error}>>"), "");
        rig.json(5, &["send", "api", "go on", "--reply", "--timeout", "60s"]);
        assert_eq!(claude.await_state("limited")["limit"]["cause"], cause, "{error}");
        // While its screen changes, the words of the status line pass for a running turn.
        until("the limit to be lifted", || rig.json(0, &["resume", "api"])["lifted"] == true);
    }
}

#[test]
fn a_subagent_in_the_background_holds_no_message_and_is_still_work() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    let call = r#"<<tool Agent {"description":"d","prompt":"\u003c\u003chold done\u003e\u003e","subagent_type":"general-purpose","run_in_background":true} >>"#;
    rig.json(0, &["send", "api", call, "--reply", "--timeout", "60s"]);
    let first = rig.json(0, &["send", "api", "<<hold go>> first", "--timeout", "60s"]);
    let second = rig.post("api", "second", &[]);
    rig.await_receipt(&second, "queued", "busy");
    claude.model.release("go");
    rig.json(0, &["status", first["id"].as_str().unwrap(), "--reply"]);
    assert_eq!(
        rig.json(0, &["status", &second, "--reply", "--timeout", "60s"])["reply"],
        "heard: second"
    );
    assert_eq!(rig.json(0, &["explain", "api"])["state"], "working");
    claude.model.release("done");
    claude.await_state("idle");
}

#[test]
fn two_panes_in_one_conversation_each_have_their_own_turns() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    let conversation = claude.status().unwrap()["sessionId"].as_str().unwrap().to_owned();
    let other = claude.neighbour_with("web", &CLAUDE, &["--resume", &conversation]);
    other.await_state("idle");
    let ours = rig.json(0, &["send", "api", "<<hold go>> ours", "--timeout", "60s"]);
    other.say("theirs");
    other.await_text("heard: theirs");
    other.await_state("idle");
    let id = ours["id"].as_str().unwrap();
    assert_eq!(rig.json(5, &["status", id, "--reply", "--timeout", "1s"])["turn"], "running");
    claude.model.release("go");
    assert_eq!(rig.json(0, &["status", id, "--reply"])["reply"], "heard: <<hold go>> ours");
}

#[test]
fn a_suggestion_without_colour_holds_the_queue_with_a_warning_and_a_notice() {
    let rig = crate::with_short_timers();
    let launch = Launch::from("api").env("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "1");
    let claude = rig.claude(launch.env("NO_COLOR", "1"));
    claude.model.script("<<say run the tests>>", "");
    for text in ["one", "two"] {
        rig.json(0, &["send", "api", text, "--reply", "--timeout", "60s"]);
    }
    claude.await_text("❯\u{a0}run the tests");
    let id = rig.post("api", "three", &[]);
    until("a notice", || !rig.outcomes("notice.raised").is_empty());
    rig.run(&["status", &id]).exits(3).says("may be a suggestion");
}

#[test]
fn without_records_the_screen_is_the_proof_unless_a_hook_blocks_the_prompt() {
    const SKIP: &str = "CLAUDE_CODE_SKIP_PROMPT_HISTORY";
    let rig = crate::with_short_timers();
    // The hook outlasts every wait for a record.
    let hook = "if grep -q secret; then until [ -e go ]; do sleep 0.1; done; exit 2; fi";
    let hooks = json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": hook}]}]});
    // In its settings file the variable cannot be seen, so there the missing record needs a warning.
    for (launch, variables, warns) in [
        (Launch::from("api").env(SKIP, "1"), json!({}), false),
        (Launch::from("web"), json!({SKIP: "1"}), true),
    ] {
        let claude = rig.claude_with(launch, &json!({"env": variables, "hooks": hooks}));
        let version = claude.status().unwrap()["version"].as_str().unwrap().to_owned();
        let receipt = rig.json(0, &["send", &claude.name, "hello"]);
        assert_eq!(receipt["proof"], "screen");
        assert_eq!(receipt["warnings"].to_string().contains(&format!("claude {version}")), warns);

        let id = rig.post(&claude.name, "a secret", &[]);
        claude.await_text("UserPromptSubmit hook");
        assert_eq!(rig.json(3, &["status", &id, "--timeout", "2s"])["state"], "sending");
        std::fs::write(claude.folder.join("go"), "").unwrap();
        assert_eq!(rig.verdict(1, &id)["reason"], "blocked_by_hook");
        assert_eq!(claude.prompts(), ["hello"]);
    }
}

#[test]
fn screen_reader_mode_and_a_rebound_enter_are_named() {
    let rig = crate::with_short_timers();
    let reader = rig.start_agent(
        &CLAUDE,
        Launch::from("reader").arg("--ax-screen-reader"),
        &json!({}),
        true,
    );
    reader.await_text("Screen Reader Mode");
    rig.run(&["send", "reader", "hello"]).exits(1).says("screen reader mode");
    let explained = rig.run(&["explain", "reader"]).says("screen reader mode");
    assert!(!explained.stderr.contains("release"), "{explained:?}");

    let keys = json!({"enter": "chat:newline", "ctrl+y": "chat:submit"});
    let folder = rig.path("h-api/.claude");
    std::fs::create_dir_all(&folder).unwrap();
    let bindings = json!({"bindings": [{"context": "Chat", "bindings": keys}]});
    std::fs::write(folder.join("keybindings.json"), bindings.to_string()).unwrap();
    let claude = rig.claude("api");
    rig.run(&["send", "api", "hello"]).exits(1).says("key bindings").says("keys.submit");
    rig.configure("profiles/claude.toml", r#"keys.submit = "\u0019""#);
    rig.run(&["daemon", "reload"]).exits(0);
    rig.json(0, &["send", "api", "again", "--reply"]);
    assert_eq!(claude.prompts(), ["again"]);
}

#[test]
fn a_stop_spares_the_server_of_its_background_sessions() {
    let rig = Rig::default();
    rig.settings("[health]\nterm_after = '1s'");
    let spawner = rig.spawner(&CLAUDE, true);
    spawner.spawn("api", &["--prompt", "hello"]).exits(0);
    let (pane, agent) = (spawner.pane("api"), rig.pid_of("api"));
    // The left arrow moves the conversation to the background, and starts the server for it.
    let server: i32 = until_some("the server", || {
        pane.keys("\x1b[D");
        let listed =
            rig.program("ps").args(["-o", "pid=,args=", "--ppid", &agent.to_string()]).output();
        let listed = String::from_utf8(listed.unwrap().stdout).unwrap();
        listed
            .lines()
            .find(|line| line.contains("daemon run"))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    });
    rig.json(0, &["stop", "api"]);
    assert_eq!([agent, server].map(is_alive), [false, true]);
}
