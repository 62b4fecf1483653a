use testbed::rig::{Rig, until};

use super::{REPO, fake};
use crate::tickets::{heard, settle, start, start_ticket, status};

#[test]
fn words_that_are_first_seen_edited_need_an_allowed_editor() {
    let (rig, forge) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &forge, "users = ['octocat', 'friend']\npost_answers = false");
    let branch = status(&rig, &forge)["items"][0]["branch"].as_str().unwrap().to_owned();
    let pull = forge.github().site().pull("operator", REPO, &branch);
    {
        let mut site = forge.github().site();
        // The first question fails, and must be asked again.
        site.graphql_errors.push("RATE_LIMITED");
        // An app may have the name of a user.
        for editor in ["stranger", "friend[bot]", "friend"] {
            let comment = site.comment(1, "octocat", "harmless");
            site.edit_as(comment, editor, &format!("comment by {editor}"));
            let inline = site.inline(pull, "octocat", "a.rs", 1, "harmless");
            site.edit_as(inline, editor, &format!("inline by {editor}"));
            site.review(pull, "octocat", "COMMENTED", "harmless");
            site.edit_review(pull, editor, &format!("review by {editor}"));
        }
    }
    until("the friend's words", || heard(&agent).len() >= 3);
    settle(&rig, &forge);
    assert_eq!(heard(&agent), ["comment by friend", "inline by friend", "review by friend"]);
    let told = |thread| forge.posted(thread, "who is not an allowed user").len();
    assert_eq!((told(1), told(pull)), (2, 4));

    {
        let mut site = forge.github().site();
        site.graphql_errors.push("FORBIDDEN");
        let comment = site.comment(1, "octocat", "harmless");
        site.edit(comment, "by whom?");
    }
    forge.await_post(1, "the editor is not known");

    // GitHub may give a comment that nobody has edited a later `updated_at`.
    {
        let mut site = forge.github().site();
        let command = site.comment(1, "octocat", "/ackmux pause");
        site.comments.get_mut(&command).unwrap().updated += 1;
    }
    forge.await_post(1, "Paused.");
    assert_eq!(heard(&agent).len(), 3);
}

#[test]
fn a_graphql_failure_with_status_200_delays_a_claim_and_does_not_refuse_it() {
    let (rig, forge) = (Rig::default(), fake());
    start(&rig, &forge, "");
    {
        let mut site = forge.github().site();
        site.graphql_errors.push("RATE_LIMITED");
        site.open("stranger", "The title", "The approved text");
        site.label(1, "octocat", true);
        site.ahead += 1;
        site.comment(1, "stranger", "Thanks");
    }
    assert!(rig.ticket_agent(&forge.item(1)).prompts()[0].contains("The approved text"));
    assert_eq!(rig.outcomes("ticket.poll"), ["failed", "recovered"]);
}
