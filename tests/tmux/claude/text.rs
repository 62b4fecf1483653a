//! Any text arrives whole, as prose, as the user's own words.

use serde_json::json;
use testbed::rig::{Launch, Rig};

use super::renderers;
use crate::conformance::text::{body, deliver};

#[test]
fn long_texts_arrive_whole_and_outside_paste_tags() {
    let rig = Rig::default();
    for launch in renderers() {
        let claude = rig.claude(launch);
        let texts = [4_096, 50_000].map(body);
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
fn a_low_pane_takes_several_lines_behind_a_lead_in() {
    let rig = Rig::default();
    let claude = rig.claude(Launch::from("api").size(80, 9));
    assert_eq!(deliver(&claude, "one line").1, "one line");
    let (receipt, prompt) = deliver(&claude, "one\ntwo\nthree");
    assert!(prompt.starts_with("My request:") && prompt.contains("one\ntwo\nthree"), "{prompt}");
    assert_eq!(receipt["changes"][0], "lead_in");
}
