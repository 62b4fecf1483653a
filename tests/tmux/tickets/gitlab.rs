//! What is particular to GitLab, against its fake.

use serde_json::{Value, json};
use testbed::forge::{Forge, HttpFault, Kind, Repository, Thread, Tracked};
use testbed::gitlab::{Gitlab, Job, ROUTES};
use testbed::rig::{Rig, Running, tool, until};

use super::{
    SECRET, heard, listen, open_pull, post_webhook, settle, start_ticket, status, tell,
    webhook_address,
};

fn fake() -> Forge {
    Forge::start(Kind::Gitlab)
}

#[test]
fn python_gitlab_understands_every_route_of_the_fake() {
    let (rig, gitlab) = (Rig::default(), Gitlab::start(None));
    (0..25).for_each(|_| _ = gitlab.open("octocat", "A title", "A text"));
    gitlab.label(1, "octocat", true);
    gitlab.set_closed(1.into(), "octocat", true);
    let pull = gitlab.pull("octocat", "work", false);
    let (commit, note) = (gitlab.push(pull), gitlab.inline(pull, "octocat", 7, "this"));
    gitlab.end_check(pull, "tests", false, "It is red");
    let program = tool("checkers").join("bin/gitlab");
    let start = |line: &str| {
        let mut command = rig.program(program.to_str().unwrap());
        command.args([
            "--server-url",
            &gitlab.url(),
            "--private-token",
            &gitlab.token(),
            "-o",
            "json",
        ]);
        Running(
            command
                .args(line.replace("PROJECT", "--project-id=Octo/Tools/Foo.js").split(' '))
                .spawn()
                .unwrap(),
        )
    };
    let request = start("project-merge-request get PROJECT --iid=1").finish().exits(0).json();
    let pipeline = &request["head_pipeline"]["id"];
    let jobs = start(&format!(
        "project-pipeline-job list PROJECT --pipeline-id={pipeline} --scope=failed"
    ));
    let job = jobs.finish().exits(0).json()[0]["id"].take();
    start(&format!("project-job trace PROJECT --id={job}")).finish().exits(0).says("It is red");
    let award = format!(
        "project-merge-request-note-award-emoji create PROJECT --mr-iid=1 --note-id={note} --name=eyes"
    );
    let cases: [(&str, &str, Value); 14] = [
        ("project get --id=Octo/Tools/Foo.js", "/id", json!(42)),
        ("user list --username=OctoCat", "/0/id", json!(2)),
        ("project-member-all get PROJECT --id=2", "/access_level", json!(30)),
        ("project-label get PROJECT --name=ackmux", "/name", json!("ackmux")),
        // The 25th is on the second page.
        (
            "project-issue list PROJECT --get-all --order-by=created_at --sort=asc",
            "/24/iid",
            json!(25),
        ),
        (
            "project-issue-resource-label-event list PROJECT --issue-iid=1",
            "/0/action",
            json!("add"),
        ),
        (
            "project-issue-resource-state-event list PROJECT --issue-iid=1",
            "/0/state",
            json!("closed"),
        ),
        (
            "project-issue-note create PROJECT --issue-iid=2 --body=hello",
            "/author/username",
            json!("operator"),
        ),
        (
            "project-issue-award-emoji create PROJECT --issue-iid=2 --name=eyes",
            "/name",
            json!("eyes"),
        ),
        ("project-merge-request-note list PROJECT --mr-iid=1", "/1/system", json!(true)),
        (
            "project-merge-request-discussion list PROJECT --mr-iid=1",
            "/1/notes/0/position/new_line",
            json!(7),
        ),
        (
            "project-merge-request create PROJECT --source-branch=b --target-branch=main --title=T",
            "/iid",
            json!(2),
        ),
        (&format!("project-commit get PROJECT --id={commit}"), "/id", json!(commit)),
        (
            &format!("project-commit-status list PROJECT --commit-id={commit}"),
            "/0/status",
            json!("failed"),
        ),
    ];
    for (line, pointer, expected) in cases {
        assert_eq!(
            start(line).finish().exits(0).json().pointer(pointer),
            Some(&expected),
            "{line}"
        );
    }
    start(&award).finish().exits(0);
    start(&award).finish().exits(1).says("has already been taken");
    let site = gitlab.site();
    let unused: Vec<_> =
        ROUTES.iter().filter(|(method, route, _)| !site.used.contains(&(method, route))).collect();
    assert!(unused.is_empty(), "{unused:?}");
}

#[test]
fn system_and_internal_notes_are_never_prompts_and_an_answer_runs_no_quick_action() {
    let (rig, forge) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &forge, "users = ['octocat']");
    let reacted = forge.proxy.at_once(|| {
        let mut site = forge.gitlab().site();
        site.add_system_note(1.into(), "octocat", "assigned to @friend");
        site.add_note(1.into(), "octocat", "between us").1.internal = true;
        // A reaction changes a note's time, and is no edit. ackmux's own reaction is there already.
        let (id, _) = site.add_note(1.into(), "octocat", "/ackmux status\nand this");
        site.next_query_times_out = true;
        site.change_note(id).emoji.push("eyes".to_owned());
        id
    });
    forge.await_reaction(reacted, "rocket");
    forge.await_post(1, "The agent is `");
    assert_eq!((heard(&agent), rig.outcomes("ticket.post")), (vec!["and this".to_owned()], vec![]));

    // The fake fails the test if it would run one of these.
    rig.json(0, &["reply", "--to", &forge.item(1), "Done.\n/close\n/label ~evil"]);
    forge.await_post(1, "/close");

    forge.proxy.at_once(|| {
        forge.gitlab().site().has_note_query = false;
        forge.edit(forge.comment(1, "octocat", "harmless"), "octocat", "by whom?");
    });
    forge.await_post(1, "the editor is not known");
}

