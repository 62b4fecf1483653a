//! Anthropic's Messages protocol, for Claude Code.

use serde_json::{Value, json};
use testbed::model::{Part, Tokens};

use crate::protocol::{Answer, Protocol, UsedUp, event, list, said, serial, texts, varied_tokens};

pub struct Messages;

impl Protocol for Messages {
    fn parts(body: &Value) -> Vec<Part> {
        let parts = |message: &Value| {
            let results = list(&message["content"]).iter().filter(|b| b["type"] == "tool_result");
            let mut parts = said(&message["role"], &message["content"]);
            parts.extend(results.map(|block| Part::Result(texts(&block["content"]).join("\n"))));
            parts
        };
        list(&body["messages"]).iter().flat_map(parts).collect()
    }

    fn used_up(reset: i64) -> UsedUp {
        let headers = vec![
            ("x-should-retry", "false".to_owned()),
            ("anthropic-ratelimit-unified-status", "rejected".to_owned()),
            ("anthropic-ratelimit-unified-representative-claim", "five_hour".to_owned()),
            ("anthropic-ratelimit-unified-reset", reset.to_string()),
        ];
        (headers, json!({"type": "rate_limit_error", "message": "Rate limit reached"}))
    }

    fn shell(command: &str, _: &[String]) -> Answer {
        Answer::tool("Bash", json!({"command": command}))
    }

    fn whole(text: &str, prompt_tokens: usize) -> Option<Value> {
        let usage = json!({"input_tokens": prompt_tokens - 500, "cache_creation_input_tokens": 200, "cache_read_input_tokens": 300, "output_tokens": 100});
        Some(
            json!({"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage}),
        )
    }

    fn next_tokens() -> Tokens {
        varied_tokens()
    }

    fn events(body: &Value, answer: &Answer, tokens: Tokens) -> Vec<String> {
        let (block, deltas, stop) = match answer {
            Answer::Text(chunks) => (
                json!({"type": "text", "text": ""}),
                chunks.iter().map(|text| json!({"type": "text_delta", "text": text})).collect(),
                "end_turn",
            ),
            Answer::Tool { name, input } => (
                json!({"type": "tool_use", "id": serial("toolu"), "name": name, "input": {}}),
                vec![json!({"type": "input_json_delta", "partial_json": input.to_string()})],
                "tool_use",
            ),
        };
        // The first event has only the start of the output.
        let usage = |output| {
            json!({
                "input_tokens": tokens.input, "cache_read_input_tokens": tokens.cache_read,
                "cache_creation_input_tokens": tokens.cache_write, "output_tokens": output,
                "cache_creation": {"ephemeral_5m_input_tokens": tokens.cache_write, "ephemeral_1h_input_tokens": 0},
            })
        };
        let message = json!({
            "id": serial("msg"), "type": "message", "role": "assistant", "content": [],
            "model": body["model"], "stop_reason": null, "usage": usage(1),
        });
        let mut events = vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
        ];
        let delta = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
        events.extend(deltas.iter().map(delta));
        events.extend([
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage(tokens.output)}),
            json!({"type": "message_stop"}),
        ]);
        events.iter().map(event).collect()
    }
}
