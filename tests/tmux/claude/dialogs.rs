//! Approvals, questions and menus.

use serde_json::json;
use testbed::rig::{Rig, until};

use super::{QUESTION, TOUCH, renderers};

#[test]
fn an_approval_holds_the_queue_until_it_is_answered_in_any_way() {
    let rig = Rig::default();
    for launch in renderers() {
        let claude = rig.claude(launch);
        for (answer, runs) in [("No", false), ("--dismiss", false), ("yes", true)] {
            let asked = rig.json(5, &["send", &claude.id, TOUCH, "--reply"]);
            assert_eq!(asked["dialog"]["question"], "Do you want to proceed?");
            assert!(asked["dialog"]["detail"].as_str().unwrap().contains("touch ran"));
            let id = rig.post(&claude.id, &format!("after {answer}"), &[]);
            rig.await_receipt(&id, "queued", "dialog");
            rig.run(&["answer", &claude.id, answer]).exits(0);
            rig.json(0, &["status", &id, "--reply"]);
            assert_eq!(claude.folder.join("ran").exists(), runs);
            assert_eq!(claude.heard(&format!("after {answer}")), 1);
            let turn = &rig.json(0, &["status", asked["id"].as_str().unwrap()])["turn"];
            assert_eq!(turn, if runs { "completed" } else { "interrupted" });
        }
    }
}

/// The test that `steer = true` rests on.
#[test]
fn a_dialog_that_opens_over_our_text_cannot_be_answered_by_one_enter() {
    let rig = Rig::default();
    for (name, tool) in [("approval", TOUCH), ("question", QUESTION)] {
        let claude = rig.claude(name);
        rig.json(0, &["send", name, &format!("<<hold go>> {tool}")]);
        let pause = rig.pause_at("before_submit");
        let id = rig.post(name, "steered words", &["--steer"]);
        let pause = pause.reached();
        claude.model.release("go");
        claude.await_status("waiting");
        claude.await_text("Send or clear your message");
        drop(pause);
        rig.await_receipt(&id, "accepted", "busy");
        claude.await_text("❯ 1.");
        assert_eq!(claude.model.requests().len(), 1, "the dialog was answered");
        rig.run(&["answer", name, if tool == TOUCH { "Yes" } else { "Red" }]).exits(0);
        rig.json(0, &["status", &id, "--reply"]);
        assert_eq!(claude.heard("steered words"), 1);
    }
}

#[test]
fn steering_into_dialogs_that_open_at_the_same_moment_answers_none() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    for round in 0..8 {
        let (tool, label) = if round % 2 == 0 { (TOUCH, "Yes") } else { (QUESTION, "Red") };
        rig.json(0, &["send", "api", &format!("<<hold go{round}>> {tool}")]);
        until("this round's request", || claude.heard(&format!("<<hold go{round}>>")) > 0);
        let requests = claude.model.requests().len();
        let text = format!("steered {round}.");
        let pause = rig.pause_at("before_paste");
        let id = rig.post("api", &text, &["--steer"]);
        let pause = pause.reached();
        claude.model.release(&format!("go{round}"));
        // Later rounds let the dialog get further ahead of the paste.
        (0..round).for_each(|_| drop(claude.screen()));
        drop(pause);
        until("the dialog to have the focus", || {
            // The pane is read last, since the dialog also has the focus before the paste shows.
            let receipt = rig.run(&["--json", "status", &id]).json();
            let pane = claude.await_state("blocked");
            // A paste that the dialog has dropped stays `sending`, and waits for it.
            pane["input"] == "not_visible"
                && (receipt["state"] != "sending" || receipt["reason"] == "dialog")
        });
        assert_eq!(claude.model.requests().len(), requests, "the dialog was answered");
        rig.run(&["answer", "api", label]).exits(0);
        rig.json(0, &["status", &id, "--reply"]);
        rig.run(&["wait", "api"]).exits(0);
        assert_eq!(claude.heard(&text), 1);
        let _ = std::fs::remove_file(claude.folder.join("ran"));
    }
}

#[test]
fn a_paste_that_lands_in_a_question_s_field_is_withdrawn() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    rig.json(0, &["send", "api", &format!("<<hold go>> {QUESTION}")]);
    let pause = rig.pause_at("after_paste");
    let id = rig.post("api", "steered words", &["--steer"]);
    let pause = pause.reached();
    // The race is too narrow to hit on purpose, so the text is moved to where it would have landed.
    claude.await_text("steered words");
    claude.keys("\x15");
    claude.model.release("go");
    claude.await_text("❯ 1. Red");
    // An answer that is refused has waited until the dialog takes keys.
    drop(pause);
    rig.run(&["answer", "api", "Green"]).exits(1).says("no option");
    claude.paste("steered words ");
    rig.await_receipt(&id, "queued", "dialog");
    rig.run(&["answer", "api", "Blue"]).exits(0);
    rig.json(0, &["status", &id, "--reply"]);
    assert_eq!((claude.heard("\"=\"Blue\""), claude.heard("steered words")), (1, 1));
}

