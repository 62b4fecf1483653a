use testbed::forge::{Forge, Kind};
use testbed::rig::Rig;

use super::{await_stage, heard, settle, start_ticket, status, tell};

pub fn pause_stop_and_resume_hold_and_release_comments(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "");
    let [before, _, held] = forge.proxy.at_once(|| {
        ["before", "/ackmux pause", "during the pause"]
            .map(|body| forge.comment(1, "octocat", body))
    });
    forge.await_reaction(before, "rocket");
    forge.comment(1, "octocat", "/AckMux STATUS\r\n");
    forge.await_post(1, "comments are paused. Messages on their way: 1.");
    assert_eq!(forge.reactions(held), ["eyes"]);
    tell(&forge, 1, "/ackmux resume\n\nand this too");

    forge.comment(1, "octocat", "/ackmux stop");
    await_stage(&rig, &forge, 1, "stopped");
    let held = forge.comment(1, "octocat", "while stopped");
    forge.await_reaction(held, "eyes");
    assert_eq!(rig.session(&forge.item(1))["course"], "stopped");
    forge.comment(1, "octocat", "/ackmux resume");
    forge.await_reaction(held, "rocket");
    assert_eq!(heard(&agent), ["before", "during the pause", "and this too", "while stopped"]);
    assert_eq!(rig.outcomes("session.resume"), ["kept"]);
}

pub fn one_that_is_quoted_edited_deleted_or_unknown_is_not_run(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "");
    let seen = tell(&forge, 1, "harmless");
    forge.proxy.at_once(|| {
        forge.edit(seen, "octocat", "/ackmux stop");
        let [unseen, deleted] =
            ["harmless", "/ackmux stop"].map(|body| forge.comment(1, "octocat", body));
        forge.edit(unseen, "octocat", "/ackmux stop");
        forge.delete_comment(deleted);
        for body in ["> /ackmux stop", "```\n/ackmux stop\n```", "/ackmux stop that"] {
            forge.comment(1, "octocat", body);
        }
    });
    settle(&rig, &forge);
    assert_eq!(heard(&agent), ["harmless", "> /ackmux stop", "```"]);
    assert_eq!(
        (forge.posted(1, "has been edited").len(), forge.posted(1, "Nothing was run").len()),
        (1, 1)
    );
    assert_eq!(status(&rig, &forge)["items"][0]["stage"], "active");
}

pub fn a_name_that_reads_as_a_ticket_s_url_is_an_error(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let _agent = start_ticket(&rig, &forge, "");
    let (other, url) = (rig.stand_in("other"), forge.page_of(1.into()));
    rig.json(0, &["adopt", "other", "--name", &url]);
    rig.run(&["send", &url, "whom"]).exits(1).says(&other.id).says(&forge.item(1));
    assert_eq!(other.truth(), []);
}
