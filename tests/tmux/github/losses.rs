use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::github::Mishap;
use testbed::rig::{Rig, until};

use super::{ONE, await_stage, fake, heard, settle, start, start_ticket, tell};
use crate::with_short_timers;

const LOST: &str = "Not delivered";

#[test]
fn after_three_tries_one_notice_is_posted_and_nothing_is_replayed_unasked() {
    let (rig, github) = (with_short_timers(), fake());
    let agent = start_ticket(&rig, &github, "");
    agent.fault(Fault::SwallowEnters(1_000));
    let id = github.site().comment(1, "octocat", "secret words");
    let (notice, link) = (github.await_post(1, LOST), github.site().link(id));
    for words in
        [&*link, "3 tries", "never saw", "post it again", "`ackmux list`", "`ackmux events`"]
    {
        assert!(notice.contains(words), "{notice}");
    }
    assert!(!notice.contains("secret"));
    let failures = rig.events(&["--kind", "message.failed"]);
    assert_eq!((failures.len(), github.reactions(id)), (3, vec!["eyes".to_owned()]));

    agent.fault(Fault::SwallowEnters(0));
    rig.kill_daemon();
    rig.json(0, &["daemon", "start"]);
    tell(&github, 1, "the next");
    rig.run(&["resend", failures[0]["message"].as_str().unwrap()])
        .exits(1)
        .says("not the last try");
    assert_eq!(rig.json(0, &["resend", "--failed"])["comments"][0]["url"], link);
    github.await_reaction(id, "rocket");
    rig.run(&["resend", "--failed", ONE]).exits(0).says("nothing has failed");
    assert_eq!(heard(&agent), ["the next", "secret words"]);
    assert_eq!(github.posted(1, LOST).len(), 1);
}

#[test]
fn an_unknown_one_is_never_retried_and_a_late_record_is_told() {
    let (rig, github) = (with_short_timers(), fake());
    let agent = start_ticket(&rig, &github, "");
    agent.fault(Fault::HoldRecords(true));
    let id = github.site().comment(1, "octocat", "hello");
    let notice = github.await_post(1, "may not have seen");
    assert!(notice.contains("1 try"), "{notice}");
    rig.run(&["resend", "--failed"]).exits(0).says("nothing has failed");
    assert_eq!(github.reactions(id), ["eyes"]);
    agent.fault(Fault::HoldRecords(false));
    github.await_post(1, "after all");
    assert_eq!((heard(&agent).len(), github.reactions(id).len()), (1, 2));
}

#[test]
fn waiting_is_no_try_and_the_ticket_hears_why_and_of_a_close() {
    let (rig, github) = (with_short_timers(), fake());
    rig.settings("stuck_after = '500ms'\n[health]\nterm_after = '500ms'");
    let agent = start_ticket(&rig, &github, "");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    github.await_post(1, "Do you want to proceed?");
    let id = github.site().comment(1, "octocat", "Yes");
    rig.await_event("notice.raised", "stuck");
    assert!(agent.dialog_inputs().is_empty());
    rig.json(0, &["answer", ONE, "No"]);
    github.await_reaction(id, "rocket");

    agent.keys("a draft");
    let first = github.site().comment(1, "octocat", "one");
    github.await_post(1, "your draft is in the input box");
    assert_eq!(github.posted(1, "a dialog is open"), [""; 0]);
    let ids = {
        let mut site = github.site();
        let last = site.comment(1, "octocat", "in the same poll as the close");
        site.close(1, "octocat", true);
        [first, last]
    };
    let notice = github.await_post(1, LOST);
    assert!(ids.iter().all(|id| notice.contains(&github.site().link(*id))), "{notice}");
    assert_eq!((github.posted(1, LOST).len(), github.posted(1, "Do you want").len()), (1, 1));
    assert_eq!(rig.outcomes("message.failed"), [""; 0]);
}

