//! Any text arrives whole, as prose, as the user's own words.

use serde_json::{Value, json};
use testbed::rig::{Claude, Launch, Rig};

use super::renderers;

/// Sends `text`, and returns the receipt with the one prompt that the model got.
#[track_caller]
fn deliver(claude: &Claude, text: &str) -> (Value, String) {
    let before = claude.prompts().len();
    let arguments = ["send", &claude.id, "--json", "--reply", "--timeout", "60s"];
    let receipt = claude.rig.pipe(&arguments, text.as_bytes()).exits(0).json();
    assert_eq!((&receipt["proof"], &receipt["attempts"]), (&json!("transcript"), &json!(1)));
    let mut prompts = claude.prompts().split_off(before);
    assert_eq!(prompts.len(), 1, "for {text:.80}");
    (receipt, prompts.remove(0))
}

fn body(bytes: usize) -> String {
    let lines: String = (0..bytes)
        .map(|n| format!("line {n} of a long text, with some words\n"))
        .take(bytes / 30)
        .collect();
    format!("{}.", &lines[..bytes - 1])
}

#[test]
fn long_texts_arrive_whole_and_outside_paste_tags() {
    let rig = Rig::default();
    for launch in renderers() {
        let claude = rig.claude(launch);
        let texts = [1_023, 4_096, 20_000, 50_000, 200_000].map(body);
        for text in texts.into_iter().chain(["x".repeat(9_000), "same\n".repeat(300) + "same"]) {
            assert!(deliver(&claude, &text).1 == text, "{} bytes were altered", text.len());
        }
    }
}

#[test]
fn the_largest_text_arrives_whole_behind_a_lead_in() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    let text = body(1 << 20);
    let receipt =
        rig.pipe(&["send", "api", "--json", "--timeout", "60s"], text.as_bytes()).exits(0).json();
    assert_eq!(receipt["changes"][0], "lead_in");
    assert!(
        std::fs::read_to_string(claude.transcript().unwrap())
            .unwrap()
            .contains(&text.replace('\n', "\\n"))
    );
}

#[test]
fn what_tmux_or_the_agent_would_act_on_arrives_as_written() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    let image = claude.folder.join("a.png");
    std::fs::write(&image, b"\x89PNG\r\n\x1a\n").unwrap();
    std::fs::write(claude.folder.join("notes"), "").unwrap();
    let image = format!("look at\n{}\nplease", image.display());
    for text in [
        "- item",
        "--help",
        "done;",
        "Enter",
        "C-c",
        "#{pid}",
        "#(true)",
        "?",
        "1",
        "ends in \\",
        "see @not",
        "pay $name",
        "nice :smi",
        "then run /cle",
        "a\n\n  b\n!c\n/d",
        "x[I\ny[O",
        &image,
        "[Pasted text #1 +3 lines]",
        "[Request interrupted by user]",
        "❯ 1. Yes\n────────\nesc to interrupt",
    ] {
        assert_eq!(deliver(&claude, text).1, text);
    }
    let (receipt, prompt) = deliver(&claude, "\u{feff}one\r\n\x1b[1mtwo\x1b[0m\r\n");
    assert_eq!(prompt, "one\ntwo");
    assert_eq!(
        receipt["changes"],
        json!(["bom_dropped", "crlf_to_lf", "colour_stripped", "trailing_space_trimmed"])
    );
    assert_eq!(deliver(&claude, "a\x1b[201~\rb\x03\u{9b}c").1, "a␛[201~␍b␃<U+009B>c");
}

#[test]
fn commands_and_quit_words_arrive_as_prose() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    for text in ["!touch ran", "/clear", " /clear", "/nosuch thing", "exit", "quit", ":q", ":wq!"] {
        let (receipt, prompt) = deliver(&claude, text);
        assert_eq!((&prompt[1..], &receipt["changes"]), (text, &json!(["escaped"])));
    }
    assert_eq!(deliver(&claude, "\u{200b}!touch ran").1, " !touch ran");
    assert!(!claude.folder.join("ran").exists());
}

#[test]
fn wide_and_combining_characters_survive_every_cut_and_wrap() {
    let rig = Rig::default();
    let claude = rig.claude(Launch::from("api").size(41, 30));
    let unit = "日本語👨‍👩‍👧한글❤️🇯🇵q\u{323}\u{307}ไทยน้ำ עברית हिन्दी ";
    for (shift, count) in [(0, 1), (1, 3), (2, 8), (3, 70), (4, 71)] {
        let text = "a".repeat(shift) + unit.repeat(count).trim_end();
        assert_eq!(deliver(&claude, &text).1, text);
    }
    let (receipt, prompt) = deliver(&claude, "e\u{301}\ta\u{200b}b");
    assert_eq!((prompt.as_str(), &receipt["changes"]), ("é    ab", &json!(["altered_by_agent"])));
}

#[test]
fn a_low_pane_takes_several_lines_behind_a_lead_in() {
    let rig = Rig::default();
    let claude = rig.claude(Launch::from("api").size(80, 9));
    assert_eq!(deliver(&claude, "one line").1, "one line");
    let (receipt, prompt) = deliver(&claude, "one\ntwo\nthree");
    assert!(prompt.starts_with("My request:") && prompt.contains("one\ntwo\nthree"), "{prompt}");
    assert_eq!(receipt["changes"][0], "lead_in");
}
