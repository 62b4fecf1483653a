//! Bad input and bad surroundings: a clear error, the right exit code, nothing typed, nothing lost.

use std::fs;

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Running, until};

#[test]
fn bad_texts_are_refused_before_anything_is_stored() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.pipe(&["send", "api"], b"caf\xe9").exits(2).says("not UTF-8, from byte 3");
    rig.pipe(&["send", "api"], b"\xff\xfeh\0i\0").exits(2).says("UTF-16");
    rig.pipe(&["send", "api"], b" \r\n").exits(2).says("empty");
    rig.run(&["send", "api", ""]).exits(2).says("empty");
    rig.run(&["send", "api", "-f", "/dev/zero"]).exits(1).says("1 MiB");
    rig.pipe(&["send", "api"], &vec![b'a'; (1 << 20) + 1]).exits(1).says("1 MiB");
    rig.run(&["send", "api", "-f", "missing"]).exits(2).says("cannot read missing");
    rig.run(&["send", "api", "--no-wiat"]).exits(2).says("no flag");
    rig.run(&["send", "api", "hello", "--command"]).exits(2).says("not a command");
    rig.run(&["send", "api", "hello", "--agent", "nope"])
        .exits(2)
        .says("aider, claude, codex, copilot, gemini, generic, opencode, pi, qwen");
    assert_eq!(rig.json(2, &["send", "api", "x", "--timeout", "soon"])["error"]["kind"], "usage");
    assert_eq!(rig.json(1, &["status", "nosuchid"])["error"]["kind"], "not_found");
    assert_eq!((rig.events(&["--kind", "message"]).len(), agent.truth()), (0, vec![]));
}

#[test]
fn an_unquoted_text_is_refused_with_the_quoted_command() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    for (line, quoted) in [
        ("send api run the tests --reply", "send api 'run the tests' --reply"),
        ("send api don't stop", r"send api 'don'\''t stop'"),
        ("job run api fix it", "job run api 'fix it'"),
        ("job report k3f9x2 half done", "job report k3f9x2 'half done'"),
        ("reply all done", "reply 'all done'"),
        ("spawn web --prompt fix it --agent claude", "spawn web --prompt 'fix it' --agent claude"),
    ] {
        let arguments: Vec<_> = line.split(' ').collect();
        rig.run(&arguments).exits(2).says("nothing was sent").says(quoted);
        let error = &rig.json(2, &arguments)["error"];
        assert_eq!(error["kind"], "usage");
        assert!(error["hints"][0].as_str().unwrap().ends_with(quoted), "{error}");
    }
    let mistyped = rig.run(&["send", "api", "hello", "--no-wiat"]).exits(2).says("'--no-wait'");
    assert!(!mistyped.stderr.contains("quotes"), "{mistyped:?}");
    assert_eq!((rig.events(&["--kind", "message"]).len(), agent.truth()), (0, vec![]));
}

#[test]
fn an_unquoted_label_is_refused_with_the_quoted_command() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::list("Proceed?", &["Yes", "Yes and save", "No"])));
    rig.run(&["wait", "api", "--until", "blocked", "--timeout", "20s"]).exits(0);
    rig.run(&["answer", "api", "yes", "and", "save"]).exits(2).says("answer api 'yes and save'");
    rig.run(&["answer", "api", "Yes", "No"]).exits(1).says("exactly one");
    assert_eq!(agent.truth(), vec![]);
    rig.run(&["answer", "api", "yes and save"]).exits(0);
}

#[test]
fn a_message_of_the_full_size_arrives_whole() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Collapse(true));
    let text = "0123456789abcde\n".repeat((1 << 16) - 1) + "0123456789abcdef";
    rig.pipe(&["send", "api", "--timeout", "60s"], text.as_bytes()).exits(0);
    assert!(agent.prompts()[0].ends_with(&text));
}

