//! What only OpenCode does.

use serde_json::json;
use testbed::rig::{Launch, OPENCODE, Rig};

use crate::TOUCH;

#[test]
fn beside_its_side_panel_windows_tabs_and_buttons_are_dialogs() {
    let rig = Rig::default();
    let agent = rig.agent(&OPENCODE, Launch::from("api").size(150, 40));
    let questions = json!({"questions": [
        {"question": "Which?", "header": "A", "multiple": true, "options": crate::colours()},
        {"question": "And?", "header": "B", "options": crate::colours()},
    ]});
    let asked =
        rig.json(5, &["send", "api", &format!("<<tool question {questions} >>"), "--reply"]);
    rig.run(&["answer", "api", "Blue", "--text", "green"]).exits(0).says("And?");
    rig.run(&["answer", "api", "Red"]).exits(0).says("Review");
    rig.run(&["answer", "api", "submit"]).exits(0);
    rig.run(&["status", asked["id"].as_str().unwrap(), "--reply"]).says("green, Blue").says("Red");

    rig.json(5, &["send", "api", TOUCH, "--reply"]);
    rig.run(&["answer", "api", "Allow always"]).exits(0).says("Confirm");
    rig.run(&["answer", "api", "Cancel"]).exits(0).says("Allow once");
    rig.run(&["answer", "api", "Reject"]).exits(0);

    for name in ["/sess", "/nosuch"] {
        assert_eq!(rig.json(1, &["send", "api", name, "--command"])["reason"], "unknown_command");
    }
    rig.json(0, &["send", "api", "/models", "--command"]);
    assert_eq!(agent.await_state("blocked")["dialog"]["question"], "Select model");
    rig.json(0, &["send", "api", "next", "--dismiss-dialog", "--reply"]);
    assert!(agent.prompts().len() == 3 && !agent.folder.join("ran").exists());

    let id = rig.json(0, &["send", "api", "<<fail 429>>"])["id"].as_str().unwrap().to_owned();
    agent.await_text("retrying");
    rig.json(0, &["interrupt", "api"]);
    assert_eq!(rig.json(5, &["status", &id, "--reply"])["turn"], "interrupted");
    // It puts the last prompt back in the box.
    assert_eq!(rig.json(0, &["send", "api", "/undo", "--command"])["proof"], "screen");
}

#[test]
fn an_escape_that_is_forgotten_is_never_taken_for_the_end_of_the_turn() {
    let rig = Rig::default();
    // It forgets a first Escape after 5 s, so with this gap the second always comes too late.
    rig.configure("profiles/opencode.toml", "[timing]\ndialog = '6s'");
    let agent = rig.agent(&OPENCODE, "api");
    rig.json(0, &["send", "api", "<<hold never>>"]);
    agent.await_text("esc interrupt");
    rig.run(&["interrupt", "api"]).exits(4).says("the turn is still running");
    agent.await_state("working");
}
