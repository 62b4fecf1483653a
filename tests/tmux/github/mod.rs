//! Tickets, against the fake GitHub. `whole` has the real Claude Code, and the rest the stand-in.

mod commands;
mod comments;
mod losses;
mod polling;
mod setup;
mod starts;
mod webhooks;
mod whole;

use serde_json::Value;
use testbed::github::Github;
use testbed::rig::{Rig, StandIn, until};

const REPO: &str = "Octo/Foo.js";
const ONE: &str = "github:octo/foo.js#1";

fn item(number: u64) -> String {
    format!("github:octo/foo.js#{number}")
}

/// A daemon that has made its first poll.
fn start(rig: &Rig, github: &Github, lines: &str) {
    rig.use_stand_ins_for_spawns();
    rig.track(github, lines);
    rig.json(0, &["daemon", "start"]);
    until("the first poll", || !status(rig)["last_good_poll"].is_null());
}

/// The same, with ticket 1 in the hands of an agent that has answered it.
fn start_ticket<'a>(rig: &'a Rig, github: &Github, lines: &str) -> StandIn<'a> {
    github.site().ticket("Mend it");
    start(rig, github, lines);
    let agent = rig.ticket_agent(ONE);
    rig.json(0, &["wait", ONE, "--timeout", "60s"]);
    agent
}

fn fake() -> Github {
    Github::start("github.com", REPO)
}

fn status(rig: &Rig) -> Value {
    rig.json(0, &["github", "status"])["repos"][0].clone()
}

#[track_caller]
fn await_stage(rig: &Rig, number: u64, stage: &str) {
    until(&format!("#{number} to be {stage}"), || {
        let status = status(rig);
        let found =
            status["items"].as_array().unwrap().iter().find(|row| row["item"] == item(number));
        found.map_or("closed", |row| row["stage"].as_str().unwrap()) == stage
    });
}

/// Waits until all that has been fetched is delivered, and all that is owed is posted.
#[track_caller]
fn settle(rig: &Rig, github: &Github) {
    github.await_poll();
    until("nothing to be pending", || {
        let status = status(rig);
        status["unposted"] == 0
            && status["items"].as_array().unwrap().iter().all(|row| row["pending"] == 0)
    });
}

/// The last line of each prompt after the ticket's own.
fn heard(agent: &StandIn) -> Vec<String> {
    agent.prompts().iter().skip(1).map(|prompt| prompt.lines().last().unwrap().to_owned()).collect()
}

/// Makes a comment by someone who may steer, and waits for its proof.
#[track_caller]
fn tell(github: &Github, thread: u64, body: &str) -> u64 {
    let id = github.site().comment(thread, "octocat", body);
    github.await_reaction(id, "rocket");
    id
}
