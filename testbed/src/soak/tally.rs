//! Receipts against the ground truth.

use std::collections::BTreeMap;
use std::fmt;

use super::Mishap;
use super::lane::{Agent, DRAFT, Report};
use crate::rig::Rig;

const WRONGS: [&str; 9] = [
    "lost",
    "doubled",
    "misdirected",
    "out of order",
    "false delivered",
    "false failed",
    "dialogs answered",
    "drafts harmed",
    "left pending",
];

#[derive(Default)]
pub struct Tally {
    sent: usize,
    to_real_agents: usize,
    states: BTreeMap<String, usize>,
    wrongs: BTreeMap<&'static str, usize>,
    hits: BTreeMap<Mishap, usize>,
    /// The events of each message that was not simply delivered, and the screen after each harmed draft.
    stories: Vec<String>,
}

impl Tally {
    pub(super) fn add(&mut self, rig: &Rig, agent: &Agent, report: &Report) {
        let prompts = agent.prompts();
        let mut wrong = |kind, count| *self.wrongs.entry(kind).or_default() += count;
        let place = |prompt: &String| report.sent.iter().position(|(text, _)| text == prompt);
        let places: Vec<_> = prompts.iter().filter_map(place).collect();
        let drafts = prompts.iter().filter(|prompt| prompt.contains(DRAFT)).count();
        wrong("misdirected", prompts.len() - places.len() - drafts);
        wrong("out of order", places.windows(2).filter(|pair| pair[0] > pair[1]).count());
        wrong("drafts harmed", report.drafts_harmed.len().max(drafts));
        self.stories.extend(report.drafts_harmed.iter().cloned());
        wrong(
            "dialogs answered",
            report.dialogs_answered + usize::from(agent.pane().folder.join("ran").exists()),
        );

        for (text, id) in &report.sent {
            let arrivals = prompts.iter().filter(|prompt| *prompt == text).count();
            let receipt = rig.run(&["--json", "status", id]).json();
            let state = receipt["state"].as_str().unwrap_or("lost");
            let kind = match (state, arrivals) {
                (_, 2..) => Some("doubled"),
                ("lost", _) => Some("lost"),
                ("delivered", 0) => Some("false delivered"),
                ("failed" | "cancelled", 1) => Some("false failed"),
                ("queued" | "sending" | "accepted", _) => Some("left pending"),
                _ => None,
            };
            kind.into_iter().for_each(|kind| wrong(kind, 1));
            if kind.is_some() || state != "delivered" {
                self.stories.push(rig.run(&["events", "--message", id]).stdout);
            }
            *self.states.entry(state.to_owned()).or_default() += 1;
        }
        self.sent += report.sent.len();
        if let Agent::Real(_) = agent {
            self.to_real_agents += report.sent.len();
        }
        report.hits.iter().for_each(|&mishap| *self.hits.entry(mishap).or_default() += 1);
    }

    fn count(&self, state: &str) -> usize {
        self.states.get(state).copied().unwrap_or(0)
    }

    /// Nothing wrong, and 95% delivered.
    pub fn is_faultless(&self) -> bool {
        self.wrongs.values().all(|&count| count == 0)
            && self.count("delivered") * 100 >= self.sent * 95
    }

    /// Whether every kind of mishap struck a delivery in flight at least that often.
    pub fn each_mishap_hit(&self, times: usize) -> bool {
        Mishap::ALL.iter().all(|mishap| self.hits.get(mishap).copied().unwrap_or(0) >= times)
    }

    /// Both of the above, and what only a long run can show: under 0.5% unknown.
    pub fn passes(&self, hits: usize) -> bool {
        self.is_faultless() && self.each_mishap_hit(hits) && self.count("unknown") * 200 < self.sent
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stories.iter().take(10).try_for_each(|story| writeln!(f, "{story}"))?;
        writeln!(f, "{} messages, {} of them to real agents", self.sent, self.to_real_agents)?;
        self.states.iter().try_for_each(|(state, count)| writeln!(f, "  {state:<18}{count:>6}"))?;
        writeln!(f, "wrong")?;
        for kind in WRONGS {
            writeln!(f, "  {kind:<18}{:>6}", self.wrongs.get(kind).unwrap_or(&0))?;
        }
        writeln!(f, "faults that hit a delivery in flight")?;
        Mishap::ALL.iter().try_for_each(|mishap| {
            writeln!(f, "  {:<18}{:>6}", format!("{mishap:?}"), self.hits.get(mishap).unwrap_or(&0))
        })
    }
}
