//! Work whose cost should not grow with what ackmux holds. Each is done at two sizes, in turns.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use jiff::ToSpan;
use serde_json::Value;
use testbed::fault::Fault;
use testbed::rig::{Agent, CODEX, Rig, Running, until, until_some};

use crate::history::copy_first_message;
use crate::milliseconds;
use crate::panes::cpu_seconds;
use crate::report::{Report, median};

const BAR: f64 = 1.5;
const TOKEN: &str = "a-token-of-some-length";

pub fn run(report: &mut Report) {
    stored_messages(report);
    codex_conversations(report);
    waiting_senders(report);
    open_jobs(report);
}

/// Measures the small and the large case in turns, and reports the large against the small.
fn compare<T>(
    report: &mut Report,
    name: &str,
    [small, large]: &[T; 2],
    rounds: usize,
    measure: impl Fn(&T) -> f64,
) {
    let (smalls, larges) = (0..rounds).map(|_| (measure(small), measure(large))).unzip();
    let baseline = median(smalls);
    report.row(name, median(larges), Some(baseline), baseline * BAR);
}

fn stored_messages(report: &mut Report) {
    let rigs = [10_000, 100_000].map(|messages| (Rig::default(), messages));
    let cases = rigs.each_ref().map(|(rig, messages)| {
        fs::write(rig.path("secret"), TOKEN).unwrap();
        rig.settings("[http]\nlisten = '127.0.0.1:0'\ntoken_file = '~/secret'");
        let pane = rig.stand_in("api");
        rig.json(0, &["send", "api", "hello", "--reply"]);
        copy_first_message(rig, *messages);
        let latest = rig.json(0, &["send", "api", "hello again", "--reply"]);
        let address = || Some(rig.json(0, &["daemon", "status"])["http"].as_str()?.to_owned());
        (pane, latest["id"].as_str().unwrap().to_owned(), until_some("the port", address))
    });
    // `session.state` is a rare kind here: only the two real messages have such events.
    for (flag, value) in
        [("--message", None), ("--kind", Some("session.state")), ("--since", Some("1h"))]
    {
        let name = format!("100,000 and 10,000 messages: ms for `events {flag}`");
        compare(report, &name, &cases, 41, |(pane, id, _)| {
            let events = || pane.rig.run(&["events", flag, value.unwrap_or(id)]).exits(0).stdout;
            milliseconds(|| assert!(!events().is_empty()))
        });
    }
    let name = "100,000 and 10,000 messages: ms for `/metrics`";
    compare(report, name, &cases, 201, |(_, _, address)| milliseconds(|| get_metrics(address)));
}

