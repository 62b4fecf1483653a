//! Google's generateContent protocol, for Gemini CLI.

use serde_json::{Value, json};
use testbed::model::{Part, Tokens};

use crate::protocol::{Answer, Protocol, UsedUp, event, list, said, varied_tokens};

pub struct Gemini;

/// The answer to a call that is not part of the conversation.
pub fn aside(path: &str) -> Option<Value> {
    match path.rsplit(':').next()? {
        "countTokens" => Some(json!({"totalTokens": 10})),
        "generateContent" => Some(chunk(&json!({"text": "{}"}), true, Gemini::next_tokens())),
        _ => None,
    }
}

fn chunk(part: &Value, last: bool, tokens: Tokens) -> Value {
    let mut candidate = json!({"index": 0, "content": {"role": "model", "parts": [part]}});
    if last {
        candidate["finishReason"] = json!("STOP");
    }
    let input = tokens.input + tokens.cache_read;
    let usage = json!({
        "promptTokenCount": input, "cachedContentTokenCount": tokens.cache_read,
        "candidatesTokenCount": tokens.output - tokens.reasoning,
        "thoughtsTokenCount": tokens.reasoning, "totalTokenCount": input + tokens.output,
    });
    json!({"candidates": [candidate], "usageMetadata": usage})
}

impl Protocol for Gemini {
    fn parts(body: &Value) -> Vec<Part> {
        let parts = |content: &Value| {
            let results = list(&content["parts"]).iter().filter_map(|p| p.get("functionResponse"));
            let mut parts = said(&content["role"], &content["parts"]);
            parts.extend(results.map(|result| Part::Result(result["response"].to_string())));
            parts
        };
        list(&body["contents"]).iter().flat_map(parts).collect()
    }

    fn used_up(_: i64) -> UsedUp {
        let quota = json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]});
        (vec![], json!({"code": 429, "message": "Quota exceeded", "details": [quota]}))
    }

    fn shell(command: &str, _: &[String]) -> Answer {
        Answer::tool("run_shell_command", json!({"command": command}))
    }

    /// The input is large enough for a compression to pay.
    fn next_tokens() -> Tokens {
        let tokens = varied_tokens();
        Tokens { input: tokens.input + 20_000, cache_write: 0, ..tokens }
    }

    fn events(_: &Value, answer: &Answer, tokens: Tokens) -> Vec<String> {
        let parts = match answer {
            Answer::Text(chunks) => chunks.iter().map(|text| json!({"text": text})).collect(),
            Answer::Tool { name, input } => {
                vec![json!({"functionCall": {"name": name, "args": input}})]
            }
        };
        let event = |(index, part)| event(&chunk(part, index + 1 == parts.len(), tokens));
        parts.iter().enumerate().map(event).collect()
    }
}