#[test]
fn questions_take_a_label_free_text_or_several_choices() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    let ask = |tool: &str| rig.json(5, &["send", "api", tool, "--reply"]);
    let reply = |asked: serde_json::Value| {
        rig.json(0, &["status", asked["id"].as_str().unwrap(), "--reply"])["reply"].to_string()
    };
    let asked = ask(QUESTION);
    assert_eq!(asked["dialog"]["options"][1]["description"], "Cool");
    rig.run(&["answer", "api", "Red", "Blue"]).exits(1).says("exactly one");
    rig.run(&["answer", "api", "Type something else"]).exits(1).says("--text");
    rig.run(&["answer", "api", "Blue"]).exits(0);
    assert!(reply(asked).contains(r#"=\"Blue\""#));

    let text = "a sort of green, ".repeat(12) + "/really";
    let asked = ask(QUESTION);
    rig.run(&["answer", "api", "--text", &text]).exits(0);
    assert!(reply(asked).contains(&text));

    let option = |label| json!({"label": label, "description": "x"});
    let questions = json!({"questions": [
        {"question": "Which toppings?", "header": "Top", "multiSelect": true, "options": [option("Ham"), option("Egg"), option("Leek")]},
        {"question": "Which size?", "header": "Size", "multiSelect": false, "options": [option("Small"), option("Large")]},
    ]});
    let asked = ask(&format!("<<tool AskUserQuestion {questions}>>"));
    rig.run(&["answer", "api", "Leek", "Ham", "--text", "kale"]).exits(0).says("Which size?");
    rig.run(&["answer", "api", "Large"]).exits(0).says("Submit answers");
    rig.run(&["answer", "api", "Submit answers"]).exits(0);
    let answers = reply(asked);
    assert!(
        ["Ham", "Leek", "kale", "Large"].iter().all(|word| answers.contains(word))
            && !answers.contains("Egg"),
        "{answers}"
    );
    assert_eq!(claude.prompts().len(), 3);
}

#[test]
fn a_reply_that_quotes_a_menu_is_idle() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    let menu = r"```\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n esc to cancel · esc to interrupt\n Send or clear your message to answer\n```";
    rig.json(0, &["send", "api", &format!("<<say {menu}>>"), "--reply"]);
    claude.await_state("idle");
    assert_eq!(rig.json(0, &["send", "api", "next", "--reply"])["reply"], "heard: next");
}

#[test]
fn other_views_hold_the_queue() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    for (open, sign, reason, close) in [
        ("\x0f", "Showing detailed transcript", "not_settled", "\x0f"),
        ("\x12", "Search prompts", "dialog", "\x1b"),
        ("!", "for shell mode", "draft", "\x7f"),
    ] {
        claude.keys(open);
        claude.await_text(sign);
        let id = rig.post("api", "touch ran", &[]);
        rig.await_receipt(&id, "queued", reason);
        claude.keys(close);
        rig.json(0, &["status", &id, "--reply"]);
    }
    assert_eq!(claude.prompts().len(), 4);
    assert!(!claude.folder.join("ran").exists());
}

#[test]
fn an_approval_with_a_remark_does_not_end_the_turn() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    let asked = rig.json(5, &["send", "api", TOUCH, "--reply"]);
    rig.run(&["answer", "api", "Maybe"]).exits(1).says("Yes");
    claude.keys("\t");
    claude.await_text("tell Claude");
    claude.paste("be careful");
    claude.await_text("be careful");
    claude.keys("\r");
    claude.await_status("idle");
    assert_eq!(
        rig.json(0, &["status", asked["id"].as_str().unwrap(), "--reply"])["turn"],
        "completed"
    );
    assert_eq!(claude.heard("be careful"), 1);
}

#[test]
fn a_plan_is_sent_back_with_text() {
    let rig = Rig::default();
    let _claude = rig.claude("api");
    rig.json(0, &["send", "api", "<<tool EnterPlanMode {}>>", "--reply"]);
    // Its complaint names the file that it wants the plan in.
    let complaint =
        rig.run(&["send", "api", "<<tool ExitPlanMode {\"plan\":\"x\"}>>", "--reply"]).stdout;
    let file =
        complaint.split(' ').find(|word| word.contains("/plans/")).unwrap().trim_end_matches('.');
    std::fs::create_dir_all(std::path::Path::new(file).parent().unwrap()).unwrap();
    std::fs::write(file, "1. Look\n2. Leap\n").unwrap();
    let asked = rig.json(5, &["send", "api", "<<tool ExitPlanMode {}>>", "--reply"]);
    rig.run(&["answer", "api", "--text", "change step 2"]).exits(0);
    rig.run(&["status", asked["id"].as_str().unwrap(), "--reply"])
        .exits(0)
        .says("refused by user] change step 2\n");
}

#[test]
fn a_dialog_that_does_not_fit_says_so() {
    let rig = Rig::default();
    let _claude = rig.claude("api");
    let command = json!({"command": format!("touch ran{}", "\necho line".repeat(70))});
    let dialog =
        &rig.json(5, &["send", "api", &format!("<<tool Bash {command}>>"), "--reply"])["dialog"];
    assert!(dialog["detail"].as_str().unwrap().contains("out of sight"));
    assert_eq!(dialog["options"].as_array().unwrap().last().unwrap()["label"], "No");
    rig.run(&["answer", "api", "No"]).exits(0);
}
