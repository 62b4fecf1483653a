//! The child process that highlights code for the web page.

use serde_json::json;
use testbed::rig::{Rig, Signal, Stopped, is_alive, signal, until};

use super::http::{Http, serving};

/// Has a line highlighted, and returns the pid of the process that did it.
fn highlight(rig: &Rig, http: &Http) -> i32 {
    let reply = http.post("/v1/highlight", json!({"language": "py", "text": "import os"}));
    assert_eq!(reply["lines"][0][0], json!({"kind": "keyword", "text": "import"}));
    let daemon = rig.daemon_pid().unwrap().to_string();
    let found = rig.program("pgrep").args(["-P", &daemon, "-f", "highlighter$"]).output().unwrap();
    String::from_utf8(found.stdout).unwrap().trim().parse().expect("there is one highlighter")
}

#[test]
fn one_process_serves_requests_in_a_row_and_ends_when_it_is_idle() {
    let rig = serving();
    let http = Http::of(&rig);
    let first = highlight(&rig, &http);
    assert_eq!(highlight(&rig, &http), first);
    until("the idle highlighter to end", || !is_alive(first));
    assert_ne!(highlight(&rig, &http), first);
}

#[test]
fn a_process_that_dies_or_hangs_is_replaced_and_none_outlives_the_daemon() {
    let rig = serving();
    let (http, daemon) = (Http::of(&rig), rig.daemon_pid());
    let killed = highlight(&rig, &http);
    signal(killed, Signal::KILL);
    until("the highlighter to die", || !is_alive(killed));

    let hung = highlight(&rig, &http);
    let stopped = Stopped::new(hung);
    let code = json!({"language": "rs", "text": "fn"}).to_string();
    let (_, failure) = http.ask("/v1/highlight", &["--json", &code]);
    assert!(failure.contains("cannot highlight the code"), "{failure}");
    until("the hung highlighter to be killed", || !is_alive(hung));
    drop(stopped);

    let last = highlight(&rig, &http);
    assert_eq!(rig.daemon_pid(), daemon);
    rig.kill_daemon();
    until("the highlighter to end with its daemon", || !is_alive(last));
}
