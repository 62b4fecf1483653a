//! Sessions that ackmux starts. An agent takes seconds to start, so each case covers several things.

use testbed::rig::{Kind, Rig, Running, is_alive, json_lines, until, until_some};

use crate::sessions::git;

pub fn the_older_of_two_comes_back_in_its_latest_conversation(kind: &'static Kind) {
    let rig = Rig::default();
    rig.settings("notify = ['sh', '-c', 'cat >> \"$ACKMUX_HOME/told\"']\nnotify_on = ['finished']");
    let spawner = rig.spawner(kind, true);
    let told = || json_lines::<serde_json::Value>(&rig.home.join("told"));
    let finished = || {
        told()
            .iter()
            .filter(|notice| notice["kind"] == "finished" && notice["session"] == "old")
            .count()
    };
    let spawned = spawner.spawn("old", &["--prompt", "before the clearing"]).exits(0).json();
    assert_eq!(spawned["prompt"]["proof"], "transcript");
    until("the first turn to be told", || finished() == 1);
    rig.json(0, &["send", "old", "--command", kind.clear]);
    rig.json(0, &["wait", "old", "--timeout", "60s"]);
    let before = finished();
    spawner.pane("old").say("typed by hand");
    until("the hand's turn to be told", || {
        finished() > before && spawner.model.prompts().len() == 2
    });
    spawner.spawn("new", &["--prompt", "the neighbour's words"]).exits(0);
    rig.json(0, &["wait", "new", "--timeout", "60s"]);

    // The first pane of a plain Codex is the parent of the server that the second needs.
    assert_eq!(rig.json(0, &["stop", "old"])["how"], "exit_command");
    rig.json(0, &["send", "new", "still there", "--reply", "--timeout", "60s"]);
    assert_eq!(rig.json(0, &["resume", "old"])["conversation"], "kept");
    rig.json(0, &["send", "old", "once more", "--reply", "--timeout", "60s"]);
    let restored = match kind.habits.clears_its_screen_and_history {
        true => &["typed by hand"][..],
        false => &["before the clearing", "/clear", "typed by hand", "/exit"],
    };
    assert_eq!(spawner.context(), restored);

    rig.crash("new");
    let id = rig.post("new", "after a crash", &[]);
    until("the resumed agent to take the message", || {
        let receipt = rig.run(&["--json", "status", &id]).json();
        // Copilot CLI asks this for as long as the system has not reaped the killed process.
        if receipt["dialog"]["question"] == "Session in use" {
            rig.run(&["answer", "new", "Resume anyway"]);
        }
        receipt["state"] == "delivered"
    });
    rig.json(0, &["status", &id, "--reply", "--timeout", "60s"]);
    assert_eq!(spawner.context(), ["the neighbour's words", "still there"]);

    rig.post("old", "<<fail 400>>", &[]);
    until("the error to be told", || {
        told().iter().any(|notice| {
            notice["kind"] == "finished" && notice["detail"] == "its turn ended in an error"
        })
    });
}

pub fn trust_a_limit_a_hang_and_a_stop_in_mid_call(kind: &'static Kind) {
    let rig = Rig::default();
    rig.settings("[health]\ninterval = '200ms'\nstall_after = '2s'\nterm_after = '1s'");
    let spawner = rig.spawner(kind, false);
    let _ = std::fs::remove_dir_all(spawner.folder.join(".git"));
    for line in ["init -q", "add -A", "commit -q --allow-empty -m first"] {
        git(&rig, &spawner.folder, line);
    }
    let mut spawn = spawner.command("api", &["--trust", "--worktree", "fix"]);
    spawn.envs(kind.subscriber.iter().copied());
    assert_eq!(Running(spawn.spawn().unwrap()).finish().exits(0).json()["readiness"], "ready");
    assert_eq!(rig.outcomes("dialog.answer").len(), usize::from(kind.trust.is_some()));

    rig.json(0, &["send", "api", "<<hold never>>"]);
    // On a busy machine, the delivery itself can take longer than `stall_after`.
    until("the turn to hang", || {
        let events = rig.events(&[]);
        let mut since = events.iter().skip_while(|event| event["kind"] != "message.delivered");
        since.any(|event| event["outcome"] == "hung")
    });
    // While a short-lived process of the agent's own runs, triage takes it for a tool and does nothing.
    let triage = until_some("the agent to have no process running", || {
        let triage = rig.json(0, &["triage", "api", "--interrupt", "--restart"]);
        (triage["diagnosis"] != "long_tool_call").then_some(triage)
    });
    assert_eq!(
        triage["steps"],
        serde_json::json!([{"step": "interrupt", "worked": true, "why": null}])
    );

    let reset = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(3);
    let limit = match kind.habits.shows_limit_reset {
        true => format!("<<limit {}>>", reset.as_second()),
        false => "<<fail 400 invalid_request_error Your credit balance is too low>>".to_owned(),
    };
    rig.json(0, &["send", "api", &limit]);
    let limited = spawner.pane("api").await_state("limited");
    assert_eq!(limited["limit"]["cause"], "usage");
    let id = rig.post("api", "<<run echo $$ > pid; sleep 300>>", &[]);
    rig.await_receipt(&id, "queued", "limited");
    if !limited["dialog"].is_null() {
        rig.json(0, &["answer", "api", "Stop"]);
    } else if limited["limit"]["until"].is_null() {
        rig.json(0, &["interrupt", "api"]);
    } else {
        let until: jiff::Timestamp = limited["limit"]["until"].as_str().unwrap().parse().unwrap();
        let is_shown = (0..=60).contains(&until.duration_since(reset).as_secs());
        assert_eq!(is_shown, kind.habits.shows_limit_reset, "{until} for {reset}");
        assert_eq!(rig.json(0, &["resume", "api"])["lifted"], true);
    }

    rig.verdict(0, &id);
    spawner.pane("api").await_state("blocked");
    rig.json(0, &["answer", "api", kind.approval[1]]);
    let folder = spawner.pane("api").folder;
    let tool = until_some("the tool", || {
        std::fs::read_to_string(folder.join("pid")).ok()?.trim().parse().ok()
    });
    rig.await_event("session.triage", "long_tool_call");
    let agent = rig.pid_of("api");
    rig.json(0, &["stop", "api"]);
    assert_eq!([agent, tool].map(is_alive), [false; 2]);
}
