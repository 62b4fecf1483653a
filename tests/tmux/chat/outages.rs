use testbed::chat::Kind;
use testbed::fault::Fault;
use testbed::rig::{Rig, until};

use super::{ask, bound};

pub fn nothing_is_lost_in_either_direction(kind: Kind) {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, kind, "");
    agent.fault(Fault::Linger(true));
    let root = chat.say("before");
    chat.await_reactions(root, 2);
    chat.room().outage = Some(502);
    rig.await_event("chat.contact", "failed");
    agent.fault(Fault::Linger(false));
    agent.fault(Fault::Work(false));
    let texts = ["one", "two", "three", "four", "five"];
    texts.iter().for_each(|text| {
        _ = chat.say_in((kind == Kind::Slack && *text == "two").then_some(root), text)
    });
    rig.json(0, &["send", "api", "local"]);
    rig.await_event("chat.post", "failed");
    rig.kill_daemon();
    let doctor = rig.run(&["doctor"]).exits(1).says("502").says("1 post(s) waiting").stdout;

    chat.room().outage = None;
    chat.await_post("heard: five");
    assert_eq!(agent.prompts(), [&["before", "local"][..], &texts].concat());
    assert_eq!(chat.posted("the earlier turn's answer").len(), 1);

    if kind == Kind::Telegram {
        chat.room().outage = Some(409);
        until("the reason", || {
            rig.run(&["doctor"]).stdout.contains("another program polls this bot")
        });
        chat.room().outage = None;
    } else {
        chat.room().refresh = true;
        until("the request", || !chat.room().refresh);
    }
    ask(&chat, "after");

    // Now nothing listens there at all.
    drop(chat);
    until("the error", || rig.run(&["doctor"]).stdout.contains("cannot reach"));
    let log = std::fs::read_to_string(rig.home.join("state/daemon.log")).unwrap();
    let all = [doctor, log, rig.run(&["doctor"]).stdout, rig.run(&["events"]).stdout].concat();
    assert!(!all.contains("hunter2"), "{all}");
}

pub fn a_revoked_token_or_a_page_of_html_is_named_and_loses_nothing(kind: Kind) {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, kind, "");
    let faults = [(None, "has been revoked"), (Some(403), "403"), (Some(200), "is not JSON")];
    for (round, (status, words)) in faults.into_iter().enumerate() {
        let pause = rig.pause_at("before_post");
        let during = format!("during {round}");
        chat.say("/list");
        let pause = pause.reached();
        {
            let mut room = chat.room();
            (room.revoked, room.outage, room.html) = (status.is_none(), status, true);
        }
        drop(pause);
        until("the failed post", || rig.outcomes("chat.post").len() > round);
        assert!(!rig.outcomes("chat.post").contains(&"dropped".to_owned()), "{status:?}");
        until(words, || rig.run(&["doctor"]).stdout.contains(words));
        chat.say(&during);
        {
            let mut room = chat.room();
            (room.revoked, room.outage) = (false, None);
        }
        chat.await_post(&format!("heard: {during}"));
        assert_eq!(chat.posted("(bound here)").len(), round + 1);
        until("all to be posted", || rig.run(&["doctor"]).stdout.contains("0 post(s) waiting"));
    }
    assert_eq!(agent.prompts(), ["during 0", "during 1", "during 2"]);
}

pub fn a_kill_at_any_step_makes_one_prompt(kind: Kind) {
    let rig = Rig::default();
    rig.settings("[health]\nmax_crashes = 100");
    let (chat, agent) = bound(&rig, kind, "");
    let points =
        ["fetched", "taken_in", "enqueued", "after_submit", "after_verdict", "before_post"];
    for point in points {
        let armed = rig.kill_at(point);
        let id = ask(&chat, point);
        chat.await_delivered(id);
        until("all to be posted", || {
            !armed.exists() && rig.run(&["doctor"]).stdout.contains("0 post(s) waiting")
        });
    }
    assert_eq!(agent.prompts(), points);
    // A post whose answer a kill has cut off is made again, so each is there at least once.
    // Messages' database shows whether a post was made, so there each is made exactly once.
    let most = if kind == Kind::Imessage { 1 } else { 2 };
    assert!(
        points
            .iter()
            .all(|point| (1..=most).contains(&chat.posted(&format!("heard: {point}")).len()))
    );
}
