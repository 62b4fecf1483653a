//! A clone, its settings, and the agents that its tickets get.

use std::fs;
use std::path::PathBuf;

use super::{Rig, Running, StandIn, built, until_some};
use crate::forge::Tracked;

impl Rig {
    /// A repository with one commit, and a file with the token beside it.
    pub fn clone_of(&self, repository: &impl Tracked) -> PathBuf {
        let folder = self.path("clone");
        fs::write(self.path("token"), format!("\u{feff}{}\r\n", repository.token())).unwrap();
        if !folder.exists() {
            let line = format!(
                "git init -q clone && cd clone && git remote add origin git@example.com:{}.git && \
                 git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first",
                repository.path()
            );
            Running(self.program("sh").args(["-c", &line]).spawn().unwrap()).finish().exits(0);
        }
        folder
    }

    /// Adds a block that polls and posts quickly. `lines` add to it, or replace its settings.
    pub fn track(&self, repository: &impl Tracked, lines: &str) {
        let (dir, token) = (self.clone_of(repository), self.path("token"));
        let usual =
            format!("dir = {dir:?}\ntoken_file = {token:?}\npoll = '100ms'\nwrite_gap = '0s'");
        let unset = |usual: &&str| {
            !lines.lines().any(|line| line.split(' ').next() == usual.split(' ').next())
        };
        let usual: Vec<_> = usual.lines().filter(unset).collect();
        self.settings(&format!("{}\n{}\n{lines}", repository.block(), usual.join("\n")));
    }

    /// Has tickets get the stand-in, each with a home of its own and the faults in `at-start.json`.
    pub fn use_stand_ins_for_spawns(&self) {
        std::os::unix::fs::symlink(built("stand-in-agent"), self.path("bin/claude")).unwrap();
        let line = r#"own=$HOME/${PWD##*/}; mkdir -p $own; cp $HOME/at-start.json $own 2>/dev/null; HOME=$own exec claude "$@""#;
        self.settings(&format!("[agents.claude]\ncommand = ['sh', '-c', '{line}', 'sh']"));
    }

    /// Waits until a ticket's stand-in has had its first prompt.
    #[track_caller]
    pub fn ticket_agent(&self, name: &str) -> StandIn<'_> {
        until_some(&format!("the agent of {name}"), || {
            let session = self.run(&["--json", "explain", name]).json();
            let home = self.path(session["worktree"].as_str()?.rsplit('/').next()?);
            Some(StandIn(self.named_pane(name, home))).filter(|agent| !agent.prompts().is_empty())
        })
    }
}
