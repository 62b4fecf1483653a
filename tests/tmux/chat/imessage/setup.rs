use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use testbed::chat::chat_db::Row;
use testbed::chat::imessage::handle;
use testbed::chat::{Chat, Kind, ME, STRANGER};
use testbed::rig::{Rig, Running, until};

use super::{bound, from_me};
use crate::chat::ask;

#[test]
fn setup_finds_who_sends_a_command_and_names_what_is_wrong() {
    let (rig, chat) = (Rig::default(), Chat::start(Kind::Imessage));
    rig.run(&["imessage", "setup"]).exits(1).says("needs macOS");
    rig.run(&["imessage", "setup", "--database", "none.db"]).exits(1).says("open Messages");
    fs::write(rig.path("page.db"), "<html>".repeat(200)).unwrap();
    rig.run(&["imessage", "setup", "--database", "page.db"]).exits(1).says("not a database");
    let flags = chat.flags(&rig);
    let setup = ["imessage", "setup", &flags[0]];
    rig.run(&[&setup[..], &["--user", "555 0123"]].concat()).exits(2).says("country code");
    chat.messages().automation_denied = true;
    rig.run(&setup).exits(1).says("Automation");
    chat.messages().automation_denied = false;

    let mut running = rig.start(&setup);
    until("it to hear us", || {
        chat.say("/help");
        chat.messages().db.write(&Row { handle: handle(STRANGER), ..from_me("a friend writes") });
        running.0.try_wait().unwrap().is_some()
    });
    running.finish().exits(0).says(&format!("--user {}", handle(ME)));
    assert!(!rig.home.join("config.toml").exists() && chat.posted("").is_empty());

    rig.json(0, &["daemon", "stop"]);
    rig.configure("config.toml", "\u{feff}[imessage]\r\nusers = ['Pat@Example.com']\r\n");
    rig.run(&["doctor"]).exits(1).says("needs macOS");
}

#[test]
fn doctor_names_a_missing_permission_and_nothing_is_lost_meanwhile() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig);
    rig.json(0, &["daemon", "stop"]);
    chat.messages().automation_denied = true;
    rig.run(&["doctor"]).exits(1).says("the daemon has no Automation permission");
    rig.json(0, &["daemon", "stop"]);

    let database = rig.path("Library/Messages/chat.db");
    fs::set_permissions(&database, Permissions::from_mode(0o000)).unwrap();
    chat.say("without access");
    // In a user namespace of its own, the daemon cannot read the file even if the tests run as root.
    let start = rig.program("unshare").args(["--user", "ackmux", "doctor"]).spawn().unwrap();
    Running(start).finish().exits(1).says("the daemon has no Full Disk Access");
    rig.json(0, &["daemon", "stop"]);
    fs::set_permissions(&database, Permissions::from_mode(0o600)).unwrap();

    rig.json(0, &["daemon", "start"]);
    rig.await_event("chat.post", "failed");
    chat.messages().automation_denied = false;
    ask(&chat, "last");
    assert_eq!(agent.prompts(), ["without access", "last"]);
    assert_eq!(chat.posted("heard: without access").len(), 1);
    until("the warning to go", || !rig.run(&["doctor"]).stdout.contains("Automation"));
}

#[test]
fn what_is_written_before_the_first_permission_is_no_history() {
    let (rig, chat) = (Rig::default(), Chat::start(Kind::Imessage));
    chat.connect(&rig);
    rig.json(0, &["daemon", "stop"]);
    fs::remove_dir_all(rig.home.join("state")).unwrap();
    let database = rig.path("Library/Messages/chat.db");
    fs::set_permissions(&database, Permissions::from_mode(0o000)).unwrap();
    let start = rig.program("unshare").args(["--user", "ackmux", "doctor"]).spawn().unwrap();
    Running(start).finish().exits(1).says("the daemon has no Full Disk Access");
    chat.say("/help");
    rig.json(0, &["daemon", "stop"]);
    fs::set_permissions(&database, Permissions::from_mode(0o600)).unwrap();
    rig.json(0, &["daemon", "start"]);
    chat.await_post("/interrupt");
}
