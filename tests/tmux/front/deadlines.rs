//! `--timeout` holds while tmux or the daemon does not answer.

use std::time::{Duration, Instant};

use testbed::fault::Fault;
use testbed::rig::{Rig, Run, Stopped};

/// Less than the 5 s for which an unanswered call to tmux or to the daemon is waited for.
const LATEST: Duration = Duration::from_millis(4_500);

/// Runs the commands side by side with `--timeout 1s`, and checks their exit codes and their times.
fn run_in_time(rig: &Rig, commands: &[(i32, &[&str])]) -> Vec<Run> {
    let began = Instant::now();
    let start = |(code, command): &(i32, &[&str])| {
        (*code, rig.start(&[command, &["--timeout", "1s"][..]].concat()))
    };
    let started: Vec<_> = commands.iter().map(start).collect();
    let runs = started.into_iter().map(|(code, running)| running.finish().exits(code)).collect();
    assert!(began.elapsed() < LATEST, "after {:?}: {runs:#?}", began.elapsed());
    runs
}

#[test]
fn a_timeout_holds_while_tmux_is_stopped() {
    let rig = Rig::default();
    let (named, unnamed) = (rig.spawn("api", &[]), rig.stand_in("web"));
    let stopped = Stopped::new(rig.server_pid());
    let runs = run_in_time(
        &rig,
        &[
            (3, &["--json", "send", "api", "hello"]),
            (1, &["send", "web", "hello"]),
            (3, &["wait", "api"]),
            (3, &["wait", "web"]),
            (4, &["job", "run", "web", "work", "--wait"]),
        ],
    );
    drop(stopped);
    rig.verdict(0, runs[0].json()["id"].as_str().unwrap());
    assert_eq!(named.prompts(), ["hello"]);
    assert!(!unnamed.prompts().contains(&"hello".to_owned()));
}

#[test]
fn a_timeout_holds_while_the_daemon_is_stopped() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let message = rig.post("api", "hello", &[]);
    let job = rig.run(&["job", "run", "api", "work"]).exits(0).stdout;
    let _stopped = Stopped::new(rig.daemon_pid().unwrap());
    run_in_time(
        &rig,
        &[
            (1, &["send", "api", "more"]),
            (1, &["resend", &message]),
            (1, &["reply", "hello"]),
            (3, &["wait", "api"]),
            (4, &["status", &message]),
            (4, &["job", "wait", job.trim()]),
        ],
    );
}
