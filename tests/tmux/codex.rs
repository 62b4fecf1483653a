//! What only Codex does.

use serde_json::json;
use testbed::rig::{CODEX, CODEX_ALONE, Launch, Rig};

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
    let stable = rig.stable(&CODEX, true);
    let spawned =
        stable.spawn("api", &["--prompt", "<<run echo $$ > pid; sleep 300>>"]).exits(0).json();
    stable.pane("api").await_state("blocked");
    rig.json(0, &["answer", "api", CODEX.approval[1]]);
    let tool = crate::sessions::await_pid(&stable.folder.join("pid"));
    rig.crash("api");
    let id = spawned["prompt"]["id"].as_str().unwrap();
    assert_eq!(rig.json(5, &["status", id, "--reply", "--timeout", "60s"])["turn"], "unknown");
    rig.json(0, &["stop", "api"]);
    assert!(!testbed::rig::is_alive(tool));
}