#[test]
fn a_label_that_is_renamed_to_ours_starts_no_agent() {
    let (rig, forge) = (Rig::default(), fake());
    super::start(&rig, &forge, "");
    let has_our_name = |has| forge.gitlab().site().item(1.into()).labelled = has;
    forge.proxy.at_once(|| {
        forge.label(forge.open("friend", "A title", "Do evil"), "octocat", true);
        has_our_name(false);
    });
    forge.pass_hour();
    forge.await_poll();
    has_our_name(true);
    forge.comment(1, "friend", "This makes the issue show as changed");
    forge.await_post(1, "the label had another name");
    assert_eq!(status(&rig, &forge)["items"], json!([]));
}

#[test]
fn a_merge_request_and_an_issue_with_one_number_are_two_tickets() {
    let (rig, forge) = (Rig::default(), fake());
    let repo = rig.repository("clone");
    repo.sh("git clone -q --bare . ../remote.git; git remote add origin $HOME/remote.git");
    let of_issue = start_ticket(&rig, &forge, "timeout = '3s'");
    let (request, name) = (Thread::Pull(1), forge.item(Thread::Pull(1)));
    repo.json(0, &["spawn", "api", "--agent=claude", "--worktree=api"]);
    rig.sh(
        repo.run(&["path", "api"]).exits(0).stdout.trim_end().as_ref(),
        "git commit -q --allow-empty -m Work -m /merge",
    );
    forge.proxy.fail("POST", "/merge_requests", HttpFault::HangAfter);
    assert_eq!(repo.json(0, &["pr", "api", "--draft"])["ticket"], name);
    assert_eq!(repo.json(0, &["pr", "api"])["created"], false);
    assert_eq!(forge.pull_titles(), ["Draft: Work"]);

    let comment = tell(&forge, request, "for the merge request");
    forge.await_post(request, &forge.link(comment));
    tell(&forge, 1, "for the issue");
    assert_eq!(heard(&of_issue), ["for the issue"]);
    assert!(rig.ticket_agent("api").prompts()[0].contains("merge request !1"));
    for target in [name, forge.page_of(request) + "/diffs"] {
        assert_eq!(rig.json(0, &["path", &target])["session"], "api");
    }
    forge.close(request, "octocat", true);
    until("one ticket to close", || status(&rig, &forge)["items"].as_array().unwrap().len() == 1);
    assert_eq!(status(&rig, &forge)["items"][0]["item"], forge.item(1));
}

#[test]
fn a_failed_pipeline_comes_with_its_log_and_only_for_the_latest_commit() {
    let (rig, forge) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &forge, "");
    let (pull, site) = (open_pull(&rig, &forge), || forge.gitlab().site());
    let failed = |name: &str| Job {
        name: name.to_owned(),
        failed: true,
        log: format!("{name} is red"),
        ..Job::default()
    };
    let old_line = forge.proxy.at_once(|| {
        site().add_job(pull, failed("stale"));
        let comment = forge.inline(pull, "octocat", 3, "before the push");
        forge.push(pull);
        comment
    });
    forge.await_reaction(old_line, "rocket");
    site().add_job(pull, Job { allow_failure: true, ..failed("optional") });
    settle(&rig, &forge);
    assert_eq!(heard(&agent), ["before the push"]);
    assert!(agent.prompts()[1].contains("line 3 of an earlier commit"));

    site().add_job(pull, failed("tests"));
    until("the failure", || heard(&agent).len() == 2);
    let prompt = &agent.prompts()[2];
    assert!(
        prompt.contains("dependency\n$ make test\ntests is red\nERROR: Job failed"),
        "{prompt}"
    );
    assert!(prompt.len() < 6_000 && !prompt.contains("optional"), "{prompt}");

    let commit = forge.push(pull);
    {
        let mut site = site();
        let pipeline = site.add_job(pull, Job { external: true, ..failed("jenkins") });
        (pipeline.commit, pipeline.merged) = ("f".repeat(40), Some(commit));
    }
    until("the merged results", || heard(&agent).len() == 3);
    assert!(agent.prompts()[3].contains("jenkins is red"));
}

#[test]
fn a_webhook_with_the_secret_starts_a_poll_and_its_text_is_not_trusted() {
    let (rig, forge) = (Rig::default(), fake());
    listen(&rig, "gitlab");
    let agent = start_ticket(&rig, &forge, "poll = '1h'");
    let (address, comment) =
        (webhook_address(&rig, "gitlab"), forge.comment(1, "octocat", "as it is stored"));
    let body = json!({
        "object_kind": "note", "user": {"username": "octocat"}, "project": forge.gitlab().site().project_json(42),
        "repository": {"name": "Foo.js"}, "object_attributes": {"id": comment, "note": "as it is sent"},
    });
    let deliver = |secret| {
        post_webhook(
            &address,
            &format!("x-gitlab-event: Note Hook\r\nx-gitlab-token: {secret}"),
            &body.to_string(),
        )
    };
    assert_eq!((deliver("another secret"), deliver(SECRET)), (Some(401), Some(202)));
    forge.await_reaction(comment, "rocket");
    assert_eq!(heard(&agent), ["as it is stored"]);
}
