//! Which pane a name means.

use std::collections::BTreeSet;

use testbed::fault::Fault;
use testbed::rig::{Launch, Rig, built, until};

use crate::NOTHING;

#[test]
fn a_prefix_is_no_name_and_one_bad_target_stops_all() {
    let rig = Rig::default();
    let agent = rig.stand_in("job-10");
    for target in ["job-1", "job-10:9", "%99", "job-10,job-1", "job-1*", "#{session_name}"] {
        assert_eq!(rig.json(1, &["send", target, "hello"])["error"]["kind"], "not_found");
    }
    rig.run(&["send", "job-10,", "hello"]).exits(2);
    assert_eq!(rig.events(&["--kind", "message"]).len(), 0);
    assert_eq!(agent.truth(), []);
}

#[test]
fn a_session_with_two_agents_is_an_error_that_lists_them() {
    let rig = Rig::default();
    let (one, two, shell) = (rig.stand_in("api"), rig.stand_in("web"), rig.shell("sh"));
    rig.tmux(&["move-window", "-s", &shell.id, "-t", "=api:5"]);
    rig.json(0, &["send", "api", "alone"]);
    rig.tmux(&["move-window", "-s", &two.id, "-t", "=api:7"]);
    rig.run(&["send", "api", "hello"]).exits(1).says(&one.id).says(&two.id);
    let listed = rig.json(0, &["list"]);
    assert_eq!((&listed[0]["name"], &listed[1]["name"]), (&"api:0.0".into(), &"api:7.0".into()));
    rig.json(0, &["send", "api:7.0", "hello"]);
    assert_eq!((one.prompts(), two.prompts()), (vec!["alone".into()], vec!["hello".into()]));
}

#[test]
fn a_new_server_s_pane_with_the_same_id_is_a_stranger() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let id = rig.post(&agent.id, "hello", &[]);
    rig.run(&["daemon", "stop"]).exits(0);
    let server = format!("/proc/{}/cwd", rig.server_pid());
    rig.tmux(&["kill-server"]);
    until("the server to end", || std::fs::read_link(&server).is_err());
    let stranger = rig.stand_in("api");
    assert_eq!(stranger.id, agent.id);
    assert_eq!(rig.verdict(1, &id)["reason"], "agent_exited");
    rig.run(&["resend", &id]).exits(1).says("--to");
    assert_eq!(stranger.truth(), []);
    rig.run(&["resend", &id, "--to", "api"]).exits(0);
}

#[test]
fn a_queued_message_follows_its_pane_through_splits_zooms_and_moves() {
    let rig = Rig::default();
    let _other = rig.shell("other");
    rig.tmux(&[
        "set-option",
        "-g",
        "base-index",
        "1",
        ";",
        "set-option",
        "-g",
        "pane-base-index",
        "1",
    ]);
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let id = rig.post("api:1.1", "hello", &[]);
    rig.tmux(&["split-window", "-b", "-t", &agent.id, "sh"]);
    rig.tmux(&["resize-pane", "-Z", "-t", &agent.id]);
    rig.tmux(&["break-pane", "-d", "-s", &agent.id, "-t", "=other:9"]);
    agent.fault(Fault::Work(false));
    rig.verdict(0, &id);
    assert_eq!(agent.prompts(), ["hello"]);
}

#[test]
fn twenty_senders_under_different_names_give_separate_prompts() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let names = [agent.id.as_str(), "api", "api:0", "api:0.0", "api:"];
    let texts: BTreeSet<_> = (0..20).map(|n| format!("message {n}\nof twenty")).collect();
    let send =
        |(text, name): (&String, &&str)| rig.start(&["send", name, text, "--timeout", "60s"]);
    let senders: Vec<_> = texts.iter().zip(names.iter().cycle()).map(send).collect();
    senders.into_iter().for_each(|sender| drop(sender.finish().exits(0)));
    let mut prompts = agent.prompts();
    prompts.sort();
    assert_eq!(prompts, Vec::from_iter(texts));
    assert_eq!(rig.json(0, &["send", "api,api:0", "once"]).as_array().unwrap().len(), 1);
}

