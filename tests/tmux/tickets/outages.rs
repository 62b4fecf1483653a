use testbed::forge::{Forge, HttpFault, Kind, Tracked};
use testbed::rig::{Rig, until};

use super::{await_problem, heard, open_pull, settle, start_ticket, tell};

pub fn a_web_page_a_revoked_token_and_unknown_fields_lose_nothing(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    forge.proxy.add_unknown_fields();
    let agent = start_ticket(&rig, &forge, "");
    let pull = open_pull(&rig, &forge);
    // A proxy's 404 is not the tracker's word that a user has no permission.
    let permission = if kind == Kind::Gitlab { "/members/" } else { "/permission" };
    for status in [200, 403, 404, 502] {
        forge.proxy.fail("GET", permission, HttpFault::Html(status));
        forge
            .await_reaction(forge.inline(pull, "octocat", 1, &format!("after {status}")), "rocket");
    }
    let failures = rig.run(&["events", "--kind", "ticket.poll"]).stdout;
    assert_eq!(failures.matches("and not with JSON").count(), 4, "{failures}");

    let old_token = forge.token();
    forge.replace_token();
    await_problem(&rig, &forge, "error", "has been revoked");
    let waiting = forge.comment(1, "octocat", "with no token");
    rig.json(3, &["reply", "--to", &forge.item(1), "--timeout", "0s", "owed"]);
    await_problem(&rig, &forge, "post_error", "401");
    assert!(!rig.run(&["doctor"]).exits(1).says("401").stdout.contains(&old_token));
    std::fs::write(rig.path("token"), forge.token()).unwrap();
    forge.await_reaction(waiting, "rocket");
    forge.end_check(pull, "tests", false, "It is red");
    until("the failed check", || heard(&agent).len() == 6);
    settle(&rig, &forge);
    assert_eq!(
        heard(&agent)[..5],
        ["after 200", "after 403", "after 404", "after 502", "with no token"]
    );
    assert_eq!(forge.posted(pull, "owed").len(), 1);
}

pub fn comments_made_while_no_daemon_ran_arrive(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    // This machine's clock must not matter. Gitea's cannot be set apart from it.
    match kind {
        Kind::Github => forge.github().site().ahead = -7_200,
        Kind::Gitlab => forge.gitlab().site().ahead = -7_200_000,
        Kind::Gitea => {}
    }
    let agent = start_ticket(&rig, &forge, "");
    rig.json(0, &["daemon", "stop"]);
    let first = forge.comment(1, "octocat", "first");
    // These fill more than a page of each list of changes.
    for _ in 0..110 {
        forge.comment(forge.open("stranger", "Not ours", ""), "octocat", "noise");
    }
    if kind != Kind::Gitea {
        forge.pass_hour();
    }
    rig.json(0, &["daemon", "start"]);
    // A post that is still owed may move the ticket to the first page while the second is read. Only the
    // next poll then sees the ticket.
    forge.await_reaction(first, "rocket");
    tell(&forge, 1, "second");
    settle(&rig, &forge);
    assert_eq!(heard(&agent), ["first", "second"]);
}

pub fn a_rate_limit_is_obeyed_and_local_work_goes_on(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "post_answers = false");
    for fault in [HttpFault::SlowDown(403, 2), HttpFault::SlowDown(429, 2)] {
        settle(&rig, &forge);
        let from = forge.proxy.log().len();
        forge.proxy.fail("GET", "/issues", fault);
        await_problem(&rig, &forge, "error", "rate limit");
        rig.json(0, &["send", &forge.item(1), "local"]);
        tell(&forge, 1, "after the limit");
        let log = &forge.proxy.log()[from..];
        let at = log.iter().position(|request| request.status >= 400).unwrap();
        assert!((log[at + 1].at - log[at].at).as_secs() >= 2);
    }
    assert_eq!(rig.outcomes("ticket.poll"), ["failed", "recovered"].repeat(2));

    // A limit on writes stops no poll.
    settle(&rig, &forge);
    forge.proxy.fail("POST", "", HttpFault::SlowDown(429, 3_000));
    rig.json(3, &["reply", "--to", &forge.item(1), "--timeout", "0s", "too much"]);
    await_problem(&rig, &forge, "post_error", "nothing is posted for 3000s");
    forge.comment(1, "octocat", "still heard");
    until("the comment", || heard(&agent).last().is_some_and(|last| last == "still heard"));
}
