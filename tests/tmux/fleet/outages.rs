use serde_json::Value;
use testbed::fault::Fault;
use testbed::rig::{Rig, until};

use super::{listed, pair, pair_with};

#[test]
fn only_a_host_that_wakes_says_what_became_of_the_messages_that_waited_for_it() {
    let (mut hub, laptop, far) = pair_with("", |rig| rig.settings("stuck_after = '2s'"));
    let agent = far.stand_in("api");
    listed(&laptop, "box/api");
    far.kill_daemon();
    let [first, stale, unwanted, last] =
        [("first", "1h"), ("stale", "1s"), ("unwanted", "1h"), ("last", "1h")]
            .map(|(text, expires)| laptop.post("box/api", text, &["--expires", expires]));
    until("the notices", || laptop.outcomes("notice.raised") == ["stuck"; 4]);
    laptop.run(&["cancel", &unwanted]).exits(3).says("only box can cancel the message");
    assert_eq!(laptop.json(3, &["status", &stale])["reason"], "remote");
    laptop.run(&["list", "--fleet"]).exits(0).says("(offline, as of ");
    laptop.run(&["read", "box/api"]).exits(1).says("box does not answer; it was last heard");
    let wait = laptop.start(&["wait", "box/api"]);

    // These never leave, and so end here.
    hub.kill();
    laptop.await_event("fleet.link", "failed");
    laptop.run(&["cancel", &laptop.post("box/api", "never", &[])]).exits(0);
    assert_eq!(
        laptop.json(1, &["send", "box/api", "never", "--expires", "1s"])["reason"],
        "expired"
    );

    hub.start();
    far.join();
    wait.finish().exits(0);
    assert_eq!(agent.prompts(), ["first", "last"]);
    let states = [(0, first), (1, stale), (1, unwanted), (0, last)]
        .map(|(code, id)| laptop.json(code, &["status", &id])["state"].take());
    assert_eq!(states, ["delivered", "failed", "cancelled", "delivered"]);
}

#[test]
fn a_kill_at_any_step_on_either_host_delivers_once() {
    let (_hub, laptop, far) = pair();
    let agent = far.stand_in("api");
    let on_sender = ["before_letter", "after_letter", "before_news"].map(|point| (&laptop, point));
    let on_receiver = ["before_arrival", "after_arrival", "before_report", "after_report"]
        .map(|point| (&far, point));
    let mut sent = Vec::new();
    for (rig, point) in on_sender.into_iter().chain(on_receiver) {
        rig.kill_supervisor();
        let kill = rig.kill_at(point);
        let id = laptop.post("box/api", point, &[]);
        until("the kill", || !kill.exists());
        rig.join();
        assert_eq!(laptop.json(0, &["status", &id, "--reply"])["reply"], format!("heard: {point}"));
        sent.push(point);
        assert_eq!(agent.prompts(), sent);
    }
}

#[test]
fn a_host_that_has_lost_its_store_is_not_sent_the_text_again() {
    let (_hub, laptop, far) = pair();
    let agent = far.stand_in("api");
    agent.fault(Fault::Work(true));
    let id = laptop.post("box/api", "once", &[]);
    laptop.await_receipt(&id, "queued", "busy");
    far.kill_daemon();
    std::fs::remove_dir_all(far.home.join("state")).unwrap();
    agent.fault(Fault::Work(false));
    far.join();
    assert_eq!(laptop.json(4, &["cancel", &id])["reason"], "forgotten");
    assert_eq!(agent.truth(), []);
}

#[test]
fn a_thousand_messages_outlast_kills_of_both_hosts_and_the_server_and_the_loss_of_its_data() {
    let (mut hub, laptop, far) = pair();
    let agents = ["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| far.stand_in(name));
    let targets = agents.each_ref().map(|agent| format!("box/{}", agent.name)).join(",");
    let texts: Vec<_> = (0..125).map(|round| format!("round {round}")).collect();
    let start = |rig: &Rig| drop(rig.run(&["daemon", "start"]).exits(0));
    for (round, text) in texts.iter().enumerate() {
        laptop.post(&targets, text, &[]);
        match round {
            10 | 45 | 70 | 110 => far.kill_daemon(),
            13 | 46 | 80 | 113 => start(&far),
            20 | 50 | 90 | 115 => laptop.kill_daemon(),
            30 | 55 | 100 => hub.kill(),
            // With letters in it that box has not read.
            75 => hub.wipe(),
            33 | 56 | 77 | 103 => hub.start(),
            _ => {}
        }
        // Or all of the faults would be over before the first connection is back.
        if matches!(round, 5 | 17 | 25 | 40 | 52 | 65 | 85 | 95 | 107) {
            until("the deliveries to catch up", || agents[0].prompts().len() > round - 2);
        }
    }
    for agent in &agents {
        laptop.run(&["wait", &format!("box/{}", agent.name)]).exits(0);
        assert_eq!(agent.prompts(), texts);
    }
    let verdicts = laptop.events(&["--kind", "message.delivered"]);
    assert_eq!((verdicts.len(), laptop.json(0, &["queue"])), (1_000, Value::Array(Vec::new())));
}
