//! OpenAI's Responses protocol, for Codex.

use serde_json::{Value, json};
use testbed::model::{Part, Tokens};

use crate::protocol::{Answer, Protocol, UsedUp, event, list, said, serial, texts};

pub struct Responses;

impl Protocol for Responses {
    /// How much of its account's allowance Codex has used.
    const HEADERS: &[(&str, &str)] =
        &[("x-codex-primary-used-percent", "42"), ("x-codex-primary-window-minutes", "300")];

    /// A title is asked for with tools too, but in a fixed format.
    fn is_turn(body: &Value) -> bool {
        body["text"]["format"].is_null()
    }

    fn parts(body: &Value) -> Vec<Part> {
        let parts = |item: &Value| match item["type"].as_str() {
            Some("function_call") => vec![Part::Model],
            Some("function_call_output") => vec![Part::Result(texts(&item["output"]).join("\n"))],
            _ => said(&item["role"], &item["content"]),
        };
        list(&body["input"]).iter().flat_map(parts).collect()
    }

    fn used_up(reset: i64) -> UsedUp {
        (vec![], json!({"type": "usage_limit_reached", "resets_at": reset}))
    }

    fn shell(command: &str, _: &[String]) -> Answer {
        let input = json!({
            "cmd": command, "sandbox_permissions": "require_escalated", "justification": "To test.",
        });
        Answer::tool("exec_command", input)
    }

    fn events(_: &Value, answer: &Answer, tokens: Tokens) -> Vec<String> {
        let (response, id) = (serial("resp"), serial("item"));
        let mut events = vec![json!({"type": "response.created", "response": {"id": response}})];
        let item = match answer {
            Answer::Text(chunks) => {
                let message = |content| json!({"type": "message", "id": id, "role": "assistant", "content": content});
                let added = message(json!([]));
                events.push(json!({"type": "response.output_item.added", "item": added}));
                let delta = |text| json!({"type": "response.output_text.delta", "delta": text});
                events.extend(chunks.iter().map(delta));
                message(json!([{"type": "output_text", "text": chunks.concat()}]))
            }
            Answer::Tool { name, input } => {
                // The tools of an MCP server are a namespace.
                let (namespace, name) = name
                    .rsplit_once("__")
                    .map_or((None, &**name), |(space, name)| (Some(space), name));
                json!({
                    "type": "function_call", "id": id, "call_id": serial("call"), "name": name,
                    "namespace": namespace, "arguments": input.to_string(),
                })
            }
        };
        let input = tokens.input + tokens.cache_read;
        let usage = json!({
            "input_tokens": input, "input_tokens_details": {"cached_tokens": tokens.cache_read},
            "output_tokens": tokens.output, "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
            "total_tokens": input + tokens.output,
        });
        events.extend([
            json!({"type": "response.output_item.done", "item": item}),
            json!({"type": "response.completed", "response": {"id": response, "usage": usage}}),
        ]);
        events.iter().map(event).collect()
    }
}
