//! Reading screens and records, on captures of the real agents. `make captures` takes them again.

mod claude_screens;
mod records;
mod screens;

use std::path::{Path, PathBuf};

use ackmux::agent::{Menu, ParsedScreen, Profile, Screen};

/// The folder of captures for a program of `.tools/`.
fn captures(program: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/captures").join(program)
}

/// Reads a captured screen. `testbed/src/bin/capture/screen.rs` describes the file.
fn read_screen(profile: &Profile, program: &str, name: &str) -> ParsedScreen {
    parse_capture(profile, &capture_file(program, name))
}

fn capture_file(program: &str, name: &str) -> String {
    // Shown if the test fails.
    println!("{program}/{name}");
    std::fs::read_to_string(captures(program).join(format!("{name}.ansi"))).unwrap()
}

fn parse_capture(profile: &Profile, file: &str) -> ParsedScreen {
    let (header, capture) = file.split_once('\n').unwrap();
    let fields: Vec<_> = header.splitn(5, ' ').collect();
    let [width, x, y, cursor_shown] = [0, 1, 2, 3].map(|at| fields[at].parse().unwrap());
    let screen = Screen::parse(capture, width, (x, y)).with(fields[4], cursor_shown == 1);
    ParsedScreen::of(profile, &screen)
}

fn labels(menu: &Menu) -> Vec<&str> {
    menu.options.iter().map(|option| option.label.as_str()).collect()
}
