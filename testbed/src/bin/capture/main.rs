//! Takes the screens and records that `tests/captured/` reads, from the real agents.
//!
//! `capture DIR [PROGRAM…]` writes a folder in DIR for each of those programs of `.tools/`, or for all.
//! It types by itself and does not run ackmux, so it also works on a release that ackmux misreads.

mod claude;
mod records;
mod scenes;
mod screen;
mod scrub;

use std::fs;
use std::path::PathBuf;

use testbed::rig::{
    CLAUDE, CLAUDE_OLD, CODEX, CODEX_OLD, GEMINI, GEMINI_OLD, Kind, OPENCODE, OPENCODE_OLD,
    OPENCODE2, OPENCODE2_OLD,
};

/// Screens and records are taken from these.
const PINNED: [&Kind; 5] = [&CLAUDE, &CODEX, &GEMINI, &OPENCODE, &OPENCODE2];
/// Only records are taken from these.
const OLD: [&Kind; 5] = [&CLAUDE_OLD, &CODEX_OLD, &GEMINI_OLD, &OPENCODE_OLD, &OPENCODE2_OLD];

fn main() {
    let mut arguments = std::env::args().skip(1);
    let root = PathBuf::from(arguments.next().expect("usage: capture DIR [PROGRAM…]"));
    let chosen: Vec<_> = arguments.collect();
    let all = PINNED.map(|kind| (kind, true)).into_iter().chain(OLD.map(|kind| (kind, false)));
    for (kind, with_screens) in all {
        if !chosen.is_empty() && !chosen.iter().any(|name| name == kind.program) {
            continue;
        }
        println!("{}", kind.program);
        let dir = root.join(kind.program);
        // The names of records differ from run to run, so the old files would pile up.
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir_all(&dir).unwrap();
        records::capture(kind, &dir.join("records"));
        if with_screens {
            match kind.profile {
                "claude" => claude::capture(&dir),
                _ => scenes::capture(kind, &dir),
            }
            scenes::capture_trust_question(kind, &dir);
        }
    }
}
