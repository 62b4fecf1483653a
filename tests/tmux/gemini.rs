//! What only Gemini CLI does.

use serde_json::json;
use testbed::rig::{GEMINI, Launch, Rig, Signal, signal, until};

#[test]
fn vim_mode_takes_messages_and_interruptions_and_a_list_is_scrolled_through() {
    let rig = Rig::default();
    let launch = Launch::from("api").env("NO_COLOR", "1");
    let agent = rig.start_agent(&GEMINI, launch, &json!({"general": {"vimMode": true}}), true);
    agent.await_text("[INSERT]");
    rig.json(0, &["send", "api", "<<hold never>>"]);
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

#[test]
fn the_copies_that_a_compression_writes_prove_nothing_and_end_no_turn() {
    let rig = Rig::default();
    let settings = json!({"model": {"compressionThreshold": 0.01}});
    let agent = rig.start_agent(&GEMINI, "api".into(), &settings, true);
    agent.await_text(GEMINI.ready);
    // The long one is what gets summarised, so that the short one is kept.
    let (long, again) = ("words ".repeat(2_000), "<<hold go>> continue");
    agent.model.release("go");
    for text in [&long, again, again, again] {
        rig.json(0, &["send", "api", text, "--reply"]);
    }
    agent.model.hold("go");
    let id = rig.post("api", again, &[]);
    agent.await_prompts(5);
    assert_eq!(rig.json(5, &["status", &id, "--reply", "--timeout", "1s"])["turn"], "running");
    let transcript = rig.json(0, &["explain", "api"])["transcript"].as_str().unwrap().to_owned();
    let records = std::fs::read_to_string(transcript).unwrap();
    assert!(records.matches(r#""user","content":[{"text":"<<hold go>>"#).count() > 4, "no copies");
}

/// Makes Node stand still after each frame that shows the message, as on a busy machine.
const HALTS: &str = "const write = process.stdout.write;
process.stdout.write = function (frame, ...rest) {
    const written = write.call(this, frame, ...rest);
    if (String(frame).includes('halting')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
    return written;
};";

#[test]
fn a_probe_that_is_drawn_as_erased_does_not_go_along_with_the_text() {
    let rig = Rig::default();
    let script = rig.path("halts.cjs");
    std::fs::write(&script, HALTS).unwrap();
    let options = format!("--require={}", script.display());
    let agent = rig.agent(&GEMINI, Launch::from("api").stoppable().env("NODE_OPTIONS", &options));
    let reader = agent.reader();
    let pause = rig.pause_at("before_paste");
    let id = rig.post("api", "halting", &[]);
    let pause = pause.reached();
    signal(reader, Signal::STOP);
    drop(pause);
    until("a probe", || crate::history(&rig, &id).iter().any(|kind| kind == "probe"));
    signal(reader, Signal::CONT);
    rig.json(0, &["status", &id, "--reply"]);
    assert_eq!(agent.prompts(), ["halting"]);
}

#[test]
fn a_turn_that_the_screen_is_slow_to_show_keeps_its_reply_but_is_not_waited_for_forever() {
    let rig = Rig::default();
    // It looks idle throughout, as it does while it lays out a long prompt.
    let blind = "signs = { working_title = 'a^', working_above = 'a^', idle_title = '^' }";
    rig.configure("profiles/gemini.toml", &format!("{blind}\ntiming.record = '2s'"));
    let agent = rig.agent(&GEMINI, "api");
    let id = rig.post("api", "<<hold go>> slow", &[]);
    rig.await_receipt(&id, "delivered", "");
    assert_eq!(rig.json(5, &["status", &id, "--reply", "--timeout", "4s"])["turn"], "running");
    agent.model.release("go");
    rig.run(&["status", &id, "--reply"]).exits(0).says("slow");

    let id = rig.post("api", "<<hold never>>", &[]);
    rig.await_receipt(&id, "delivered", "");
    assert_eq!(rig.json(5, &["status", &id, "--reply", "--timeout", "60s"])["turn"], "unknown");
}
