//! The `generic` profile, on Python's REPL.

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Launch, Pane, Rig, until};

fn repl<'a>(rig: &'a Rig, launch: impl Into<Launch>) -> Pane<'a> {
    let pane = rig.pane(launch, &["python3", "-q"]);
    pane.await_text(">>>");
    pane
}

fn send(rig: &Rig, code: i32, text: &str) -> serde_json::Value {
    rig.json(code, &["send", "py", text, "--agent", "generic"])
}

#[test]
fn it_is_used_only_when_asked_for_and_proves_by_the_screen() {
    let rig = Rig::default();
    let pane = repl(&rig, Launch::from("py").size(40, 10).by_hand());
    for sum in ["40 + 2", &format!("{}10", "1 + ".repeat(20)), &format!("{}7", "2 + ".repeat(200))]
    {
        rig.run(&["send", "py", "1"]).exits(1).says("--agent generic");
        let receipt = send(&rig, 0, &format!("print('sum', {sum})"));
        assert_eq!(
            (&receipt["proof"], &receipt["turn"]),
            (&"screen".into(), &serde_json::Value::Null)
        );
    }
    pane.await_text("sum 407");
    rig.run(&["read", "py", "--screen"]).exits(0).says("sum 407");
    rig.run(&["send", "py", "1", "--agent", "generic", "--reply"]).exits(5).says("no reply");
    assert_eq!(rig.json(0, &["list"])[0]["agent"], "generic");
    assert_eq!(rig.events(&["--kind", "message.resubmit"]).len(), 0);
}

#[test]
fn it_refuses_a_shell() {
    let rig = Rig::default();
    let shell = rig.shell("py");
    assert_eq!(send(&rig, 1, "touch ran")["error"]["kind"], "no_agent");
    assert!(!shell.screen().contains("touch"));
}

#[test]
fn it_waits_for_a_running_program_and_for_a_draft() {
    let rig = Rig::default();
    let pane = repl(&rig, "py");
    send(
        &rig,
        0,
        "_ = [1 for _ in iter(lambda: __import__('os').path.exists('go'), True) if __import__('time').sleep(.01)]",
    );
    let id = rig.post("py", "print('a' * 3)", &["--agent", "generic"]);
    rig.await_receipt(&id, "queued", "not_settled");
    pane.keys("draft");
    std::fs::write(pane.folder.join("go"), "").unwrap();
    rig.await_receipt(&id, "queued", "draft");
    pane.keys("\x15");
    rig.verdict(0, &id);
    pane.await_text("aaa");
}

#[test]
fn dialog_signatures_hold_it_and_can_be_configured() {
    let rig = Rig::default();
    let pane = repl(&rig, "py");
    let held_by = |question: &str| {
        pane.enter(&format!("print('got', input({question:?}))"));
        until("the question", || {
            pane.screen().lines().any(|line| line.starts_with(question.trim()))
        });
        let id = rig.post("py", "1 + 1", &["--agent", "generic"]);
        rig.await_receipt(&id, "queued", "dialog");
        pane.enter("mine");
        rig.verdict(0, &id);
    };
    held_by("Delete it? [y/N] ");
    held_by("Password: ");
    // Our own text is no dialog, whatever it ends in.
    send(&rig, 0, "# is that so (y/n)");
    rig.configure("profiles/generic.toml", "dialog.signatures = ['Launch code:\\z']");
    rig.run(&["daemon", "reload"]).exits(0);
    held_by("Launch code: ");
    assert_eq!(pane.screen().matches("got mine").count(), 3);
}

