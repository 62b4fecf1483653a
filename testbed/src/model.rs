//! What the stand-in model server logs of a request.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    /// Microseconds since the Unix epoch.
    pub at: i64,
    /// Requests without tools ask for a title or a route; they repeat the prompt and do not count.
    pub tools: bool,
    /// What the user said since the model last spoke, less the agent's own reminders.
    pub prompts: Vec<String>,
    pub tool_result: Option<String>,
    /// Every text since the model last spoke, reminders and tool results included.
    pub all: Vec<String>,
}

impl Request {
    pub fn read(body: &Value) -> Self {
        let mut request = Self {
            at: jiff::Timestamp::now().as_microsecond(),
            tools: !list(&body["tools"]).is_empty(),
            prompts: Vec::new(),
            tool_result: None,
            all: Vec::new(),
        };
        let messages = list(&body["messages"]);
        let spoke = messages.iter().rposition(|m| m["role"] == "assistant");
        for message in &messages[spoke.map_or(0, |at| at + 1)..] {
            for text in texts(&message["content"]) {
                if message["role"] == "user" && !text.starts_with("<system-reminder>") {
                    request.prompts.push(text.clone());
                }
                request.all.push(text);
            }
            for block in list(&message["content"]) {
                if block["type"] == "tool_result" {
                    let result = texts(&block["content"]).join("\n");
                    request.all.push(result.clone());
                    request.tool_result = Some(result);
                }
            }
        }
        request
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn texts(content: &Value) -> Vec<String> {
    let blocks = list(content).iter().map(|block| &block["text"]);
    let texts = blocks.chain([content]).filter_map(Value::as_str);
    texts.map(str::to_owned).collect()
}
