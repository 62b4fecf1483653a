//! Where the agent runs, and who runs beside it.

use serde_json::json;
use testbed::rig::{Kind, Launch, Rig, Stopped, until};

pub fn neighbours_in_one_folder_do_not_share_proof_or_replies(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, Launch::from("api").stoppable());
    let (reader, neighbour) = (agent.reader(), agent.neighbour("web"));
    neighbour.await_state("idle");

    // Our Enter is unread while a person sends the very same text next door.
    let pause = rig.pause_at("before_submit");
    let id = rig.post("api", "go on", &[]);
    let pause = pause.reached();
    let stopped = Stopped::new(reader);
    drop(pause);
    neighbour.say("go on");
    neighbour.await_text("heard: go on");
    // Nor does the stuck message hold up its twin, unless both would be recorded in one file.
    let twin = rig.post("web", "go on", &[]);
    match kind.habits.shares_transcript {
        true => rig.await_receipt(&twin, "queued", "busy"),
        false => rig.json(0, &["status", &twin, "--reply", "--timeout", "60s"]),
    };
    assert_eq!(rig.json(3, &["status", &id, "--timeout", "1s"])["state"], "sending");
    drop(stopped);
    rig.json(0, &["status", &id, "--reply", "--timeout", "60s"]);
    agent.await_text("heard: go on");
    rig.json(0, &["status", &twin, "--reply", "--timeout", "60s"]);

    for round in 0..3 {
        let text = format!("same {round}");
        let receipts = rig.json(0, &["send", "api,web", &text, "--reply", "--timeout", "60s"]);
        assert!(
            receipts.as_array().unwrap().iter().all(|receipt| receipt["proof"] == "transcript")
        );
        assert_eq!(agent.heard(&text), 2);
    }
    let send = |name| (name, rig.start(&["send", name, &format!("for {name}"), "--reply"]));
    for (name, sender) in ["api", "web"].map(send) {
        assert_eq!(sender.finish().exits(0).stdout, format!("heard: for {name}\n"));
    }
    rig.kill_daemon();
    for pane in [&*agent, &neighbour] {
        let reply = format!("heard: for {}", pane.name);
        pane.await_text(&reply);
        assert_eq!(rig.run(&["read", &pane.name]).stdout.trim(), reply);
    }
    assert_eq!(agent.prompts().len(), 11);
}

pub fn an_odd_folder_a_moved_pane_and_a_stopped_server_change_nothing(kind: &'static Kind) {
    let mut rig = Rig::default();
    rig.home = rig.path(&"too long for a socket ".repeat(6));
    let real = rig.path(&format!("my.app v1.2 🦀/{}", "d".repeat(200)));
    std::fs::create_dir_all(&real).unwrap();
    std::os::unix::fs::symlink(real, rig.path("link")).unwrap();
    let _other = rig.shell("other");
    // Told the terminal's colours, Codex and Gemini CLI draw other boxes.
    for (option, value) in [("base-index", "1"), ("window-style", "fg=#cccccc,bg=#101010")] {
        rig.tmux(&["set-option", "-g", option, value]);
    }
    let launch = Launch::from("job-10").folder(rig.path("link").to_str().unwrap()).size(200, 50);
    let launch = launch.env(kind.records_variable, rig.path("elsewhere").to_str().unwrap());
    let agent = rig.agent(kind, launch.env("COLORTERM", "truecolor").stoppable());
    assert_eq!(rig.json(1, &["send", "job-1", "hello"])["error"]["kind"], "not_found");
    let receipt = rig.json(0, &["send", "job-10:1", "one\ntwo", "--reply"]);
    assert_eq!(
        (&receipt["proof"], &receipt["reply"]),
        (&json!("transcript"), &json!("heard: one\ntwo"))
    );
    let asked = rig.json(5, &["send", "job-10", crate::TOUCH, "--reply"]);
    assert_eq!(asked["dialog"]["question"], kind.approval[0]);

    let id = rig.post("job-10", "moved", &[]);
    rig.tmux(&["split-window", "-b", "-t", &agent.id, "sh"]);
    rig.tmux(&["resize-pane", "-Z", "-t", &agent.id]);
    rig.tmux(&["break-pane", "-d", "-s", &agent.id, "-t", "=other:9"]);
    let server = rig.server_pid();
    let stopped = Stopped::new(server);
    rig.await_receipt(&id, "queued", "tmux_unreachable");
    drop(stopped);
    until("an answer", || rig.run(&["answer", &agent.id, kind.approval[2]]).code == Some(0));
    assert_eq!(
        rig.json(0, &["status", &id, "--reply", "--timeout", "60s"])["reply"],
        "heard: moved"
    );
    assert!(!agent.folder.join("ran").exists());
}
