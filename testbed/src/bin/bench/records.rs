//! `log`, `usage` and `search` on large records in the format of Claude Code, in turns with their
//! baselines. The files have just been written, so every program reads them from the page cache.

use std::fs::{self, File, OpenOptions};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use jiff::Timestamp;
use serde_json::{Value, json};
use testbed::rig::{Rig, Run, Running, tool};

use crate::report::{Report, median};
use crate::{in_turns, milliseconds};

const MEGABYTE: usize = 1_000_000;
const FILES: usize = 200;
const FIRST_RUNS: usize = 5;
const RARE_WORD: &str = "zeppelin";
const TOOL_OUTPUT: &str =
    "    let total = rows.iter().map(|row| row.price).sum(); // \"adds\" up the order\n";

pub fn run(report: &mut Report) {
    let peak = f64::max(log(report), usage_and_search(report));
    report.row("MB of the daemon's memory, at its peak", peak, None, 80.0);
}

/// Appends turns of about 7 kB, each with a prompt, a tool call, its result and a reply.
fn write_turns(file: File, name: &str, megabytes: usize, last_reply: &str) {
    let (mut file, mut written, result) = (BufWriter::new(file), 0, TOOL_OUTPUT.repeat(60));
    let mut add = |number: usize, kind: &str, content: Value| {
        let id = format!("{name}-{number}");
        let mut message = json!({"role": kind, "content": content});
        if kind == "assistant" {
            (message["id"], message["model"]) = (json!(id), json!("claude-sonnet-4-5"));
            message["usage"] = json!({"input_tokens": number % 97, "output_tokens": number % 89,
                "cache_read_input_tokens": number, "cache_creation_input_tokens": number % 83});
        }
        let at = Timestamp::from_second(1_790_000_000 + number as i64 * 60).unwrap();
        let record = json!({"type": kind, "uuid": id, "requestId": id, "sessionId": name, "cwd": "/app",
            "version": "2.1.358", "timestamp": format!("{at:.3}"), "message": message});
        let line = format!("{record}\n");
        file.write_all(line.as_bytes()).unwrap();
        line.len()
    };
    for turn in (0..).step_by(4) {
        written += add(turn, "user", json!("Please add up the order, and run the tests."));
        let call = json!({"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "/app/order.rs"}});
        written += add(turn + 1, "assistant", json!([call]));
        written += add(
            turn + 2,
            "user",
            json!([{"type": "tool_result", "tool_use_id": "t", "content": result}]),
        );
        let is_last = written >= megabytes * MEGABYTE;
        let reply = if is_last { last_reply } else { "The order adds up, and the tests pass." };
        written += add(turn + 3, "assistant", json!([{"type": "text", "text": reply}]));
        if is_last {
            break;
        }
    }
}

fn peak_megabytes(rig: &Rig) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", rig.daemon_pid().unwrap())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1e3
}

/// Returns the daemon's peak memory.
fn log(report: &mut Report) -> f64 {
    let rig = Rig::default();
    let _agents = [("small", 5), ("large", 500)].map(|(name, megabytes)| {
        let agent = rig.stand_in(name);
        rig.json(0, &["send", name, "first", "--reply"]);
        write_turns(
            OpenOptions::new().append(true).open(agent.transcript()).unwrap(),
            name,
            megabytes,
            "done",
        );
        // The daemon follows a running agent's transcript, and has caught up once this has arrived.
        rig.json(0, &["send", name, "last", "--reply"]);
        agent
    });
    let log = |name| drop(rig.run(&["log", name, "-n", "20"]).exits(0).says("heard: last"));
    let [large, small] = in_turns([&|| log("large"), &|| log("small")]);
    report.row("ms for log -n 20 on 500 MB, against 5 MB", large, Some(small), small * 1.5);
    peak_megabytes(&rig)
}

/// Returns the daemon's peak memory.
fn usage_and_search(report: &mut Report) -> f64 {
    let rig = Rig::default();
    let home = rig.path("records");
    for number in 0..FILES {
        let (folder, name) =
            (home.join(format!(".claude/projects/p{}", number % 20)), format!("c{number}"));
        fs::create_dir_all(&folder).unwrap();
        let last_reply = if number == 7 { RARE_WORD } else { "done" };
        write_turns(
            File::create(folder.join(format!("{name}.jsonl"))).unwrap(),
            &name,
            5,
            last_reply,
        );
    }
    let usage = || run_in(&home, rig.command(&["--json", "usage", "--all", "--by", "day"])).json();
    let ccusage = || {
        let mut command = rig.program(tool("ccusage").to_str().unwrap());
        command.args(["claude", "daily", "--offline", "--json"]);
        run_in(&home, command).json()
    };
    let days = usage();
    let counted: u64 =
        days.as_array().unwrap().iter().map(|day| day["cache_read_tokens"].as_u64().unwrap()).sum();
    assert_eq!(ccusage()["totals"]["cacheReadTokens"], counted);

    // A stopped daemon has forgotten every record, and its start is part of the time.
    let first_run = |_| {
        rig.json(0, &["daemon", "stop"]);
        (milliseconds(usage), milliseconds(ccusage))
    };
    let (first, theirs): (Vec<_>, Vec<_>) = (0..FIRST_RUNS).map(first_run).unzip();
    let (first, theirs) = (median(first), median(theirs));
    report.row("ms for the first usage over 1 GB, against ccusage", first, Some(theirs), theirs);
    let again = median((0..FIRST_RUNS).map(|_| milliseconds(usage)).collect());
    report.row("ms for a repeated usage, against ccusage", again, Some(theirs), theirs / 10.0);

    let search =
        || drop(run_in(&home, rig.command(&["search", "--all", RARE_WORD])).says(RARE_WORD));
    let grep = || {
        let mut command = rig.program("grep");
        command.args(["-rF", RARE_WORD]).arg(&home);
        run_in(&home, command).says(RARE_WORD);
    };
    let [search, grep] = in_turns([&search, &grep]);
    report.row("ms for a repeated search, against grep -rF", search, Some(grep), grep);
    peak_megabytes(&rig)
}

fn run_in(home: &Path, mut command: Command) -> Run {
    Running(command.env("HOME", home).spawn().unwrap()).finish().exits(0)
}
