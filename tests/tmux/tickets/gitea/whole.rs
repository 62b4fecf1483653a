use testbed::forge::{Repository, Thread, Tracked};
use testbed::gitea::Gitea;
use testbed::rig::{CLAUDE, Rig, until, until_some};

/// No proxy stands between ackmux and this server, and the token's account has plain write access.
#[test]
fn a_ticket_drives_claude_code_to_a_merge_through_a_killed_daemon_and_a_killed_server() {
    let (rig, gitea) = (Rig::default(), Gitea::start(None));
    gitea.set_writer("operator", true);
    let spawner = rig.spawner(&CLAUDE, false).without_caller();
    let identity =
        "git -C clone config user.name Agent; git -C clone config user.email agent@example.com";
    rig.sh(&rig.path(""), &format!("git clone -q {} clone; {identity}", gitea.remote("operator")));
    std::fs::write(rig.path("token"), gitea.token()).unwrap();
    let page = format!("{}/{}", gitea.url(), gitea.path());
    rig.json(
        0,
        &["gitea", "add", &page, "--dir=clone", "--token-file=token", "--user=octocat", "--trust"],
    );
    rig.settings("poll = '200ms'\nwrite_gap = '0s'");
    let status = || rig.json(0, &["gitea", "status"])["repos"][0].take();
    let (issue, pull) = (Thread::Issue(1), Thread::Pull(2));
    let await_post = |thread, words: &str| {
        until_some(words, || gitea.posts(thread).into_iter().find(|post| post.contains(words)))
    };

    gitea.open("stranger", "It crashes", "<<say Looking>>");
    gitea.label(1, "octocat", true);
    await_post(issue, "Looking");
    let name = status()["items"][0]["item"].as_str().unwrap().to_owned();
    let worktree = spawner.pane(&name).folder;
    assert!(spawner.model.prompts()[0].contains(&format!("run `ackmux pr '{name}'`")));
    let work = format!(
        "<<run seq 9 | tee a.rs && git add a.rs && git commit -qm Mend && ackmux pr '{name}'>>"
    );
    gitea.add_comment(issue, "octocat", &work);
    await_post(issue, "waiting for a person");
    rig.json(0, &["answer", &gitea.page_of(issue), "Yes"]);
    await_post(issue, &format!("{page}/pulls/2"));
    assert_eq!(gitea.pull_titles(), ["Mend"]);

    // The daemon dies just after a post, and the next one finds no server.
    let pause = rig.pause_at("after_say");
    gitea.inline(pull, "octocat", 7, "<<say Renamed>>");
    let pause = pause.reached();
    rig.kill_daemon();
    drop(pause);
    gitea.request_changes(pull, "octocat", "<<hold go>> <<say Reworked>>");
    gitea.kill();
    until("the outage", || status()["error"]["message"].to_string().contains("cannot reach"));
    gitea.run();

    // The server dies while the agent works, so that the answer has to wait.
    await_post(pull, "The agent has received");
    gitea.kill();
    spawner.model.release("go");
    until("the failed post", || {
        status()["post_error"]["message"].to_string().contains("cannot reach")
    });
    gitea.run();
    await_post(pull, "Reworked");

    gitea.end_check(pull, "tests", false, "<<say Green again>>");
    await_post(pull, "Green again");
    let last = gitea.add_comment(issue, "octocat", "<<say Goodbye>>");
    await_post(issue, "Goodbye");
    // The pull request's description closes the issue.
    gitea.merge(pull);
    await_post(issue, "The agent has been stopped");
    until("all posts", || status()["unposted"] == 0);
    assert_eq!((status()["items"].as_array().unwrap().len(), worktree.exists()), (0, false));
    assert_eq!(gitea.reactions(last), ["eyes", "rocket"]);

    let (prompts, posts) =
        (spawner.model.prompts(), [gitea.posts(issue), gitea.posts(pull)].concat());
    for words in ["Looking", "Renamed", "Reworked", "Green again", "Goodbye"] {
        let count = |texts: &[String]| texts.iter().filter(|text| text.contains(words)).count();
        assert_eq!((count(&prompts), count(&posts)), (1, 1), "{words}: {posts:#?}");
    }
    let markers: std::collections::HashSet<_> =
        posts.iter().map(|post| post.lines().next()).collect();
    assert_eq!(markers.len(), posts.len());
}
