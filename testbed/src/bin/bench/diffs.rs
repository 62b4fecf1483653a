//! `diff` and `list` on a repository of 50,000 files, in turns with their baselines.

use std::fs;

use testbed::rig::{Repository, Rig};

use crate::in_turns;
use crate::report::Report;

const FOLDERS: usize = 1_000;
const FILES_IN_FOLDER: usize = 50;
const ALLOWED_RATIO: f64 = 1.5;

/// What a user types for the same output, with the index left alone.
const SAME_WITH_GIT: &str = r#"cp -p "$(git rev-parse --git-path index)" $HOME/index
    export GIT_INDEX_FILE=$HOME/index; git add --intent-to-add .; git diff --merge-base main"#;
/// Less than `ackmux diff` shows: only the names of the new files.
const LESS_WITH_GIT: &str = "git diff --merge-base main; git ls-files --others --exclude-standard";

pub fn run(report: &mut Report) {
    let rig = Rig::default();
    rig.use_stand_ins_by_name();
    let repo = large_repository(&rig);
    let agent =
        repo.spawn_with_work("api", "for n in $(seq 20); do echo committed >> d$n/f1; done");
    agent.sh("for n in $(seq 20); do echo edited >> d$n/f2; seq 50 > d$n/new; done");
    let ours = format!("ackmux -S {} diff api", rig.socket.display());
    for (name, option) in [("diff", ""), ("diff --stat", " --stat")] {
        let (ours, same) = (format!("{ours}{option}"), format!("{SAME_WITH_GIT}{option}"));
        assert_eq!(agent.sh(&ours), agent.sh(&same));
        let [ours, same] = in_turns([&|| drop(agent.sh(&ours)), &|| drop(agent.sh(&same))]);
        report.row(&format!("ms for {name}, against git"), ours, Some(same), same * ALLOWED_RATIO);
    }
    let [ours, less] = in_turns([&|| drop(agent.sh(&ours)), &|| drop(agent.sh(LESS_WITH_GIT))]);
    report.figure("ms for diff", ours);
    report.figure("ms for git without the new files' content", less);

    let plain = Rig::default();
    plain.use_stand_ins_by_name();
    plain.json(0, &["spawn", "api", "--agent", "claude"]);
    let [with, without] = in_turns([&|| drop(rig.run(&["list"]).says("+1040 -0")), &|| {
        drop(plain.run(&["list"]).exits(0))
    }]);
    report.row(
        "ms for list, against a session with no worktree",
        with,
        Some(without),
        without * ALLOWED_RATIO,
    );
}

fn large_repository(rig: &Rig) -> Repository<'_> {
    let repo = rig.repository("large");
    for folder in 0..FOLDERS {
        let path = repo.top.join(format!("d{folder}"));
        fs::create_dir(&path).unwrap();
        for file in 0..FILES_IN_FOLDER {
            fs::write(path.join(format!("f{file}")), format!("{folder} {file}\n").repeat(20))
                .unwrap();
        }
    }
    // A repack in the background would take a core from the measurement.
    repo.sh("git config gc.auto 0; git add .; git commit -qm files");
    repo
}
