use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::forge::{Forge, HttpFault, Kind, Tracked};
use testbed::rig::{Rig, until};

use super::{await_stage, heard, settle, start, start_ticket, tell};
use crate::with_short_timers;

const LOST: &str = "Not delivered";

pub fn after_three_tries_one_notice_is_posted_and_nothing_is_replayed_unasked(kind: Kind) {
    let (rig, forge) = (with_short_timers(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "");
    agent.fault(Fault::SwallowEnters(1_000));
    let id = forge.comment(1, "octocat", "secret words");
    let (notice, link) = (forge.await_post(1, LOST), forge.link(id));
    for words in
        [&*link, "3 tries", "never saw", "post it again", "`ackmux list`", "`ackmux events`"]
    {
        assert!(notice.contains(words), "{notice}");
    }
    assert!(!notice.contains("secret"));
    let failures = rig.events(&["--kind", "message.failed"]);
    assert_eq!((failures.len(), forge.reactions(id)), (3, vec!["eyes".to_owned()]));

    agent.fault(Fault::SwallowEnters(0));
    rig.kill_daemon();
    rig.json(0, &["daemon", "start"]);
    tell(&forge, 1, "the next");
    rig.run(&["resend", failures[0]["message"].as_str().unwrap()])
        .exits(1)
        .says("not the last try");
    assert_eq!(rig.json(0, &["resend", "--failed"])["comments"][0]["url"], link);
    forge.await_reaction(id, "rocket");
    rig.run(&["resend", "--failed", &forge.item(1)]).exits(0).says("nothing has failed");
    assert_eq!(heard(&agent), ["the next", "secret words"]);
    assert_eq!(forge.posted(1, LOST).len(), 1);
}

pub fn an_unknown_one_is_never_retried_and_a_late_record_is_told(kind: Kind) {
    let (rig, forge) = (with_short_timers(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "");
    agent.fault(Fault::HoldRecords(true));
    let id = forge.comment(1, "octocat", "hello");
    let notice = forge.await_post(1, "may not have seen");
    assert!(notice.contains("1 try"), "{notice}");
    rig.run(&["resend", "--failed"]).exits(0).says("nothing has failed");
    assert_eq!(forge.reactions(id), ["eyes"]);
    agent.fault(Fault::HoldRecords(false));
    forge.await_post(1, "after all");
    assert_eq!((heard(&agent).len(), forge.reactions(id).len()), (1, 2));
}

pub fn waiting_is_no_try_and_the_ticket_hears_why_and_of_a_close(kind: Kind) {
    let (rig, forge) = (with_short_timers(), Forge::start(kind));
    rig.settings("stuck_after = '500ms'\n[health]\nterm_after = '500ms'");
    let agent = start_ticket(&rig, &forge, "");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    forge.await_post(1, "Do you want to proceed?");
    let id = forge.comment(1, "octocat", "Yes");
    rig.await_event("notice.raised", "stuck");
    assert!(agent.dialog_inputs().is_empty());
    rig.json(0, &["answer", &forge.item(1), "No"]);
    forge.await_reaction(id, "rocket");

    agent.keys("a draft");
    let first = forge.comment(1, "octocat", "one");
    forge.await_post(1, "your draft is in the input box");
    assert_eq!(forge.posted(1, "a dialog is open"), [""; 0]);
    let ids = forge.proxy.at_once(|| {
        let last = forge.comment(1, "octocat", "in the same poll as the close");
        forge.close(1, "octocat", true);
        [first, last]
    });
    let notice = forge.await_post(1, LOST);
    assert!(ids.iter().all(|id| notice.contains(&forge.link(*id))), "{notice}");
    assert_eq!((forge.posted(1, LOST).len(), forge.posted(1, "Do you want").len()), (1, 1));
    assert_eq!(rig.outcomes("message.failed"), [""; 0]);
}

pub fn a_spawn_that_fails_is_reported_and_a_comment_tries_again(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let faults = |faults: &[Fault]| {
        std::fs::write(rig.path("at-start.json"), json!(faults).to_string()).unwrap()
    };
    faults(&[Fault::Exit(Step::Now)]);
    forge.ticket("secret words");
    start(&rig, &forge, "");
    let notice = forge.await_post(1, LOST);
    assert!(
        notice.contains("3 tries: the agent could not be started") && !notice.contains("secret"),
        "{notice}"
    );
    await_stage(&rig, &forge, 1, "failed");
    assert_eq!(rig.outcomes("session.spawn"), ["failed"; 3]);
    faults(&[]);
    tell(&forge, 1, "once more");
    assert!(rig.ticket_agent(&forge.item(1)).prompts()[0].contains("secret words"));
}

pub fn a_post_that_fails_or_hangs_stops_nothing_and_is_made_once(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "timeout = '2s'\npost_answers = false");
    settle(&rig, &forge);
    let faults = [HttpFault::Hang, HttpFault::Status(500), HttpFault::HangAfter];
    let path = if kind == Kind::Gitlab { "/issues/1/notes" } else { "/issues/1/comments" };
    faults.into_iter().for_each(|fault| forge.proxy.fail("POST", path, fault));
    rig.json(3, &["reply", "--to", &forge.item(1), "--timeout", "0s", "only once"]);
    until("the hang", || forge.proxy.faults_left() == 2);
    rig.json(3, &["reply", "--to", &forge.item(1), "--timeout", "0s", "and then this"]);
    let id = forge.comment(1, "octocat", "meanwhile");
    until("the comment", || heard(&agent) == ["meanwhile"]);
    forge.delete_comment(id);
    until("the faults", || forge.proxy.faults_left() == 0);
    settle(&rig, &forge);
    let posts = forge.posted(1, "From the agent");
    let last_lines: Vec<_> = posts.iter().flat_map(|post| post.lines().last()).collect();
    assert_eq!(last_lines, ["only once", "and then this"]);
    let events = rig.run(&["events", "--kind", "ticket.post"]).stdout;
    assert_eq!(events.matches("  failed").count(), 3, "{events}");
    assert!(events.contains("dropped") && !events.contains(&forge.token()), "{events}");
}

pub fn a_kill_at_any_step_makes_one_agent_and_one_prompt(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    start(&rig, &forge, "max_sessions = 9");
    for point in ["claimed", "opened", "taken_up", "staffed", "enqueued"] {
        let armed = rig.kill_at(point);
        let number = forge.ticket(point);
        let agent = rig.ticket_agent(&forge.item(number));
        settle(&rig, &forge);
        assert!(!armed.exists(), "{point}");
        assert_eq!(
            (agent.prompts().len(), forge.posted(number, "ackmux attach").len()),
            (1, 1),
            "{point}"
        );
        // Or the supervisor would take this for a crash loop.
        rig.json(0, &["daemon", "stop"]);
        rig.json(0, &["daemon", "start"]);
    }
    assert_eq!(rig.tmux(&["list-panes", "-a"]).lines().count(), 5);
}

pub fn a_kill_at_any_step_of_a_comment_makes_one_prompt_and_one_answer(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "");
    let points = [
        "fetched",
        "taken_in",
        "before_react",
        "enqueued",
        "after_paste",
        "after_submit",
        "after_verdict",
        "before_say",
        "after_say",
    ];
    for point in points {
        settle(&rig, &forge);
        rig.json(0, &["daemon", "stop"]);
        let armed = rig.kill_at(point);
        rig.json(0, &["daemon", "start"]);
        let id = tell(&forge, 1, point);
        let link = forge.link(id);
        forge.await_post(1, &link);
        until(point, || !armed.exists());
        settle(&rig, &forge);
        assert_eq!(forge.posted(1, &link).len(), 1, "{point}");
    }
    assert_eq!(heard(&agent), points);
}

pub fn a_give_up_is_stored_before_its_one_notice_whenever_the_daemon_dies(kind: Kind) {
    let (rig, forge) = (with_short_timers(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "post_answers = false");
    settle(&rig, &forge);
    agent.fault(Fault::SwallowEnters(1_000));
    let (armed, pause) = (
        ["after_verdict", "after_say"].map(|point| rig.kill_at(point)),
        rig.pause_at("before_say"),
    );
    forge.comment(1, "octocat", "hello");
    let pause = pause.reached();
    assert_eq!(
        (rig.outcomes("ticket.give_up"), forge.posted(1, LOST).len()),
        (vec!["lost".to_owned()], 0)
    );
    rig.kill_daemon();
    drop(pause);
    until("the kills", || {
        rig.run(&["daemon", "start"]);
        !armed.iter().any(|file| file.exists())
    });
    settle(&rig, &forge);
    assert_eq!((forge.posted(1, LOST).len(), rig.outcomes("message.failed").len()), (1, 3));
}
