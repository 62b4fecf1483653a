//! Help, completions, the man page, `config` and the status line.

use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::Rig;

#[test]
fn bash_completes_verbs_and_the_names_of_sessions() {
    let rig = Rig::default();
    let (_agent, shell) = (rig.stand_in("backend"), rig.shell("desk"));
    shell.enter("source <(ackmux completions bash); echo ready $?");
    shell.await_text("ready 0");
    shell.keys("ackmux expl\tba\t\r");
    shell.await_text("backend is idle");
}

#[test]
fn every_way_to_ask_for_help_groups_the_commands() {
    let rig = Rig::default();
    let help = rig.run(&["--help"]).exits(0).says("\nMessages:\n  send ").stdout;
    assert_eq!(rig.run(&["-h"]).exits(0).stdout, help);
    assert_eq!(rig.run(&["help"]).exits(0).stdout, help);
    let bare = rig.program("ackmux").output().unwrap();
    assert_eq!((bare.status.code(), String::from_utf8(bare.stderr).unwrap()), (Some(2), help));
}

#[test]
fn ls_new_and_kill_are_aliases() {
    let rig = Rig::default();
    for (alias, verb) in [("ls", "list"), ("new", "spawn"), ("kill", "stop")] {
        assert_eq!(rig.run(&[alias, "-h"]).exits(0).stdout, rig.run(&[verb, "-h"]).stdout);
    }
}

#[test]
fn there_is_a_man_page_for_each_command() {
    let rig = Rig::default();
    rig.run(&["man"]).exits(0).says(".TH ackmux 1").says("ackmux\\-send(1)");
    rig.run(&["man", "--dir", "man1"]).exits(0);
    assert!(
        std::fs::read_to_string(rig.path("man1/ackmux-job-run.1")).unwrap().contains("\\-\\-check")
    );
}

#[test]
fn config_names_each_setting_s_line_and_hides_what_may_be_secret() {
    let rig = Rig::default();
    rig.configure("config.toml", "\u{feff}\r\n[health]\r\ninterval = '3s'\r\n[agents.claude]\r\nenv = { KEY = 'hunter2' }\r\n");
    let shown = rig.json(0, &["config"]);
    let setting =
        |key| shown["settings"].as_array().unwrap().iter().find(|one| one["key"] == key).unwrap();
    assert_eq!(
        *setting("health.interval"),
        json!({"key": "health.interval", "value": "3s", "source": "file", "line": 3})
    );
    assert_eq!(setting("stuck_after")["source"], "default");
    assert!(!rig.run(&["config"]).exits(0).says("env.KEY").stdout.contains("hunter2"));
    rig.configure("config.toml", "[mcp]\n\nalow = []");
    rig.run(&["config"]).exits(1).says("line 3: unknown field `alow`");
}

#[test]
fn the_status_line_counts_what_needs_a_person_first() {
    let rig = Rig::default();
    let status = || rig.run(&["list", "--status-line"]).exits(0).stdout;
    assert_eq!(status(), "\n");
    let (_api, web) = (rig.stand_in("api"), rig.stand_in("web"));
    web.fault(Fault::Dialog(Step::Now, Menu::approval()));
    web.await_state("blocked");
    rig.post("web", "hello", &[]);
    assert_eq!(status(), "1 blocked, 1 idle, 1 queued\n");
}
