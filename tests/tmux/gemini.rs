//! What only Gemini CLI does.

use serde_json::json;
use testbed::rig::{GEMINI, Launch, Rig, Stopped, until};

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

/// A launch in which Node stands still for 200 ms after each frame that matches `pattern`, a
/// JavaScript regular expression. A busy machine has the same effect.
fn halting_after(rig: &Rig, pattern: &str) -> Launch {
    let script = rig.path("halts.cjs");
    let source = format!(
        "const write = process.stdout.write;
        process.stdout.write = function (frame, ...rest) {{
            const written = write.call(this, frame, ...rest);
            if (/{pattern}/.test(require('util').stripVTControlCharacters(String(frame))))
                Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
            return written;
        }};"
    );
    std::fs::write(&script, source).unwrap();
    Launch::from("api").env("NODE_OPTIONS", &format!("--require={}", script.display()))
}

#[test]
fn an_answer_is_not_lost_in_a_stall_just_after_the_selection_is_drawn() {
    let rig = Rig::default();
    // The answer must need exactly one arrow key. A second arrow key that arrives during the stall
    // keeps Gemini CLI from discarding the Enter.
    let agent = rig.agent(&GEMINI, halting_after(&rig, r"● 2\. "));
    rig.json(5, &["send", "api", crate::TOUCH, "--reply", "--timeout", "60s"]);
    rig.run(&["answer", "api", "Allow for this session"]).exits(0);
    rig.run(&["wait", "api", "--timeout", "60s"]).exits(0);
    assert!(agent.folder.join("ran").exists());
}

#[test]
fn a_probe_that_is_drawn_as_erased_does_not_go_along_with_the_text() {
    let rig = Rig::default();
    let agent = rig.agent(&GEMINI, halting_after(&rig, "halting").stoppable());
    let reader = agent.reader();
    let pause = rig.pause_at("before_paste");
    let id = rig.post("api", "halting", &[]);
    let pause = pause.reached();
    let stopped = Stopped::new(reader);
    drop(pause);
    until("a probe", || crate::history(&rig, &id).iter().any(|kind| kind == "probe"));
    drop(stopped);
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

#[test]
fn a_blocked_prompt_fails_and_records_are_found_where_the_macos_sandbox_keeps_them() {
    let rig = Rig::default();
    let hook =
        json!({"type": "command", "command": "if grep -q secret; then echo no >&2; exit 2; fi"});
    let settings = json!({"hooks": {"BeforeAgent": [{"hooks": [hook]}]}});
    // Under Seatbelt its launcher sets this variable, which moves the records on any system.
    let trusted = rig.path("h-api/.gemini/trustedFolders.json");
    let launch = Launch::from("api")
        .env("SANDBOX", "sandbox-exec")
        .env("GEMINI_CLI_TRUSTED_FOLDERS_PATH", trusted.to_str().unwrap());
    let agent = rig.start_agent(&GEMINI, launch, &settings, true);
    agent.await_text(GEMINI.ready);
    let receipt = rig.json(1, &["send", "api", "a secret", "--timeout", "60s"]);
    assert_eq!(receipt["reason"], "blocked_by_hook");
    let receipt = rig.json(0, &["send", "api", "harmless", "--reply", "--timeout", "60s"]);
    assert_eq!(receipt["reply"], "heard: harmless");
    let transcript = rig.json(0, &["explain", "api"])["transcript"].to_string();
    assert!(transcript.contains("/.cache/.gemini/"), "{transcript}");
    assert_eq!(agent.heard("secret"), 0);

    let refused = "<<fail 400 INVALID_ARGUMENT API key not valid. Please pass a valid API key.>>";
    rig.json(5, &["send", "api", refused, "--reply", "--timeout", "60s"]);
    assert_eq!(agent.await_state("limited")["limit"]["cause"], "logged_out");
}

#[test]
fn in_a_container_the_screen_is_the_proof_and_screen_reader_mode_is_refused() {
    let rig = Rig::default();
    // No container engine runs here. This has the arguments that `--sandbox` gives `docker run`, and
    // starts the agent with a home that is out of sight.
    let docker = "cp -r ~/.gemini ~/app; GEMINI_CLI_HOME=~/app \"$3\"; true";
    let launcher = rig.path("gemini.js");
    let script = format!(
        "require('child_process').spawnSync('sh', ['-c', {}, 'docker', '--env', 'SANDBOX=box', process.argv[2]], {{stdio: 'inherit'}})",
        json!(docker)
    );
    std::fs::write(&launcher, script).unwrap();
    let agent =
        rig.agent(&GEMINI, Launch::from("api").wrapper(&["node", launcher.to_str().unwrap()]));
    let receipt = rig.json(0, &["send", "api", "hello", "--timeout", "60s"]);
    assert_eq!((&receipt["proof"], &receipt["warnings"]), (&json!("screen"), &json!([])));
    assert_eq!(agent.await_prompts(1), ["hello"]);

    let _reader = rig.agent(&GEMINI, Launch::from("reader").arg("--screen-reader"));
    rig.run(&["send", "reader", "hello"]).exits(1).says("screen reader mode");
}
