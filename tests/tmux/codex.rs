//! What only Codex does.

use serde_json::json;
use testbed::rig::{CODEX, CODEX_ALONE, Launch, Rig, until};

use crate::TOUCH;

#[test]
fn a_message_cuts_off_no_reply_even_where_the_turn_is_not_recognised() {
    let rig = Rig::default();
    let blind = "[signs]\nworking_title = '$x'\nworking_footer = '$x'\nworking_above = '$x'";
    rig.configure("profiles/codex.toml", blind);
    let agent =
        rig.start_agent(&CODEX, "api".into(), &json!({"tui": {"terminal_title": []}}), true);
    agent.await_text(CODEX.ready);
    agent.say("<<pause go>>");
    agent.await_text("first half");
    let id = rig.post("api", "!touch ran", &[]);
    agent.await_text("Queued");
    assert_eq!(agent.prompts().len(), 1);
    agent.model.release("go");
    let receipt = rig.json(0, &["status", &id, "--reply", "--timeout", "60s"]);
    assert_eq!(receipt["reply"], "heard: !touch ran");
    assert!(agent.screen().contains("second half") && !agent.folder.join("ran").exists());
}

#[test]
fn inline_and_without_colour_it_reads_the_same() {
    let rig = Rig::default();
    let launch = Launch::from("api").arg("--no-alt-screen").env("NO_COLOR", "1").size(60, 24);
    let agent = rig.agent(&CODEX_ALONE, launch);
    let scrolled = "line\n".repeat(60) + "the end";
    rig.json(0, &["send", "api", &scrolled, "--reply", "--timeout", "60s"]);
    let asked = rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
    let always = "Yes, and don't ask again for commands that start with `touch ran`";
    assert_eq!(asked["dialog"]["options"][1]["label"], always);
    rig.run(&["answer", "api", always]).exits(0);
    assert_eq!(rig.json(0, &["send", "api", "/status", "--command"])["proof"], json!("screen"));
    rig.json(0, &["send", "api", "next", "--dismiss-dialog", "--reply", "--timeout", "60s"]);
    assert_eq!(agent.prompts(), [&scrolled, TOUCH, "next"]);
}

