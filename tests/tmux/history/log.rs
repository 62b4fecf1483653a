use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use testbed::fault::Fault;
use testbed::rig::{Rig, Running, until};

use super::{append, each, plain_reply};

#[test]
fn a_long_conversation_is_paged_and_followed_with_no_entry_lost_or_doubled() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    assert_eq!(rig.json(0, &["log", "api"]), json!([]));
    rig.json(0, &["send", "api", "first", "--reply"]);
    let texts: Vec<_> = (0..700).map(|number| format!("reply {number}")).collect();
    append(&agent, &texts.iter().map(|text| plain_reply(text)).collect::<String>());
    assert_eq!(each(&rig.json(0, &["log", "api", "-n", "600"]), "text"), json!(texts[100..]));
    assert_eq!(rig.json(0, &["log", "api"]).as_array().unwrap().len(), 702);

    let mut following = rig.start(&["--json", "log", "api", "-f", "-n", "1"]);
    let mut lines = BufReader::new(following.0.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    assert_eq!(next()["text"], "reply 699");
    let line = plain_reply("in two writes");
    append(&agent, &line[..40]);
    rig.run(&["log", "api", "-n", "1"]).exits(0).says("reply 699").says("1 unfinished");
    append(&agent, &line[40..]);
    assert_eq!(next()["text"], "in two writes");
    let id = rig.post("api", "second", &[]);
    let prompt = next();
    assert_eq!(json!([prompt["text"], prompt["receipt"]["id"]]), json!(["second", id]));
    assert_eq!(next()["text"], "heard: second");
    // The follower would start the daemon again after the rig has stopped it.
    following.0.kill().unwrap();
    following.finish();
}

#[test]
fn a_damaged_or_huge_record_is_counted_and_stops_nothing() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "first needle", "--reply"]);
    let result = json!([{"type": "tool_result", "content": "needle ".repeat(7_500_000)}]);
    append(&agent, &format!("{}\n", json!({"type": "user", "message": {"content": result}})));
    append(&agent, "{\"type\": \"assistant\", \"usage\": needle\0\n");
    append(&agent, &plain_reply("last needle"));
    for command in [&["log", "api"][..], &["log", "api", "-n", "3"], &["search", "needle"]] {
        rig.run(command)
            .exits(0)
            .says("first needle")
            .says("last needle")
            .says("1 damaged, 1 of more than 16 MiB");
    }
    assert_eq!(rig.json(0, &["usage"])[0]["output_tokens"], 1_000);
    assert_eq!(rig.json(0, &["send", "api", "still", "--reply"])["reply"], "heard: still");
}

#[test]
fn a_conversations_text_cannot_act_on_the_terminal_or_pass_for_an_entry() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    let text = "odd \x1b]52;c;aGk=\x07\u{9b}2J\r\n12:00:00  prompt   forged";
    append(&agent, &super::reply("a", text, "odd\x1b[2J", 1, jiff::Timestamp::now()));
    for command in ["log api", "--json log api", "search odd", "usage --by model"] {
        let run = rig.run(&Vec::from_iter(command.split(' '))).exits(0).says("odd");
        let printed = run.stdout + &run.stderr;
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
        assert!(!printed.contains("\n12:00:00"), "{printed}");
    }
}

#[test]
fn search_covers_exited_sessions_and_only_with_all_the_records_of_no_session() {
    let rig = Rig::default();
    let (api, _web) = (rig.spawn("api", &[]), rig.stand_in("web"));
    rig.json(0, &["send", "api", "use\nthe \"Größe\" column\nof it", "--reply"]);
    rig.json(0, &["send", "web", "the column is wide", "--reply"]);
    rig.json(0, &["stop", "api"]);
    let hits = rig.json(0, &["search", "COLUMN", "\"größe\""]);
    assert_eq!(
        json!([hits[0]["session"], hits[0]["kind"], hits[0]["line"]]),
        json!(["api", "prompt", "the \"Größe\" column"])
    );
    assert_eq!(each(&rig.json(0, &["search", "column"]), "session"), json!(["web", "web", "api"]));
    assert_eq!(
        each(&rig.json(0, &["search", "use", "--session", "api", "-n", "1"]), "kind"),
        json!(["reply"])
    );
    // The names of a record's fields are not part of the conversation.
    assert_eq!(rig.json(0, &["search", "timestamp"]), json!([]));
    rig.run(&["log", "api"]).exits(0).says("Größe");

    std::fs::write(api.transcript().with_file_name("other.jsonl"), plain_reply("elsewhere"))
        .unwrap();
    assert_eq!(rig.json(0, &["search", "elsewhere"]), json!([]));
    let mut all = rig.command(&["search", "elsewhere", "--all"]);
    Running(all.env("HOME", &api.home).spawn().unwrap()).finish().exits(0).says("(claude)");
}

#[test]
fn status_and_queue_show_a_messages_text_and_list_says_why_it_waits() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.keys("a draft");
    let id = rig.post("api", "two\nlines", &[]);
    rig.await_receipt(&id, "queued", "draft");
    rig.run(&["status", &id, "--text"]).exits(3).says("> two\n> lines");
    assert_eq!(rig.json(0, &["queue", "--text"])[0]["text"], "two\nlines");
    assert_eq!(rig.json(0, &["queue"])[0].get("text"), None);
    rig.run(&["list"]).says("queue waits: ");
    agent.fault(Fault::Linger(true));
    agent.keys("\r");
    until("the topic", || rig.session("api")["topic"] == "a draft");
}
