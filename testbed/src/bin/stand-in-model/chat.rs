//! The chat completions protocol, for OpenCode, Copilot CLI, pi, Qwen Code, aider and Kimi Code.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use testbed::model::{Part, Tokens};

use crate::protocol::{Answer, Protocol, UsedUp, event, list, said, serial, texts};

/// What Copilot CLI puts before the user's text, and what aider puts after it.
static ADDED_AROUND: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?s)\A<current_datetime>.*?</current_datetime>\n\n|\n\n# \*SEARCH/REPLACE block\* Rules:.*";
    Regex::new(pattern).unwrap()
});

/// The start of aider's system prompt. aider offers the model no tools.
const AIDER_SYSTEM_PROMPT: &str = "Act as an expert software developer";

/// The start of the requests that Qwen Code makes for itself, which offer tools as a turn does.
const QWEN_SIDE_REQUESTS: [&str; 2] = ["Managed memory has", "[SUGGESTION MODE"];

pub struct Chat;

impl Protocol for Chat {
    fn is_turn(body: &Value) -> bool {
        let starts = |message: Option<&Value>, start: &str| {
            message.is_some_and(|message| {
                texts(&message["content"]).iter().any(|text| text.starts_with(start))
            })
        };
        let messages = list(&body["messages"]);
        let is_side_request = QWEN_SIDE_REQUESTS.iter().any(|start| starts(messages.last(), start));
        (!list(&body["tools"]).is_empty() && !is_side_request)
            || starts(messages.first(), AIDER_SYSTEM_PROMPT)
    }

    fn parts(body: &Value) -> Vec<Part> {
        let parts = |message: &Value| match message["role"].as_str() {
            Some("system") => vec![],
            Some("tool") => vec![Part::Result(texts(&message["content"]).join("\n"))],
            _ => said(&message["role"], &message["content"]),
        };
        let without_additions = |part| match part {
            Part::User(text) => Part::User(ADDED_AROUND.replace_all(&text, "").into_owned()),
            other => other,
        };
        list(&body["messages"]).iter().flat_map(parts).map(without_additions).collect()
    }

    fn used_up(reset: i64) -> UsedUp {
        let left = (reset - jiff::Timestamp::now().as_second()).max(0);
        (vec![("retry-after", left.to_string())], json!({"message": "Rate limit reached"}))
    }

    fn shell(command: &str, tools: &[String]) -> Answer {
        let offers = |name: &str| tools.iter().any(|tool| tool == name);
        if tools.is_empty() {
            Answer::Text(vec![format!("```bash\n{command}\n```\n")])
        } else if offers("run_shell_command") {
            Answer::tool("run_shell_command", json!({"command": command, "is_background": false}))
        } else if let Some(name) = ["shell", "Bash"].into_iter().find(|name| offers(name)) {
            Answer::tool(name, json!({"command": command}))
        } else {
            Answer::tool("bash", json!({"command": command, "description": "To test"}))
        }
    }

    fn whole(text: &str, prompt_tokens: usize) -> Option<Value> {
        let choice = json!({"message": {"role": "assistant", "content": text, "refusal": null}, "finish_reason": "stop"});
        let usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 300}});
        Some(json!({"choices": [choice], "usage": usage}))
    }

    fn events(body: &Value, answer: &Answer, tokens: Tokens) -> Vec<String> {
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
        // The service adds a chunk with the usage only if the request asks for it.
        let usage = (body["stream_options"]["include_usage"] == true).then(|| {
            let input = tokens.input + tokens.cache_read;
            let usage = json!({
                "prompt_tokens": input, "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
                "completion_tokens": tokens.output, "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
                "total_tokens": input + tokens.output,
            });
            event(&json!({
                "id": id, "object": "chat.completion.chunk", "created": 0, "model": body["model"],
                "choices": [], "usage": usage,
            }))
        });
        let end = [Some(chunk(&json!({}), Some(stop))), usage, Some("data: [DONE]\n\n".to_owned())];
        deltas.iter().map(|delta| chunk(delta, None)).chain(end.into_iter().flatten()).collect()
    }
}
