use testbed::rig::{Rig, Run, Running};

use super::rig;

/// Spawns an agent from a pane of the user's.
fn spawn_from(rig: &Rig, pane: &str, name: &str, flag: &str) -> Run {
    let mut spawn = rig.command(&["spawn", name, "--agent", "claude", flag]);
    spawn
        .env("TMUX", format!("{},{},0", rig.socket.display(), rig.server_pid()))
        .env("TMUX_PANE", pane);
    Running(spawn.spawn().unwrap()).finish()
}

fn place(rig: &Rig, name: &str) -> String {
    let pane = rig.session(name)["pane"].as_str().unwrap().to_owned();
    rig.tmux(&[
        "display-message",
        "-p",
        "-t",
        &pane,
        "#{session_name}:#{window_index}.#{pane_index}",
    ])
}

fn restart(rig: &Rig, name: &str) {
    rig.json(0, &["stop", name]);
    rig.json(0, &["resume", name]);
}

#[test]
fn an_agent_opens_beside_its_caller_and_comes_back_there() {
    let rig = rig();
    // The user's tmux session has the name that ackmux might have given a session for `api`.
    let user = rig.pane("api-work", &["sleep", "600"]);
    let size =
        || rig.tmux(&["display-message", "-p", "-t", &user.id, "#{window_width}x#{window_height}"]);
    let before = size();
    rig.run(&["spawn", "api", "--agent", "claude", "--window"]).exits(2).says("inside tmux");
    spawn_from(&rig, &user.id, "api", "--window").exits(0);
    spawn_from(&rig, &user.id, "web", "--split").exits(0);
    assert_eq!([place(&rig, "api"), place(&rig, "web")], ["api-work:1.0", "api-work:0.1"]);
    assert_eq!(
        (rig.tmux(&["display-message", "-p", "-t", "=api-work:", "#{pane_id}"]), size()),
        (user.id.clone(), before)
    );
    rig.json(0, &["send", "web", "hello"]);

    rig.tmux(&["move-window", "-d", "-s", "=api-work:1", "-t", "=api-work:5"]);
    restart(&rig, "api");
    restart(&rig, "web");
    assert_eq!([place(&rig, "api"), place(&rig, "web")], ["api-work:5.0", "api-work:0.1"]);
    rig.json(0, &["rename", "api", "server"]);
    assert_eq!(place(&rig, "server"), "api-work:5.0");

    let added = rig.tmux(&[
        "split-window",
        "-d",
        "-P",
        "-F",
        "#{pane_id}",
        "-t",
        "=api-work:5",
        "sleep",
        "600",
    ]);
    rig.json(0, &["rm", "server", "--force"]);
    rig.json(0, &["stop", "web"]);
    assert_eq!(
        rig.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]),
        format!("{}\n{added}", user.id)
    );
}

#[test]
fn after_a_reboot_an_agent_returns_to_the_tmux_session_of_that_name_or_gets_its_own() {
    let rig = rig();
    let user = rig.pane("work", &["sleep", "600"]);
    for name in ["a", "b"] {
        spawn_from(&rig, &user.id, name, "--split").exits(0);
    }
    rig.reboot();
    // The first pane of the new server has the id that the caller's pane had.
    let _stranger = rig.pane("stranger", &["sleep", "600"]);
    rig.json(0, &["resume", "a"]);
    let _again = rig.pane("work", &["sleep", "600"]);
    rig.json(0, &["resume", "b"]);
    assert_eq!([place(&rig, "a"), place(&rig, "b")], ["a:0.0", "work:0.1"]);
}
