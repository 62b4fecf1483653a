//! Many messages under a seeded schedule of faults, each receipt checked against the ground truth.

mod lane;
mod tally;

use std::sync::Mutex;

pub use tally::Tally;

use self::lane::{Agent, Lane};
use crate::rig::{Kind, Launch, Rig};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    KillDaemon,
    KillClient,
    StopAgent,
    StopServer,
    Dialog,
    Draft,
    CopyMode,
}

impl Mishap {
    pub const ALL: [Self; 7] = [
        Self::KillDaemon,
        Self::KillClient,
        Self::StopAgent,
        Self::StopServer,
        Self::Dialog,
        Self::Draft,
        Self::CopyMode,
    ];
}

pub struct Plan {
    pub seed: u64,
    /// How many panes, and how many messages to each.
    pub stand_ins: (usize, usize),
    /// Which real agents, and how many messages to each.
    pub real: (Vec<&'static Kind>, usize),
    /// One message in this many meets a mishap of its own. All meet the daemon's and the server's.
    pub one_in: usize,
}

pub fn run(plan: &Plan) -> Tally {
    let rig = Rig::default();
    let launch = |name: String| Launch::from(name.as_str()).stoppable();
    let stand_in = |n| (Agent::StandIn(rig.stand_in(launch(format!("s{n}")))), plan.stand_ins.1);
    let real = |(n, kind): (usize, &&'static Kind)| {
        let agent = rig.agent(kind, launch(format!("{}{n}", kind.profile)));
        (Agent::Real(Box::new(agent)), plan.real.1)
    };
    let real = plan.real.0.iter().enumerate().map(real);
    let agents: Vec<_> = (0..plan.stand_ins.0).map(stand_in).chain(real).collect();
    let people: Vec<_> = agents.iter().map(|(agent, _)| agent.pane().attach(false)).collect();
    let (server, turns) = (rig.server_pid(), Mutex::new(()));
    let mut seeds = fastrand::Rng::with_seed(plan.seed);
    let reports = std::thread::scope(|scope| {
        let start = |((agent, count), person)| {
            let lane = Lane::new(agent, person, server, &turns, seeds.fork());
            scope.spawn(move || lane.run(count, plan.one_in))
        };
        let lanes = agents.iter().map(|(agent, count)| (agent, *count)).zip(&people);
        let lanes: Vec<_> = lanes.map(start).collect();
        lanes.into_iter().map(|lane| lane.join().expect("a lane has failed")).collect::<Vec<_>>()
    });
    let mut tally = Tally::default();
    for ((agent, _), report) in agents.iter().zip(reports) {
        tally.add(&rig, agent, &report);
    }
    tally
}
