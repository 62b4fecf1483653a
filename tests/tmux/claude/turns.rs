//! Turns: waiting for them, steering them, ending them, and reading their answers.

use serde_json::json;
use testbed::rig::{Rig, until};

use super::renderers;

#[test]
fn reply_is_this_message_s_answer_while_an_earlier_turn_is_finishing() {
    let rig = Rig::default();
    for launch in renderers() {
        let claude = rig.claude(launch);
        claude.say("<<hold go>> <<say the earlier answer>>");
        claude.await_status("busy");
        let sender = rig.start(&["send", &claude.id, "<<say one\\n\\ntwo>>", "--reply"]);
        until("it to wait", || rig.json(0, &["queue", &claude.id])[0]["reason"] == "busy");
        claude.model.release("go");
        assert_eq!(sender.finish().exits(0).stdout, "one\n\ntwo\n");
        assert_eq!(rig.run(&["read", &claude.id]).stdout, "one\n\ntwo\n");
    }
}

#[test]
fn ten_messages_with_no_pause_are_ten_turns_in_order() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    let texts: Vec<_> = (0..10).map(|n| format!("message {}", n / 2)).collect();
    texts.iter().for_each(|text| drop(rig.post("api", text, &[])));
    rig.run(&["wait", "api", "--until", "idle"]).exits(0);
    let requests: Vec<_> =
        claude.model.requests().into_iter().map(|request| request.prompts.concat()).collect();
    assert_eq!(requests, texts);
    assert_eq!(rig.events(&["--kind", "message.delivered"]).len(), 10);
}

#[test]
fn steering_reaches_a_running_turn_at_its_next_tool_call_or_its_end() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    for (round, rest) in
        [r#"<<tool Bash {"command":"pwd"}>>"#, "<<say done>>"].into_iter().enumerate()
    {
        let first = rig.json(0, &["send", "api", &format!("<<hold go{round}>> {rest}")]);
        let texts = ["a", "b"].map(|name| format!("steer {name}{round}\nsecond line"));
        let ids = texts.each_ref().map(|text| rig.post("api", text, &["--steer"]));
        ids.iter().for_each(|id| drop(rig.await_receipt(id, "accepted", "busy")));
        claude.model.release(&format!("go{round}"));
        for (id, text) in ids.iter().zip(texts) {
            rig.json(0, &["status", id, "--reply"]);
            assert_eq!(claude.heard(&text), 1);
        }
        rig.json(0, &["status", first["id"].as_str().unwrap(), "--reply"]);
    }
}

#[test]
fn a_steered_message_that_a_person_pulls_back_is_unknown_until_they_send_it() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    rig.json(0, &["send", "api", "<<hold go>>"]);
    let id = rig.post("api", "steered words", &["--steer"]);
    rig.await_receipt(&id, "accepted", "busy");
    claude.keys("\x1b[A");
    assert_eq!(rig.verdict(4, &id)["reason"], "recalled");
    claude.model.release("go");
    claude.await_status("idle");
    assert_eq!(claude.heard("steered words"), 0);
    claude.keys("\r");
    rig.await_receipt(&id, "delivered", "");
}

#[test]
fn interrupt_ends_the_turn_and_withdraws_our_prompt_but_not_a_person_s() {
    let rig = Rig::default();
    for (name, settings) in [("plain", json!({})), ("vim", json!({"editorMode": "vim"}))] {
        let claude = rig.claude_with(name, &settings);
        assert_eq!(rig.json(0, &["interrupt", name])["interrupted"], false);
        let text = format!("<<hold never>>\n{}the end", "more\n".repeat(40));
        let id = rig.json(0, &["send", name, &text])["id"].as_str().unwrap().to_owned();
        claude.await_prompts(1);
        assert_eq!(rig.json(0, &["interrupt", name])["interrupted"], true);
        assert_eq!(claude.await_state("idle")["input"], "empty");
        assert_eq!(rig.json(5, &["status", &id, "--reply"])["turn"], "interrupted");
        // In vim's normal mode now.
        assert_eq!(
            rig.json(0, &["send", name, "next\nline", "--reply"])["reply"],
            "heard: next\nline"
        );

        claude.say("theirs, all of it <<hold never>>");
        claude.await_prompts(3);
        // The request can be out before the screen or the status file tells of the turn.
        claude.await_status("busy");
        rig.json(0, &["interrupt", name]);
        claude.await_text("❯\u{a0}theirs, all of it");
    }
}

