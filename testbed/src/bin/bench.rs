//! Times `ackmux send` against a blind paste and Enter, in turns, on one idle real Claude Code.

use std::io::Write;
use std::process::{ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use testbed::rig::{Claude, Rig, until, until_some};

const ROUNDS: usize = 40;
const WARM_UP: usize = 3;
/// After a turn Claude does some work of its own, which would be charged to the next message.
const REST: Duration = Duration::from_millis(400);

fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

/// Milliseconds from just before `send` to the model's request.
fn time(claude: &Claude, text: &str, send: impl FnOnce()) -> f64 {
    claude.await_status("idle");
    std::thread::sleep(REST);
    let began = now();
    send();
    // Reading the log takes CPU from the agent, so that waits until the request must be in it.
    std::thread::sleep(REST);
    let asked = until_some("the request", || {
        let requests = claude.model.requests();
        requests
            .iter()
            .find(|request| request.prompts.iter().any(|prompt| prompt == text))
            .map(|request| request.at)
    });
    (asked - began) as f64 / 1e3
}

fn blind(claude: &Claude, text: &str) {
    let rig = claude.rig;
    let mut load = rig.program("tmux");
    load.arg("-S").arg(&rig.socket).args(["load-buffer", "-b", "blind", "-"]);
    let mut load = load.stdin(Stdio::piped()).spawn().unwrap();
    load.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    load.wait().unwrap();
    rig.tmux(&["paste-buffer", "-p", "-d", "-b", "blind", "-t", &claude.id]);
    rig.tmux(&["send-keys", "-t", &claude.id, "Enter"]);
}

/// Milliseconds from the transcript holding the prompt to the command's exit.
fn lag(claude: &Claude, text: &str) -> f64 {
    claude.await_status("idle");
    std::thread::sleep(REST);
    let transcript = claude.transcript().unwrap();
    let size = || transcript.metadata().unwrap().len();
    let done = AtomicBool::new(false);
    let (sizes, exited) = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut sizes = Vec::new();
            while !done.load(Ordering::Relaxed) {
                sizes.push((now(), size()));
                std::thread::sleep(Duration::from_micros(500));
            }
            sizes
        });
        claude.rig.run(&["send", &claude.id, text]).exits(0);
        let exited = now();
        done.store(true, Ordering::Relaxed);
        (watcher.join().unwrap(), exited)
    });
    let record =
        std::fs::read_to_string(&transcript).unwrap().find(&format!("\"content\":\"{text}\""));
    let record = record.expect("the prompt is recorded") as u64;
    let seen = sizes.iter().find(|(_, size)| *size > record).map_or(exited, |(at, _)| *at);
    (exited - seen) as f64 / 1e3
}

/// Prints a row, and returns its median.
fn row(name: &str, mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    let at = |share: f64| samples[(samples.len() as f64 * share) as usize];
    println!("{name:<44}{:>8.1}{:>8.1}", at(0.5), at(0.9));
    at(0.5)
}

fn main() -> ExitCode {
    let rig = Rig::default();
    let claude = rig.claude("bench");
    let (mut blinds, mut sends) = (Vec::new(), Vec::new());
    for round in 0..WARM_UP + ROUNDS {
        let text = format!("run the tests, blind {round}");
        blinds.push(time(&claude, &text, || blind(&claude, &text)));
        let text = format!("run the tests, proven {round}");
        sends.push(time(&claude, &text, || drop(rig.run(&["send", &claude.id, &text]).exits(0))));
    }
    until("the transcript", || claude.transcript().is_some());
    let lags = (0..ROUNDS).map(|round| lag(&claude, &format!("and again {round}"))).collect();

    println!(
        "{:<44}{:>8}{:>8}",
        format!("ms, {ROUNDS} rounds, {}", rig.tmux(&["-V"])),
        "median",
        "p90"
    );
    let blind = row("blind paste and Enter, to the request", blinds.split_off(WARM_UP));
    let send = row("ackmux send, to the request", sends.split_off(WARM_UP));
    let lag = row("from the record to the command's exit", lags);
    let bar = (blind * 1.6).max(blind + 50.0);
    println!(
        "\nratio {:.2}, {:+.1} ms; the bars are {bar:.1} ms to the request and 25 ms to the exit",
        send / blind,
        send - blind
    );
    ExitCode::from(u8::from(send > bar || lag > 25.0))
}