#[test]
fn several_lines_go_only_to_a_program_that_takes_them_as_one_paste() {
    let rig = Rig::default();
    let pane = rig.pane(Launch::from("py").env("PYTHON_BASIC_REPL", "1"), &["python3", "-q"]);
    pane.await_text(">>>");
    assert_eq!(send(&rig, 1, "print(1)\nprint(2)")["reason"], "no_bracketed_paste");
    assert_eq!(pane.screen().trim(), ">>>");

    // An earlier program has left bracketed pastes on, but this one lets the terminal collect lines.
    let stale = rig.pane(
        "stale",
        &[
            "python3",
            "-c",
            "import sys; print('\\033[?2004h> ', end='', flush=True); sys.stdin.readline()",
        ],
    );
    stale.await_text(">");
    if stale.format("#{bracket_paste_flag}").is_empty() {
        let receipt = rig.json(1, &["send", "stale", "a\nb", "--agent", "generic"]);
        assert_eq!(
            (&receipt["reason"], stale.screen().trim()),
            (&"no_bracketed_paste".into(), ">")
        );
    }

    // bash's line editor, in a program that is not a shell to us.
    let program = rig.path("notes");
    std::fs::copy("/bin/bash", &program).unwrap();
    let script =
        "while read -erp 'note> ' -d $'\\r' note; do printf '%s\\0' \"$note\" >> notes; done";
    let notes = rig.pane("notes", &[program.to_str().unwrap(), "--norc", "-c", script]);
    notes.await_text("note>");
    rig.json(0, &["send", "notes", "one\ntwo", "--agent", "generic"]);
    // With `text.bracketed`, ackmux takes the user's word for it.
    rig.configure("profiles/notes.toml", "extends = 'generic'\ntext.bracketed = true");
    rig.json(0, &["send", "notes", "three\nfour", "--agent", "notes"]);
    until("the notes", || {
        std::fs::read(notes.folder.join("notes")).is_ok_and(|all| all == b"one\ntwo\0three\nfour\0")
    });
}

#[test]
fn a_text_that_begins_like_a_command_needs_the_command_flag() {
    let rig = Rig::default();
    let pane = repl(&rig, "py");
    for text in ["!touch ran", " /clear", "\n%run x", "\\q", ".quit", ":load x"] {
        let receipt = send(&rig, 1, text);
        assert_eq!(
            (&receipt["reason"], &receipt["attempts"]),
            (&"looks_like_command".into(), &0.into())
        );
    }
    rig.run(&["send", "py", "!x", "--agent", "generic"]).exits(1).says("--command");
    assert_eq!(pane.screen().trim(), ">>>");
    send(&rig, 0, ".5 + .25");
    pane.await_text("0.75");
    rig.json(0, &["send", "py", "!x", "--agent", "generic", "--command"]);
    pane.await_text("SyntaxError");
}

#[test]
fn a_search_field_or_a_picker_is_no_prompt() {
    let rig = Rig::default();
    // It draws its first argument, with the cursor at the `^`, and reads a line.
    let script = r"import sys; a, b = sys.argv[1].split('^'); input(f'{a}\0337{b}\0338')";
    for (n, screen) in [
        "Search: ^",
        "  one\n> two\n  2/2 ───\n> ^",
        "> ^\n  2/2\n  one",
        "Which model? ^\n❯ one\n  two",
        "> ^\n  one\n  two\n\nEnter to select",
    ]
    .into_iter()
    .enumerate()
    {
        let pane = rig.pane(&*format!("p{n}"), &["python3", "-c", script, screen]);
        pane.await_text(screen.rsplit(['^', '\n']).find(|part| !part.is_empty()).unwrap().trim());
        let id = rig.post(&pane.id, "one", &["--agent", "generic"]);
        until("the warning", || {
            rig.json(3, &["status", &id])["warnings"].to_string().contains("search field")
        });
        assert_eq!(rig.await_receipt(&id, "queued", "not_settled")["attempts"], 0);
    }
}

