//! A git repository with stand-in agents in its worktrees.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Rig, Run, Running, StandIn, built};

/// The main checkout of a repository on the branch `main`.
pub struct Repository<'a> {
    pub rig: &'a Rig,
    pub top: PathBuf,
}

impl Rig {
    /// Runs a line for `sh`, which must succeed, and returns its output.
    #[track_caller]
    pub fn sh(&self, folder: &Path, line: &str) -> String {
        let shell = self.program("sh").current_dir(folder).args(["-ec", line]).spawn();
        Running(shell.unwrap()).finish().exits(0).stdout.trim_end().to_owned()
    }

    /// A repository whose first commit has `a.txt` and `b.txt`.
    pub fn repository(&self, name: &str) -> Repository<'_> {
        let settings =
            "[user]\nname = User\nemail = user@example.com\n[protocol \"file\"]\nallow = always\n";
        fs::write(self.path(".gitconfig"), settings).unwrap();
        let top = self.path(name);
        fs::create_dir_all(&top).unwrap();
        self.sh(
            &top,
            // Real agents have homes of their own, so the repository names the author too.
 "git init -q -b main; git config include.path $HOME/.gitconfig; seq 9 > a.txt; seq 9 > b.txt; git add .; git commit -qm first",
        );
        Repository { rig: self, top }
    }

    /// Makes the stand-in the default agent. Each has a home that is named after its session, and
    /// the faults in `at-start.json`.
    pub fn use_stand_ins_by_name(&self) {
        std::os::unix::fs::symlink(built("stand-in-agent"), self.path("bin/claude")).unwrap();
        let line = r#"own=$HOME/s-$ACKMUX_NAME; mkdir -p $own; cp $HOME/at-start.json $own 2>/dev/null; HOME=$own exec claude "$@""#;
        self.settings(&format!("[agents.claude]\ncommand = ['sh', '-c', '{line}', 'sh']"));
    }

    /// The stand-in that `use_stand_ins_by_name` has given this session.
    #[track_caller]
    pub fn stand_in_named(&self, name: &str) -> StandIn<'_> {
        StandIn(self.named_pane(name, self.path(&format!("s-{name}"))))
    }
}

impl<'a> Repository<'a> {
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.rig.sh(&self.top, line)
    }

    /// Starts ackmux in the main checkout.
    pub fn start(&self, arguments: &[&str]) -> Running {
        Running(self.rig.command(arguments).current_dir(&self.top).spawn().unwrap())
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.start(arguments).finish()
    }

    #[track_caller]
    pub fn json(&self, code: i32, arguments: &[&str]) -> Value {
        self.run(&[&["--json"], arguments].concat()).exits(code).json()
    }

    pub fn write_project(&self, text: &str) {
        fs::write(self.top.join(".ackmux.toml"), text).unwrap();
    }

    /// Writes the project's file, and trusts it.
    #[track_caller]
    pub fn trust(&self, text: &str) {
        self.write_project(text);
        self.run(&["trust"]).exits(0);
    }

    /// Spawns a stand-in in a worktree whose branch has the session's name.
    #[track_caller]
    pub fn spawn(&self, name: &str, flags: &[&str]) -> StandIn<'a> {
        self.json(0, &[&["spawn", name, "--agent", "claude", "--worktree", name], flags].concat());
        self.rig.stand_in_named(name)
    }

    /// As `spawn`, and then runs `line` in the worktree and commits all that has changed.
    #[track_caller]
    pub fn spawn_with_work(&self, name: &str, line: &str) -> StandIn<'a> {
        let agent = self.spawn(name, &[]);
        agent.sh(&format!("{line}; git add -A; git commit -qm 'Work of {name}'"));
        agent
    }

    /// The subjects of the commits on `main`, newest first.
    pub fn log(&self) -> Vec<String> {
        self.sh("git log --format=%s --first-parent main --").lines().map(str::to_owned).collect()
    }

    /// How many checkouts git knows of, including the main one.
    pub fn checkouts(&self) -> usize {
        self.sh("git worktree list").lines().count()
    }
}

impl StandIn<'_> {
    /// Runs a line for `sh` in the agent's folder, as one of its tools would.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.rig.sh(&self.folder, line)
    }
}
