//! The example of `docs/chat.md`, as it stands.

use std::io::Write;
use std::process::Stdio;

use testbed::fault::Fault;
use testbed::rig::{Rig, Running, until};

use crate::with_short_timers;

fn example(rig: &Rig, arguments: &[&str], input: &str) -> String {
    let mut script = rig.program(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/pager.sh"));
    let mut script = script.args(arguments).stdin(Stdio::piped()).spawn().unwrap();
    script.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    Running(script).finish().exits(0).stdout
}

#[test]
fn a_program_sends_by_its_own_key_and_reads_each_piece_of_news_until_it_acknowledges_it() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "not the pager's", "--key", "page-1"]);
    let send = |key, text| example(&rig, &["send", "api", key], text);
    assert_eq!(send("page-1", "the \"disk\" is full"), send("page-1", "the \"disk\" is full"));
    rig.json(0, &["wait", "api"]);
    rig.kill_daemon();
    rig.json(0, &["daemon", "start"]);
    assert_eq!(
        example(&rig, &["read"], ""),
        "page-1 delivered\npage-1 reply heard: the \"disk\" is full\n"
    );

    agent.fault(Fault::SwallowEnters(1_000));
    send("page-2", "lost");
    let news = example(&rig, &["read"], "");
    assert!(
        news.starts_with("page-2 notice")
            && news.contains("was not delivered")
            && news.lines().count() == 1,
        "{news}"
    );
    until("the notice to be seen", || rig.json(0, &["queue"]) == serde_json::json!([]));
    assert_eq!(agent.prompts().len(), 2);
}
