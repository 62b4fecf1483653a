//! The long run under faults: `soak [SEED]`.

use std::process::ExitCode;

use testbed::rig::{
    AIDER, CLAUDE, CODEX, CODEX_ALONE, COPILOT, GEMINI, OPENCODE, OPENCODE2, PI, QWEN,
};
use testbed::soak::{self, Plan};

/// How often each kind of fault must hit a delivery in flight.
const HITS: usize = 20;

fn main() -> ExitCode {
    let seed = std::env::args().nth(1).map_or(1, |seed| seed.parse().expect("usage: soak [SEED]"));
    let real = (
        vec![
            &CLAUDE,
            &CODEX,
            &CODEX_ALONE,
            &GEMINI,
            &OPENCODE,
            &OPENCODE2,
            &COPILOT,
            &PI,
            &QWEN,
            &AIDER,
        ],
        60,
    );
    let tally = soak::run(&Plan { seed, stand_ins: (20, 100), real, one_in: 6 });
    let method = std::env::var("TESTBED_WATCH").unwrap_or("events".to_owned());
    print!("seed {seed}, watch = {method}: {tally}");
    ExitCode::from(u8::from(!tally.passes(HITS)))
}
