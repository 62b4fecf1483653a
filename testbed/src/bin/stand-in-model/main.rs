//! A model server that speaks each agent's protocol and logs every request.
//!
//! `stand-in-model DIR` listens on loopback, writes its port to `DIR/port` and appends to
//! `DIR/requests.jsonl`. That log is the ground truth of what reached the model. `DIR/served.jsonl`
//! has the tokens that each streamed answer has reported.
//!
//! The prompt scripts the answer. Without a directive it is `heard: ` and the prompt's start.
//!
//! | directive | effect |
//! | --- | --- |
//! | `<<hold NAME>>` | wait until the file `DIR/NAME` exists |
//! | `<<pause NAME>>` | the same, between "first half" and "second half" of a streamed answer |
//! | `<<say TEXT>>` | answer with TEXT, in which `\n` is a newline |
//! | `<<run COMMAND>>` | call the agent's shell tool so that it needs approval |
//! | `<<tool NAME JSON>>` | call any tool |
//! | `<<fail STATUS>>` | answer with that HTTP error; `<<fail STATUS TYPE MESSAGE>>` words it |
//! | `<<limit SECOND>>` | answer that a usage limit holds until that second of Unix time |
//! | `<<context TOKENS>>` | read only that much of a longer prompt and answer anyway, as Ollama does |
//! | `<<unsupported NAME>>` | refuse a request that has this parameter, as OpenAI and Azure do |
//!
//! Where the file `DIR/script` exists, it has the directives instead of the prompt, for any request.
//! `<<read NAME>>` answers with the text of `DIR/NAME`, and `<<raw NAME>>` with that as the whole body.
//!
//! Each line of the file `DIR/reactions` has some words, a tab, and the directives for a prompt that holds those words.
//!
//! A tool's result is answered with `tool said: ` and that result.

mod chat;
mod gemini;
mod messages;
mod protocol;
mod responses;

use std::convert::Infallible;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use regex::Regex;
use serde_json::{Value, json};
use testbed::model::{Request, Served};

use self::protocol::{Answer, Protocol, UsedUp};

const HALVES: [&str; 2] = ["first half\n\n", "second half"];

static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<<(\w+) (.*?)>>").unwrap());

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let dir = std::env::args_os().nth(1);
    let dir = PathBuf::from(dir.context("usage: stand-in-model DIR")?);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    fs::write(dir.join("port"), format!("{port}\n"))?;
    let app = Router::new()
        .route("/v1/messages", post(serve::<messages::Messages>))
        .route("/v1/responses", post(serve::<responses::Responses>))
        .route("/v1/chat/completions", post(serve::<chat::Chat>))
        .route("/v1beta/models/{call}", post(gemini))
        .layer(DefaultBodyLimit::disable())
        .with_state(Arc::from(dir));
    Ok(axum::serve(listener, app).await?)
}

async fn gemini(
    uri: Uri,
    dir: State<Arc<Path>>,
    headers: HeaderMap,
    body: Json<Value>,
) -> Response {
    match gemini::aside(uri.path()) {
        Some(answer) => Json(answer).into_response(),
        None => serve::<gemini::Gemini>(dir, headers, body).await,
    }
}