#[test]
fn the_thousand_and_first_pending_message_is_refused() {
    let rig = Rig::default();
    let agents: Vec<_> = ["api", "web"].map(|name| rig.stand_in(name)).into();
    agents[0].fault(Fault::Work(true));
    rig.post("api", "hello", &[]);
    // One process for the rest.
    let mut curl = rig.program("curl");
    curl.arg("--unix-socket").arg(rig.json(0, &["daemon", "status"])["socket"].as_str().unwrap());
    curl.args([
        "--json",
        r#"{"target": "api", "text": "hello"}"#,
        "http://ackmux/v1/origins/o[2-1000]/messages",
    ]);
    assert!(curl.output().unwrap().status.success());
    rig.run(&["send", "web,api", "hello"]).exits(1).says("1,000 pending");
    assert_eq!(rig.json(0, &["queue"]).as_array().unwrap().len(), 1_000);
    assert!(agents.iter().all(|agent| agent.truth().is_empty()));
}

#[test]
fn a_broken_configuration_is_named_and_a_running_daemon_keeps_the_old_one() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.configure("config.toml", "\nstuck_afer = '1m'");
    rig.run(&["send", "api", "hello"])
        .exits(1)
        .says("config.toml: line 2: unknown field `stuck_afer`");
    rig.run(&["doctor"]).exits(1).says("stuck_afer");
    assert_eq!(agent.truth(), []);

    rig.configure("config.toml", "");
    rig.run(&["daemon", "start"]).exits(0);
    rig.configure("profiles/claude.toml", "input.rule = '('");
    let refused = rig.run(&["daemon", "reload"]).exits(1).says("claude.toml");
    assert_eq!(refused.stderr.matches("keeps its old settings").count(), 1, "{refused:?}");
    rig.run(&["send", "api", "hello"]).exits(0);
}

#[test]
fn a_full_disk_refuses_new_messages_types_nothing_and_loses_nothing() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    // The store alone is on a small disk, which exists only in the daemon's mount namespace.
    let disk = rig.path("disk");
    fs::create_dir_all(rig.home.join("state")).unwrap();
    fs::create_dir(&disk).unwrap();
    std::os::unix::fs::symlink(disk.join("store.db"), rig.home.join("state/store.db")).unwrap();
    let mut daemon = rig.program("unshare");
    daemon.args([if rustix::process::geteuid().is_root() { "-m" } else { "-rm" }, "sh", "-c"]);
    daemon.arg(r#"mount -t tmpfs -o size=2m none "$0" && exec ackmux daemon run"#).arg(&disk);
    let daemon = Running(daemon.spawn().unwrap());
    until("the daemon", || rig.daemon_pid().is_some());
    let earlier = rig.post("api", "earlier", &["--agent", "claude"]);
    rig.await_receipt(&earlier, "queued", "dialog");
    let health = || {
        let mut curl = rig.program("curl");
        curl.args(["-s", "-w", "%{http_code}", "--unix-socket", "home/state/daemon.sock"]);
        Running(curl.arg("http://ackmux/healthz").spawn().unwrap()).finish()
    };

    let filler = format!("/proc/{}/root{}/filler", daemon.0.id(), disk.display());
    assert!(fs::write(&filler, vec![0; 2 << 20]).is_err());
    rig.run(&["send", "api", "later", "--agent", "claude"]).exits(1).says("disk may be full");
    agent.keys("\r");
    let receipt = rig.json(3, &["status", &earlier, "--timeout", "2s"]);
    assert_eq!((agent.answers().len(), agent.pastes_of("earlier")), (1, 0));
    assert!(
        receipt["dialog"].is_null() && receipt["warnings"].to_string().contains("disk is full"),
        "{receipt}"
    );
    health().says("disk is full").says("500");
    rig.run(&["queue"]).says("disk is full");
    rig.run(&["doctor"]).exits(1).says("disk is full");

    fs::remove_file(filler).unwrap();
    rig.verdict(0, &earlier);
    assert_eq!(agent.prompts(), ["earlier"]);
    health().says("200");
    rig.run(&["daemon", "stop"]).exits(0);
    daemon.finish().exits(0);
}