#[test]
fn a_spawn_that_fails_is_reported_and_a_comment_tries_again() {
    let (rig, github) = (Rig::default(), fake());
    let faults = |faults: &[Fault]| {
        std::fs::write(rig.path("at-start.json"), json!(faults).to_string()).unwrap()
    };
    faults(&[Fault::Exit(Step::Now)]);
    github.site().ticket("secret words");
    start(&rig, &github, "");
    let notice = github.await_post(1, LOST);
    assert!(
        notice.contains("3 tries: the agent could not be started") && !notice.contains("secret"),
        "{notice}"
    );
    await_stage(&rig, 1, "failed");
    assert_eq!(rig.outcomes("session.spawn"), ["failed"; 3]);
    faults(&[]);
    tell(&github, 1, "once more");
    assert!(rig.ticket_agent(ONE).prompts()[0].contains("secret words"));
}

#[test]
fn a_post_that_fails_or_hangs_stops_nothing_and_is_made_once() {
    let (rig, github) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &github, "timeout = '2s'\npost_answers = false");
    settle(&rig, &github);
    let mishaps = [Mishap::Hang, Mishap::Status(500), Mishap::HangAfter];
    github.site().mishaps.extend(mishaps.map(|mishap| ("POST", "/comments", mishap)));
    rig.json(3, &["reply", "--to", ONE, "--timeout", "0s", "only once"]);
    until("the hang", || github.site().mishaps.len() == 2);
    let id = github.site().comment(1, "octocat", "meanwhile");
    until("the comment", || heard(&agent) == ["meanwhile"]);
    github.site().comments.remove(&id);
    until("the mishaps", || github.site().mishaps.is_empty());
    settle(&rig, &github);
    assert_eq!(github.posted(1, "only once").len(), 1);
    let events = rig.run(&["events", "--kind", "ticket.post"]).stdout;
    assert_eq!(events.matches("  failed").count(), 3, "{events}");
    assert!(events.contains("dropped") && !events.contains("hunter2"), "{events}");
}

#[test]
fn a_kill_at_any_step_makes_one_agent_and_one_prompt() {
    let (rig, github) = (Rig::default(), fake());
    start(&rig, &github, "max_sessions = 9");
    for point in ["claimed", "opened", "taken_up", "staffed", "enqueued"] {
        let armed = rig.kill_at(point);
        let number = github.site().ticket(point);
        let agent = rig.ticket_agent(&super::item(number));
        settle(&rig, &github);
        assert!(!armed.exists(), "{point}");
        assert_eq!(
            (agent.prompts().len(), github.posted(number, "ackmux attach").len()),
            (1, 1),
            "{point}"
        );
        // Or the supervisor would take this for a crash loop.
        rig.json(0, &["daemon", "stop"]);
        rig.json(0, &["daemon", "start"]);
    }
    assert_eq!(rig.tmux(&["list-panes", "-a"]).lines().count(), 5);
}

#[test]
fn a_kill_at_any_step_of_a_comment_makes_one_prompt_and_one_answer() {
    let (rig, github) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &github, "");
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
        settle(&rig, &github);
        rig.json(0, &["daemon", "stop"]);
        let armed = rig.kill_at(point);
        rig.json(0, &["daemon", "start"]);
        let id = tell(&github, 1, point);
        let link = github.site().link(id);
        github.await_post(1, &link);
        until(point, || !armed.exists());
        settle(&rig, &github);
        assert_eq!(github.posted(1, &link).len(), 1, "{point}");
    }
    assert_eq!(heard(&agent), points);
}

#[test]
fn a_give_up_is_stored_before_its_one_notice_whenever_the_daemon_dies() {
    let (rig, github) = (with_short_timers(), fake());
    let agent = start_ticket(&rig, &github, "post_answers = false");
    settle(&rig, &github);
    agent.fault(Fault::SwallowEnters(1_000));
    let (armed, pause) = (
        ["after_verdict", "after_say"].map(|point| rig.kill_at(point)),
        rig.pause_at("before_say"),
    );
    github.site().comment(1, "octocat", "hello");
    let pause = pause.reached();
    assert_eq!(
        (rig.outcomes("ticket.give_up"), github.posted(1, LOST).len()),
        (vec!["lost".to_owned()], 0)
    );
    rig.kill_daemon();
    drop(pause);
    until("the kills", || {
        rig.run(&["daemon", "start"]);
        !armed.iter().any(|file| file.exists())
    });
    settle(&rig, &github);
    assert_eq!((github.posted(1, LOST).len(), rig.outcomes("message.failed").len()), (1, 3));
}
