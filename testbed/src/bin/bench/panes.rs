//! Many stand-in panes on one server.

use std::fs;
use std::io::{BufRead, BufReader};
use std::thread::sleep;
use std::time::Duration;

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Signal, StandIn, signal, until};

use crate::report::{Report, median, worst};
use crate::{blind, milliseconds};

/// Long enough for the watcher to have seen every screen stand still.
const QUIET: Duration = Duration::from_secs(4);
const IDLE: Duration = Duration::from_secs(60);
const FLOOD: Duration = Duration::from_secs(10);
const TICKS_PER_SECOND: f64 = 100.0;

pub fn run(report: &mut Report) {
    let rig = Rig::default();
    let start = |n| rig.stand_in(format!("s{n}").as_str());
    let mut panes: Vec<_> = (0..100).map(start).collect();
    broadcast(report, &rig, &panes);
    panes.extend((100..200).map(start));
    assert_eq!(rig.json(0, &["list"]).as_array().unwrap().len(), 200);
    sleep(QUIET);
    list(report, &rig);
    panes.extend((200..500).map(start));
    assert_eq!(rig.json(0, &["list"]).as_array().unwrap().len(), 500);
    sleep(QUIET);
    changes(report, &rig, &panes);
    idle(report, &rig);
    flood(report, &rig, &panes[40]);
    bystanders(report, &rig, &panes);
}

fn broadcast(report: &mut Report, rig: &Rig, panes: &[StandIn]) {
    let names = panes.iter().map(|pane| pane.name.as_str()).collect::<Vec<_>>().join(",");
    rig.json(0, &["list"]);
    let round = |round: usize| {
        sleep(QUIET);
        let baseline =
            milliseconds(|| panes.iter().for_each(|pane| blind(pane, "blind", Duration::ZERO)));
        // Some of those Enters became newlines.
        for pane in panes {
            until("an empty box", || {
                let stuck = pane.screen().contains("❯\u{a0}blind");
                stuck.then(|| pane.keys("\r")).is_none()
            });
        }
        sleep(QUIET);
        let text = format!("proven {round}");
        let proven = milliseconds(|| rig.run(&["send", &names, &text]).exits(0));
        assert!(panes.iter().all(|pane| pane.prompts().last() == Some(&text)));
        (proven, baseline)
    };
    let (proven, blinds) = (0..5).map(round).unzip();
    let baseline = median(blinds);
    report.row(
        "100 panes: ms to prove one message to each",
        median(proven),
        Some(baseline),
        baseline * 1.5,
    );
}

fn list(report: &mut Report, rig: &Rig) {
    let pair = |_| {
        let baseline = milliseconds(|| rig.tmux(&["list-panes", "-a"]));
        (milliseconds(|| rig.run(&["list"]).exits(0)), baseline)
    };
    let (lists, listings) = (0..40).map(pair).unzip();
    let baseline = median(listings);
    report.row("200 sessions: ms for `list`", median(lists), Some(baseline), baseline * 3.0);
}

fn changes(report: &mut Report, rig: &Rig, panes: &[StandIn]) {
    let dialog = |pane: &StandIn| pane.fault(Fault::Dialog(Step::Now, Menu::approval()));
    // The pauses differ, so that the dialogs do not keep in step with any timer of the watcher.
    let pause = |n: usize| sleep(Duration::from_millis(500 + 97 * n as u64));
    let mut follower = rig.start(&["events", "--follow", "-n", "1", "--kind", "session.state"]).0;
    let mut events = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let unasked = |(n, pane): (usize, &StandIn)| {
        pause(n);
        dialog(pane);
        let name = format!(" {} ", pane.name);
        milliseconds(|| events.find(|line| line.contains(&name) && line.contains("blocked")))
    };
    let times = panes[..20].iter().enumerate().map(unasked).collect();
    follower.kill().unwrap();
    follower.wait().unwrap();
    report.row("500 sessions: worst ms from a question to its event", worst(times), None, 300.0);

    let awaited = |(n, pane): (usize, &StandIn)| {
        let wait = rig.start(&["wait", &pane.id, "--until", "blocked"]);
        pause(n);
        dialog(pane);
        milliseconds(|| wait.finish().exits(0))
    };
    let times = panes[20..40].iter().enumerate().map(awaited).collect();
    report.row("500 sessions: the same with a `wait` on it", worst(times), None, 250.0);
    panes[..40].iter().for_each(|pane| pane.keys("\x1b"));
}

/// Of a process and the children that it has waited for.
pub fn cpu_seconds(pid: i32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(4);
    fields.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

fn idle(report: &mut Report, rig: &Rig) {
    let (daemon, server) = (rig.daemon_pid().unwrap(), rig.server_pid());
    let supervisor = rig.supervisor_pid().unwrap();
    let cpu = || [daemon, supervisor, server].map(cpu_seconds).iter().sum::<f64>();
    sleep(QUIET * 2);
    let (captures, before) = (rig.count_captures(), cpu());
    sleep(IDLE);
    let used = cpu() - before;
    report.row(
        "500 idle sessions: % of a core, with tmux's share",
        used / IDLE.as_secs_f64() * 100.0,
        None,
        0.5,
    );
    report.row("500 idle sessions: panes captured", captures() as f64, None, 0.0);
    report.row(
        "500 idle sessions: MB resident",
        // The program's own pages are the same in both.
        resident(daemon) + megabytes(supervisor, "RssAnon:"),
        None,
        50.0,
    );
}

fn flood(report: &mut Report, rig: &Rig, pane: &StandIn) {
    let captures = rig.count_captures();
    pane.fault(Fault::Flood(FLOOD.as_secs()));
    sleep(FLOOD);
    let rate = captures() as f64 / FLOOD.as_secs_f64();
    report.row("a pane that writes without pause: captures a second", rate, None, 6.0);
}

pub fn resident(pid: i32) -> f64 {
    megabytes(pid, "VmRSS:")
}

fn megabytes(pid: i32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// A send, while other deliveries hang on stalled panes and on a stopped server.
fn bystanders(report: &mut Report, rig: &Rig, panes: &[StandIn]) {
    let sends = || {
        let send = |_| {
            sleep(Duration::from_millis(100));
            milliseconds(|| rig.run(&["send", &panes[0].id, "hello"]).exits(0))
        };
        median((0..40).map(send).collect())
    };
    let baseline = sends();
    let mut other = Rig::default();
    other.home = rig.home.clone();
    let far = other.stand_in("far");
    for pane in panes[1..11].iter().chain([&far]) {
        pane.fault(Fault::Stall(true));
        pane.rig.post(&pane.id, "stuck", &[]);
    }
    let server = other.server_pid();
    signal(server, Signal::STOP);
    sleep(QUIET);
    let figure = sends();
    signal(server, Signal::CONT);
    report.row(
        "beside 10 stuck panes and a stopped server: ms to send",
        figure,
        Some(baseline),
        baseline * 1.5,
    );
}
