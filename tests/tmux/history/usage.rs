use jiff::Timestamp;
use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Running, until};

use super::{append, each, reply};

/// With these prices, a reply with 100,000 tokens of input costs $0.25.
const PRICES: &str = "[prices.mine]\ninput = 2\noutput = 50\ncontext_window = 400_000";

#[test]
fn usage_is_grouped_and_priced_and_an_unknown_model_is_never_free() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    let late = "2026-03-01T23:30:00Z".parse().unwrap();
    // A request that is recorded twice counts once.
    append(&agent, &reply("a", "old", "claude-sonnet-4-5-20250929", 100_000, late).repeat(2));
    append(&agent, &reply("b", "new", "mine", 100_000, Timestamp::now()));
    let row = rig.json(0, &["usage"])[0].take();
    let fields =
        json!([row["session"], row["input_tokens"], row["output_tokens"], row["cost_usd"]]);
    assert_eq!(fields, json!(["api", 200_000, 2_000, null]));
    rig.run(&["usage", "--by", "model"]).says("$0.32").says("unpriced").says("no price for mine");

    rig.settings(PRICES);
    rig.json(0, &["daemon", "reload"]);
    assert_eq!(each(&rig.json(0, &["usage", "api", "--since", "1h"]), "cost_usd"), json!([0.25]));
    until("the new price in the list", || rig.run(&["list"]).stdout.contains("$0.56  25%"));
    for (zone, day) in [("UTC", "2026-03-01"), ("Europe/Berlin", "2026-03-02")] {
        let mut command = rig.command(&["--json", "usage", "--by", "day"]);
        assert_eq!(
            Running(command.env("TZ", zone).spawn().unwrap()).finish().json()[0]["day"],
            day
        );
    }

    // Nothing is kept of a transcript that its agent has deleted.
    std::fs::remove_file(agent.transcript()).unwrap();
    assert_eq!(
        (rig.json(0, &["usage"]), rig.json(0, &["search", "first"])),
        (json!([]), json!([]))
    );
}

