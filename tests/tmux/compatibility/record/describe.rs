//! Asks the ackmux of a rig what it offers. Both the recorder and the tests do so.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use testbed::rig::{Rig, Running};

pub const ALL_TOOLS: &str = "[mcp]\nallow = ['spawn', 'stop', 'answer', 'check']";

/// A request to a route under `/v1`, on the daemon's socket.
pub fn curl(rig: &Rig, path: &str, flags: &[&str]) -> Value {
    let mut curl = rig.program("curl");
    curl.args(["-s", "--fail-with-body", "--unix-socket", "home/state/daemon.sock"]).args(flags);
    Running(curl.arg(format!("http://localhost{path}")).spawn().unwrap()).finish().exits(0).json()
}

pub fn openapi(rig: &Rig) -> Value {
    rig.json(0, &["daemon", "start"]);
    curl(rig, "/v1/openapi.json", &[])
}

/// An MCP client that keeps each result as the JSON that was sent.
pub struct Mcp<W, R> {
    input: W,
    output: BufReader<R>,
}

impl<W: Write, R: Read> Mcp<W, R> {
    pub fn connect(input: W, output: R) -> Self {
        let mut client = Self { input, output: BufReader::new(output) };
        let me = json!({"name": "test", "version": "1"});
        client.call(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}),
        );
        writeln!(
            client.input,
            "{}",
            json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
        )
        .unwrap();
        client
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let request =
            json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params});
        writeln!(self.input, "{request}").unwrap();
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let result = serde_json::from_str::<Value>(&line).unwrap()["result"].take();
        assert!(result.is_object() && result["isError"] != true, "{line}");
        result
    }
}

pub fn mcp_tools(rig: &Rig) -> Vec<Value> {
    let mut server = rig.command(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap();
    let (input, output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let tools = Mcp::connect(input, output).call("tools/list", json!({}))["tools"].take();
    server.wait().unwrap();
    serde_json::from_value(tools).unwrap()
}

/// The flags of each command, as its `-h` lists them.
pub fn flags(rig: &Rig) -> BTreeMap<String, BTreeSet<String>> {
    let flag = regex::Regex::new(r"(?m)^ {2,6}(-\w\b)?(?:, )?(--[\w-]+)?").unwrap();
    let (mut found, mut unread) = (BTreeMap::new(), vec!["ackmux".to_owned()]);
    while let Some(command) = unread.pop() {
        let words: Vec<_> = command.split(' ').skip(1).chain(["-h"]).collect();
        let help = rig.run(&words).exits(0).stdout;
        // Commands are listed first, under one heading or several.
        let sections = help.split("\n\n").skip_while(|section| !section.starts_with("Usage:"));
        let verbs = sections
            .skip(1)
            .take_while(|section| {
                !["Arguments:", "Options:"].iter().any(|end| section.starts_with(end))
            })
            .flat_map(|section| section.lines().skip(1))
            .filter_map(|line| line[2..].split(' ').next());
        unread.extend(
            verbs
                .filter(|verb| !["", "help"].contains(verb))
                .map(|verb| format!("{command} {verb}")),
        );
        let flags = flag.captures_iter(&help).flat_map(|both| [both.get(1), both.get(2)]).flatten();
        found.insert(command, flags.map(|flag| flag.as_str().to_owned()).collect());
    }
    found
}

/// The value of each setting, defaults included.
pub fn settings(rig: &Rig) -> BTreeMap<String, Value> {
    let shown = rig.json(0, &["config"]);
    let pair = |row: &Value| (row["key"].as_str().unwrap().to_owned(), row["value"].clone());
    shown["settings"].as_array().unwrap().iter().map(pair).collect()
}
