//! Turns: waiting for them, ending them, and reading their answers.

use std::collections::BTreeSet;

use serde_json::json;
use testbed::rig::{Kind, Rig, until};

pub fn each_turn_has_its_own_reply_and_outcome(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    agent.await_state("idle");
    rig.run(&["read", "api"]).exits(1).says("has not replied");
    assert_eq!(rig.json(0, &["interrupt", "api"])["interrupted"], false);
    agent.say("by hand");
    agent.await_text("heard: by hand");
    until("their reply", || rig.run(&["read", "api"]).stdout == "heard: by hand\n");

    // Their reply has stopped in the middle, and must not be cut off.
    agent.await_state("idle");
    agent.say("<<pause go>>");
    agent.await_prompts(2);
    let id = rig.post("api", r"<<say one\n\ntwo>>", &[]);
    assert_eq!(rig.json(3, &["status", &id, "--timeout", "2s"])["reason"], "busy");
    agent.model.release("go");
    assert_eq!(rig.run(&["status", &id, "--reply"]).exits(0).stdout, "one\n\ntwo\n");
    agent.await_text("second half");
    assert_eq!(rig.run(&["read", "api"]).stdout, "one\n\ntwo\n");

    let text = format!("<<hold never>>\n{}the end", "more\n".repeat(40));
    let id = rig.json(0, &["send", "api", &text])["id"].as_str().unwrap().to_owned();
    agent.await_prompts(4);
    assert_eq!(rig.json(0, &["interrupt", "api"])["interrupted"], true);
    assert_eq!(agent.await_state("idle")["input"], "empty");
    assert_eq!(rig.json(5, &["status", &id, "--reply"])["turn"], "interrupted");

    let receipt = rig.json(5, &["send", "api", "<<fail 400>>", "--reply"]);
    assert_eq!((&receipt["state"], &receipt["turn"]), (&json!("delivered"), &json!("error")));
    let receipt = rig.json(0, &["send", "api", "<<pause go>>", "--reply"]);
    assert_eq!(receipt["reply"], "first half\n\nsecond half");
}

pub fn many_senders_and_a_dying_daemon_give_separate_prompts(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    // The first is sent before anything says which conversation is this pane's.
    let points = crate::STEPS.into_iter().cycle().skip(4).take(crate::STEPS.len());
    for point in points.clone() {
        let armed = rig.kill_at(point);
        let reply = rig.run(&["send", "api", point, "--reply", "--timeout", "60s"]).exits(0).stdout;
        assert_eq!(reply, format!("heard: {point}\n"));
        assert!(!armed.exists(), "{point} was not reached");
    }
    assert_eq!(agent.prompts(), Vec::from_iter(points));

    let names = [agent.id.as_str(), "api", "api:0", "api:0.0"];
    let send = |n: usize| {
        let text = format!("message {}", n / 2);
        (rig.start(&["send", names[n % 4], &text, "--reply", "--timeout", "2m"]), text)
    };
    let senders: Vec<_> = (0..20).map(send).collect();
    for (sender, text) in senders {
        assert_eq!(sender.finish().exits(0).stdout, format!("heard: {text}\n"));
    }
    let requests = agent.model.requests().split_off(crate::STEPS.len());
    let prompts: Vec<_> = requests.iter().map(|request| request.prompts.concat()).collect();
    assert_eq!((prompts.len(), BTreeSet::from_iter(&prompts).len()), (20, 10));
}

pub fn commands_run_and_the_record_is_followed_through_them(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    let command = |code, text| rig.json(code, &["send", "api", text, "--command"]);
    let prose = |text: &str| {
        let receipt = rig.json(0, &["send", "api", text, "--reply", "--timeout", "60s"]);
        assert_eq!(receipt["reply"], format!("heard: {text}"));
    };
    let cleared = |text: &str| {
        let screen = agent.screen();
        let after = screen.rsplit_once(&format!("heard: {text}")).map(|(_, after)| after);
        match kind.habits.clears_its_screen_and_history {
            true => after.is_none(),
            false => after.is_some_and(|after| after.contains("history cleared")),
        }
    };
    prose("one");
    command(0, kind.compact);
    prose("two");
    command(0, kind.clear);
    until("our command to work", || cleared("two"));
    prose("three");
    agent.await_state("idle");
    agent.say(kind.clear);
    until("their command to work", || cleared("three"));
    prose("four");
    // It must not be completed to the command that it begins.
    let start = &kind.clear[..kind.clear.len() - 1];
    if kind.habits.sends_unknown_commands {
        assert_eq!(command(0, start)["proof"], "transcript");
        agent.await_text(&format!("heard: {start}"));
    } else {
        assert_eq!(command(1, start)["reason"], "unknown_command");
    }
    assert_eq!(
        (agent.await_state("idle")["input"].as_str(), cleared("four")),
        (Some("empty"), false)
    );
    prose("five");
}
