//! What only GitHub Copilot CLI does.

use testbed::rig::{COPILOT, Launch, Rig, until};

#[test]
fn in_its_coloured_look_neither_a_text_field_nor_shell_mode_is_taken_for_its_box() {
    let rig = Rig::default();
    let _other = rig.shell("other");
    rig.tmux(&["set-option", "-g", "window-style", "fg=#cccccc,bg=#101010"]);
    let agent = rig.agent(&COPILOT, Launch::from("api").env("COLORTERM", "truecolor"));
    agent.await_text("╻▄▄▄");
    // The box shows spaces for these characters.
    let tree = "src\n├── a\n└── b";
    assert_eq!(rig.json(0, &["send", "api", tree, "--reply"])["reply"], format!("heard: {tree}"));

    let call = format!("<<tool ask_user {} >>", COPILOT.question());
    let asked = rig.json(5, &["send", "api", &call, "--reply"]);
    for selected in ["❯ Blue", "Type your answer"] {
        agent.keys("\x1b[B");
        agent.await_text(selected);
    }
    let id = rig.post("api", "no answer", &[]);
    rig.await_receipt(&id, "queued", "dialog");
    rig.run(&["answer", "api", "--text", "green"]).exits(0);
    rig.run(&["status", asked["id"].as_str().unwrap(), "--reply"]).exits(0).says("green");
    assert_eq!(rig.json(0, &["status", &id, "--reply"])["reply"], "heard: no answer");

    // Without the focus, it shows no caret before its hint on a command's arguments.
    agent.keys("\x1b[O");
    rig.json(0, &["send", "api", "/clear", "--command"]);
    until("the command to work", || !agent.screen().contains("no answer"));

    agent.await_state("idle");
    agent.keys("!");
    agent.await_text("exit shell mode");
    let receipt = rig.json(3, &["send", "api", "touch ran", "--timeout", "2s"]);
    assert_eq!((&receipt["state"], &receipt["attempts"]), (&"queued".into(), &0.into()));
}

#[test]
fn an_approval_is_refused_with_a_reason() {
    let rig = Rig::default();
    let agent = rig.agent(&COPILOT, "api");
    let asked = rig.json(5, &["send", "api", crate::TOUCH, "--reply"]);
    rig.run(&["answer", "api", "--text", "use another name"]).exits(0);
    rig.run(&["status", asked["id"].as_str().unwrap(), "--reply"])
        .exits(0)
        .says("use another name");
    assert!(!agent.folder.join("ran").exists());
}

#[test]
fn a_garbled_screen_is_drawn_again_and_the_message_arrives() {
    let rig = Rig::default();
    let agent = rig.agent(&COPILOT, "api");
    // Scrolling the screen by a row does the same damage as a row that overflows.
    std::fs::write(agent.format("#{pane_tty}"), "\x1b[S").unwrap();
    let receipt = rig.json(0, &["send", "api", "hello", "--reply", "--timeout", "60s"]);
    assert_eq!((&receipt["reply"], &receipt["attempts"]), (&"heard: hello".into(), &1.into()));
}
