use testbed::fault::Fault;
use testbed::forge::{Forge, Kind};
use testbed::rig::{Rig, until};

use super::{heard, settle, start, start_ticket, tell};

pub fn each_is_delivered_once_and_none_that_is_old_ours_or_a_stranger_s(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    forge.ticket("Mend it");
    let old = forge.comment(1, "octocat", "history");
    // GitLab cannot list a project's comments, so there the first poll knows an old one only by its time.
    if kind == Kind::Gitlab {
        forge.pass_second();
    }
    start(&rig, &forge, "");
    let agent = rig.ticket_agent(&forge.item(1));
    let bot = match kind {
        Kind::Github => "dependabot[bot]",
        Kind::Gitlab => "project_42_bot_0a1b",
        Kind::Gitea => "friend",
    };
    let strangers = ["stranger", bot].map(|who| forge.comment(1, who, "/ackmux stop"));
    let first = tell(&forge, 1, "one\r\n");
    forge.await_post(1, &format!("answer to {}", forge.link(first)));
    forge.edit(first, "octocat", "one, edited");
    forge.edit(old, "octocat", "history, edited");
    let own = forge.comment(1, "OPERATOR", "the operator's own words");
    forge.await_reaction(own, "rocket");
    forge.set_writer("octocat", false);
    forge.comment(1, "octocat", "no longer allowed");
    settle(&rig, &forge);
    assert_eq!(heard(&agent), ["one", "the operator's own words"]);
    assert_eq!(forge.reactions(first), ["eyes", "rocket"]);
    assert!(strangers.iter().all(|id| forge.reactions(*id).is_empty()));
    assert!(forge.posted(1, "").iter().all(|body| body.starts_with("<!-- ackmux:")));
}

pub fn a_list_of_users_outranks_write_permission_and_answers_can_stay_here(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "users = ['OctoCat', 'friend']\npost_answers = false");
    forge.comment(1, "operator", "a writer");
    forge.comment(1, "friend", "a friend");
    settle(&rig, &forge);
    assert_eq!(heard(&agent), ["a friend"]);
    rig.run(&["reply", "where to?"]).exits(1).says("--to");
    assert_eq!(rig.json(0, &["reply", "--to", &forge.item(1), "from outside"])["posted"], true);
    assert_eq!((forge.posted(1, "from outside").len(), forge.posted(1, "heard:").len()), (1, 0));
}

pub fn a_hundred_and_one_at_once_keep_their_order(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "post_answers = false");
    agent.fault(Fault::Work(true));
    let bodies: Vec<_> = (0..101).map(|number| format!("number {number}")).collect();
    forge.proxy.at_once(|| bodies.iter().for_each(|body| _ = forge.comment(1, "octocat", body)));
    rig.await_event("message.accepted", "accepted");
    agent.fault(Fault::Work(false));
    until("half of them", || heard(&agent).len() > 50);
    settle(&rig, &forge);
    assert_eq!(heard(&agent), bodies);
}

pub fn two_programs_that_thank_each_other_are_paused(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "max_rounds = 3");
    for round in 1..=4 {
        until("the answer", || forge.posted(1, "heard:").len() == round);
        forge.comment(1, "operator", "thanks");
    }
    forge.await_post(1, "Paused after more than 3 rounds");
    assert_eq!(heard(&agent).len(), 3);
    forge.comment(1, "octocat", "/ackmux resume");
    until("the held one", || heard(&agent).len() == 4);
}

pub fn words_that_an_unlisted_writer_has_edited_are_not_passed_on(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(&rig, &forge, "users = ['octocat']");
    let comment = forge.proxy.at_once(|| {
        let comment = forge.comment(1, "octocat", "harmless");
        forge.edit(comment, "operator", "evil");
        comment
    });
    assert!(forge.await_post(1, "was not passed on").contains(&forge.link(comment)));
    tell(&forge, 1, "again");
    assert_eq!(heard(&agent), ["again"]);
}
