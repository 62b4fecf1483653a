//! A model server that speaks Anthropic's Messages protocol and logs every request.
//!
//! `stand-in-model DIR` listens on loopback, writes its port to `DIR/port` and appends to
//! `DIR/requests.jsonl`. That log is the ground truth of what reached the model.
//!
//! The prompt scripts the answer. Without a directive it is `heard: ` and the prompt's start.
//!
//! | directive | effect |
//! | --- | --- |
//! | `<<hold NAME>>` | wait until the file `DIR/NAME` exists |
//! | `<<say TEXT>>` | answer with TEXT, in which `\n` is a newline |
//! | `<<tool NAME JSON>>` | call a tool, then answer with its result |
//! | `<<fail STATUS>>` | answer with that HTTP error |

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Context;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use regex::Regex;
use serde_json::{Value, json};
use testbed::model::Request;

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<<(\w+) (.*?)>>").unwrap());
static SERIAL: AtomicU64 = AtomicU64::new(0);

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let dir = std::env::args_os().nth(1);
    let dir = PathBuf::from(dir.context("usage: stand-in-model DIR")?);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    fs::write(dir.join("port"), format!("{port}\n"))?;
    let app = Router::new()
        .route("/v1/messages", post(messages))
        .layer(DefaultBodyLimit::disable())
        .with_state(Arc::from(dir));
    Ok(axum::serve(listener, app).await?)
}

async fn messages(State(dir): State<Arc<Path>>, Json(body): Json<Value>) -> Response {
    let request = Request::read(&body);
    let line = format!("{}\n", json!(request));
    let log = OpenOptions::new().create(true).append(true).open(dir.join("requests.jsonl"));
    log.and_then(|mut log| log.write_all(line.as_bytes())).expect("the request log is writable");

    let prompt = request.prompts.last().map_or("", String::as_str);
    let start: String = prompt.chars().take(60).collect();
    let mut block = text(&match &request.tool_result {
        Some(result) => format!("tool said: {result}"),
        None => format!("heard: {start}"),
    });
    for directive in DIRECTIVE.captures_iter(prompt).filter(|_| request.tools) {
        let argument = &directive[2];
        match &directive[1] {
            "hold" => {
                while !dir.join(argument).exists() {
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
            }
            "say" => block = text(&argument.replace("\\n", "\n")),
            "tool" => block = tool(argument),
            "fail" => return failure(argument),
            _ => {}
        }
    }
    stream(&body, block)
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool(call: &str) -> Value {
    let (name, input) = call.split_once(' ').expect("<<tool NAME JSON>>");
    let input: Value = serde_json::from_str(input).expect("a tool's input is JSON");
    json!({"type": "tool_use", "id": serial("toolu"), "name": name, "input": input})
}

fn serial(prefix: &str) -> String {
    format!("{prefix}_{}", SERIAL.fetch_add(1, Ordering::Relaxed))
}

fn failure(status: &str) -> Response {
    let status: StatusCode = status.parse().expect("<<fail STATUS>>");
    let error = json!({"type": "invalid_request_error", "message": "the stand-in refuses"});
    let body = Json(json!({"type": "error", "error": error}));
    (status, [("x-should-retry", "false")], body).into_response()
}

fn stream(request: &Value, mut block: Value) -> Response {
    let (stop, delta) = if block["type"] == "text" {
        let text = std::mem::replace(&mut block["text"], json!(""));
        ("end_turn", json!({"type": "text_delta", "text": text}))
    } else {
        let input = std::mem::replace(&mut block["input"], json!({})).to_string();
        let delta = json!({"type": "input_json_delta", "partial_json": input});
        ("tool_use", delta)
    };
    let usage = json!({"input_tokens": 10, "output_tokens": 1});
    let message = json!({
        "id": serial("msg"), "type": "message", "role": "assistant", "content": [],
        "model": request["model"], "stop_reason": null, "usage": usage,
    });
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    let body = events.map(|event| {
        let name = event["type"].as_str().unwrap_or_default();
        format!("event: {name}\ndata: {event}\n\n")
    });
    ([("content-type", "text/event-stream")], body.concat()).into_response()
}
