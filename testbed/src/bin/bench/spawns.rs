//! A spawn of each real agent, in turns with a start by hand.

use std::path::Path;
use std::time::Duration;

use testbed::rig::{Rig, Spawner};

use crate::report::{Report, median};
use crate::{AGENTS, milliseconds};

const ROUNDS: usize = 9;
const GLANCE: Duration = Duration::from_millis(40);
const ALLOWED: f64 = 300.0;

pub fn run(report: &mut Report) {
    for (name, kind) in AGENTS {
        let rig = Rig::default();
        let spawner = rig.spawner(kind, true);
        let _keeps_the_server = rig.pane("other", &["sleep", "3000"]);
        let round = |round| {
            let spawn = milliseconds(|| spawner.spawn("ours", &[]).exits(0));
            rig.json(0, &["rm", "ours", "--force"]);
            let name = format!("by-hand-{round}");
            let baseline = milliseconds(|| by_hand(&spawner, &name));
            rig.json(0, &["stop", &name]);
            (spawn, baseline)
        };
        // The first round fills the agent's caches.
        let pairs: Vec<_> = (0..=ROUNDS).map(round).collect();
        let (spawns, baselines) = pairs.into_iter().skip(1).unzip();
        let baseline = median(baselines);
        report.row(
            &format!("{name}: ms until it is ready"),
            median(spawns),
            Some(baseline),
            baseline + ALLOWED,
        );
    }
}

fn by_hand(spawner: &Spawner, name: &str) {
    let chats = spawner.home.join(".gemini/tmp/app/chats");
    let before = files(&chats);
    let pane = spawner.by_hand(name);
    // Gemini CLI draws its box early, and loses input until it has begun its file.
    while !pane.screen().contains(spawner.kind.ready)
        || (spawner.kind.profile == "gemini"
            && files(&chats).iter().all(|file| before.contains(file)))
    {
        std::thread::sleep(GLANCE);
    }
}

fn files(dir: &Path) -> Vec<std::ffi::OsString> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|file| file.file_name()).collect()
}
