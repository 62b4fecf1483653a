//! What only OpenCode does.

use serde_json::json;
use testbed::rig::{Launch, OPENCODE, OPENCODE2, Rig, is_alive};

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
fn its_minimal_interface_is_refused_by_name() {
    let rig = Rig::default();
    let agent = rig.start_agent(&OPENCODE2, Launch::from("api").arg("mini"), &json!({}), true);
    agent.await_text("ctrl+p menu");
    rig.run(&["send", "api", "hello"]).exits(1).says("`opencode mini`");
    assert!(!agent.screen().contains("hello"));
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

#[test]
fn both_majors_are_read_from_a_database_that_was_upgraded_and_show_an_account_s_errors() {
    let rig = Rig::default();
    let one = rig.agent(&OPENCODE, "one");
    let reply = |name: &str, text: &str| {
        let receipt =
            rig.json(0, &["send", name, text, "--reply", "--dismiss-dialog", "--timeout", "90s"]);
        assert_eq!(receipt["reply"], format!("heard: {text}"));
    };
    reply("one", "before the upgrade");
    let two = one.neighbour_with("two", &OPENCODE2, &["--continue"]);
    two.await_text("heard: before the upgrade");
    reply("two", "after the upgrade");
    assert_eq!(one.model.requests().pop().unwrap().earlier, ["before the upgrade"]);
    reply("one", "the old major again");
    reply("two", "the new major again");

    for (pane, error, cause) in [
        (&*one, "401 authentication_error invalid x-api-key", "logged_out"),
        (&two, "400 invalid_request_error Your credit balance is too low", "usage"),
    ] {
        rig.json(
            5,
            &["send", &pane.name, &format!("<<fail {error}>>"), "--reply", "--timeout", "60s"],
        );
        assert_eq!(pane.await_state("limited")["limit"]["cause"], cause);
    }
}

#[test]
fn an_approval_whose_text_changes_with_the_selection_is_answered_from_any_option() {
    let rig = Rig::default();
    let agent = rig.agent(&OPENCODE2, "api");
    rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
    // An answer that cannot follow the dialog says what it has left selected.
    rig.configure("profiles/opencode.toml", "dialog.menu.option_note = '$x'");
    rig.run(&["daemon", "reload"]).exits(0);
    rig.run(&["answer", "api", "Always allow"]).exits(1).says("\"Always allow\" is selected now");
    rig.configure("profiles/opencode.toml", "");
    rig.run(&["daemon", "reload"]).exits(0);
    rig.run(&["answer", "api", "Allow once"]).exits(0);
    rig.run(&["wait", "api", "--timeout", "60s"]).exits(0);
    std::fs::remove_file(agent.folder.join("ran")).unwrap();

    rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
    rig.run(&["answer", "api", "Reject"]).exits(0);
    rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
    assert!(!agent.folder.join("ran").exists());
    rig.run(&["answer", "api", "Always allow"]).exits(0);
    rig.json(0, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
}

#[test]
fn the_server_of_opencode_2_and_its_other_turns_outlive_a_stop() {
    let rig = Rig::default();
    let spawner = rig.spawner(&OPENCODE2, true);
    spawner.spawn("first", &[]).exits(0);
    let spawned = spawner.spawn("second", &["--prompt", "<<hold go>> on"]).exits(0).json();
    let service = std::fs::read(spawner.home.join(".local/state/opencode/service.json")).unwrap();
    let server = serde_json::from_slice::<serde_json::Value>(&service).unwrap()["pid"].as_i64();
    rig.json(0, &["stop", "first"]);
    assert!(is_alive(server.unwrap() as i32));
    spawner.model.release("go");
    let id = spawned["prompt"]["id"].as_str().unwrap();
    rig.run(&["status", id, "--reply", "--timeout", "60s"]).exits(0).says("heard: <<hold go>> on");
    assert_eq!(spawner.model.prompts().len(), 1);
}
