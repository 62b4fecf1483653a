//! One message to each idle real agent, in turns with a blind paste and Enter.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use testbed::rig::{Agent, Claude, Rig};

use crate::report::{Report, median};
use crate::{AGENTS, blind, now};

const ROUNDS: usize = 21;
/// An agent's first turns are slower than its later ones, by either method.
const WARM_UP: usize = 2;
const SHORT_REST: Duration = Duration::from_millis(1_200);
const LONG_REST: Duration = Duration::from_secs(5);
/// After a turn an agent does some work of its own, which would slow the next agent's message.
const AFTER_TURN: Duration = Duration::from_millis(600);
const GAP_STEP: Duration = Duration::from_millis(10);

/// The times of one agent's messages after one length of rest.
struct Series<'a> {
    name: &'static str,
    agent: &'a Agent<'a>,
    rest: Duration,
    /// When the model answered the latest message.
    answered_at: Instant,
    /// The pause that the blind paste needs before its Enter.
    gap: Duration,
    sent: usize,
    blinds: Vec<f64>,
    sends: Vec<f64>,
}

pub fn run(report: &mut Report) {
    let rigs = AGENTS.map(|_| Rig::default());
    let agents: Vec<_> =
        rigs.iter().zip(AGENTS).map(|(rig, (_, kind))| rig.agent(kind, "bench")).collect();
    let mut rested = Vec::new();
    for (agent, (name, _)) in agents.iter().zip(AGENTS) {
        agent.rig.json(0, &["send", "bench", "hello", "--reply"]);
        let mut series = Series::new(name, agent, SHORT_REST, Duration::ZERO);
        while !series.is_complete() {
            series.time_next_message();
        }
        rested.push(Series::new(name, agent, LONG_REST, series.gap));
        series.report(report);
    }
    // The agents take turns, so that their long rests overlap.
    while !rested.iter().all(Series::is_complete) {
        for series in rested.iter_mut().filter(|series| !series.is_complete()) {
            series.time_next_message();
            sleep(AFTER_TURN.saturating_sub(series.answered_at.elapsed()));
        }
    }
    rested.into_iter().for_each(|series| series.report(report));

    let rig = Rig::default();
    let claude = rig.claude("bench");
    rig.json(0, &["send", "bench", "hello", "--reply"]);
    let lags = (0..ROUNDS).map(|round| lag(&claude, &format!("and again {round}"))).collect();
    report.row("Claude Code: ms from the record to the command's exit", median(lags), None, 25.0);
}

impl<'a> Series<'a> {
    fn new(name: &'static str, agent: &'a Agent<'a>, rest: Duration, gap: Duration) -> Self {
        let (blinds, sends) = (Vec::new(), Vec::new());
        Self { name, agent, rest, answered_at: Instant::now(), gap, sent: 0, blinds, sends }
    }

    fn is_complete(&self) -> bool {
        self.sends.len() == WARM_UP + ROUNDS
    }

    /// Lets the agent rest, and then times a blind paste or a `send`, whichever is next. Nothing
    /// touches the pane or the daemon from the previous turn until then.
    fn time_next_message(&mut self) {
        self.sent += 1;
        let text = format!("run the tests, number {} of {:?}", self.sent, self.rest);
        sleep(self.rest.saturating_sub(self.answered_at.elapsed()));
        let began = now();
        if self.sends.len() < self.blinds.len() {
            self.agent.rig.run(&["send", "bench", &text]).exits(0);
            let time = self.time_to_request(began, &text).expect("it was delivered");
            return self.sends.push(time);
        }
        blind(self.agent, &text, self.gap);
        if let Some(time) = self.time_to_request(began, &text) {
            return self.blinds.push(time);
        }
        // The gap was too short. Only a series in which it always works counts.
        self.agent.keys("\r");
        *self = Self { sent: self.sent, ..Self::new(self.name, self.agent, self.rest, self.gap) };
        self.gap += GAP_STEP;
    }

    /// Milliseconds from `began` to the model's request for `text`, if there is one.
    fn time_to_request(&mut self, began: i64, text: &str) -> Option<f64> {
        let asked_at = (0..3).find_map(|_| {
            // Reading the log takes CPU from the agent, so wait until the request should be in it.
            sleep(Duration::from_millis(400));
            let mut requests = self.agent.model.requests().into_iter();
            Some(requests.find(|request| request.prompts.iter().any(|p| p.trim() == text))?.at)
        })?;
        // The stand-in model answers at once.
        self.answered_at = Instant::now() - Duration::from_micros((now() - asked_at) as u64);
        Some((asked_at - began) as f64 / 1e3)
    }

    fn report(self, report: &mut Report) {
        let [send, baseline] = [self.sends, self.blinds].map(|all| median(all[WARM_UP..].to_vec()));
        let name =
            format!("{}, {:?} rest, gap {:?}: ms to request", self.name, self.rest, self.gap);
        report.row(&name, send, Some(baseline), (baseline * 1.4).max(baseline + 30.0));
    }
}

/// Milliseconds from the transcript holding the prompt to the command's exit.
fn lag(claude: &Claude, text: &str) -> f64 {
    claude.await_status("idle");
    sleep(AFTER_TURN);
    let transcript = claude.transcript().unwrap();
    let size = || transcript.metadata().unwrap().len();
    let done = AtomicBool::new(false);
    let (sizes, exited) = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut sizes = Vec::new();
            while !done.load(Ordering::Relaxed) {
                sizes.push((now(), size()));
                sleep(Duration::from_micros(500));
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
