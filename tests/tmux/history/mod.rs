//! `log`, `search`, `usage` and the mark on a finished turn. The tests add records to the stand-in's
//! transcript; `conformance::history` has the records of the real agents.

mod log;
mod unread;
mod usage;

use std::fs::OpenOptions;
use std::io::Write;

use jiff::Timestamp;
use serde_json::{Value, json};
use testbed::rig::StandIn;

pub fn append(agent: &StandIn, text: &str) {
    let mut file = OpenOptions::new().append(true).open(agent.transcript()).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

/// A line with a reply, for which the model has taken `input` tokens and given 1,000.
pub fn reply(id: &str, text: &str, model: &str, input: u64, at: Timestamp) -> String {
    let usage = json!({"input_tokens": input, "output_tokens": 1_000});
    let content = json!([{"type": "text", "text": text}]);
    let message = json!({"id": id, "model": model, "content": content, "usage": usage});
    let record = json!({"type": "assistant", "uuid": id, "timestamp": at, "message": message});
    format!("{record}\n")
}

pub fn plain_reply(text: &str) -> String {
    reply(text, text, "claude-sonnet-4-5", 1, Timestamp::now())
}

/// One field of each of an array's objects.
pub fn each(array: &Value, field: &str) -> Value {
    array.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}
