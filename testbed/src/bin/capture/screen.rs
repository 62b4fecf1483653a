//! Waiting for a screen, and writing it to a file.

use std::path::Path;
use std::time::{Duration, Instant};

use testbed::rig::{Pane, until, until_some};

use crate::scrub;

/// The first line of each file: the pane's width, the cursor's column and row, whether the cursor
/// shows, and the title. A title that no program has set is the machine's name, and is left out.
const HEADER: &str = "#{pane_width} #{cursor_x} #{cursor_y} #{cursor_flag} \
                      #{?#{==:#{pane_title},#{host}},,#{pane_title}}";

const REST: Duration = Duration::from_millis(1_500);

/// Waits for `sign` and for a whole frame. Then writes `PANE-SCENE.ansi`, which holds the header and
/// the output of `capture-pane -e`.
pub fn take(pane: &Pane, dir: &Path, scene: &str, sign: &str) {
    pane.await_text(sign);
    let header = ["display", "-p", "-t", &pane.id, HEADER, ";"];
    let look = || pane.rig.tmux(&[&header[..], &["capture-pane", "-pe", "-t", &pane.id]].concat());
    let capture = until_some("a whole frame", || Some(look()).filter(|first| *first == look()));
    let file = dir.join(format!("{}-{scene}.ansi", pane.name));
    std::fs::write(file, scrub::paths(pane.rig, &capture) + "\n").unwrap();
}

/// Waits until the screen has stood for a while. Every agent animates a running turn, so this is how
/// the end of one is known without ackmux.
pub fn await_rest(pane: &Pane) {
    let (mut last, mut since) = (String::new(), Instant::now());
    until("the screen to stand still", || {
        let screen = pane.screen();
        if screen != last {
            (last, since) = (screen, Instant::now());
        }
        since.elapsed() >= REST
    });
}

/// Waits for a dialog, and for the moment to pass in which a new one is half drawn and ignores keys.
/// Its screen may never rest, since a spinner can go on above it.
pub fn await_dialog(pane: &Pane, sign: &str) {
    pane.await_text(sign);
    std::thread::sleep(REST);
}
