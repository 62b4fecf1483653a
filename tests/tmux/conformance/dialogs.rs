//! Approvals, questions and what is asked at start-up.

use serde_json::json;
use testbed::rig::{Kind, Launch, Rig, until};

use crate::TOUCH;

pub fn an_approval_holds_the_queue_until_it_is_answered_in_any_way(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, Launch::from("api").size(150, 100));
    let [question, yes, no] = kind.approval;
    let mut screen = String::new();
    for (answer, runs) in [(no, false), ("--dismiss", false), (&yes.to_lowercase(), true)] {
        let asked = rig.json(5, &["send", "api", TOUCH, "--reply"]);
        assert_eq!(asked["dialog"]["question"], question);
        assert!(asked["dialog"]["detail"].as_str().unwrap().contains("touch ran"), "{asked}");
        let next = format!("after {answer}");
        let id = rig.post("api", &next, &["--steer"]);
        rig.await_receipt(&id, "queued", "dialog");
        screen = agent.screen();
        rig.run(&["interrupt", "api"]).exits(1).says("a dialog is open");
        rig.run(&["answer", "api", answer]).exits(0);
        rig.json(0, &["status", &id, "--reply"]);
        assert_eq!((agent.folder.join("ran").exists(), agent.heard(&next) > 0), (runs, true));
        let turn = &rig.json(0, &["status", asked["id"].as_str().unwrap()])["turn"];
        assert_eq!(turn, if runs { "completed" } else { kind.habits.refusal_ends_turn_as });
    }
    // The turns that were interrupted were ended by the sender's own answers.
    assert_eq!(rig.outcomes("notice.raised"), crate::NOTHING);

    // A reply that quotes that very dialog, and each agent's words for a running turn.
    let rows: Vec<_> = screen.trim_end().lines().map(str::trim_end).collect();
    let from = rows.iter().rposition(|row| row.contains(question)).unwrap();
    let busy =
        r"• Working (2s • esc to interrupt)\n⠴ Thinking... (esc to cancel, 1s)\nClose it     esc";
    let quote = format!(r"<<say ```\n{}\n{busy}\n```>>", rows[from..].join(r"\n"));
    rig.json(0, &["send", "api", &quote, "--reply"]);
    agent.await_state("idle");
    assert_eq!(rig.json(0, &["send", "api", "next", "--reply"])["reply"], "heard: next");
}

pub fn a_question_takes_a_label_or_free_text(kind: &'static Kind) {
    let rig = Rig::default();
    let _agent = rig.agent(kind, "api");
    let (tool, command) = kind.question_tool;
    if let Some(command) = command {
        rig.json(0, &["send", "api", command, "--command"]);
    }
    let text = "a sort of green, /really";
    for (answer, heard) in [(&["Blue"][..], "Blue"), (&["--text", text], text)] {
        let call = format!("<<tool {tool} {} >>", kind.question());
        let asked = rig.json(5, &["send", "api", &call, "--reply"]);
        let dialog = &asked["dialog"];
        assert_eq!(dialog["question"], "Which colour?");
        let has_descriptions = call.contains("Cool");
        assert_eq!(dialog["options"][1]["description"], json!(has_descriptions.then_some("Cool")));
        rig.run(&["answer", "api", "Red", "Blue"]).exits(1).says("exactly one");
        rig.run(&["answer", "api", dialog["options"][2]["label"].as_str().unwrap()])
            .exits(1)
            .says("--text");
        rig.run(&[&["answer", "api"], answer].concat()).exits(0);
        let reply = rig.run(&["status", asked["id"].as_str().unwrap(), "--reply"]).exits(0).stdout;
        assert!(reply.contains(heard) && !reply.contains("Red"), "{reply}");
    }
}

pub fn a_message_sent_at_once_waits_for_start_up_and_trust(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.start_agent(kind, Launch::from("api").by_hand(), &json!({}), false);
    until("the program", || rig.json(0, &["list"])[0]["agent"] == kind.profile);
    let id = rig.post("api", "hello", &[]);
    if let Some([question, label]) = kind.trust {
        assert_eq!(rig.await_receipt(&id, "queued", "dialog")["dialog"]["question"], question);
        rig.run(&["answer", "api", label]).exits(0);
    }
    assert_eq!(rig.json(0, &["status", &id, "--reply", "--timeout", "60s"])["attempts"], 1);
    assert_eq!(agent.prompts(), ["hello"]);

    // Killed, it leaves its screen on display over a shell whose prompt is `❯`.
    let reader = agent.reader();
    rig.json(0, &["send", "api", "<<hold never>>"]);
    let id = rig.post("api", "touch ran", &[]);
    testbed::rig::signal(reader, testbed::rig::Signal::KILL);
    assert_eq!(rig.verdict(1, &id)["reason"], "agent_exited");
    // A launcher, such as npm's for Copilot CLI, ends a moment after the agent.
    until("the shell", || agent.format("#{pane_current_command}") == "bash");
    rig.run(&["send", "api", "touch ran"]).exits(1).says("at a shell");
    assert!(!agent.screen().contains("touch"));
}
