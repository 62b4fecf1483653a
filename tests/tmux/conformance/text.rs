//! Any text arrives whole, as prose, as one prompt.

use serde_json::{Value, json};
use testbed::rig::{Agent, Kind, Launch, Rig};

use crate::TOUCH;

/// Sends `text`, and returns the receipt with the one prompt that the model got.
#[track_caller]
pub fn deliver(agent: &Agent, text: &str) -> (Value, String) {
    let before = agent.prompts().len();
    let arguments = ["send", &agent.id, "--json", "--reply", "--timeout", "2m"];
    let receipt = agent.rig.pipe(&arguments, text.as_bytes()).exits(0).json();
    assert_eq!((&receipt["proof"], &receipt["attempts"]), (&json!("transcript"), &json!(1)));
    let mut prompts = agent.prompts().split_off(before);
    assert_eq!(prompts.len(), 1, "for {text:.80}");
    (receipt, prompts.remove(0))
}

pub fn body(bytes: usize) -> String {
    let line = |n| format!("line {n} of a long text, with some words\n");
    let lines: String = (0..=bytes / 30).map(line).collect();
    format!("{}.", &lines[..bytes - 1])
}

pub fn long_texts_arrive_whole(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    let texts = ["x".repeat(9_000), "😀".repeat(1_100), "same\n".repeat(150) + "same"];
    let longest = kind.habits.longest_text.min(200_000);
    for text in texts.into_iter().chain([1_023, 4_096, 20_000, longest].map(body)) {
        assert!(deliver(&agent, &text).1 == text, "{} bytes were altered", text.len());
    }
    if longest == kind.habits.longest_text {
        let receipt = rig.json(1, &["send", "api", &body(longest + 1)]);
        assert_eq!((&receipt["reason"], &receipt["attempts"]), (&json!("too_long"), &json!(0)));
    }
}

pub fn any_text_arrives_as_prose(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    let image = agent.folder.join("a.png");
    std::fs::write(&image, include_bytes!("dot.png")).unwrap();
    std::fs::write(agent.folder.join("notes"), "their secret").unwrap();
    for text in [
        "- item",
        "--help",
        "done;",
        "Enter",
        "C-c",
        "#{pid} #(true)",
        "?",
        "1",
        "ends in \\",
        "pay $name",
        "nice :smi",
        "then run /cle",
        "a\n\n  b\n!c\n/d",
        "x[I\ny[O",
        "./notes",
        &format!("look at\n{}\nplease", image.display()),
        "[Pasted text #1 +3 lines] [Pasted Text: 6 lines] [Pasted ~3 lines]",
        "[Request interrupted by user]",
        "❯ 1. Yes\n────────\n› esc to interrupt",
    ] {
        assert_eq!(deliver(&agent, text).1, text);
    }
    for path in ["./a.png", "a.png", image.to_str().unwrap()] {
        let (receipt, prompt) = deliver(&agent, path);
        let expected = match kind.habits.needs_quotes_around_image_paths {
            true => format!("`{path}`"),
            false => path.to_owned(),
        };
        // An absolute path begins like a command.
        assert_eq!(
            if path.starts_with('/') { prompt.trim_start_matches(['\\', ' ']) } else { &prompt },
            expected
        );
        assert!(prompt == path || receipt["changes"] == json!(["escaped"]), "{receipt}");
    }
    let (receipt, prompt) = deliver(&agent, "\u{feff}one\r\n\x1b[1mtwo\x1b[0m\r\n");
    assert_eq!(prompt, "one\ntwo");
    assert_eq!(
        receipt["changes"],
        json!(["bom_dropped", "crlf_to_lf", "colour_stripped", "trailing_space_trimmed"])
    );
    assert_eq!(deliver(&agent, "a\x1b[201~\rb\x03\u{9b}c").1, "a␛[201~␍b␃<U+009B>c");

    // Each agent needs an escape for some of these, and the receipt then says so.
    let long = format!("!touch ran #{}", "x".repeat(1_200));
    let commands = [kind.clear, "/init", " /init", "/nosuch thing", "exit", "quit", ":q"];
    let others = ["!touch ran", "\n!touch ran", "\t!touch ran", "\n/init", &long, "see @not"];
    let notes = agent.folder.join("notes");
    for text in others.into_iter().chain(commands).chain(notes.to_str()) {
        let (receipt, prompt) = deliver(&agent, text);
        assert_eq!(prompt.replacen('\\', "", 1).trim(), text.trim());
        let expands_tab = text.contains('\t') && !prompt.contains('\t');
        let changes =
            if expands_tab { json!(["escaped", "altered_by_agent"]) } else { json!(["escaped"]) };
        assert!(!prompt.contains('\\') || receipt["changes"] == changes, "{receipt}");
    }
    assert!(deliver(&agent, "\u{200b}!touch ran").1.ends_with("!touch ran"));
    assert!(!agent.folder.join("ran").exists());
    assert_eq!(agent.heard("their secret"), 0);
}

fn labels(dialog: &Value) -> Vec<String> {
    let options = dialog["options"].as_array().unwrap().iter();
    options.map(|option| option["label"].as_str().unwrap().to_owned()).collect()
}

pub fn a_narrow_pane_takes_any_script_and_shows_its_dialogs(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, Launch::from("api").size(40, 30));
    let unit = "日本語👨‍👩‍👧한글❤️🇯🇵q\u{323}\u{307}ไทยน้ำ עברית हिन्दी ";
    for (shift, count) in [(0, 1), (1, 2), (2, 3), (3, 9), (4, 71)] {
        let text = "a".repeat(shift) + unit.repeat(count).trim_end();
        assert_eq!(deliver(&agent, &text).1, text);
    }
    let wrapped = "words that wrap ".repeat(30) + "and end";
    assert_eq!(deliver(&agent, &wrapped).1, wrapped);
    let (receipt, prompt) = deliver(&agent, "e\u{301}\ta\u{200b}b");
    let altered = receipt["changes"] == json!(["altered_by_agent"]);
    assert_eq!(altered, prompt != "e\u{301}\ta\u{200b}b");

    rig.json(0, &["send", "api", &format!("<<hold go>> {TOUCH}")]);
    agent.await_state("working");
    assert_eq!(rig.json(3, &["send", "api", "afterwards.", "--timeout", "1s"])["reason"], "busy");
    agent.model.release("go");
    rig.run(&["wait", "api", "--until", "blocked", "--timeout", "60s"]).exits(0);
    let all = labels(&rig.json(0, &["explain", "api"])["dialog"]);
    rig.run(&["answer", "api", kind.approval[1]]).exits(0);
    rig.run(&["wait", "api"]).exits(0);
    assert!(agent.folder.join("ran").exists() && agent.heard("afterwards.") == 1);

    // In 11 rows a dialog has all of its options and no others, or says that the pane is too small.
    std::fs::remove_file(agent.folder.join("ran")).unwrap();
    rig.tmux(&["resize-window", "-t", &agent.id, "-y", "11"]);
    rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
    let dialog = rig.json(0, &["explain", "api"])["dialog"].clone();
    let shown = labels(&dialog);
    let is_real = |label: &String| all.iter().any(|whole| whole.starts_with(label.as_str()));
    let too_small = dialog["detail"].as_str().unwrap().contains("the pane is too small");
    assert!(shown == all || (too_small && shown.iter().all(is_real)), "{dialog:#} of {all:?}");
    rig.run(&["answer", "api", kind.approval[2]]).exits(0);
    rig.run(&["wait", "api", "--timeout", "60s"]).exits(0);
    assert!(!agent.folder.join("ran").exists());
}
