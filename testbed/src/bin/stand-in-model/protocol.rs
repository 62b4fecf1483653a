//! What the protocols have in common.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use testbed::model::{Part, Tokens};

pub enum Answer {
    /// In the chunks in which it is streamed.
    Text(Vec<String>),
    Tool {
        name: String,
        input: Value,
    },
}

impl Answer {
    pub fn tool(name: &str, input: Value) -> Self {
        Self::Tool { name: name.to_owned(), input }
    }
}

/// The headers and the error of a refusal.
pub type UsedUp = (Vec<(&'static str, String)>, Value);

pub trait Protocol {
    /// The headers of each streamed answer.
    const HEADERS: &[(&str, &str)] = &[];

    /// Whether it is a turn of the conversation, and not a request for a title or a route.
    fn is_turn(body: &Value) -> bool {
        !list(&body["tools"]).is_empty()
    }

    /// The conversation in a request.
    fn parts(body: &Value) -> Vec<Part>;

    /// A call of the agent's shell tool that asks for approval. `tools` are those that it offers.
    fn shell(command: &str, tools: &[String]) -> Answer;

    /// The refusal at a usage limit that holds until that second.
    fn used_up(reset: i64) -> UsedUp;

    /// An answer that is not streamed, which has used 1,000 tokens and made 100.
    fn whole(_text: &str, _prompt_tokens: usize) -> Option<Value> {
        None
    }

    /// The tokens of the next streamed answer. They differ from call to call, so that a sum that
    /// drops or repeats a call is wrong.
    fn next_tokens() -> Tokens {
        Tokens { cache_write: 0, ..varied_tokens() }
    }

    /// The server-sent events of an answer.
    fn events(body: &Value, answer: &Answer, tokens: Tokens) -> Vec<String>;
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the texts of a list of blocks.
pub fn texts(content: &Value) -> Vec<String> {
    let blocks = list(content).iter().map(|block| &block["text"]);
    blocks.chain([content]).filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The pictures in a list of blocks, in the form of any of the protocols.
fn pictures(content: &Value) -> impl Iterator<Item = Part> {
    let places = ["/source/data", "/image_url/url", "/image_url", "/inlineData/data"];
    list(content).iter().filter_map(move |block| {
        let data = places.iter().find_map(|place| block.pointer(place)?.as_str())?;
        Some(Part::Picture(data.rsplit(',').next()?.len()))
    })
}

/// The parts of a message that holds no tool call or result.
pub fn said(role: &Value, content: &Value) -> Vec<Part> {
    let texts = texts(content).into_iter();
    match role.as_str() {
        Some("assistant" | "model") => vec![Part::Model],
        Some("user") => texts.map(Part::User).chain(pictures(content)).collect(),
        _ => texts.map(Part::Note).collect(),
    }
}

pub fn serial(prefix: &str) -> String {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    // A real service never repeats an id, so two servers must not either.
    format!("{prefix}_{}x{}", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed))
}

pub fn varied_tokens() -> Tokens {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let call = CALLS.fetch_add(1, Ordering::Relaxed);
    let vary = |base: u64, step: u64| base + call * step % 997;
    let reasoning = vary(3, 2) % 50;
    Tokens {
        input: vary(100, 37),
        cache_read: vary(2_000, 101),
        cache_write: vary(300, 53),
        output: vary(20, 11) + reasoning,
        reasoning,
    }
}

pub fn event(data: &Value) -> String {
    // One client takes these for the end of a line.
    let line = data.to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029");
    match data["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {line}\n\n"),
        None => format!("data: {line}\n\n"),
    }
}
