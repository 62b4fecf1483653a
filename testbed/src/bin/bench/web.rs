//! The web page, in a real browser. `web/bench.js` measures, and prints each figure as a line of JSON.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde::Deserialize;
use testbed::rig::built;

use crate::report::Report;

#[derive(Deserialize)]
struct Figure {
    name: String,
    value: f64,
    baseline: Option<f64>,
    bar: f64,
}

pub fn run(report: &mut Report) {
    let mut script = Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../web/bench.js"))
        .env("TESTBED_BUILD", built("web-rig").parent().unwrap())
        .stdout(Stdio::piped())
        .spawn()
        .expect("node is installed");
    for line in BufReader::new(script.stdout.take().unwrap()).lines() {
        let Figure { name, value, baseline, bar } = serde_json::from_str(&line.unwrap()).unwrap();
        report.row(&name, value, baseline, bar);
    }
    assert!(script.wait().unwrap().success(), "web/bench.js has failed");
}
