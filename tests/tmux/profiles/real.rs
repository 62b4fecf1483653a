use serde_json::json;
use testbed::rig::{KIMI, PI, Rig};

use super::{check, toml_block};
use crate::TOUCH;

/// Follows "Adding an agent" in `docs/agents.md`, with the profile's text taken from that page.
#[test]
fn the_manuals_walk_adds_kimi_code_from_the_configuration_folder_alone() {
    let rig = Rig::default();
    let by_hand = rig.start_agent(&KIMI, "first".into(), &json!({}), false);
    by_hand.await_text("Don't trust");
    rig.run(&["profile", "new", "kimi", "--from", "first"])
        .exits(1)
        .says("not in an empty input box");
    by_hand.keys("\r");
    by_hand.await_text(KIMI.ready);
    by_hand.say("say some words");
    by_hand.await_text("heard: say some words");
    assert_eq!(rig.json(0, &["list"]), json!([]));

    // The draft detects the agent and finds its box, and its comments find the transcript.
    let file = rig.json(0, &["profile", "new", "kimi", "--from", "first"])["file"].take();
    let draft = std::fs::read_to_string(file.as_str().unwrap()).unwrap();
    let screen_part = toml_block("agents.md", "kimi-code$");
    for line in screen_part
        .lines()
        .filter(|line| ["process", "rule", "glyph", "side"].iter().any(|key| line.starts_with(key)))
    {
        assert!(draft.contains(line), "no {line:?} in {draft}");
    }
    for words in ["sessions/*/*/agents/main/wire.jsonl", r#"'$.type == "turn.prompt"'"#] {
        assert!(draft.contains(words) && !draft.contains("user-history"), "{draft}");
    }
    assert_eq!(rig.json(0, &["send", "first", "with the draft"])["proof"], "screen");

    // The running agent's transcript is read as soon as the profile describes it.
    let profile = [screen_part, toml_block("agents.md", "wire.jsonl")].concat();
    rig.configure("profiles/kimi.toml", &profile);
    let receipt = rig.json(0, &["send", "first", "one\ntwo", "--reply"]);
    assert_eq!(
        (&receipt["proof"], &receipt["reply"]),
        (&json!("transcript"), &json!("heard: one\ntwo"))
    );
    let served = by_hand.model.served().into_iter().map(|served| served.tokens);
    let (input, output) =
        served.fold((0, 0), |sum, more| (sum.0 + more.input, sum.1 + more.output));
    let tokens = check(&rig, 0, ["kimi", "first"], "tokens");
    assert!(tokens.starts_with(&format!("ok: {input} input, {output} output")), "{tokens}");
    for text in [
        "!touch ran",
        "/new",
        "ends in \\",
        "a\tb",
        &"a long line\n".repeat(30),
        &"x".repeat(2_000),
    ] {
        rig.json(0, &["send", "first", text, "--reply"]);
        assert_eq!(
            by_hand.prompts().pop().unwrap().trim_start_matches('\\'),
            text.trim().replace('\t', "    ")
        );
    }
    assert!(!by_hand.folder.join("ran").exists());
    drop(by_hand);

    let spawner = rig.spawner(&KIMI, false);
    spawner.spawn("api", &["--trust"]).exits(0);
    let asked = rig.json(5, &["send", "api", TOUCH, "--reply"]);
    assert_eq!(asked["dialog"]["question"], KIMI.approval[0]);
    rig.run(&["answer", "api", KIMI.approval[1]]).exits(0);
    rig.run(&["status", asked["id"].as_str().unwrap(), "--reply"]).exits(0).says("tool said");
    let id = rig.json(0, &["send", "api", "<<hold never>>"])["id"].take();
    assert_eq!(rig.json(0, &["interrupt", "api"])["interrupted"], true);
    assert_eq!(rig.json(5, &["status", id.as_str().unwrap(), "--reply"])["turn"], "interrupted");
    rig.json(0, &["send", "api", "before the stop", "--reply"]);
    assert_eq!(rig.json(0, &["stop", "api"])["how"], "exit_command");
    assert_eq!(rig.json(0, &["resume", "api"])["conversation"], "kept");
    rig.json(0, &["send", "api", "once more", "--reply"]);
    assert_eq!(spawner.context().last().unwrap(), "before the stop");
}

#[test]
fn a_changed_format_is_mended_while_the_agent_runs() {
    let rig = Rig::default();
    // To ackmux, a wrong description is the same as an agent that has changed its records.
    let outdated = "timing.record = '1s'\n[transcript]\nroot = '$HOME/old'\nprompt.when = '$.role == \"user\"'";
    rig.configure("profiles/pi.toml", outdated);
    let spawner = rig.spawner(&PI, true);
    spawner.spawn("api", &[]).exits(0);
    assert_eq!(rig.json(0, &["send", "api", "one"])["proof"], "screen");
    assert!(check(&rig, 1, ["pi", "api"], "records").contains("`transcript.root`"));
    rig.configure("profiles/pi.toml", &outdated.replace("root =", "# root ="));
    assert!(check(&rig, 1, ["pi", "api"], "prompts").contains("`transcript.prompt.when`"));

    rig.configure("profiles/pi.toml", "");
    assert_eq!(rig.json(0, &["send", "api", "two", "--reply"])["reply"], "heard: two");
    rig.json(0, &["stop", "api"]);
    assert_eq!(rig.json(0, &["resume", "api"])["conversation"], "kept");
}
