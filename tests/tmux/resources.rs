//! The daemon's open files and connections, and a client that may not connect.

use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use testbed::rig::{Rig, Running, tool, until_some};

/// Starts the daemon under a limit on open files, such as `-Sn 256`.
fn start_with_limit(rig: &Rig, limit: &str) -> i32 {
    let line = format!("ulimit {limit} && exec ackmux -S tmux daemon start");
    Running(rig.program("sh").args(["-c", &line]).spawn().unwrap()).finish().exits(0);
    rig.daemon_pid().unwrap()
}

#[test]
fn the_daemon_raises_a_low_soft_limit() {
    let rig = Rig::default();
    let limits =
        fs::read_to_string(format!("/proc/{}/limits", start_with_limit(&rig, "-Sn 256"))).unwrap();
    let row = limits.lines().find(|row| row.starts_with("Max open files")).unwrap();
    let [soft, hard] =
        [3, 4].map(|at| row.split_whitespace().nth(at).unwrap().parse::<u64>().unwrap());
    assert_eq!(soft, hard.min(8192));
}

#[test]
fn a_send_to_many_panes_stays_within_a_low_hard_limit() {
    let rig = Rig::default();
    let agents: Vec<_> = (0..40).map(|number| rig.stand_in(&*format!("a{number}"))).collect();
    start_with_limit(&rig, "-n 128");
    let names: Vec<_> = agents.iter().map(|agent| &*agent.name).collect();
    rig.run(&["send", &names.join(","), "hello", "--timeout", "60s"]).exits(0);
    assert!(!rig.outcomes("session.state").contains(&"unknown".to_owned()));
    let log = fs::read_to_string(rig.home.join("state/daemon.log")).unwrap();
    assert!(!log.contains("open files"), "{log}");
}

#[test]
fn a_tmux_that_cannot_be_run_is_logged_once() {
    let rig = Rig::default();
    let tmux = rig.before_each_tmux_call("");
    let agent = rig.stand_in("api");
    agent.await_state("idle");
    fs::remove_file(tmux).unwrap();
    (0..3).for_each(|_| _ = rig.run(&["list"]));
    let log = fs::read_to_string(rig.home.join("state/daemon.log")).unwrap();
    assert_eq!(log.matches("ERROR cannot run tmux").count(), 1, "{log}");
}

/// Reads until the daemon closes the connection. Fails the test if the read times out first.
fn rest_of(mut stream: impl Read) -> String {
    let mut answer = String::new();
    let result = stream.read_to_string(&mut answer).map_err(|error| error.kind());
    assert!(matches!(result, Ok(_) | Err(io::ErrorKind::ConnectionReset)), "{result:?}");
    answer
}

#[test]
fn every_listener_drops_a_stalled_client_and_silent_clients_stop_no_delivery() {
    const PATIENCE: Option<Duration> = Some(Duration::from_secs(40));
    const TOKEN: &str = "a-token-of-some-length";
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    fs::write(rig.path("secret"), TOKEN).unwrap();
    rig.settings("[github_webhook]\nlisten = '127.0.0.1:0'\nsecret_file = '~/secret'");
    rig.settings("[http]\nlisten = '127.0.0.1:0'\ntoken_file = '~/secret'");
    let github = testbed::github::Github::start("github.com", "octo/app");
    rig.track(&github, "");
    start_with_limit(&rig, "-n 128");
    let ports = [(["daemon", "status"], "http"), (["github", "status"], "webhook")].map(
        |(command, field)| {
            until_some("the port", || Some(rig.json(0, &command)[field].as_str()?.to_owned()))
        },
    );
    let half_a_body = format!(
        "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\n\
         x-hub-signature-256: sha256=00\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{{"
    );
    let mut stalled: Vec<(Box<dyn Read>, &str)> = Vec::new();
    for (request, answer) in [("", ""), (&*half_a_body, "HTTP/1.1 408")] {
        for port in &ports {
            let mut stream = TcpStream::connect(port).unwrap();
            stream.set_read_timeout(PATIENCE).unwrap();
            stream.write_all(request.as_bytes()).unwrap();
            stalled.push((Box::new(stream), answer));
        }
        let mut stream = UnixStream::connect(rig.home.join("state/daemon.sock")).unwrap();
        stream.set_read_timeout(PATIENCE).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stalled.push((Box::new(stream), answer));
    }
    // This client sends requests for ever, and reads no answer.
    let mut deaf = TcpStream::connect(&ports[0]).unwrap();
    deaf.set_write_timeout(PATIENCE).unwrap();
    let requests = format!(
        "GET /v1/openapi.json HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\n\r\n"
    );
    let deaf = std::thread::spawn(move || {
        loop {
            if let Err(error) = deaf.write_all(requests.as_bytes()) {
                break error.kind();
            }
        }
    });

    let _silent: Vec<_> =
        (0..200).map(|number| TcpStream::connect(&ports[number % 2]).unwrap()).collect();
    rig.json(0, &["send", "api", "hello"]);
    assert_eq!(agent.prompts(), ["hello"]);
    for (stream, answer) in stalled {
        assert!(rest_of(stream).starts_with(answer));
    }
    assert_ne!(deaf.join().unwrap(), io::ErrorKind::WouldBlock);
}

#[test]
fn a_command_in_the_real_codex_sandbox_fails_at_once_and_names_the_way_out() {
    let rig = Rig::default();
    let in_sandbox = || {
        let mut codex = rig.program("unshare");
        codex.arg("-rn").arg(tool("codex")).args(["sandbox", "--", "ackmux", "reply", "hi"]);
        Running(codex.spawn().unwrap())
            .finish()
            .exits(1)
            .says("sandbox, such as Codex's")
            .says("MCP tools")
    };
    in_sandbox();
    let pid = rig.json(0, &["daemon", "start"])["pid"].take();
    in_sandbox().says("may not connect");
    assert_eq!(rig.json(0, &["daemon", "status"])["pid"], pid);
}