#[test]
fn its_list_of_sessions_holds_the_queue_only_while_it_has_the_focus() {
    let rig = Rig::default();
    let agent = rig.agent(&CODEX, "api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    agent.keys("\x1b[D");
    agent.await_text("Command Center");
    let id = rig.post("api", TOUCH, &[]);
    agent.await_state("unknown");
    agent.keys("\r");
    let asked = rig.json(5, &["status", &id, "--reply", "--timeout", "60s"]);
    assert_eq!(asked["dialog"]["question"], CODEX.approval[0]);
    rig.run(&["answer", "api", CODEX.approval[1]]).exits(0);
    rig.json(0, &["send", "api", "next", "--reply", "--timeout", "60s"]);
    assert!(agent.screen().contains("Command Center") && agent.folder.join("ran").exists());
}

#[test]
fn logged_out_it_is_limited() {
    let rig = Rig::default();
    let settings = json!({"model_provider": "openai"});
    let agent = rig.start_agent(&CODEX_ALONE, "api".into(), &settings, true);
    agent.await_text("Sign in with ChatGPT");
    let id = rig.post("api", "hello", &[]);
    rig.await_receipt(&id, "queued", "limited");
}

#[test]
fn a_turn_that_outlives_its_pane_is_not_called_interrupted_and_its_tool_is_stopped() {
    let rig = Rig::default();
    let spawner = rig.spawner(&CODEX, true);
    let spawned =
        spawner.spawn("api", &["--prompt", "<<run echo $$ > pid; sleep 300>>"]).exits(0).json();
    spawner.pane("api").await_state("blocked");
    rig.json(0, &["answer", "api", CODEX.approval[1]]);
    let tool = crate::sessions::await_pid(&spawner.folder.join("pid"));
    rig.crash("api");
    let id = spawned["prompt"]["id"].as_str().unwrap();
    assert_eq!(rig.json(5, &["status", id, "--reply", "--timeout", "60s"])["turn"], "unknown");
    rig.json(0, &["stop", "api"]);
    assert!(!testbed::rig::is_alive(tool));
}

#[test]
fn a_side_chat_holds_the_queue_at_any_width_until_the_main_thread_has_the_focus() {
    const SWITCH: &str = "\x1f";
    let rig = Rig::default();
    let agent = rig.agent(&CODEX, Launch::from("api").size(80, 30));
    rig.json(0, &["send", "api", "first", "--reply", "--timeout", "60s"]);
    agent.say("/side");
    agent.await_text("Side from main thread");
    // At 130 columns the two threads stand side by side.
    for width in ["80", "40", "130"] {
        rig.tmux(&["resize-window", "-t", &agent.id, "-x", width]);
        agent.await_text("Ask a follow-up question");
        let id = rig.post("api", width, &[]);
        until("the warning", || rig.run(&["status", &id]).exits(3).stderr.contains("a side chat"));
        agent.keys(SWITCH);
        let receipt = rig.json(0, &["status", &id, "--reply", "--timeout", "60s"]);
        assert_eq!((&receipt["proof"], &receipt["warnings"]), (&json!("transcript"), &json!([])));
        if width == "130" {
            let asked = rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
            assert_eq!(asked["dialog"]["options"][2]["label"], CODEX.approval[2]);
            rig.run(&["answer", "api", CODEX.approval[2]]).exits(0);
        } else {
            agent.keys(SWITCH);
        }
    }
    assert_eq!(agent.model.requests().pop().unwrap().earlier, ["first", "80", "40", "130"]);
}

#[test]
fn a_resize_is_no_work_and_an_edited_thread_is_resumed() {
    let rig = Rig::default();
    let spawner = rig.spawner(&CODEX, true);
    spawner.spawn("api", &[]).exits(0);
    let pane = spawner.pane("api");
    // The first prompt becomes the title in its footer.
    for text in ["tab to queue", "second"] {
        rig.json(0, &["send", "api", text, "--reply", "--timeout", "60s"]);
    }
    rig.run(&["wait", "api", "--timeout", "60s"]).exits(0);
    let states = rig.outcomes("session.state");
    for width in [90, 70] {
        rig.tmux(&["resize-window", "-t", &pane.id, "-x", &width.to_string()]);
        until("the new size", || {
            let explained = rig.json(0, &["explain", "api"]);
            explained["obstacle"].is_null()
                && pane.screen().lines().any(|row| row == "─".repeat(width))
        });
    }
    assert_eq!(rig.outcomes("session.state"), states);

    until("its view of earlier prompts", || {
        pane.keys("\x1b");
        rig.run(&["explain", "api"]).stdout.contains("its view of earlier prompts")
    });
    rig.run(&["answer", "api", "Ask Codex to do anything"]).exits(1).says("no dialog");
    pane.keys("\r");
    pane.await_text("reverted");
    pane.keys("\x15");
    rig.json(0, &["send", "api", "edited", "--reply", "--timeout", "60s"]);
    rig.json(0, &["stop", "api"]);
    assert_eq!(rig.json(0, &["resume", "api"])["conversation"], "kept");
    rig.json(0, &["send", "api", "once more", "--reply", "--timeout", "60s"]);
    assert_eq!(spawner.context(), ["tab to queue", "edited"]);
}

#[test]
fn editing_and_clearing_a_draft_is_no_work() {
    let rig = Rig::default();
    let agent = rig.agent(&CODEX, "api");
    let await_input = |input: &str| {
        until("a still screen", || {
            let explained = rig.json(0, &["explain", "api"]);
            explained["input"] == input && explained["obstacle"] != "not_settled"
        })
    };
    rig.run(&["wait", "api", "--timeout", "60s"]).exits(0);
    agent.paste("hello");
    await_input("draft");
    rig.run(&["wait", "api", "--timeout", "60s"]).exits(0);
    let states = rig.outcomes("session.state");
    let column = agent.format("#{cursor_x}");
    agent.keys(" ");
    until("the space", || agent.format("#{cursor_x}") != column);
    await_input("draft");
    agent.keys("\x15");
    await_input("empty");
    assert_eq!(rig.outcomes("session.state"), states);
}

#[test]
fn a_prompt_that_a_hook_blocks_fails_and_a_spent_quota_holds_the_queue() {
    let rig = Rig::default();
    let hook =
        json!({"type": "command", "command": "if grep -q secret; then echo no >&2; exit 2; fi"});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    let launch = Launch::from("api").arg("--dangerously-bypass-hook-trust");
    let agent = rig.start_agent(&CODEX, launch, &settings, true);
    agent.await_text(CODEX.ready);
    for _ in 0..2 {
        let receipt = rig.json(1, &["send", "api", "a secret", "--timeout", "60s"]);
        assert_eq!(receipt["reason"], "blocked_by_hook");
        rig.json(0, &["send", "api", "harmless", "--reply", "--timeout", "60s"]);
    }
    assert_eq!(agent.heard("secret"), 0);

    rig.json(
        5,
        &["send", "api", "<<fail 429 insufficient_quota spent>>", "--reply", "--timeout", "60s"],
    );
    agent.await_text("Quota exceeded");
    rig.await_receipt(&rig.post("api", "next", &[]), "queued", "limited");
}

#[test]
fn a_subagent_s_thread_holds_the_queue() {
    let rig = Rig::default();
    let agent = rig.agent(&CODEX, "api");
    let call = r#"<<tool multi_agent_v1__spawn_agent {"message":"their task"} >>"#;
    rig.json(0, &["send", "api", call, "--reply", "--timeout", "60s"]);
    agent.await_text("[default]");
    agent.keys("\x1b[1;3C");
    agent.await_text("heard: their task");
    let id = rig.post("api", "for the main thread", &[]);
    until("the warning", || rig.run(&["status", &id]).exits(3).stderr.contains("its subagent"));
    agent.keys("\x1b[1;3D");
    rig.json(0, &["status", &id, "--reply", "--timeout", "60s"]);
    assert!(call.starts_with(&agent.model.requests().pop().unwrap().earlier[0]));
}
