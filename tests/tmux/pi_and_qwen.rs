//! What only pi and Qwen Code do.

use testbed::rig::{Kind, Launch, PI, QWEN, Rig, until};

/// An interruption moves the agent's own queue back into its box.
fn a_message_that_a_person_has_queued_becomes_their_draft(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    rig.json(0, &["send", "api", "<<pause never>>"]);
    agent.await_text("first half");
    agent.say("their words");
    until("the agent to queue them", || !agent.cursor_row().contains("their words"));
    let id = rig.post("api", "ours", &["--steer"]);
    rig.await_receipt(&id, "queued", "busy");
    assert_eq!(rig.json(0, &["interrupt", "api"])["interrupted"], true);
    assert_eq!(rig.await_receipt(&id, "queued", "draft")["attempts"], 0);
    assert!(agent.cursor_row().contains("their words"));
    assert_eq!(agent.prompts(), ["<<pause never>>"]);
}

#[test]
fn pi_gives_a_queued_message_back() {
    a_message_that_a_person_has_queued_becomes_their_draft(&PI);
}

#[test]
fn qwen_gives_a_queued_message_back() {
    a_message_that_a_person_has_queued_becomes_their_draft(&QWEN);
}

#[test]
fn the_search_field_of_pis_list_of_models_gets_no_message() {
    let rig = Rig::default();
    let agent = rig.agent(&PI, "api");
    agent.say("/model");
    agent.await_text("Enter to select");
    for (flags, reason) in [(&[][..], "dialog"), (&["--agent", "generic"], "not_settled")] {
        let id = rig.post("api", "stand-in", flags);
        rig.await_receipt(&id, "queued", reason);
        assert_eq!(rig.json(3, &["status", &id, "--timeout", "1s"])["attempts"], 0);
        rig.run(&["cancel", &id]).exits(0);
    }
    assert!(agent.screen().contains("Enter to select"));
}

#[test]
fn a_suggestion_of_qwen_is_no_draft_but_a_highlighted_draft_is_one() {
    let rig = Rig::default();
    let agent = rig.agent(&QWEN, "api");
    // In YOLO mode it needs no approvals, and has another glyph.
    for mode in ["auto-accept", "Auto mode", "YOLO"] {
        agent.keys("\x1b[Z");
        agent.await_text(mode);
    }
    for (text, focus_report) in [("<<run true>>", "\x1b[O"), ("<<run true>> again", "\x1b[I")] {
        rig.json(0, &["send", "api", text, "--reply"]);
        // The stand-in model answers the request for a suggestion with these words.
        agent.await_text("* A title");
        agent.keys(focus_report);
    }
    agent.paste("@some-file");
    agent.await_text("* @some-file");
    agent.keys("\x01");
    until("the caret to move", || agent.format("#{cursor_x}") == "2");
    rig.await_receipt(&rig.post("api", "ours", &[]), "queued", "draft");
}

/// Qwen Code syncs each record to the disk before it writes the next, and its screen does not wait.
#[test]
fn a_turn_that_qwen_records_late_is_not_taken_for_interrupted() {
    let rig = Rig::default();
    let (script, stall) = (rig.path("slow-disk.cjs"), rig.path("stall"));
    let stall_appends = format!(
        "const fs = require('fs'), append = fs.promises.appendFile;
         fs.promises.appendFile = async (...all) => {{
             while (fs.existsSync({stall:?})) await new Promise(done => setTimeout(done, 20));
             return append(...all);
         }};"
    );
    std::fs::write(&script, stall_appends).unwrap();
    let launch = Launch::from("api").env("NODE_OPTIONS", &format!("--require {script:?}"));
    let agent = rig.agent(&QWEN, launch);
    let id = rig.json(0, &["send", "api", "<<hold go>> <<say all done>>"])["id"].take();
    let reply = |code, timeout| {
        rig.json(code, &["status", id.as_str().unwrap(), "--reply", "--timeout", timeout])
    };
    agent.await_state("working");
    std::fs::write(&stall, "").unwrap();
    agent.model.release("go");
    agent.await_state("idle");
    assert_eq!(reply(5, "4s")["turn"], "running");
    std::fs::remove_file(&stall).unwrap();
    assert_eq!(reply(0, "60s")["reply"], "all done");
}

#[test]
fn a_prompt_to_which_qwen_attaches_a_file_has_proof_and_its_scroll_bar_is_in_no_dialog() {
    let rig = Rig::default();
    let agent = rig.agent(&QWEN, "api");
    std::fs::write(agent.folder.join("notes.txt"), "the file's words").unwrap();
    for text in ["look at @notes.txt now", "@./notes.txt", &"and more\n".repeat(90)] {
        assert_eq!(rig.json(0, &["send", "api", text, "--reply"])["proof"], "transcript");
    }
    assert_eq!(agent.heard("the file's words"), 2);
    let dialog = rig.json(5, &["send", "api", crate::TOUCH, "--reply"])["dialog"].take();
    assert_eq!(dialog["detail"], format!("touch ran\n{}", QWEN.approval[0]));
}
