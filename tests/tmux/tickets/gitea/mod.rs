//! What is particular to Gitea, against a real server.

mod whole;

use serde_json::json;
use testbed::forge::{Forge, Kind, Thread, Tracked};
use testbed::rig::{Rig, until};

use super::{
    SECRET, await_problem, heard, listen, open_pull, post_webhook, settle, start, start_ticket,
    tell, webhook_address,
};

#[test]
fn a_bot_with_only_write_access_needs_users_and_loses_nothing_without() {
    let (rig, forge) = (Rig::default(), Forge::start(Kind::Gitea));
    forge.set_writer("operator", true);
    let (clone, page) =
        (rig.clone_of(&forge), format!("http://{}/{}", forge.proxy.address, forge.path()));
    rig.run(&["gitea", "add", &page, "--dir", clone.to_str().unwrap(), "--token-file=token"])
        .exits(1)
        .says("with --user, or use the token of an admin");
    start(&rig, &forge, "");
    forge.ticket("Mend it");
    await_problem(&rig, &forge, "error", "list the allowed people in `users`");
    rig.settings("users = ['octocat']");
    rig.ticket_agent(&forge.item(1));
}

#[test]
fn a_review_reaches_the_agent_when_it_is_submitted_with_each_side_named() {
    let (rig, forge) = (Rig::default(), Forge::start(Kind::Gitea));
    let agent = start_ticket(&rig, &forge, "users = ['octocat', 'operator']");
    let (gitea, pull) = (
        forge.gitea(),
        forge.pull("octocat", rig.session(&forge.item(1))["branch"].as_str().unwrap(), false),
    );
    // Gitea shows ackmux the draft of the token's own account.
    let comments = json!([
        {"path": "a.rs", "new_position": 2, "body": "on the new side"},
        {"path": "README.md", "old_position": 1, "body": "on the old side"},
    ]);
    let draft = gitea.on_repo(
        "operator",
        "POST",
        "pulls/2/reviews",
        &json!({"body": "a draft", "comments": comments}),
    );
    let review = format!("pulls/2/reviews/{}", draft["id"]);
    let first = gitea
        .get(&format!("{review}/comments"))
        .as_array()
        .unwrap()
        .iter()
        .map(|comment| comment["id"].as_u64().unwrap())
        .min();
    forge.edit(first.unwrap(), "operator", "reworded in the draft");
    tell(&forge, pull, "before the review");
    assert_eq!(heard(&agent), ["before the review"]);

    gitea.on_repo("operator", "POST", &review, &json!({"event": "APPROVED", "body": "Good"}));
    settle(&rig, &forge);
    let mut prompts = agent.prompts().split_off(2);
    prompts.sort();
    let expected =
        [r#""README.md", line 1 of the old text"#, "reworded in the draft", ": approved"];
    assert_eq!(prompts.len(), 3, "{prompts:#?}");
    assert!(
        prompts.iter().zip(expected).all(|(prompt, words)| prompt.contains(words)),
        "{prompts:#?}"
    );
}

#[test]
fn a_token_that_only_reads_is_named_and_can_be_replaced_and_an_attached_file_is_linked() {
    let (rig, forge) = (Rig::default(), Forge::start(Kind::Gitea));
    let good_token = forge.token();
    forge.gitea().create_token_with("reader", &["read:issue", "read:repository"]);
    let agent = start_ticket(&rig, &forge, "");
    await_problem(&rig, &forge, "post_error", "write:issue");
    rig.run(&["doctor"]).says("the token may not post");
    std::fs::write(rig.path("token"), good_token).unwrap();
    forge.await_post(1, "has started");

    forge.proxy.at_once(|| {
        forge.gitea().attach(forge.comment(1, "octocat", "see this"), "octocat", "note.txt")
    });
    until("the comment", || heard(&agent).len() == 1);
    assert!(agent.prompts()[1].contains("see this\n\n[attached file \"note.txt\": http"));
}

#[test]
fn its_own_webhooks_start_a_poll() {
    let (rig, forge) = (Rig::default(), Forge::start(Kind::Gitea));
    listen(&rig, "gitea");
    start(&rig, &forge, "poll = '1h'");
    let address = webhook_address(&rig, "gitea");
    let forged = json!({"repository": {"full_name": forge.path()}}).to_string();
    assert_eq!(
        post_webhook(&address, "x-gitea-event: issues\r\nx-hub-signature-256: sha256=00", &forged),
        Some(401)
    );
    forge.gitea().add_webhook(&format!("http://{address}"), SECRET);
    let agent = rig.ticket_agent(&forge.item(forge.ticket("Mend it")));
    tell(&forge, 1, "by webhook");
    let pull = open_pull(&rig, &forge);
    forge.request_changes(pull, "octocat", "a review");
    until("the review", || heard(&agent).len() == 2);
    forge.end_check(pull, "tests", false, "It is red");
    until("the failed status", || heard(&agent).len() == 3);
}

#[test]
fn a_pull_request_from_a_fork_is_opened_once_and_as_a_draft() {
    let (rig, forge) = (Rig::default(), Forge::start(Kind::Gitea));
    let gitea = forge.gitea();
    gitea.on_repo("operator", "POST", "forks", &json!({}));
    let repo = rig.repository("clone");
    let fork = gitea.remote("operator").replace("/Octo/", "/operator/");
    // Both addresses name the host of the proxy, as they would name one server.
    let fork = fork.replace(gitea.url().trim_start_matches("http://"), &forge.proxy.address);
    repo.sh(&format!(
        "git remote add origin {fork}; git fetch -q; git reset -q --hard origin/main"
    ));
    rig.use_stand_ins_by_name();
    rig.track(&forge, "");
    let agent = repo.spawn_with_work("api", "touch work");
    assert_eq!(repo.json(0, &["pr", "api", "--draft"])["ticket"], forge.item(Thread::Pull(1)));
    assert_eq!(repo.json(0, &["pr", "api"])["created"], false);
    let pull = gitea.get("pulls/1");
    assert_eq!(
        (&pull["draft"], &pull["head"]["repo"]["full_name"]),
        (&json!(true), &json!("operator/Foo.js"))
    );
    tell(&forge, Thread::Pull(1), "Rename this");
    assert!(agent.prompts()[0].contains("pull request #1"));
}
