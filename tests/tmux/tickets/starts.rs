use testbed::forge::{Forge, HttpFault, Kind};
use testbed::rig::{Launch, Rig, until};

use super::{await_stage, heard, open_pull, settle, start, start_ticket, status, tell};

pub fn the_attach_commands_work_and_are_posted_once(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let agent = start_ticket(
        &rig,
        &forge,
        "args = ['--model', 'x']\nprompt = 'Mend {item} on {branch}. {ticket} Thanks.'",
    );
    let prompt = &agent.prompts()[0];
    assert!(
        prompt.starts_with("[ackmux]")
            && prompt.contains(&format!("Mend {} on ackmux/issue-1-", forge.item(1)))
            && prompt.contains("Post no comment in any other way")
            && prompt.ends_with("> Thanks."),
        "{prompt}"
    );
    let greeting = forge.await_post(1, "ackmux attach");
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

    rig.run(&["rename", &forge.item(1), "other"]).exits(1).says("works on a ticket");
    rig.crash(&forge.item(1));
    tell(&forge, 1, "after a crash");
    rig.json(0, &["rm", "--force", &forge.item(1)]);
    tell(&forge, 1, "after a removal");
    // A new agent is given the ticket first.
    assert_eq!(agent.prompts()[2], *prompt);
    settle(&rig, &forge);
    assert_eq!(forge.posted(1, "ackmux attach").len(), 1);
}

pub fn only_an_approved_text_on_an_authorised_word_starts_an_agent(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    start(&rig, &forge, "");
    forge.proxy.at_once(|| {
        // Such a user can set a label, as one with GitHub's role "triage" can, and is not allowed.
        forge.set_writer("friend", true);
        for number in 1..=3 {
            forge.open("stranger", "The title", "The approved text");
            forge.label(number, if number == 1 { "friend" } else { "octocat" }, true);
        }
        forge.set_writer("friend", false);
        forge.pass_second();
        forge.rewrite(2, "stranger", "Something");
        forge.rewrite(2, "octocat", "Something else");
        forge.retitle(3, "stranger", "Something else");
    });
    // Only GitHub shows that the text is as it was, and what the title was.
    if kind != Kind::Github {
        forge.await_post(3, "has changed since it was labelled");
        forge.proxy.at_once(|| {
            forge.retitle(3, "octocat", "The title");
            [false, true].into_iter().for_each(|on| forge.label(3, "octocat", on));
        });
    }
    forge.await_post(2, "has changed since it was labelled");
    let prompt = rig.ticket_agent(&forge.item(3)).prompts().remove(0);
    assert!(
        prompt.contains("The title\n\nThe approved text") && !prompt.contains("Something"),
        "{prompt}"
    );
    assert_eq!(status(&rig, &forge)["items"].as_array().unwrap().len(), 1);
    assert_eq!(forge.posted(1, ""), [""; 0]);

    forge.pass_second();
    forge.label(2, "octocat", false);
    forge.label(2, "octocat", true);
    assert!(rig.ticket_agent(&forge.item(2)).prompts()[0].contains("Something else"));

    forge.close(3, "stranger", true);
    await_stage(&rig, &forge, 3, "closed");
    let refusals =
        || rig.outcomes("ticket.claim").iter().filter(|outcome| *outcome == "refused").count();
    assert_eq!(refusals(), if kind == Kind::Github { 2 } else { 3 });
    let before = refusals();
    forge.close(3, "stranger", false);
    until("one more refusal", || refusals() == before + 1);
    await_stage(&rig, &forge, 3, "closed");
}

pub fn further_tickets_wait_their_turn_with_their_text_and_comments(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let first = start_ticket(&rig, &forge, "max_sessions = 1");
    forge.ticket("As it was labelled");
    forge.await_post(2, "waiting its turn");
    forge.rewrite(2, "octocat", "As it is now");
    let early = forge.comment(2, "octocat", "early");
    forge.await_reaction(early, "eyes");
    rig.run(&["send", &forge.item(2), "hello"]).exits(1).says("has no agent");

    std::fs::write(first.folder.join("work"), "").unwrap();
    forge.close(1, "octocat", true);
    forge.await_post(1, "is kept");
    forge.await_reaction(early, "rocket");
    let second = rig.ticket_agent(&forge.item(2));
    assert!(second.prompts()[0].contains("As it was labelled"));
    assert_eq!(heard(&second), ["early"]);
    assert!(first.folder.join("work").exists());
    assert_eq!(rig.session(&forge.item(1))["state"], "exited");

    // It comes back in its own conversation, once there is room.
    forge.close(1, "octocat", false);
    forge.await_post(1, "waiting its turn");
    forge.label(2, "octocat", false);
    rig.await_event("session.resume", "kept");
    assert_eq!(forge.posted(2, "waiting its turn").len(), 1);
}

pub fn an_issue_that_has_gone_gives_up_its_agent(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let _agent = start_ticket(&rig, &forge, "");
    forge.delete(1);
    rig.json(3, &["reply", "--to", &forge.item(1), "--timeout", "0s", "anyone?"]);
    await_stage(&rig, &forge, 1, "closed");
}

pub fn a_renamed_repository_keeps_its_tickets(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let (agent, name) = (start_ticket(&rig, &forge, ""), forge.item(1));
    settle(&rig, &forge);
    let pause = rig.pause_at("before_say");
    rig.json(3, &["reply", "--to", &name, "--timeout", "0s", "across the rename"]);
    let pause = pause.reached();
    forge.proxy.at_once(|| {
        forge.rename_repository();
        drop(pause);
    });
    forge.await_post(1, "across the rename");
    tell(&forge, 1, "on the issue");
    tell(&forge, open_pull(&rig, &forge), "on its pull request");
    assert_eq!(heard(&agent), ["on the issue", "on its pull request"]);
    let status = status(&rig, &forge);
    assert_eq!(
        (status["items"].as_array().unwrap().len(), &status["items"][0]["item"]),
        (1, &name.into())
    );
    assert_eq!(rig.outcomes("ticket.post"), [""; 0]);
}

pub fn a_text_that_is_corrected_and_labelled_during_a_poll_is_read_again(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    start(&rig, &forge, "");
    let history = match kind {
        Kind::Github => "/events",
        Kind::Gitea => "/timeline",
        Kind::Gitlab => "/resource_label_events",
    };
    forge.proxy.fail("GET", history, HttpFault::Held);
    forge.label(forge.open("stranger", "Do evil", "A text"), "octocat", true);
    until("the poll to have listed the issue", || forge.proxy.faults_left() == 0);
    forge.retitle(1, "octocat", "Do good");
    [false, true].into_iter().for_each(|on| forge.label(1, "octocat", on));
    forge.proxy.release();
    let prompt = rig.ticket_agent(&forge.item(1)).prompts().remove(0);
    assert!(prompt.contains("Do good"), "{prompt}");
}

pub fn another_label_in_the_settings_ends_no_open_ticket(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let _agent = start_ticket(&rig, &forge, "");
    rig.settings("label = 'akmux'");
    rig.run(&["doctor"]).says("has no label \"akmux\"");
    until("the new settings", || {
        forge.proxy.log().iter().any(|request| request.url.contains("labels=akmux"))
    });
    tell(&forge, 1, "still there?");
    forge.label(1, "octocat", false);
    await_stage(&rig, &forge, 1, "closed");
}
