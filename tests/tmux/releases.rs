//! A release of an agent that has changed its records or its screen.

use serde_json::json;
use testbed::fault::Fault;
use testbed::rig::{CODEX_ALONE, Rig};

use crate::hasty;

#[test]
fn records_in_a_new_form_give_a_warning_and_unknown_until_the_screen_is_made_the_proof() {
    let rig = hasty();
    let agent = rig.stand_in("api");
    agent.fault(Fault::NewFormat);
    rig.run(&["send", "api", "one"]).exits(4).says("transcript = \"none\"");

    // A person's Enter on our text is not mistaken for their having erased it.
    let person = agent.attach(false);
    let pause = rig.pause_at("after_paste");
    let id = rig.post("api", "two", &[]);
    let pause = pause.reached();
    person.types("\r");
    agent.await_text("heard: two");
    drop(pause);
    assert_eq!(rig.verdict(4, &id)["warnings"].as_array().unwrap().len(), 1);

    rig.configure("profiles/claude.toml", "transcript = 'none'");
    rig.run(&["daemon", "reload"]).exits(0);
    assert_eq!(rig.json(0, &["send", "api", "three"])["proof"], "screen");
    assert_eq!(agent.prompts(), ["one", "two", "three"]);
}

#[test]
fn a_changed_screen_holds_the_queue_until_the_profile_is_mended_from_explain() {
    let rig = Rig::default();
    // The profile as it would be for a release with another glyph.
    rig.configure("profiles/codex.toml", "input.glyph = '^▌ '\ntiming.start_up = '0s'");
    let agent = rig.agent(&CODEX_ALONE, "api");
    let id = rig.post("api", "hello", &[]);
    agent.await_state("unknown");
    rig.await_receipt(&id, "queued", "not_settled");
    rig.run(&["explain", "api"])
        .says("in column 2 of row")
        .says("is \"› Ask Codex")
        .says("profiles/codex.toml");
    rig.configure("profiles/codex.toml", "input.glyph = '^› '");
    rig.run(&["daemon", "reload"]).exits(0);
    assert_eq!(
        rig.json(0, &["status", &id, "--reply", "--timeout", "60s"])["reply"],
        json!("heard: hello")
    );
}