#[test]
fn different_texts_to_many_panes_at_once_do_not_cross() {
    let rig = Rig::default();
    let agents: Vec<_> = (0..12).map(|n| rig.stand_in(format!("a{n}").as_str())).collect();
    let send = |name: &str| rig.start(&["send", name, &format!("for {name}"), "--timeout", "60s"]);
    let senders: Vec<_> = agents.iter().map(|agent| send(&agent.name)).collect();
    for (sender, agent) in senders.into_iter().zip(&agents) {
        sender.finish().exits(0);
        assert_eq!(agent.prompts(), [format!("for {}", agent.name)]);
    }
}

#[test]
fn an_agent_is_found_under_a_wrapper_as_node_and_under_a_version_number() {
    let rig = Rig::default();
    let script = rig.path("launch");
    std::fs::write(&script, "\"$@\"\necho over\n").unwrap();
    let wrapped =
        rig.stand_in(Launch::from("wrapped").wrapper(&["sh", script.to_str().unwrap()]).by_hand());
    assert_eq!(wrapped.format("#{pane_current_command}"), "sh");
    for name in ["node", "2.1.358"] {
        std::fs::copy(built("stand-in-agent"), rig.path(name)).unwrap();
        let launch = Launch::from(name.replace('.', "-").as_str());
        rig.pane(launch, &[rig.path(name).to_str().unwrap()]).await_text("? for shortcuts");
    }
    let _editor = rig.pane("editor", &["sh", "-c", "cat - claude"]);
    let receipts = rig.json(0, &["send", "wrapped,node,2-1-358", "hello"]);
    assert!(receipts.as_array().unwrap().iter().all(|receipt| receipt["proof"] == "transcript"));
    assert_eq!(rig.json(0, &["list"]).as_array().unwrap().len(), 3);
}

#[test]
fn an_agent_behind_another_terminal_is_reached_by_naming_its_profile() {
    let rig = Rig::default();
    // The relay gets no hang-up signal from tmux, so it exits when its input ends.
    let relay = "import os, pty, sys
pty.spawn(sys.argv[1:], stdin_read=lambda fd: os.read(fd, 1024) or os._exit(0))";
    // As with ssh, the agent's terminal belongs to a process outside the pane's terminal session.
    let launch = Launch::from("far").wrapper(&[
        "setsid",
        "--wait",
        "python3",
        "-c",
        relay,
        "sh",
        "-c",
        "stty rows 40 cols 120; $0",
    ]);
    let agent = rig.stand_in(launch);
    rig.run(&["send", "far", "hello"]).exits(1).says("--agent claude");
    assert_eq!(agent.prompts(), NOTHING);
    agent.fault(Fault::SwallowEnters(1));
    assert_eq!(rig.json(0, &["send", "far", "one\ntwo", "--agent", "claude"])["proof"], "screen");
    assert_eq!(agent.prompts(), ["one\ntwo"]);
}

#[test]
fn the_server_is_chosen_as_tmux_chooses_it() {
    let rig = Rig::default();
    let agent = rig.stand_in("naïve");
    let dir = rig.path(&format!("tmux-{}", rustix::process::getuid().as_raw()));
    std::fs::create_dir(&dir).unwrap();
    let run = |arguments: &[&str], name: &str, value: String| {
        let mut ackmux = rig.program("ackmux");
        ackmux
            .args(arguments)
            .env("TMUX_TMPDIR", rig.path(""))
            .env(name, value)
            .output()
            .unwrap()
            .status
            .code()
    };
    let inside = format!("{},{},0", rig.socket.display(), rig.server_pid());
    assert_eq!(run(&["send", "naïve", "by TMUX"], "TMUX", inside.clone()), Some(0));
    assert_eq!(run(&["send", "naïve", "nowhere", "-L", "work"], "TMUX", inside), Some(1));
    for name in ["work", "default"] {
        std::os::unix::fs::symlink(&rig.socket, dir.join(name)).unwrap();
    }
    assert_eq!(
        run(&["-L", "work", "send", "naïve", "by name"], "TMUX", "/none,1,0".into()),
        Some(0)
    );
    assert_eq!(run(&["send", "naïve", "by default"], "LANG", "C".into()), Some(0));
    assert_eq!(agent.prompts(), ["by TMUX", "by name", "by default"]);
    assert_eq!(rig.json(0, &["list", "--all"]).as_array().unwrap().len(), 1);
}