#[test]
fn one_enter_is_all_that_a_line_of_any_length_gets() {
    let rig = Rig::default();
    let pane = repl(&rig, Launch::from("py").size(40, 24));
    send(&rig, 0, "f = lambda: print(__import__('time').sleep(1), repr(input('Delete? [Y/n] ')))");
    // With the prompt, these end just before, at and just after the edge of the pane.
    for length in [35, 36, 37] {
        let id = rig.post("py", &format!("{:x<length$}", "f() # "), &["--agent", "generic"]);
        rig.verdict(0, &id);
        pane.await_state("blocked");
        pane.enter(&format!("n{length}"));
        pane.await_text(&format!("None 'n{length}'"));
    }
    send(&rig, 0, "x = (1,");
    assert_eq!(rig.events(&["--kind", "message.resubmit,message.probe"]).len(), 0);
}

#[test]
fn a_probe_behind_a_slow_enter_is_erased_from_the_question_that_follows() {
    // It echoes a line itself, and shows nothing of the Enter until there is a file named `go`.
    let script = r#"
import os, sys, time, tty
tty.setraw(0)
os.write(1, b"> ")
while (key := os.read(0, 1)) != b"\r":
    os.write(1, key)
while not os.path.exists("go"):
    time.sleep(0.01)
os.write(1, b"\r\n" + sys.argv[1].encode())
answer = ""
while (key := sys.stdin.read(1)) not in "\r\n":
    answer = answer[:-1] if key == "\x7f" else answer + key
    print("\b \b" if key == "\x7f" else key, end="", flush=True)
print(f"\r\ngot [{answer}]", flush=True)
time.sleep(600)
"#;
    let rig = Rig::default();
    for (name, question) in [("known", "Proceed? [Y/n] "), ("unknown", "Pick one of a, b or n = ")]
    {
        let pane = rig.pane(name, &["python3", "-c", script, question]);
        pane.await_text(">");
        let id = rig.post(name, "delete it", &["--agent", "generic"]);
        until("a probe", || crate::history(&rig, &id).contains(&"probe".into()));
        std::fs::write(pane.folder.join("go"), "").unwrap();
        assert_eq!(rig.verdict(0, &id)["proof"], "screen");
        until("the probe to go", || pane.cursor_row().trim() == question.trim());
        pane.keys("n\n");
        pane.await_text("got [n]");
    }
}

#[test]
fn the_end_of_a_wrapped_line_is_not_a_prompt() {
    let rig = Rig::default();
    let pane = repl(&rig, Launch::from("py").size(40, 24));
    let question = "# please look at the failing test and tell me, what is wrong?";
    assert_eq!(send(&rig, 0, question)["attempts"], 1);
    // Output that fills its row does not hide the prompt below it.
    send(&rig, 0, "print('Error: ' + 'x' * 33)");
    send(&rig, 0, "pass");

    pane.keys("print('their draft')  # my unfinished note says: ");
    pane.await_text("says:");
    rig.await_receipt(&rig.post("py", "1", &["--agent", "generic"]), "queued", "draft");
}

#[test]
fn text_that_left_while_the_daemon_was_dead_is_unknown_and_not_sent_again() {
    let rig = Rig::default();
    let pane = repl(&rig, "py");
    rig.json(0, &["daemon", "start"]);
    rig.kill_supervisor();
    rig.kill_at("after_paste");
    let id = rig.post("py", "print('a' * 3)", &["--agent", "generic"]);
    pane.await_text("* 3)");
    until("the crash", || rig.daemon_pid().is_none());
    pane.keys("\r");
    pane.await_text("aaa");
    rig.verdict(4, &id);
    assert_eq!(pane.screen().matches("aaa").count(), 1);
}

#[test]
fn a_detected_agent_is_generic_only_for_the_message_that_said_so() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let id = rig.post("api", "hello", &["--agent", "generic"]);
    assert_eq!(rig.session("api")["agent"], "generic");
    rig.json(0, &["cancel", &id]);
    rig.await_receipt(&id, "cancelled", "");
    let listed = rig.json(0, &["list"]);
    assert_eq!((&listed[0]["agent"], listed.get(1)), (&"claude".into(), None));
    rig.json(0, &["answer", "api", "Yes"]);
    assert_eq!(agent.answers(), ["Yes"]);
}
