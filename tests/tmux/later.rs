//! `send --in`, `send --at` and schedules. `src/schedule/recurrence.rs` tests daylight saving time.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use testbed::fault::Fault;
use testbed::rig::{Rig, until};

fn schedule(rig: &Rig) -> Value {
    rig.json(0, &["schedule", "list"])[0].take()
}

#[test]
fn a_message_for_later_holds_up_no_other_and_arrives_once_after_a_restart() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let far = rig.run(&["send", "api", "far", "--in", "48h"]).exits(0).says("scheduled for").stdout;
    let due = Timestamp::now() + SignedDuration::from_secs(4);
    let soon = rig.json(0, &["send", "api", "soon", "--at", &due.to_string()]);
    assert_eq!(json!([soon["state"], soon["reason"]]), json!(["queued", "scheduled"]));
    rig.kill_daemon();
    let receipt = rig.json(0, &["status", soon["id"].as_str().unwrap(), "--reply"]);
    let settled_at: Timestamp = receipt["settled_at"].as_str().unwrap().parse().unwrap();
    assert!(settled_at >= due, "{receipt}");

    rig.json(0, &["send", "api", "now", "--reply"]);
    rig.json(0, &["wait", "api"]);
    rig.run(&["queue"]).says(far.trim());
    rig.run(&["cancel", far.trim()]).exits(0);
    assert_eq!(agent.prompts(), ["soon", "now"]);
    rig.run(&["send", "api", "x", "--at", "2020-01-01"]).exits(2).says("has passed");
    rig.run(&["send", "api", "x", "--in", "1h", "--reply"]).exits(2);
}

#[test]
fn a_message_joins_the_end_of_the_queue_at_its_time_and_keeps_its_session_until_then() {
    let rig = Rig::default();
    let agent = rig.spawn("api", &[]);
    agent.fault(Fault::Work(true));
    agent.await_state("working");
    let id = rig.post("api", "second", &["--in", "3s"]);
    rig.post("api", "first", &[]);
    rig.await_receipt(&id, "queued", "busy");
    rig.post("api", "third", &[]);
    agent.fault(Fault::Work(false));
    rig.json(0, &["wait", "api"]);
    assert_eq!(agent.prompts(), ["first", "second", "third"]);

    rig.post("api", "far", &["--in", "48h"]);
    rig.json(0, &["stop", "api"]);
    rig.try_spawn("api", &[], &[]).exits(1).says("has scheduled messages");
    assert_eq!(rig.json(0, &["rm", "api"])["failed"], 1);
}

#[test]
fn each_occurrence_arrives_once_wherever_the_daemon_dies() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let id = rig.run(&["schedule", "add", "api", "tick", "--every", "1s"]).exits(0).stdout;
    for point in ["before_occurrence", "after_occurrence", "after_submit"] {
        let armed = rig.kill_at(point);
        until("the kill", || !armed.exists());
        let before = schedule(&rig)["sent"].as_u64();
        until("the next occurrence", || schedule(&rig)["sent"].as_u64() > before);
    }
    let removed = rig.json(0, &["schedule", "rm", id.trim()]);
    rig.json(0, &["wait", "api"]);
    assert_eq!(removed["sent"], agent.prompts().len());
    assert_eq!(rig.json(0, &["schedule", "list"]), json!([]));
}

#[test]
fn occurrences_neither_pile_up_behind_a_busy_agent_nor_come_in_a_burst_after_downtime() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    agent.await_state("working");
    let id = rig.json(0, &["schedule", "add", "api", "tick", "--every", "1s"])["id"].take();
    until("two skipped occurrences", || schedule(&rig)["skipped"].as_u64() >= Some(2));
    assert_eq!((&schedule(&rig)["sent"], &rig.session("api")["queued"]), (&json!(1), &json!(1)));
    rig.json(0, &["schedule", "rm", id.as_str().unwrap()]);
    agent.fault(Fault::Work(false));
    rig.json(0, &["wait", "api"]);

    // The daemon has been down for 30 days of a daily schedule.
    rig.json(0, &["schedule", "add", "api", "daily", "--every", "1d"]);
    rig.json(0, &["daemon", "stop"]);
    let missed = Timestamp::now() - SignedDuration::from_hours(30 * 24 + 1);
    let store = rusqlite::Connection::open(rig.home.join("state/store.db")).unwrap();
    let sql = "UPDATE schedules SET next_at = ?1, schedule = json_set(schedule, '$.next_at', ?2)";
    assert_eq!(store.execute(sql, (missed.as_millisecond(), missed.to_string())).unwrap(), 1);
    until("the missed occurrence", || schedule(&rig)["sent"] == 1);
    rig.json(0, &["wait", "api"]);
    let next: Timestamp = schedule(&rig)["next_at"].as_str().unwrap().parse().unwrap();
    assert_eq!(next.as_second(), (missed + SignedDuration::from_hours(31 * 24)).as_second());
    assert_eq!(agent.prompts(), ["tick", "daily"]);
}

#[test]
fn a_wrong_schedule_is_refused_and_removing_a_session_ends_its_schedules() {
    let rig = Rig::default();
    rig.spawn("api", &[]);
    let add = |flags: &[&str]| rig.run(&[&["schedule", "add", "api", "tick"], flags].concat());
    add(&["--cron", "every day"]).exits(2).says("not a cron line");
    add(&["--cron", "0 0 31 2 *"]).exits(2).says("never comes");
    add(&["--cron", "@daily", "--tz", "Mars/Base"]).exits(2).says("no time zone");
    add(&["--every", "0s"]).exits(2);
    add(&[]).exits(2).says("--cron");
    add(&["--every", "1h", "--cron", "@daily"]).exits(2);
    add(&["--cron", "30 9 1 1 *", "--tz", "Asia/Tokyo"]).exits(0);
    assert!(schedule(&rig)["next_at"].as_str().unwrap().ends_with("-01-01T00:30:00Z"));
    rig.run(&["rm", "api", "--force"]).exits(0).says("has ended");
    assert_eq!(rig.json(0, &["schedule", "list"]), json!([]));

    // An adopted agent runs on after `rm`, and gets no further occurrence.
    rig.stand_in("by-hand");
    rig.json(0, &["adopt", "by-hand", "--name", "api"]);
    add(&["--every", "1h"]).exits(0);
    rig.run(&["rm", "api"]).exits(0).says("has ended");
    assert_eq!(rig.json(0, &["schedule", "list"]), json!([]));
}