#[test]
fn a_request_in_fast_mode_is_unpriced_until_its_model_has_a_fast_factor() {
    let rig = Rig::default();
    rig.settings(PRICES);
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    let line = reply("a", "quick", "mine", 100_000, Timestamp::now());
    append(&agent, &line.replace(r#""usage":{"#, r#""usage":{"speed":"fast","#));
    rig.run(&["usage"]).says("no price for mine in fast mode").says("fast_factor");
    rig.settings("fast_factor = 4");
    rig.json(0, &["daemon", "reload"]);
    assert_eq!(each(&rig.json(0, &["usage"]), "cost_usd"), json!([1.0]));
}

#[test]
fn a_session_that_opens_another_s_conversation_gets_only_the_requests_of_its_stay() {
    let rig = Rig::default();
    let first = rig.spawn("first", &[]);
    rig.json(0, &["send", "first", "hello", "--reply"]);
    let transcript = first.transcript();
    let request = |input: u64| {
        let line = reply(&format!("r{input}"), "ok", "mine", input, Timestamp::now());
        let mut file = std::fs::OpenOptions::new().append(true).open(&transcript).unwrap();
        std::io::Write::write_all(&mut file, line.as_bytes()).unwrap();
    };
    request(1_000);
    rig.json(0, &["stop", "first"]);

    let conversation = transcript.file_stem().unwrap().to_str().unwrap();
    let mut spawn = rig.spawn_command("second", &[], &["--", "--resume", conversation]);
    spawn.env("HOME", &first.home).current_dir(&first.folder);
    Running(spawn.spawn().unwrap()).finish().exits(0);
    rig.json(0, &["send", "second", "hello again", "--reply"]);
    request(200);
    rig.json(0, &["stop", "second"]);

    rig.json(0, &["resume", "first"]);
    request(30);
    let rows = rig.json(0, &["usage"]);
    assert_eq!(each(&rows, "session"), json!(["first", "second"]));
    assert_eq!(each(&rows, "input_tokens"), json!([1_030, 200]));
    // The prompt and its reply were recorded before ackmux knew the second session's conversation.
    assert_eq!(each(&rig.json(0, &["search", "again"]), "session"), json!(["second", "second"]));
}

#[test]
fn a_request_after_a_resume_is_not_counted_again_from_claude_codes_total() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    let day = |day: u8| format!("2026-03-0{day}T12:00:00Z").parse::<Timestamp>().unwrap();
    let request = |on: u8| append(&agent, &reply(&format!("r{on}"), "ok", "mine", 1_000, day(on)));
    // Claude Code keeps the first run's start, and adds only the time for which it has run.
    let exit = |input: u64| {
        let total = json!({
            "type": "cost-state", "startTime": day(1).as_millisecond(), "totalDuration": 60_000,
            "modelUsage": {"mine": {"inputTokens": input}},
        });
        append(&agent, &format!("{total}\n"));
    };
    let counted = || {
        let row = rig.json(0, &["usage"])[0].take();
        json!([row["input_tokens"], row["extra"]["input_tokens"]])
    };
    request(1);
    exit(1_030);
    request(2);
    assert_eq!(counted(), json!([2_000, 30]));
    exit(2_070);
    assert_eq!(counted(), json!([2_000, 70]));
}

#[test]
fn a_job_ends_once_its_own_cost_passes_its_limit_or_cannot_be_known() {
    let rig = Rig::default();
    rig.settings(PRICES);
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "first", "--reply"]);
    append(&agent, &reply("before", "no part of a job", "mine", 900_000, Timestamp::now()));
    agent.fault(Fault::Linger(true));
    for (model, why) in
        [("mine", "has cost $0.50, and its limit is $0.40"), ("other", "other has no price")]
    {
        let id = rig.json(0, &["job", "run", "api", model, "--max-cost", "0.40"])["id"].take();
        let job = || rig.run(&["--json", "job", "show", id.as_str().unwrap()]).json();
        until("the job to start", || !job()["started_at"].is_null());
        for request in [1, 2] {
            append(
                &agent,
                &reply(&format!("{model}{request}"), "work", model, 100_000, Timestamp::now()),
            );
        }
        until("the job to end", || job()["state"] == "error");
        assert!(
            job()["reason"] == "cost_limit" && job()["detail"].as_str().unwrap().contains(why),
            "{}",
            job()
        );
        agent.await_state("idle");
        let rows = rig.json(0, &["usage", "--by", "job"]);
        assert_eq!(
            rows.as_array().unwrap().iter().find(|row| row["job"] == id).unwrap()["input_tokens"],
            200_000
        );
    }
    rig.run(&["job", "run", "api", "work", "--max-cost", "0"]).exits(2);

    // A turn that passes its limit at a dialog is interrupted once the dialog is answered.
    let id = rig.json(0, &["job", "run", "api", "asks", "--max-cost", "0.1"])["id"].take();
    let job = || rig.run(&["--json", "job", "show", id.as_str().unwrap()]).json();
    until("the job to start", || !job()["started_at"].is_null());
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    agent.await_state("blocked");
    append(&agent, &reply("asks", "work", "mine", 100_000, Timestamp::now()));
    until("the job to ask", || !job()["asking"].is_null());
    rig.json(0, &["answer", "api", "--yes"]);
    until("the job to end", || job()["reason"] == "cost_limit" && job()["state"] == "error");
    agent.await_state("idle");

    // The same holds if the dialog opens just as the turn is about to be interrupted.
    let pause = rig.pause_at("before_job_interrupt");
    let id = rig.json(0, &["job", "run", "api", "asks late", "--max-cost", "0.1"])["id"].take();
    let job = || rig.run(&["--json", "job", "show", id.as_str().unwrap()]).json();
    until("the job to start", || !job()["started_at"].is_null());
    append(&agent, &reply("asks late", "work", "mine", 100_000, Timestamp::now()));
    let pause = pause.reached();
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    agent.await_state("blocked");
    drop(pause);
    until("the job to ask", || !job()["asking"].is_null());
    rig.json(0, &["answer", "api", "--yes"]);
    until("the job to end", || job()["reason"] == "cost_limit" && job()["state"] == "error");
    agent.await_state("idle");
}
