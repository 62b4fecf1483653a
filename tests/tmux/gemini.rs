//! What only Gemini CLI does.

use serde_json::json;
use testbed::rig::{GEMINI, Launch, Rig};

#[test]
fn vim_mode_takes_messages_and_interruptions_and_a_list_is_scrolled_through() {
    let rig = Rig::default();
    let launch = Launch::from("api").env("NO_COLOR", "1");
    let agent = rig.start_agent(&GEMINI, launch, &json!({"general": {"vimMode": true}}), true);
    agent.await_text("[INSERT]");
    rig.json(0, &["send", "api", "<<hold never>>"]);
    agent.await_state("working");
    assert_eq!(rig.json(0, &["interrupt", "api"])["interrupted"], true);
    agent.await_text("[NORMAL]");
    assert_eq!(rig.json(0, &["send", "api", "dd\nx", "--reply"])["reply"], "heard: dd\nx");

    let questions = json!({"questions": [
        {"question": "Which?", "header": "A", "type": "choice", "multiSelect": true, "options": crate::colours()},
        {"question": "Name?", "header": "B", "type": "text"},
    ]});
    let asked =
        rig.json(5, &["send", "api", &format!("<<tool ask_user {questions} >>"), "--reply"]);
    rig.run(&["answer", "api", "Blue", "--text", "green"]).exits(0).says("Name?");
    rig.run(&["answer", "api", "--text", "Bob"]).exits(0).says("Review");
    rig.run(&["answer", "api", "submit"]).exits(0);
    rig.run(&["status", asked["id"].as_str().unwrap(), "--reply"]).says("Blue, green").says("Bob");
}
