//! One message to each idle real agent, in turns with a blind paste and Enter.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use testbed::rig::{Agent, CLAUDE, CODEX, CODEX_ALONE, Claude, GEMINI, OPENCODE, OPENCODE2, Rig};

use crate::report::{Report, median};
use crate::{blind, now};

const ROUNDS: usize = 30;
const WARM_UP: usize = 3;
/// After a turn an agent does some work of its own, which would be charged to the next message.
const REST: Duration = Duration::from_millis(500);
const GAP_STEP: Duration = Duration::from_millis(10);

pub fn run(report: &mut Report) {
    for (name, kind) in [
        ("Claude Code", &CLAUDE),
        ("Codex", &CODEX),
        ("Codex --no-daemon", &CODEX_ALONE),
        ("Gemini CLI", &GEMINI),
        ("OpenCode 1", &OPENCODE),
        ("OpenCode 2", &OPENCODE2),
    ] {
        let rig = Rig::default();
        let agent = rig.agent(kind, "bench");
        rig.json(0, &["send", "bench", "hello", "--reply"]);
        let (mut gap, mut pairs) = (Duration::ZERO, Vec::new());
        for round in 0.. {
            let text = format!("run the tests, blind {round}");
            let Some(baseline) = time(&agent, &text, || blind(&agent, &text, gap)) else {
                // The gap was too short. Only a series in which it always works counts.
                agent.keys("\r");
                (gap, pairs) = (gap + GAP_STEP, Vec::new());
                continue;
            };
            let text = format!("run the tests, proven {round}");
            let send = || drop(rig.run(&["send", "bench", &text]).exits(0));
            pairs.push((time(&agent, &text, send).expect("it was delivered"), baseline));
            if pairs.len() == WARM_UP + ROUNDS {
                break;
            }
        }
        let (sends, blinds) = pairs.into_iter().skip(WARM_UP).unzip();
        let (name, baseline) =
            (format!("{name}, blind gap {gap:?}: ms to the request"), median(blinds));
        report.row(&name, median(sends), Some(baseline), (baseline * 1.6).max(baseline + 50.0));
    }
    let rig = Rig::default();
    let claude = rig.claude("bench");
    rig.json(0, &["send", "bench", "hello", "--reply"]);
    let lags = (0..ROUNDS).map(|round| lag(&claude, &format!("and again {round}"))).collect();
    report.row("Claude Code: ms from the record to the command's exit", median(lags), None, 25.0);
}

/// Milliseconds from just before `send` to the model's request, if there is one.
fn time(agent: &Agent, text: &str, send: impl FnOnce()) -> Option<f64> {
    std::thread::sleep(REST);
    agent.rig.run(&["wait", &agent.id]).exits(0);
    std::thread::sleep(REST / 5);
    let began = now();
    send();
    (0..4).find_map(|_| {
        // Reading the log takes CPU from the agent, so that waits until the request should be in it.
        std::thread::sleep(REST / 2);
        let mut requests = agent.model.requests().into_iter();
        let asked = requests.find(|request| request.prompts.iter().any(|p| p.trim() == text))?;
        Some((asked.at - began) as f64 / 1e3)
    })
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
