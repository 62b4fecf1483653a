use testbed::github::{Github, Mishap};
use testbed::rig::{Rig, until};

use super::{ONE, REPO, fake, heard, settle, start, start_ticket, status, tell};

/// The statuses of a poll's requests, once nothing has changed for two.
fn idle_poll(github: &Github) -> Vec<u16> {
    github.await_poll();
    github.await_poll();
    github.await_poll().iter().map(|request| request.status).collect()
}

#[test]
fn five_hundred_tickets_cost_a_request_or_two_each_and_then_nothing() {
    let (rig, github) = (Rig::default(), fake());
    {
        let mut site = github.site();
        site.ahead = -86_400;
        (0..500).for_each(|_| _ = site.ticket("Mend it"));
        (0..10_000).for_each(|count| _ = site.comment(count % 500 + 1, "octocat", "history"));
        site.ahead = 0;
    }
    // Or 499 comments that say so would go on for minutes.
    start(&rig, &github, "max_sessions = 1\nwrite_gap = '1h'\npoll = '300ms'");
    assert_eq!(status(&rig)["items"].as_array().unwrap().len(), 500);
    assert_eq!(idle_poll(&github), [304; 4]);
    let spent = github.site().spent;
    assert!(spent < 1_030, "{spent}");
    assert_eq!(heard(&rig.ticket_agent(ONE)), [""; 0]);
    assert!(status(&rig)["quota"]["remaining"].as_u64() < Some(4_500));
}

#[test]
fn an_open_pull_request_adds_only_conditional_requests() {
    let (rig, github) = (Rig::default(), fake());
    let _agent = start_ticket(&rig, &github, "");
    let branch = status(&rig)["items"][0]["branch"].as_str().unwrap().to_owned();
    let pull = github.site().pull("operator", REPO, &branch);
    github.await_post(1, "heard:");
    settle(&rig, &github);
    assert_eq!(idle_poll(&github), [304; 7]);
    github.site().close(pull, "octocat", true);
    assert_eq!(idle_poll(&github), [304; 4]);
}

#[test]
fn comments_made_while_no_daemon_ran_arrive_whatever_the_clocks_say() {
    let (rig, github) = (Rig::default(), fake());
    github.site().ahead = -7_200;
    let agent = start_ticket(&rig, &github, "");
    rig.json(0, &["daemon", "stop"]);
    {
        let mut site = github.site();
        let other = site.open("stranger", "Not ours", "");
        site.comment(1, "octocat", "first");
        (0..250).for_each(|_| _ = site.comment(other, "octocat", "noise"));
        site.ahead += 600;
        site.comment(1, "octocat", "second");
    }
    rig.json(0, &["daemon", "start"]);
    settle(&rig, &github);
    tell(&github, 1, "third");
    assert_eq!(heard(&agent), ["first", "second", "third"]);
}

#[test]
fn a_rate_limit_is_obeyed_and_local_work_goes_on() {
    let (rig, github) = (Rig::default(), fake());
    let _agent = start_ticket(&rig, &github, "post_answers = false");
    for mishap in [Mishap::SlowDown(403, 2), Mishap::SlowDown(429, 2), Mishap::Exhausted(2)] {
        settle(&rig, &github);
        let from = github.site().log.len();
        github.site().mishaps.push(("GET", "/issues/comments", mishap));
        until("the limit", || {
            status(&rig)["error"]["message"]
                .as_str()
                .is_some_and(|text| text.contains("rate limit"))
        });
        rig.json(0, &["send", ONE, "local"]);
        tell(&github, 1, "after the limit");
        let log = &github.site().log[from..];
        let at = log.iter().position(|request| request.status >= 400).unwrap();
        assert!((log[at + 1].at - log[at].at).as_secs() >= 2);
    }
    assert_eq!(rig.outcomes("ticket.poll"), ["failed", "recovered"].repeat(3));
}
