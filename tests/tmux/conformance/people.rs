//! Someone else at the pane, and an agent that stands still.

use testbed::rig::{Kind, Launch, Rig, Stopped, until};

use crate::{TOUCH, history};

pub fn drafts_and_modes_hold_the_queue(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    let _observer = agent.attach(true);
    // The hint or suggestion that it starts with is no draft.
    assert_eq!(agent.await_state("idle")["input"], "empty");
    let report_focus = |report| {
        if kind.habits.asks_for_focus_reports {
            agent.keys(report);
        }
    };
    // As when a person has looked in and left. It also gets OpenCode's slow first turn out of the way.
    report_focus("\x1b[O");
    rig.json(0, &["send", "api", "out of\nfocus", "--reply", "--timeout", "60s"]);
    report_focus("\x1b[O");
    rig.json(0, &["send", "api", "again", "--reply", "--timeout", "60s"]);
    report_focus("\x1b[I");
    agent.await_state("idle");
    // pi's box has no glyph, so its caret is in the first column.
    until("the caret", || agent.format("#{cursor_x}") != "0" || kind.profile == "pi");
    let start = agent.format("#{cursor_x}");
    // OpenCode collapses a paste of three lines, and Copilot CLI trims each paste.
    for (piece, shown) in [("one\ntw", " tw"), ("o\nthree", "three")] {
        agent.paste(piece);
        until("the paste", || format!(" {}", agent.cursor_row()).contains(shown));
    }
    for key in ["\x1b[D"; "three".len()].into_iter().chain(["\x1b[A"; 2]) {
        let cursor = || agent.format("#{cursor_x} #{cursor_y}");
        let before = cursor();
        agent.keys(key);
        until("the caret to move", || cursor() != before);
    }
    assert_eq!(agent.format("#{cursor_x}"), start);
    let id = rig.post("api", "first", &[]);
    rig.await_receipt(&id, "queued", "draft");
    let person = agent.attach(false);
    person.types("\r");
    rig.json(0, &["status", &id, "--reply"]);

    for (enter, reason, leave) in [
        (["copy-mode", "-e"], "copy_mode", ["copy-mode", "-q"]),
        (["select-pane", "-d"], "input_off", ["select-pane", "-e"]),
    ] {
        rig.tmux(&[enter, ["-t", &agent.id]].concat());
        let id = rig.post("api", reason, &[]);
        rig.await_receipt(&id, "queued", reason);
        rig.tmux(&[leave, ["-t", &agent.id]].concat());
        rig.json(0, &["status", &id, "--reply"]);
    }

    let pause = rig.pause_at("after_paste");
    let id = rig.post("api", "hello", &[]);
    let pause = pause.reached();
    person.types("x");
    // ackmux adds a space to the text for every agent but aider.
    until("their key", || agent.cursor_row().replace(' ', "").contains("hellox"));
    drop(pause);
    rig.await_receipt(&id, "sending", "draft");
    assert!(agent.cursor_row().replace(' ', "").contains("hellox") && agent.heard("hello") == 0);
    person.types("\x7f");
    rig.json(0, &["status", &id, "--reply"]);
    assert_eq!(
        agent.prompts(),
        ["out of\nfocus", "again", "one\ntwo\nthree", "first", "copy_mode", "input_off", "hello"]
    );

    agent.await_state("idle");
    agent.keys("!");
    match kind.habits.has_shell_mode {
        true => until("shell mode", || agent.screen().to_lowercase().contains("shell mode")),
        false => until("the key", || agent.cursor_row().trim_end().ends_with('!')),
    }
    let id = rig.post("api", "touch ran", &[]);
    rig.await_receipt(&id, "queued", "draft");
}

pub fn a_stalled_agent_gets_each_text_once_and_a_withdrawal_empties_the_box(kind: &'static Kind) {
    let rig = Rig::default();
    // With no gap, Enter falls inside the paste window of an agent that has one.
    rig.configure(&format!("profiles/{}.toml", kind.profile), "timing.submit_gap = '0s'");
    let agent = rig.agent(kind, Launch::from("api").stoppable());
    let reader = agent.reader();
    rig.json(0, &["send", "api", "at once", "--reply"]);
    for (point, text) in
        [("before_paste", "one"), ("before_submit", "two"), ("before_submit", TOUCH)]
    {
        let pause = rig.pause_at(point);
        let id = rig.post("api", text, &[]);
        let pause = pause.reached();
        let stopped = Stopped::new(reader);
        drop(pause);
        // Under a launcher, ackmux cannot tell that it is stopped, and asks.
        until("it to be overdue", || {
            let asked = history(&rig, &id).contains(&"probe".into());
            asked || rig.json(3, &["status", &id])["reason"] == "not_foreground"
        });
        drop(stopped);
        // Exit code 5: the turn waits at its approval, which no key of ours has answered.
        let code = if text == TOUCH { 5 } else { 0 };
        assert_eq!(rig.json(code, &["status", &id, "--reply"])["attempts"], 1);
    }
    rig.run(&["answer", "api", kind.approval[2]]).exits(0);

    let scrolled = format!("{}\n{}the end", "wrapped words ".repeat(30), "line\n".repeat(60));
    for text in [scrolled, format!("{}\ntwo", "wrapped words ".repeat(10))] {
        let pause = rig.pause_at("after_paste");
        let id = rig.post("api", &text, &[]);
        let pause = pause.reached();
        rig.run(&["cancel", &id]).exits(3);
        drop(pause);
        assert_eq!(rig.verdict(1, &id)["state"], "cancelled");
        assert_eq!(agent.await_state("idle")["input"], "empty");
    }
    rig.json(0, &["send", "api", "last", "--reply"]);
    assert_eq!(agent.prompts(), ["at once", "one", "two", TOUCH, "last"]);
    assert!(!agent.folder.join("ran").exists());
}
