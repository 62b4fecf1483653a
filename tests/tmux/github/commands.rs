use testbed::rig::Rig;

use super::{ONE, await_stage, fake, heard, settle, start_ticket, status, tell};

#[test]
fn pause_stop_and_resume_hold_and_release_comments() {
    let (rig, github) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &github, "");
    let [before, _, held] = {
        let mut site = github.site();
        ["before", "/ackmux pause", "during the pause"].map(|body| site.comment(1, "octocat", body))
    };
    github.await_reaction(before, "rocket");
    github.site().comment(1, "octocat", "/AckMux STATUS\r\n");
    github.await_post(1, "comments are paused. Messages on their way: 1.");
    assert_eq!(github.reactions(held), ["eyes"]);
    tell(&github, 1, "/ackmux resume\n\nand this too");

    github.site().comment(1, "octocat", "/ackmux stop");
    await_stage(&rig, 1, "stopped");
    let held = github.site().comment(1, "octocat", "while stopped");
    github.await_reaction(held, "eyes");
    assert_eq!(rig.session(ONE)["course"], "stopped");
    github.site().comment(1, "octocat", "/ackmux resume");
    github.await_reaction(held, "rocket");
    assert_eq!(heard(&agent), ["before", "during the pause", "and this too", "while stopped"]);
    assert_eq!(rig.outcomes("session.resume"), ["kept"]);
}

#[test]
fn one_that_is_quoted_edited_deleted_or_unknown_is_not_run() {
    let (rig, github) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &github, "");
    let seen = tell(&github, 1, "harmless");
    {
        let mut site = github.site();
        site.edit(seen, "/ackmux stop");
        let [unseen, deleted] =
            ["harmless", "/ackmux stop"].map(|body| site.comment(1, "octocat", body));
        site.edit(unseen, "/ackmux stop");
        site.comments.remove(&deleted);
        for body in ["> /ackmux stop", "```\n/ackmux stop\n```", "/ackmux stop that"] {
            site.comment(1, "octocat", body);
        }
    }
    settle(&rig, &github);
    assert_eq!(heard(&agent), ["harmless", "> /ackmux stop", "```"]);
    assert_eq!(
        (github.posted(1, "has been edited").len(), github.posted(1, "Nothing was run").len()),
        (1, 1)
    );
    assert_eq!(status(&rig)["items"][0]["stage"], "active");
}

#[test]
fn a_name_that_reads_as_a_ticket_s_url_is_an_error() {
    let (rig, github) = (Rig::default(), fake());
    let _agent = start_ticket(&rig, &github, "");
    let (other, url) = (rig.stand_in("other"), github.site().page_of(1));
    rig.json(0, &["adopt", "other", "--name", &url]);
    rig.run(&["send", &url, "whom"]).exits(1).says(&other.id).says(super::ONE);
    assert_eq!(other.truth(), []);
}
