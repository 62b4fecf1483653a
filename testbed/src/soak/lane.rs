//! The sender, the person and the mishaps of one pane.

use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use super::Mishap;
use crate::fault::{Fault, Menu, Step};
use crate::rig::{self, Pane, Person, Running, Signal, StandIn, signal, until, until_some};

pub const DRAFT: &str = "theirdraft";

pub enum Agent<'a> {
    StandIn(StandIn<'a>),
    Real(Box<rig::Agent<'a>>),
}

impl<'a> Agent<'a> {
    pub fn pane(&self) -> &Pane<'a> {
        match self {
            Self::StandIn(agent) => agent,
            Self::Real(agent) => agent,
        }
    }

    pub fn prompts(&self) -> Vec<String> {
        match self {
            Self::StandIn(agent) => agent.prompts(),
            Self::Real(agent) => agent.prompts(),
        }
    }
}

#[derive(Default)]
pub struct Report {
    /// Each text, with its id.
    pub sent: Vec<(String, String)>,
    /// The mishaps that struck between a paste and its arrival.
    pub hits: Vec<Mishap>,
    /// For each draft that left the box before the person erased it: the text in flight, and the screen.
    pub drafts_harmed: Vec<String>,
    /// Dialogs that had gone by the time that the person came to answer them.
    pub dialogs_answered: usize,
}

pub struct Lane<'a> {
    agent: &'a Agent<'a>,
    pane: &'a Pane<'a>,
    person: &'a Person<'a>,
    server: i32,
    /// Held during a mishap that strikes every pane.
    turns: &'a Mutex<()>,
    rng: Rng,
    report: Report,
}

impl<'a> Lane<'a> {
    pub fn new(
        agent: &'a Agent<'a>,
        person: &'a Person<'a>,
        server: i32,
        turns: &'a Mutex<()>,
        rng: Rng,
    ) -> Self {
        Self { agent, pane: agent.pane(), person, server, turns, rng, report: Report::default() }
    }

    pub fn run(mut self, count: usize, one_in: usize) -> Report {
        let pid = match self.agent {
            Agent::StandIn(agent) => agent.await_state("idle")["pid"].as_i64().unwrap() as i32,
            Agent::Real(agent) => agent.reader(),
        };
        // In turn, so that a short run meets every kind too.
        let mut mishaps = Mishap::ALL.into_iter().cycle().skip(self.rng.usize(..Mishap::ALL.len()));
        for n in 0..count {
            let text = format!("for {} number {n}.", self.pane.name);
            if self.rng.usize(..one_in) == 0 {
                self.send_through(mishaps.next().unwrap(), text, pid);
            } else {
                let more =
                    "\nand a further line".repeat(self.rng.usize(..3) * self.rng.usize(..12));
                self.store(text + &more);
            }
        }
        self.drain();
        self.report
    }

    fn start(&self, text: &str, wait: &str) -> Running {
        let key = text.lines().next().unwrap();
        self.pane.rig.start(&["--json", "send", &self.pane.id, text, "--key", key, wait])
    }

    fn store(&mut self, text: String) {
        let client = self.start(&text, "--no-wait");
        self.finish(client, text);
    }

    /// A client that was killed or refused gave no receipt, so it asks again under its key.
    fn finish(&mut self, client: Running, text: String) {
        let mut client = Some(client);
        let id = until_some("a receipt", || {
            let run = client.take().unwrap_or_else(|| self.start(&text, "--no-wait")).finish();
            let receipt: serde_json::Value = serde_json::from_str(&run.stdout).ok()?;
            Some(receipt["id"].as_str()?.to_owned())
        });
        self.report.sent.push((text, id));
    }

    /// Waits for an empty queue. What is left after that long counts as pending.
    fn drain(&self) {
        let wait = || self.pane.rig.run(&["wait", &self.pane.id, "--timeout", "3m"]).code;
        (0..5).find(|_| matches!(wait(), Some(0 | 3)));
    }

    fn pause(&mut self, most: u64) {
        sleep(Duration::from_millis(self.rng.u64(..most)));
    }

