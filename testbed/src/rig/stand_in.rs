use std::io::{Read, Write};
use std::net::Shutdown;
use std::ops::Deref;
use std::os::unix::net::UnixStream;

use super::{Launch, Pane, Rig, built, json_lines};
use crate::fault::{Fault, Truth};

pub struct StandIn<'a>(pub(super) Pane<'a>);

impl Rig {
    /// Starts the stand-in under the name `claude`, and waits for its box.
    pub fn stand_in(&self, launch: impl Into<Launch>) -> StandIn<'_> {
        let program = self.path("claude");
        if !program.exists() {
            std::os::unix::fs::symlink(built("stand-in-agent"), &program).unwrap();
        }
        let pane = self.pane(launch, &[program.to_str().unwrap()]);
        pane.await_text("? for shortcuts");
        StandIn(pane)
    }
}

impl<'a> Deref for StandIn<'a> {
    type Target = Pane<'a>;

    fn deref(&self) -> &Pane<'a> {
        &self.0
    }
}

impl StandIn<'_> {
    /// Returns once the fault is in force.
    pub fn fault(&self, fault: Fault) {
        let mut connection = UnixStream::connect(self.home.join("faults")).unwrap();
        connection.write_all(&serde_json::to_vec(&fault).unwrap()).unwrap();
        connection.shutdown(Shutdown::Write).unwrap();
        connection.read_to_end(&mut Vec::new()).unwrap();
    }

    pub fn truth(&self) -> Vec<Truth> {
        json_lines(&self.home.join("truth.jsonl"))
    }

    /// Its transcript, which exists once it has had a prompt.
    pub fn transcript(&self) -> std::path::PathBuf {
        let first_in = |folder| std::fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
        first_in(first_in(self.home.join(".claude/projects")))
    }

    pub fn prompts(&self) -> Vec<String> {
        self.pick(|truth| if let Truth::Prompt(text) = truth { Some(text) } else { None })
    }

    pub fn answers(&self) -> Vec<String> {
        self.pick(|truth| if let Truth::Answered(label) = truth { Some(label) } else { None })
    }

    pub fn dialog_inputs(&self) -> Vec<String> {
        self.pick(|truth| if let Truth::DialogInput(key) = truth { Some(key) } else { None })
    }

    /// How many pastes held `text`.
    pub fn pastes_of(&self, text: &str) -> usize {
        let holds =
            |truth: &&Truth| matches!(truth, Truth::Pasted(pasted) if pasted.contains(text));
        self.truth().iter().filter(holds).count()
    }

    pub fn enters(&self) -> usize {
        self.truth().iter().filter(|truth| **truth == Truth::Enter).count()
    }

    fn pick(&self, which: impl Fn(Truth) -> Option<String>) -> Vec<String> {
        self.truth().into_iter().filter_map(which).collect()
    }
}
