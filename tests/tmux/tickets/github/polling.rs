use testbed::forge::Forge;
use testbed::github::TokenKind;
use testbed::rig::{Rig, until};

use super::{ONE, REPO, fake};
use crate::tickets::{await_problem, heard, settle, start, start_ticket, status, tell};

/// The statuses of a poll's requests, once nothing has changed for two.
fn idle_poll(forge: &Forge) -> Vec<u16> {
    forge.await_poll();
    forge.await_poll();
    forge.await_poll().iter().map(|request| request.status).collect()
}

#[test]
fn five_hundred_tickets_cost_a_request_or_two_each_and_then_nothing() {
    let (rig, forge) = (Rig::default(), fake());
    {
        let mut site = forge.github().site();
        site.ahead = -86_400;
        (0..500).for_each(|_| _ = site.ticket("Mend it"));
        (0..10_000).for_each(|count| _ = site.comment(count % 500 + 1, "octocat", "history"));
        site.ahead = 0;
    }
    // Or 499 comments that say so would go on for minutes.
    start(&rig, &forge, "max_sessions = 1\nwrite_gap = '1h'\npoll = '300ms'");
    assert_eq!(status(&rig, &forge)["items"].as_array().unwrap().len(), 500);
    assert_eq!(idle_poll(&forge), [304; 4]);
    let spent = forge.github().site().spent;
    assert!(spent < 1_030, "{spent}");
    assert_eq!(heard(&rig.ticket_agent(ONE)), [""; 0]);
    assert!(status(&rig, &forge)["quota"]["remaining"].as_u64() < Some(4_500));
}

#[test]
fn an_open_pull_request_adds_only_conditional_requests() {
    let (rig, forge) = (Rig::default(), fake());
    let _agent = start_ticket(&rig, &forge, "");
    let branch = status(&rig, &forge)["items"][0]["branch"].as_str().unwrap().to_owned();
    let pull = forge.github().site().pull("operator", REPO, &branch);
    forge.await_post(1, "heard:");
    settle(&rig, &forge);
    assert_eq!(idle_poll(&forge), [304; 7]);
    forge.close(pull, "octocat", true);
    assert_eq!(idle_poll(&forge), [304; 4]);
}

#[test]
fn a_spent_quota_stops_all_requests_until_it_is_renewed() {
    let (rig, forge) = (Rig::default(), fake());
    let _agent = start_ticket(&rig, &forge, "post_answers = false");
    settle(&rig, &forge);
    forge.github().site().exhausted_for = Some(2);
    await_problem(&rig, &forge, "error", "rate limit");
    tell(&forge, 1, "after the limit");
    let log = forge.proxy.log();
    let at = log.iter().position(|request| request.status == 403).unwrap();
    assert!((log[at + 1].at - log[at].at).as_secs() >= 2);
}

#[test]
fn reactions_are_given_up_before_the_hour_s_writes_are_spent() {
    let (rig, forge) = (Rig::default(), fake());
    let _agent = start_ticket(&rig, &forge, "");
    forge.proxy.at_once(|| {
        forge.comment(1, "octocat", "/ackmux pause");
        (0..510).for_each(|_| _ = forge.comment(1, "octocat", "held"));
        forge.comment(1, "octocat", "/ackmux status");
    });
    forge.await_post(1, "Messages on their way: 510.");
    assert!(
        rig.await_event("ticket.post", "dropped").to_string().contains("a reaction is left out")
    );

    forge.proxy.at_once(|| (0..200).for_each(|_| _ = forge.comment(1, "octocat", "/ackmux pause")));
    await_problem(&rig, &forge, "post_error", "500 things an hour");
    forge.await_poll();
    assert_eq!(forge.github().site().writes.len(), 480);
    assert!(forge.proxy.log().iter().all(|request| request.status < 400));
}

#[test]
fn a_post_on_a_locked_issue_is_logged_once_and_given_up_after_a_week() {
    let (rig, forge) = (Rig::default(), fake());
    forge.github().site().token_kind = TokenKind::App;
    let _agent = start_ticket(&rig, &forge, "");
    settle(&rig, &forge);
    forge.github().site().issues.get_mut(&1).unwrap().locked = true;
    rig.json(3, &["reply", "--to", ONE, "--timeout", "0s", "anyone?"]);
    let tries = || forge.proxy.log().iter().filter(|request| request.status == 403).count();
    until("three tries", || tries() >= 3);
    rig.json(0, &["daemon", "stop"]);
    let store = rusqlite::Connection::open(rig.home.join("state/store.db")).unwrap();
    store.execute("UPDATE posts SET created_at = created_at - 8 * 86400000", []).unwrap();
    drop(store);
    assert!(rig.await_event("ticket.post", "dropped").to_string().contains("issue is locked"));
    assert_eq!(rig.outcomes("ticket.post"), ["failed", "dropped"]);
    assert_eq!(status(&rig, &forge)["unposted"], 0);
}
