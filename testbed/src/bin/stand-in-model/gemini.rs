//! Google's generateContent protocol, for Gemini CLI.

use serde_json::{Value, json};
use testbed::model::Part;

use crate::protocol::{Answer, Protocol, UsedUp, event, list, said};

pub struct Gemini;

/// The answer to a call that is not part of the conversation.
pub fn aside(path: &str) -> Option<Value> {
    match path.rsplit(':').next()? {
        "countTokens" => Some(json!({"totalTokens": 10})),
        "generateContent" => Some(chunk(&json!({"text": "{}"}), true)),
        _ => None,
    }
}

fn chunk(part: &Value, last: bool) -> Value {
    let mut candidate = json!({"index": 0, "content": {"role": "model", "parts": [part]}});
    if last {
        candidate["finishReason"] = json!("STOP");
    }
    // Enough for a compression to pay.
    let usage =
        json!({"promptTokenCount": 20_000, "candidatesTokenCount": 1, "totalTokenCount": 20_001});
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

    fn events(_: &Value, answer: &Answer) -> Vec<String> {
        let parts = match answer {
            Answer::Text(chunks) => chunks.iter().map(|text| json!({"text": text})).collect(),
            Answer::Tool { name, input } => {
                vec![json!({"functionCall": {"name": name, "args": input}})]
            }
        };
        let event = |(index, part)| event(&chunk(part, index + 1 == parts.len()));
        parts.iter().enumerate().map(event).collect()
    }
}
