//! The screens of Claude Code, in both renderers, in 40 columns and without colour.

use std::path::Path;

use serde_json::json;
use testbed::rig::{Claude, Launch, Rig, until};

use crate::screen;

const TOUCH: &str = r#"<<tool Bash {"command":"touch ran"}>>"#;

pub fn capture(dir: &Path) {
    let rig = Rig::default();
    for launch in [
        Launch::from("full"),
        Launch::from("inline").env("CLAUDE_CODE_NO_FLICKER", "0"),
        Launch::from("narrow").size(40, 40),
        Launch::from("plain").env("NO_COLOR", "1"),
    ] {
        scenes(&rig.claude(launch.env("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "1")), dir);
    }
}

fn empty(claude: &Claude) {
    let look = || claude.format("#{cursor_x}") + &claude.screen();
    let is_empty =
        |screen: &str| screen.lines().any(|line| line.trim_end() == "❯") && screen.starts_with("2");
    let mut before = look();
    while !is_empty(&before) {
        claude.keys("\x15");
        until("a row to go", || look() != before);
        before = look();
    }
}

fn escape(claude: &Claude) {
    claude.keys("\x1b");
    claude.await_status("idle");
    claude.await_text("❯\u{a0}");
}

fn scenes(claude: &Claude, dir: &Path) {
    let take = |scene, sign| screen::take(claude, dir, scene, sign);
    take("suggestion", "Try \"");
    claude
        .say(r"<<say ```\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n esc to cancel\n```>>");
    take("quoted-menu", "· done");
    claude.paste("one\ntwo");
    take("draft", "  two");
    empty(claude);
    (0..60).for_each(|n| claude.paste(&format!("line {n}\n")));
    claude.paste("the end");
    take("scrolled", "the end");
    empty(claude);
    claude.paste("a\nb\nc\nd\ne");
    take("collapsed", "[Pasted text");
    empty(claude);
    claude.paste("/clear ");
    take("command", "[name]");
    empty(claude);
    claude.paste("/cos ");
    take("completion", "/usage");
    empty(claude);
    claude.keys("!");
    take("shell-mode", "shell mode");
    claude.keys("\x7f");
    claude.await_text("❯\u{a0}");
    claude.keys("\x0f");
    take("transcript-view", "Showing detailed");
    claude.keys("\x0f");
    claude.await_text("❯\u{a0}");

    claude.say(&format!("<<hold go>> {TOUCH}"));
    claude.await_status("busy");
    take("working", "…");
    claude.paste("typed ahead");
    claude.await_text("typed ahead");
    claude.model.release("go");
    take("unfocused", "Send or clear");
    claude.keys("\x15");
    take("approval", "tab to amend");
    escape(claude);

    let options =
        json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}]);
    for (scene, several) in [("question", false), ("choices", true)] {
        let question = json!({"question": "Which colour?", "header": "Colour", "multiSelect": several, "options": options});
        claude.say(&format!("<<tool AskUserQuestion {} >>", json!({"questions": [question]})));
        take(scene, "Type something");
        escape(claude);
    }
    for (scene, command, sign) in
        [("panel", "/cost", "Total duration"), ("models", "/model", "Select model")]
    {
        claude.say(command);
        take(scene, sign);
        escape(claude);
    }
}
