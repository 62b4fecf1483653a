//! A team of five real agents, whose stand-in models edit files.

use std::sync::atomic::{AtomicBool, Ordering};

use testbed::rig::{CLAUDE, CODEX, GEMINI, PI, QWEN, Rig, until};

/// Fails for conflict markers, and for a tree that has `uses-old` but no longer has `old`.
const CHECK: &str = "! grep -r '^<<<<<<<' *.txt && { test ! -e uses-old || test -e old; }";

#[test]
fn five_agents_merge_at_once_and_the_base_passes_its_check_at_every_commit() {
    let rig = Rig::default();
    let repo = rig.repository("app");
    repo.sh("touch old; git add .; git commit -qm old");
    // The first two are in conflict. The next two merge cleanly, but fail the check together.
    let team = [
        (&CLAUDE, "echo claude >> a.txt"),
        (&CODEX, "echo codex >> a.txt"),
        (&GEMINI, "git mv old new"),
        (&PI, "touch uses-old"),
        (&QWEN, "echo qwen >> b.txt"),
    ];
    let script = |name: &str, line: &str| {
        std::fs::write(
            rig.path(name),
            format!("set -e; {line}; git add -A; git commit -qm {name}"),
        )
        .unwrap();
        format!("<<run sh {}>>", rig.path(name).display())
    };
    let resolve = script("resolve", "git merge main || sed -i '/^[<=>]\\{7\\}/d' a.txt");
    let mend = script("mend", "git merge --no-edit main; git mv uses-old uses-new");
    let mut file = format!("[worktree]\ncheck = \"{CHECK}\"\n");
    let _spawners = team.map(|(kind, work)| {
        let (name, spawner) = (kind.profile, rig.spawner(kind, false).without_caller());
        spawner.model.react_to("in conflict with main", &resolve);
        spawner.model.react_to("the check has failed", &mend);
        file += &format!(
            "[sessions.{name}]\nagent = '{name}'\nworktree = true\nprompt = '{}'\n",
            script(name, work)
        );
        spawner
    });
    repo.trust(&file);

    let is_over = AtomicBool::new(false);
    let merges = std::thread::scope(|scope| {
        // A person approves each command. ackmux itself must answer the folder-trust dialogs.
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                for session in rig.json(0, &["list"]).as_array().unwrap() {
                    let kind =
                        team.iter().find(|(kind, _)| session["agent"] == kind.profile).unwrap().0;
                    let dialog = session["dialog"].to_string();
                    if dialog.contains(kind.approval[1]) && !dialog.to_lowercase().contains("trust")
                    {
                        rig.run(&["answer", session["name"].as_str().unwrap(), kind.approval[1]]);
                    }
                }
                std::thread::sleep(std::time::Duration::from_millis(250));
            }
        });
        let work = scope.spawn(|| {
            repo.json(0, &["up", "--timeout", "3m"]);
            for (kind, _) in team {
                until("the agent's commit", || {
                    repo.sh(&format!("git log -1 --format=%s {}", kind.profile)) == kind.profile
                });
            }
            let merging = team
                .map(|(kind, _)| repo.start(&["--json", "merge", kind.profile, "--timeout", "3m"]));
            merging.map(|run| run.finish().exits(0).json())
        });
        let merges = work.join();
        is_over.store(true, Ordering::Relaxed);
        merges.unwrap()
    });

    let mut problems = rig.outcomes("merge.returned");
    problems.sort();
    assert_eq!(problems, ["check_failed", "conflict"]);
    for job in merges.iter().flat_map(|merge| merge["jobs"].as_array().unwrap()) {
        let job = rig.json(0, &["job", "show", job.as_str().unwrap()]);
        assert_eq!(
            rig.json(0, &["status", job["message"].as_str().unwrap()])["proof"],
            "transcript"
        );
    }
    assert_eq!(
        repo.sh("tail -qn +10 a.txt b.txt | sort; ls"),
        "claude\ncodex\nqwen\na.txt\nb.txt\nnew\nuses-new"
    );
    assert_eq!((repo.log().len(), repo.checkouts()), (7, 1));
    let moves = repo.sh("git reflog --format=%H main");
    assert_eq!(moves.lines().count(), 7);
    for commit in moves.lines() {
        repo.sh(&format!("git checkout -q {commit}; {CHECK}"));
    }
}