    fn send_through(&mut self, mishap: Mishap, text: String, pid: i32) {
        self.drain();
        if mishap == Mishap::Dialog {
            return self.send_through_dialog(text);
        }
        // The lane takes its turn before it sends, or the message could arrive while the lane waits.
        let turn = matches!(mishap, Mishap::KillDaemon | Mishap::StopServer)
            .then(|| self.turns.lock().unwrap());
        if let Agent::StandIn(agent) = self.agent {
            // A swallowed Enter keeps the message in flight for long enough to be hit at any step.
            agent.fault(Fault::SwallowEnters(self.rng.u32(..3)));
        }
        let mut client = self.start(&text, "--timeout=3m");
        let pasted = || match self.agent {
            Agent::StandIn(agent) => agent.pastes_of(&text) > 0,
            Agent::Real(agent) => agent.screen().contains(&text),
        };
        until("the paste", || pasted() || client.0.try_wait().unwrap().is_some());
        let most = if self.rng.bool() { 10 } else { 600 };
        self.pause(most);

        let rig = self.pane.rig;
        let copy_mode = |flag| rig.tmux(&["copy-mode", flag, "-t", &self.pane.id]);
        match mishap {
            Mishap::KillDaemon => {
                rig.daemon_pid().into_iter().for_each(|pid| signal(pid, Signal::KILL))
            }
            Mishap::KillClient => client.0.kill().unwrap(),
            Mishap::StopAgent => signal(pid, Signal::STOP),
            Mishap::StopServer => signal(self.server, Signal::STOP),
            Mishap::CopyMode => drop(copy_mode("-e")),
            Mishap::Draft => {
                self.person.types(DRAFT);
                until("the draft", || {
                    self.shows_draft() || self.agent.prompts().concat().contains(DRAFT)
                });
            }
            Mishap::Dialog => unreachable!("it opens by itself"),
        }
        if !self.agent.prompts().contains(&text) {
            self.report.hits.push(mishap);
        }
        // Now and then for longer than a tmux call is waited for.
        let most = if self.rng.usize(..8) == 0 { 6_000 } else { 600 };
        self.pause(most);
        match mishap {
            Mishap::StopAgent => signal(pid, Signal::CONT),
            Mishap::StopServer => signal(self.server, Signal::CONT),
            Mishap::CopyMode => drop(copy_mode("-q")),
            Mishap::Draft => {
                // A look can fall between two halves of a frame.
                if !(0..20).any(|_| self.shows_draft()) {
                    let story =
                        format!("the draft beside {text:?} is gone:\n{}", self.pane.screen());
                    self.report.drafts_harmed.push(story);
                }
                self.person.types("\x15");
            }
            _ => {}
        }
        drop(turn);
        self.finish(client, text);
    }

    fn shows_draft(&self) -> bool {
        self.pane.cursor_row().contains(DRAFT)
    }

    /// The stand-in's dialog opens in mid-delivery; a real one is raised by the message before.
    fn send_through_dialog(&mut self, text: String) {
        let step = [Step::BeforePaste, Step::AfterPaste, Step::AtEnter][self.rng.usize(..3)];
        let question = match self.agent {
            Agent::StandIn(agent) => {
                agent.fault(Fault::Dialog(step, Menu::approval()));
                "proceed?"
            }
            Agent::Real(agent) => {
                self.store(format!("{text} <<run touch ran>>"));
                agent.kind.approval[0]
            }
        };
        self.store(text + " (dialog)");
        if let Agent::StandIn(_) = self.agent {
            self.report.hits.push(Mishap::Dialog);
        }
        // aider's questions stay on the screen once they are answered, and ignore Escape.
        let is_aider = matches!(self.agent, Agent::Real(agent) if agent.kind.profile == "aider");
        let view = || if is_aider { self.pane.cursor_row() } else { self.pane.screen() };
        let open = || view().contains(question);
        until("the dialog", open);
        self.pause(1_500);
        if open() {
            // A real dialog ignores keys for a moment.
            until("the dialog to close", || {
                self.person.types(if is_aider { "n\r" } else { "\x1b" });
                (0..100).any(|_| {
                    sleep(Duration::from_millis(50));
                    !open()
                })
            });
        } else {
            self.report.dialogs_answered += 1;
        }
    }
}