#[test]
fn a_turn_that_ends_in_an_error_is_delivered_with_no_reply() {
    let rig = Rig::default();
    let _claude = rig.claude("api");
    let receipt = rig.json(5, &["send", "api", "<<fail 400>>", "--reply"]);
    assert_eq!((&receipt["state"], &receipt["turn"]), (&json!("delivered"), &json!("error")));
    rig.post("api", "<<fail 401>>", &[]);
    until("a notice", || {
        rig.outcomes("notice.raised").iter().filter(|kind| *kind == "turn_error").count() == 2
    });
    rig.json(0, &["resume", "api"]);
    rig.json(0, &["send", "api", "past the hint in the box"]);
}

#[test]
fn commands_run_and_the_transcript_is_followed_through_them() {
    let rig = Rig::default();
    let claude = rig.claude("api");
    let command = |code, text| rig.json(code, &["send", "api", text, "--command"]);
    let prose = |text: &str| {
        assert_eq!(rig.json(0, &["send", "api", text, "--reply"])["proof"], "transcript")
    };
    prose("one");
    assert_eq!(command(0, "/compact keep it short")["proof"], "transcript");
    prose("two");
    let before = claude.transcript();
    assert_eq!(command(0, "/clear")["proof"], "transcript");
    prose("three");
    assert_ne!(claude.transcript(), before);

    let before = claude.transcript();
    claude.say("/clear");
    until("their /clear", || claude.transcript().is_some_and(|now| Some(now) != before));
    prose("four");
    let before = claude.transcript();
    for name in ["/nosuch", "/cle", "/cle now"] {
        assert_eq!(command(1, name)["reason"], "unknown_command");
    }
    assert_eq!(claude.transcript(), before);
    assert_eq!(command(0, "/cost")["proof"], "screen");
    claude.await_state("blocked");
    rig.json(0, &["send", "api", "five", "--dismiss-dialog", "--reply"]);
    assert!(
        ["one", "two", "three", "four", "five"]
            .iter()
            .all(|text| claude.prompts().contains(&text.to_string()))
    );
}

#[test]
fn a_compaction_that_outlasts_every_timer_is_waited_for() {
    let rig = crate::with_short_timers();
    let claude = rig.claude("api");
    rig.json(0, &["send", "api", "one", "--reply"]);
    let compact = rig.post("api", "/compact <<hold go>>", &["--command"]);
    let next = rig.post("api", "two", &[]);
    assert_eq!(rig.json(3, &["status", &compact, "--timeout", "3s"])["state"], "sending");
    claude.await_state("working");
    claude.model.release("go");
    assert_eq!(rig.verdict(0, &compact)["proof"], "transcript");
    assert_eq!(rig.json(0, &["status", &next, "--reply"])["proof"], "transcript");
}

#[test]
fn a_turn_that_is_interrupted_before_any_answer_is_not_marked_as_finished() {
    let rig = Rig::default();
    let _claude = rig.claude("api");
    let finish_a_turn = || {
        rig.json(0, &["send", "api", "hello"]);
        until("the mark", || rig.session("api")["unread"] == true);
    };
    finish_a_turn();
    let finished_at = rig.session("api")["finished_at"].take();
    rig.json(0, &["send", "api", "<<hold never>>"]);
    rig.json(0, &["interrupt", "api"]);
    until("the turn's end", || rig.session("api")["finished_at"] != finished_at);
    let session = rig.session("api");
    assert_eq!(json!([session["state"], session["unread"]]), json!(["idle", false]));
    finish_a_turn();
}
