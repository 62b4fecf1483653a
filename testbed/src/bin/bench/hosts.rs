//! Ten hosts on one NATS server, with TLS. Each accepts all of the others.

use std::thread::sleep;
use std::time::Duration;

use testbed::hub::Hub;
use testbed::rig::{Rig, until};

use crate::milliseconds;
use crate::panes::{cpu_seconds, resident};
use crate::report::{Report, median};

const HOSTS: usize = 10;
const AGENTS: usize = 5;
const ROUNDS: usize = 60;
const ALLOWED: f64 = 25.0;
const REST: Duration = Duration::from_millis(700);
const IDLE: Duration = Duration::from_secs(60);

fn cpu(pid: i32) -> f64 {
    cpu_seconds(pid) * 1e3
}

pub fn run(report: &mut Report) {
    let names: Vec<_> = (0..HOSTS).map(|n| format!("h{n}")).collect();
    let (hub, rigs) = (Hub::of(names.clone()), [(); HOSTS].map(|()| Rig::default()));
    let mut agents = Vec::new();
    for (rig, name) in rigs.iter().zip(&names) {
        hub.enrol(rig, name, &names.iter().map(String::as_str).collect::<Vec<_>>());
        agents.extend((0..AGENTS).map(|n| rig.stand_in(format!("a{n}").as_str())));
        rig.join();
    }
    let list = || rigs[0].json(0, &["list", "--fleet"]).as_array().unwrap().len();
    until("every agent", || list() == HOSTS * AGENTS);

    let send = |rig: &Rig, target| {
        sleep(REST);
        milliseconds(|| rig.run(&["send", target, "hello"]).exits(0))
    };
    let (remote, local) =
        (0..ROUNDS).map(|_| (send(&rigs[0], "h1/a0"), send(&rigs[1], "a0"))).unzip();
    let local = median(local);
    report.row("10 hosts: ms for a remote send", median(remote), Some(local), local + ALLOWED);
    report.figure(
        "10 hosts: ms for `list --fleet`",
        median((0..20).map(|_| milliseconds(list)).collect()),
    );

    let all_at_once = |target: &(dyn Fn(usize, usize) -> String + Sync)| {
        let send = |(at, rig): (usize, &Rig)| {
            let targets: Vec<_> = (0..AGENTS).map(|agent| target(at, agent)).collect();
            (0..20).for_each(|_| drop(rig.run(&["send", &targets.join(","), "hello"]).exits(0)));
        };
        milliseconds(|| {
            std::thread::scope(|threads| {
                rigs.iter().enumerate().for_each(|host| drop(threads.spawn(move || send(host))))
            })
        })
    };
    report.figure(
        "10 hosts: ms for 1,000 local messages",
        all_at_once(&|_, agent| format!("a{agent}")),
    );
    let before = cpu(hub.pid());
    report.figure(
        "10 hosts: ms for 1,000 remote messages",
        all_at_once(&|at, agent| format!("h{}/a{agent}", (at + agent + 1) % HOSTS)),
    );
    report.figure("  the server's CPU ms in that", cpu(hub.pid()) - before);
    assert_eq!(agents.iter().map(|agent| agent.prompts().len()).sum::<usize>(), 2_000 + 2 * ROUNDS);

    sleep(REST * 10);
    let pids = [("a daemon", rigs[0].daemon_pid().unwrap()), ("the server", hub.pid())];
    let before = pids.map(|(_, pid)| cpu(pid));
    sleep(IDLE);
    for ((name, pid), before) in pids.into_iter().zip(before) {
        report.figure(&format!("10 idle hosts: CPU ms a minute, {name}"), cpu(pid) - before);
        report.figure(&format!("10 idle hosts: MB, {name}"), resident(pid));
    }
}