async fn serve<P: Protocol>(
    State(dir): State<Arc<Path>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let script = fs::read_to_string(dir.join("script")).ok();
    let mut request = Request::new(P::is_turn(&body), P::parts(&body));
    let name = |tool: &Value| {
        let names = [&tool["name"], &tool["function"]["name"], &tool["type"]];
        names.into_iter().find_map(Value::as_str).unwrap_or("?").to_owned()
    };
    let key = headers.get("x-api-key").or(headers.get("authorization"));
    request.tools = protocol::list(&body["tools"]).iter().map(name).collect();
    request.key = key.map(|key| key.to_str().unwrap_or("?").to_owned());
    request.model = body["model"].as_str().map(str::to_owned);
    append(&dir.join("requests.jsonl"), &json!(request));

    let prompt = request.prompts.last().map_or("", String::as_str);
    let start: String = prompt.trim_end().chars().take(60).collect();
    let mut answer = Answer::Text(vec![match &request.tool_result {
        Some(result) if prompt.is_empty() => format!("tool said: {result}"),
        _ if request.turn => format!("heard: {start}"),
        _ => "A title".to_owned(),
    }]);
    let reactions = fs::read_to_string(dir.join("reactions")).unwrap_or_default();
    let mut reactions = reactions.lines().filter_map(|line| line.split_once('\t'));
    let reaction =
        reactions.find(|(words, _)| prompt.contains(words)).map(|(_, directives)| directives);
    let of_prompt = if request.turn { reaction.unwrap_or(prompt) } else { "" };
    let mut pause = None;
    // A short prompt counts as a round number of tokens, so that tests can work out its cost.
    let mut prompt_tokens = (body["messages"].to_string().len() / 4).max(1_000);
    for directive in DIRECTIVE.captures_iter(script.as_deref().unwrap_or(of_prompt)) {
        let argument = &directive[2];
        match &directive[1] {
            "hold" => released(dir.join(argument)).await,
            "pause" => {
                pause = Some(dir.join(argument));
                answer = Answer::Text(HALVES.map(str::to_owned).into());
            }
            "say" => answer = Answer::Text(vec![argument.replace("\\n", "\n")]),
            "read" => answer = Answer::Text(vec![fs::read_to_string(dir.join(argument)).unwrap()]),
            "raw" => return fs::read(dir.join(argument)).unwrap().into_response(),
            "run" => answer = P::shell(argument, &request.tools),
            "tool" => {
                let (name, input) = argument.split_once(' ').expect("<<tool NAME JSON>>");
                answer = Answer::tool(name, serde_json::from_str(input).expect("input is JSON"));
            }
            "context" => {
                let context: usize = argument.parse().expect("<<context TOKENS>>");
                prompt_tokens = prompt_tokens.min(context - 1);
            }
            "unsupported" if !body[argument].is_null() => return unsupported(argument),
            "fail" => return failure(argument),
            "limit" => return limit(P::used_up(argument.parse().expect("<<limit SECOND>>"))),
            _ => {}
        }
    }
    match &answer {
        Answer::Text(chunks)
            if body["stream"] != true
                && let Some(whole) = P::whole(&chunks.concat(), prompt_tokens) =>
        {
            Json(whole).into_response()
        }
        _ => {
            let (turn, tokens) = (request.turn, P::next_tokens());
            let asked = request.all.last().map_or("", String::as_str).chars().take(80).collect();
            append(&dir.join("served.jsonl"), &json!(Served { turn, tokens, asked }));
            let answer = stream(P::events(&body, &answer, tokens), pause);
            (AppendHeaders(P::HEADERS.iter().copied()), answer).into_response()
        }
    }
}

fn append(log: &Path, line: &Value) {
    let log = OpenOptions::new().create(true).append(true).open(log);
    log.and_then(|mut log| log.write_all(format!("{line}\n").as_bytes()))
        .expect("the log is writable");
}

async fn released(file: PathBuf) {
    while !file.exists() {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

fn failure(argument: &str) -> Response {
    let mut words = argument.splitn(3, ' ');
    let status: StatusCode = words.next().unwrap().parse().expect("<<fail STATUS>>");
    let kind = words.next().unwrap_or("invalid_request_error");
    let error = json!({"type": kind, "message": words.next().unwrap_or("the stand-in refuses")});
    let body = Json(json!({"type": "error", "error": error}));
    (status, [("x-should-retry", "false")], body).into_response()
}

fn unsupported(parameter: &str) -> Response {
    let message = format!("Unsupported parameter: '{parameter}' is not supported with this model.");
    let error = json!({"type": "invalid_request_error", "code": "unsupported_parameter", "param": parameter, "message": message});
    (StatusCode::BAD_REQUEST, Json(json!({"error": error}))).into_response()
}

fn limit((headers, error): UsedUp) -> Response {
    let body = Json(json!({"type": "error", "error": error}));
    (StatusCode::TOO_MANY_REQUESTS, AppendHeaders(headers), body).into_response()
}

fn stream(events: Vec<String>, pause: Option<PathBuf>) -> Response {
    let body = match pause {
        None => Body::from(events.concat()),
        Some(file) => {
            let cut = events.iter().position(|event| event.contains(HALVES[1])).unwrap();
            let (start, rest) = (events[..cut].concat(), events[cut..].concat());
            let rest = async move {
                released(file).await;
                rest
            };
            let both = stream::iter([start]).chain(stream::once(rest));
            Body::from_stream(both.map(Ok::<_, Infallible>))
        }
    };
    let id = protocol::serial("req");
    ([("content-type", "text/event-stream"), ("request-id", &id)], body).into_response()
}
