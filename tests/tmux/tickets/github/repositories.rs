use serde_json::json;
use testbed::forge::Forge;
use testbed::github::Github;
use testbed::rig::Rig;

use super::{ONE, fake};
use crate::sessions::git;
use crate::tickets::{await_stage, heard, start_ticket, tell};

#[test]
fn hosts_work_side_by_side_and_a_ticket_has_many_spellings() {
    let (rig, public, private) =
        (Rig::default(), fake(), Forge::from(Github::start("ghe.corp.example", "octo/foo.js")));
    private.open("stranger", "Private", "");
    private.label(1, "octocat", true);
    rig.track(&private, "");
    let agent = start_ticket(&rig, &public, "");
    let other = rig.ticket_agent("github:ghe.corp.example/octo/foo.js#1");
    assert_ne!(agent.folder, other.folder);
    tell(&private, 1, "private words");
    assert_eq!((heard(&agent).len(), heard(&other)), (0, vec!["private words".to_owned()]));
    for spelling in [
        "GitHub:Octo/FOO.js#1",
        "github:github.com/octo/foo.js#1",
        "https://github.com/octo/foo.js/issues/1/?x=1",
    ] {
        assert_eq!(rig.json(0, &["send", spelling, "hello"])["session"], json!(ONE));
    }
    rig.json(1, &["send", "github:octo/fooXjs#1", "hello"]);
    rig.json(1, &["send", "https://github.com/octo/foo.js/issues/10", "hello"]);
    rig.json(0, &["stop", "https://ghe.corp.example/octo/foo.js/issues/1"]);
    assert_eq!(rig.session(ONE)["state"], "idle");
}

#[test]
fn its_branch_starts_at_the_remote_s_tip_and_not_at_private_work() {
    let (rig, forge) = (Rig::default(), fake());
    let clone = rig.clone_of(&forge);
    git(&rig, &rig.path(""), "clone -q clone remote");
    for line in [
        "remote set-url origin ../remote",
        "fetch -q",
        "remote set-head origin -a",
        "commit -q --allow-empty -m private",
    ] {
        git(&rig, &clone, line);
    }
    git(&rig, &rig.path("remote"), "commit -q --allow-empty -m merged");
    let agent = start_ticket(&rig, &forge, "");
    assert_eq!(git(&rig, &agent.folder, "log --format=%s"), "merged\nfirst");
}

#[test]
fn an_issue_that_is_transferred_gives_up_its_agent_and_is_not_followed() {
    let (rig, forge) = (Rig::default(), fake());
    let _agent = start_ticket(&rig, &forge, "");
    forge.proxy.at_once(|| {
        forge.delete(1);
        forge.github().site().transferred.push(1);
    });
    rig.json(3, &["reply", "--to", ONE, "--timeout", "0s", "anyone?"]);
    await_stage(&rig, &forge, 1, "closed");
    assert!(!forge.proxy.log().iter().any(|request| request.url.contains("/repositories/")));
}