fn get_metrics(address: &str) {
    let mut stream = TcpStream::connect(address).unwrap();
    let headers = format!("host: localhost\r\nauthorization: Bearer {TOKEN}\r\nconnection: close");
    stream.write_all(format!("GET /metrics HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).unwrap();
    assert!(page.contains("ackmux_messages{"), "{page}");
}

fn codex_conversations(report: &mut Report) {
    let rigs = [1_000, 10_000].map(|conversations| (Rig::default(), conversations));
    let agents = rigs.each_ref().map(|(rig, conversations)| {
        let agent = rig.agent(&CODEX, "codex");
        rig.json(0, &["send", "codex", "hello", "--reply"]);
        copy_conversation(&agent, *conversations);
        agent
    });
    compare(report, "10,000 and 1,000 Codex conversations: ms, first send", &agents, 9, |agent| {
        // With a new store, the daemon knows neither the pane nor any conversation.
        agent.rig.run(&["daemon", "stop"]).exits(0);
        fs::remove_dir_all(agent.rig.home.join("state")).unwrap();
        agent.rig.run(&["daemon", "start"]).exits(0);
        sleep(Duration::from_secs(2));
        milliseconds(|| agent.rig.run(&["send", "codex", "hello again"]).exits(0))
    });
    sleep(Duration::from_secs(2));
    compare(report, "10,000 and 1,000 Codex conversations: ms for `read`", &agents, 41, |agent| {
        milliseconds(|| agent.rig.run(&["read", "codex"]).exits(0))
    });
}

/// Copies the agent's one conversation into the past, 20 times for each day. One copy in ten belongs
/// to the agent's folder.
fn copy_conversation(agent: &Agent, copies: usize) {
    let transcript = agent.rig.json(0, &["explain", &agent.id])["transcript"].take();
    let records = fs::read_to_string(transcript.as_str().unwrap()).unwrap();
    let (header, rest) = records.split_once('\n').unwrap();
    for n in 0..copies {
        let mut header: Value = serde_json::from_str(header).unwrap();
        if n % 10 != 0 {
            header["payload"]["cwd"] = format!("/projects/{}", n % 100).into();
        }
        let at = jiff::Timestamp::now() - (24 * (1 + n as i64 / 20)).hours();
        let day = agent.home.join(".codex/sessions").join(at.strftime("%Y/%m/%d").to_string());
        fs::create_dir_all(&day).unwrap();
        let mut file = fs::File::create(day.join(format!("rollout-{n}.jsonl"))).unwrap();
        file.write_all(format!("{header}\n{rest}").as_bytes()).unwrap();
        file.set_modified(SystemTime::try_from(at).unwrap()).unwrap();
    }
}

/// The senders wait in the queue of one busy agent, while other messages go to a second agent.
fn waiting_senders(report: &mut Report) {
    /// Each measurement has this many messages, because CPU time is counted in steps of 10 ms.
    const MESSAGES: usize = 100;
    let rig = Rig::default();
    let (busy, _free) = (rig.stand_in("busy"), rig.stand_in("free"));
    rig.json(0, &["send", "busy,free", "hello"]);
    let daemon = rig.daemon_pid().unwrap();
    let cpu_per_message = |messages: usize, work: &mut dyn FnMut()| {
        let before = cpu_seconds(daemon);
        work();
        (cpu_seconds(daemon) - before) * 1e3 / messages as f64
    };
    let queue_up = |senders: usize| {
        busy.fault(Fault::Work(true));
        let send = |n| rig.start(&["send", "busy", &format!("task {n}"), "--timeout", "5m"]);
        let running: Vec<Running> = (0..senders).map(send).collect();
        let queued = || rig.json(0, &["explain", "busy"])["queue"].as_array().unwrap().len();
        until("all senders to wait", || queued() == senders);
        running
    };
    let drain = |running: &mut Vec<Running>| {
        busy.fault(Fault::Work(false));
        running.drain(..).for_each(|sender| drop(sender.finish().exits(0)));
    };

    let name = "100 and 10 waiting senders: CPU ms, another message";
    compare(report, name, &[10, 100], 3, |&senders| {
        let mut running = queue_up(senders);
        let send = |_| drop(rig.run(&["send", "free", "hello"]).exits(0));
        let cpu = cpu_per_message(MESSAGES, &mut || (0..MESSAGES).for_each(send));
        drain(&mut running);
        cpu
    });
    let name = "100 and 10 waiting senders: CPU ms, each of theirs";
    compare(report, name, &[10, 100], 3, |&senders| {
        let round = |_| {
            let mut running = queue_up(senders);
            cpu_per_message(MESSAGES, &mut || drain(&mut running))
        };
        (0..MESSAGES / senders).map(round).sum()
    });
}

/// Half of the jobs wait for a busy agent, and half are halted.
fn open_jobs(report: &mut Report) {
    let rigs = [100, 1_000].map(|jobs| (Rig::default(), jobs));
    let cases = rigs.each_ref().map(|(rig, jobs)| {
        let worker = rig.stand_in("worker");
        worker.fault(Fault::Linger(true));
        let _reviewer = rig.stand_in("reviewer");
        fs::write(rig.path("spec.md"), "A spec.").unwrap();
        for n in 0..jobs / 2 {
            let brief = format!("job {n}");
            rig.run(&["job", "run", "worker", &brief]).exits(0);
            // No model is set up, so the spec check halts this job.
            rig.run(&["job", "run", "reviewer", &brief, "--spec", "spec.md"]).exits(0);
        }
        until("half of the jobs to be halted", || {
            let open = rig.json(0, &["job", "list"]);
            let is_halted = |job: &&Value| job["state"] == "halted";
            open.as_array().unwrap().iter().filter(is_halted).count() == jobs / 2
        });
        until("the first job to start", || !worker.prompts().is_empty());
        rig.stand_in("api")
    });
    // The sends follow each other at once, so that each meets the work that the last one caused.
    compare(report, "1,000 and 100 open jobs: ms for an unrelated send", &cases, 7, |pane| {
        sleep(Duration::from_millis(200));
        let send = |_| drop(pane.rig.run(&["send", "api", "hello"]).exits(0));
        milliseconds(|| (0..20).for_each(send)) / 20.0
    });
}
