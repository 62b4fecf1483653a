use serde_json::json;
use testbed::github::Github;
use testbed::rig::{Launch, Rig, until};

use crate::sessions::git;

use super::{ONE, await_stage, fake, heard, item, settle, start, start_ticket, status, tell};

#[test]
fn the_attach_commands_work_and_are_posted_once() {
    let (rig, github) = (Rig::default(), fake());
    let agent = start_ticket(
        &rig,
        &github,
        "args = ['--model', 'x']\nprompt = 'Mend {item} on {branch}. {ticket} Thanks.'",
    );
    let prompt = &agent.prompts()[0];
    assert!(
        prompt.starts_with("[ackmux]")
            && prompt.contains("Mend github:octo/foo.js#1 on ackmux/issue-1-")
            && prompt.ends_with("> Thanks."),
        "{prompt}"
    );
    let greeting = github.await_post(1, "ackmux attach");
    let commands: Vec<_> = greeting.lines().filter(|line| line.contains(" attach ")).collect();
    assert_eq!(commands.len(), 4, "{greeting}");
    let clients = || rig.tmux(&["list-clients", "-F", "#{client_readonly} #{pane_id}"]);
    for (at, command) in commands.iter().enumerate() {
        let viewer = rig.pane(
            Launch::from(&*format!("viewer-{at}")),
            &["sh", "-c", &format!("unset TMUX TMUX_PANE; exec {command}")],
        );
        until(command, || {
            clients() == format!("{} {}", u8::from(command.ends_with("-r")), agent.id)
        });
        rig.tmux(&["kill-pane", "-t", &viewer.id]);
        until("the client to go", || clients().is_empty());
    }

    rig.run(&["rename", ONE, "other"]).exits(1).says("works on a ticket");
    rig.crash(ONE);
    tell(&github, 1, "after a crash");
    rig.json(0, &["rm", "--force", ONE]);
    tell(&github, 1, "after a removal");
    // A new agent is given the ticket first.
    assert_eq!(agent.prompts()[2], *prompt);
    settle(&rig, &github);
    assert_eq!(github.posted(1, "ackmux attach").len(), 1);
}

#[test]
fn only_an_approved_text_on_an_authorised_word_starts_an_agent() {
    let (rig, github) = (Rig::default(), fake());
    start(&rig, &github, "");
    {
        let mut site = github.site();
        for number in 1..=3 {
            site.open("stranger", "The title", "The approved text");
            site.label(number, if number == 1 { "stranger" } else { "octocat" }, true);
        }
        site.rewrite(2, "stranger", "Something");
        site.rewrite(2, "octocat", "Something else");
        site.rename(3, "stranger", "Something else");
    }
    github.await_post(2, "may have been changed since it was labelled");
    let prompt = rig.ticket_agent(&item(3)).prompts().remove(0);
    assert!(
        prompt.contains("The title\n\nThe approved text") && !prompt.contains("Something"),
        "{prompt}"
    );
    assert_eq!(status(&rig)["items"].as_array().unwrap().len(), 1);
    assert_eq!(github.posted(1, ""), [""; 0]);

    github.site().ahead += 1;
    github.site().label(2, "octocat", false);
    github.site().label(2, "octocat", true);
    assert!(rig.ticket_agent(&item(2)).prompts()[0].contains("Something else"));

    github.site().close(3, "stranger", true);
    await_stage(&rig, 3, "closed");
    github.site().close(3, "stranger", false);
    until("a third refusal", || {
        rig.outcomes("ticket.claim").iter().filter(|outcome| *outcome == "refused").count() == 3
    });
    await_stage(&rig, 3, "closed");
}

#[test]
fn further_tickets_wait_their_turn_with_their_text_and_comments() {
    let (rig, github) = (Rig::default(), fake());
    let first = start_ticket(&rig, &github, "max_sessions = 1");
    github.site().ticket("As it was labelled");
    github.await_post(2, "waiting its turn");
    github.site().rewrite(2, "octocat", "As it is now");
    let early = github.site().comment(2, "octocat", "early");
    github.await_reaction(early, "eyes");
    rig.run(&["send", &item(2), "hello"]).exits(1).says("has no agent");

    std::fs::write(first.folder.join("work"), "").unwrap();
    github.site().close(1, "octocat", true);
    github.await_post(1, "is kept");
    github.await_reaction(early, "rocket");
    let second = rig.ticket_agent(&item(2));
    assert!(second.prompts()[0].contains("As it was labelled"));
    assert_eq!(heard(&second), ["early"]);
    assert!(first.folder.join("work").exists());
    assert_eq!(rig.session(ONE)["state"], "exited");

    // It comes back in its own conversation, once there is room.
    github.site().close(1, "octocat", false);
    github.await_post(1, "waiting its turn");
    github.site().label(2, "octocat", false);
    rig.await_event("session.resume", "kept");
    assert_eq!(github.posted(2, "waiting its turn").len(), 1);
}

#[test]
fn hosts_work_side_by_side_and_a_ticket_has_many_spellings() {
    let (rig, public, private) =
        (Rig::default(), fake(), Github::start("ghe.corp.example", "octo/foo.js"));
    private.site().open("stranger", "Private", "");
    private.site().label(1, "octocat", true);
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
    let (rig, github) = (Rig::default(), fake());
    let clone = rig.clone_of(&github);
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
    let agent = start_ticket(&rig, &github, "");
    assert_eq!(git(&rig, &agent.folder, "log --format=%s"), "merged\nfirst");
}

#[test]
fn an_issue_that_has_gone_gives_up_its_agent() {
    let (rig, github) = (Rig::default(), fake());
    let _agent = start_ticket(&rig, &github, "");
    github.site().delete(1);
    rig.json(3, &["reply", "--to", ONE, "--timeout", "0s", "anyone?"]);
    await_stage(&rig, 1, "closed");
}
