//! A release of an agent that has changed its records or its screen.

use serde_json::json;
use testbed::fault::Fault;
use testbed::rig::{CODEX_ALONE, Rig, until};

use crate::{NOTHING, with_short_timers};

#[test]
fn records_in_a_new_form_make_the_screen_the_proof_with_a_warning() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::NewFormat);
    let run =
        rig.run(&["send", "api", "one"]).exits(0).says("(screen)").says("left no record of it");
    assert!(!run.stderr.contains("resend"), "{run:?}");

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
fn the_screen_does_not_prove_how_a_picture_has_arrived() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::NewFormat);
    std::fs::write(rig.path("dot.png"), include_bytes!("conformance/dot.png")).unwrap();
    std::fs::write(rig.path("notes.txt"), "notes").unwrap();
    let forms = || {
        let receipt =
            rig.json(0, &["send", "api", "look", "--attach", "dot.png", "--attach", "notes.txt"]);
        assert_eq!(receipt["proof"], "screen");
        crate::history::each(&receipt["attachments"], "arrived_as")
    };
    agent.fault(Fault::Linger(true));
    assert_eq!(forms(), json!(["unknown", "path"]));
    agent.fault(Fault::Linger(false));
    agent.fault(Fault::Work(false));

    // With no transcript, a picture is only named.
    rig.configure("profiles/claude.toml", "transcript = 'none'");
    rig.run(&["daemon", "reload"]).exits(0);
    assert_eq!(forms(), json!(["path", "path"]));
}

#[test]
fn a_form_that_changes_later_is_proven_by_the_screen_even_while_the_turn_runs() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    assert_eq!(rig.json(0, &["send", "api", "one", "--reply"])["proof"], "transcript");
    agent.fault(Fault::NewFormat);
    assert_eq!(rig.json(0, &["send", "api", "two"])["proof"], "screen");
    agent.fault(Fault::Linger(true));
    assert_eq!(rig.json(0, &["send", "api", "three"])["proof"], "screen");
    assert_eq!(rig.session("api")["state"], "working");
    assert_eq!(agent.prompts(), ["one", "two", "three"]);
}

#[test]
fn text_that_leaves_the_box_and_begins_no_turn_is_not_proven_by_the_screen() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::NewFormat);
    agent.fault(Fault::SwallowEnters(9));
    let pause = rig.pause_at("after_submit");
    let id = rig.post("api", "lost", &[]);
    let pause = pause.reached();
    agent.keys("\x15");
    until("an empty box", || !agent.screen().contains("lost"));
    drop(pause);
    assert_eq!(rig.verdict(4, &id)["reason"], "no_record");
    assert_eq!(agent.prompts(), NOTHING);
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
