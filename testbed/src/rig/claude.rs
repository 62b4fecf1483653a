//! What only Claude Code has: a status file.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Agent, CLAUDE, Launch, Rig, until};

pub struct Claude<'a> {
    agent: Agent<'a>,
    config: PathBuf,
}

impl Rig {
    /// Starts Claude Code in a folder that it trusts, and waits for its box.
    pub fn claude(&self, launch: impl Into<Launch>) -> Claude<'_> {
        self.claude_with(launch, &json!({}))
    }

    /// `settings` is its `settings.json`.
    pub fn claude_with(&self, launch: impl Into<Launch>, settings: &Value) -> Claude<'_> {
        let agent = self.start_agent(&CLAUDE, launch.into(), settings, true);
        let claude = Claude { config: agent.home.join(".claude"), agent };
        claude.await_text(CLAUDE.ready);
        claude.await_status("idle");
        claude
    }
}

impl<'a> Deref for Claude<'a> {
    type Target = Agent<'a>;

    fn deref(&self) -> &Agent<'a> {
        &self.agent
    }
}

impl Claude<'_> {
    /// Its own status file.
    pub fn status(&self) -> Option<Value> {
        let files = fs::read_dir(self.config.join("sessions")).ok()?.flatten();
        let mut statuses = files
            .filter_map(|file| serde_json::from_slice::<Value>(&fs::read(file.path()).ok()?).ok());
        statuses.find(|status| status["kind"] == "interactive")
    }

    #[track_caller]
    pub fn await_status(&self, word: &str) {
        until(&format!("Claude to be {word}"), || {
            self.status().is_some_and(|status| status["status"] == word)
        });
    }

    pub fn transcript(&self) -> Option<PathBuf> {
        let name = format!("{}.jsonl", self.status()?["sessionId"].as_str()?);
        let projects = fs::read_dir(self.config.join("projects")).ok()?.flatten();
        projects.map(|project| project.path().join(&name)).find(|path| path.exists())
    }

    /// Submits a line without ackmux, with the space that keeps a completion from taking the Enter.
    #[track_caller]
    pub fn say(&self, line: &str) {
        self.paste(&format!("{line} "));
        let start: String = line.chars().take(12).collect();
        self.await_text(&format!("❯\u{a0}{start}"));
        self.keys("\r");
    }
}
