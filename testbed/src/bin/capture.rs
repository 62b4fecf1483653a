//! Takes the screens that `tests/screens.rs` reads, from the real Claude Code.
//!
//! Each file's first line is the pane's width and the cursor's column and row. The rest is the
//! output of `capture-pane -e`.

use std::path::{Path, PathBuf};

use serde_json::json;
use testbed::rig::{CLAUDE, Claude, Launch, Pane, Rig, until};

const TOUCH: &str = r#"<<tool Bash {"command":"touch ran"}>>"#;

/// Waits for `sign`, and for the frame to be whole.
fn take(claude: &Pane, dir: &Path, scene: &str, sign: &str) {
    claude.await_text(sign);
    let format = "#{pane_width} #{cursor_x} #{cursor_y}";
    let look = || {
        claude.rig.tmux(&[
            "display",
            "-p",
            "-t",
            &claude.id,
            format,
            ";",
            "capture-pane",
            "-pe",
            "-t",
            &claude.id,
        ])
    };
    let mut capture = String::new();
    until("a whole frame", || std::mem::replace(&mut capture, look()) == capture);
    // The scratch folder's name is random; one of the same length keeps the layout.
    let scratch = claude.rig.path("").file_name().unwrap().to_string_lossy().into_owned();
    let capture = capture.replace(
        &scratch,
        &"ackmux-".chars().chain(std::iter::repeat('x')).take(scratch.len()).collect::<String>(),
    );
    std::fs::write(dir.join(format!("{}-{scene}.ansi", claude.name)), capture + "\n").unwrap();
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
    let take = |scene, sign| take(claude, dir, scene, sign);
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

fn main() {
    let dir = PathBuf::from(std::env::args_os().nth(1).expect("usage: capture DIR"));
    std::fs::create_dir_all(&dir).unwrap();
    let rig = Rig::default();
    for launch in [
        Launch::from("full"),
        Launch::from("inline").env("CLAUDE_CODE_NO_FLICKER", "0"),
        Launch::from("narrow").size(40, 40),
        Launch::from("plain").env("NO_COLOR", "1"),
    ] {
        scenes(&rig.claude(launch.env("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "1")), &dir);
    }
    let untrusting = rig.start_agent(&CLAUDE, "start".into(), &json!({}), false);
    take(&untrusting, &dir, "trust", "to confirm");
}
