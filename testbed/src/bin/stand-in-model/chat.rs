//! The chat completions protocol, for OpenCode.

use serde_json::{Value, json};
use testbed::model::Part;

use crate::protocol::{Answer, Protocol, UsedUp, event, list, said, serial, texts};

pub struct Chat;

impl Protocol for Chat {
    fn parts(body: &Value) -> Vec<Part> {
        let parts = |message: &Value| match message["role"].as_str() {
            Some("system") => vec![],
            Some("tool") => vec![Part::Result(texts(&message["content"]).join("\n"))],
            _ => said(&message["role"], &message["content"]),
        };
        list(&body["messages"]).iter().flat_map(parts).collect()
    }

    fn used_up(reset: i64) -> UsedUp {
        let left = (reset - jiff::Timestamp::now().as_second()).max(0);
        (vec![("retry-after", left.to_string())], json!({"message": "Rate limit reached"}))
    }

    fn shell(command: &str, tools: &[String]) -> Answer {
        match tools.iter().any(|tool| tool == "shell") {
            true => Answer::tool("shell", json!({"command": command})),
            false => Answer::tool("bash", json!({"command": command, "description": "To test"})),
        }
    }

    fn whole(text: &str) -> Option<Value> {
        let choice = json!({"message": {"role": "assistant", "content": text, "refusal": null}, "finish_reason": "stop"});
        let usage = json!({"prompt_tokens": 1_000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 300}});
        Some(json!({"choices": [choice], "usage": usage}))
    }

    fn events(body: &Value, answer: &Answer) -> Vec<String> {
        let (deltas, stop) = match answer {
            Answer::Text(chunks) => {
                (chunks.iter().map(|text| json!({"content": text})).collect(), "stop")
            }
            Answer::Tool { name, input } => {
                let function = json!({"name": name, "arguments": input.to_string()});
                let call = json!({"index": 0, "id": serial("call"), "type": "function", "function": function});
                (vec![json!({"tool_calls": [call]})], "tool_calls")
            }
        };
        let id = serial("chat");
        let chunk = |delta: &Value, stop: Option<&str>| {
            event(&json!({
                "id": id, "object": "chat.completion.chunk", "created": 0, "model": body["model"],
                "choices": [{"index": 0, "delta": delta, "finish_reason": stop}],
            }))
        };
        let end = [chunk(&json!({}), Some(stop)), "data: [DONE]\n\n".to_owned()];
        deltas.iter().map(|delta| chunk(delta, None)).chain(end).collect()
    }
}
