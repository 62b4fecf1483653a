//! What only aider does.

use testbed::rig::{AIDER, Launch, Rig, is_alive, until};

const WITH_URL: &str = "see https://example.invalid/page for more";

#[test]
fn a_prompt_that_it_asks_about_is_delivered_only_once_the_model_has_it() {
    let rig = Rig::default();
    rig.configure("profiles/aider.toml", "timing.record = '1s'");
    let agent = rig.agent(&AIDER, Launch::from("api").size(50, 30));
    let history = || std::fs::read_to_string(agent.folder.join(".aider.chat.history.md")).unwrap();

    let id = rig.post("api", &format!("<<hold go>> {WITH_URL}"), &[]);
    let receipt = rig.await_receipt(&id, "sending", "dialog");
    assert_eq!(receipt["dialog"]["question"], "Add URL to the chat?");
    assert!(history().contains(WITH_URL));
    // The wait outlasts the time after which the screen could count as proof.
    assert_eq!(rig.json(3, &["status", &id, "--timeout", "4s"])["state"], "sending");
    assert!(agent.prompts().is_empty());
    rig.run(&["answer", "api", "no"]).exits(0);
    assert_eq!(rig.verdict(0, &id)["proof"], "transcript");
    agent.model.release("go");
    rig.json(0, &["status", &id, "--reply"]);

    // A person breaks off at the question, so the model never gets the recorded prompt.
    let id = rig.post("api", &WITH_URL.replace("page", "other"), &[]);
    rig.await_receipt(&id, "sending", "dialog");
    agent.keys("\x03");
    assert_eq!(rig.verdict(4, &id)["reason"], "no_record");
    rig.json(0, &["send", "api", "next", "--reply"]);
    assert_eq!(rig.json(4, &["status", &id])["state"], "unknown");
    assert_eq!(agent.heard("other"), 0);
}

#[test]
fn two_interruptions_in_a_row_do_not_end_it_and_a_draft_that_ends_in_a_newline_is_seen() {
    let rig = Rig::default();
    let agent = rig.agent(&AIDER, "api");
    let pid = agent.reader();
    let ids = ["<<hold never>> one", "<<hold never>> two"].map(|text| rig.post("api", text, &[]));
    for id in ids {
        rig.verdict(0, &id);
        assert_eq!(rig.json(0, &["interrupt", "api"])["interrupted"], true);
    }
    rig.json(0, &["send", "api", "{", "--reply"]);
    assert!(is_alive(pid));

    // The cursor's row is then an empty prompt.
    agent.paste("theirs\n");
    until("the draft", || agent.screen().contains("theirs"));
    rig.await_receipt(&rig.post("api", "ours", &[]), "queued", "draft");
}

#[test]
fn the_generic_profile_runs_none_of_its_commands_and_sends_several_lines() {
    let rig = Rig::default();
    let agent = rig.agent(&AIDER, "api");
    let send = |code, text| rig.json(code, &["send", "api", text, "--agent", "generic"]);
    for text in ["!touch ran", "/nosuch thing"] {
        assert_eq!(send(1, text)["reason"], "looks_like_command");
    }
    send(0, "one\ntwo");
    assert_eq!(agent.await_prompts(1), ["one\ntwo"]);
    assert!(!agent.folder.join("ran").exists());
}
