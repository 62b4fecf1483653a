//! The figures of `docs/performance.md`: `bench [PART…]`. It fails if a bar is missed.

mod agents;
mod chat;
mod diffs;
mod growth;
mod history;
mod hosts;
mod panes;
mod records;
mod report;
mod spawns;
mod tickets;
mod web;

use std::io::Write;
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};

use testbed::rig::{
    AIDER, CLAUDE, CODEX, CODEX_ALONE, COPILOT, GEMINI, Kind, OPENCODE, OPENCODE2, PI, Pane, QWEN,
    Rig,
};

use self::report::{Report, median};

type Part = fn(&mut Report);

const PARTS: [(&str, Part); 11] = [
    ("agents", agents::run),
    ("spawns", spawns::run),
    ("panes", panes::run),
    ("history", history::run),
    ("growth", growth::run),
    ("records", records::run),
    ("diffs", diffs::run),
    ("tickets", tickets::run),
    ("chat", chat::run),
    ("hosts", hosts::run),
    ("web", web::run),
];

/// The real agents that are measured, each with its name in the report.
const AGENTS: [(&str, &Kind); 10] = [
    ("Claude Code", &CLAUDE),
    ("Codex", &CODEX),
    ("Codex --no-daemon", &CODEX_ALONE),
    ("Gemini CLI", &GEMINI),
    ("OpenCode 1", &OPENCODE),
    ("OpenCode 2", &OPENCODE2),
    ("Copilot CLI", &COPILOT),
    ("pi", &PI),
    ("Qwen Code", &QWEN),
    ("aider", &AIDER),
];

/// What scripts do today: three tmux processes, and `gap` before the Enter.
fn blind(pane: &Pane, text: &str, gap: Duration) {
    let rig = pane.rig;
    let mut load = rig.program("tmux");
    load.arg("-S").arg(&rig.socket).args(["load-buffer", "-b", "blind", "-"]);
    let mut load = load.stdin(Stdio::piped()).spawn().unwrap();
    load.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    load.wait().unwrap();
    rig.tmux(&["paste-buffer", "-p", "-d", "-b", "blind", "-t", &pane.id]);
    std::thread::sleep(gap);
    rig.tmux(&["send-keys", "-t", &pane.id, "Enter"]);
}

/// Microseconds since the Unix epoch.
fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

/// Runs the two in turns, and returns the median time of each.
fn in_turns(both: [&dyn Fn(); 2]) -> [f64; 2] {
    const ROUNDS: usize = 21;
    let rounds: Vec<_> = (0..ROUNDS).map(|_| both.map(milliseconds)).collect();
    [0, 1].map(|which| median(rounds.iter().map(|round| round[which]).collect()))
}

fn main() -> ExitCode {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let known = |name: &String| PARTS.iter().any(|(part, _)| part == name);
    assert!(
        wanted.iter().all(known),
        "usage: bench [agents] [spawns] [panes] [history] [growth] [records] [diffs] [tickets] [chat] [hosts] [web]"
    );
    let mut report = Report::new(&Rig::default().tmux(&["-V"]));
    for (name, run) in PARTS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run(&mut report);
        }
    }
    ExitCode::from(u8::from(report.missed))
}
