//! Removes from a capture what belongs to this machine or to the agent's maker.

use serde_json::Value;
use testbed::rig::Rig;

/// No text that the captures' own conversation holds is longer. What is longer is an agent's instructions.
const LONGEST_TEXT: usize = 120;
/// Fields that hold an agent's instructions and tools in many short pieces, or describe this machine.
const LEFT_OUT: [&str; 5] = ["system", "systemPrompt", "cliPrefix", "tools", "osVersion"];

/// Replaces the random name of the rig's folder by one of the same length, which keeps a screen's
/// layout, and the path of `.tools/` by a scratch path.
pub fn paths(rig: &Rig, text: &str) -> String {
    let scratch = rig.path("").file_name().unwrap().to_string_lossy().into_owned();
    let fixed = format!("{:x<1$}", "ackmux-", scratch.len());
    let tools = testbed::rig::tool("");
    text.replace(&scratch, &fixed).replace(tools.to_str().unwrap(), "/tmp/tools")
}

/// Empties the fields of a record that are in [`LEFT_OUT`]. Cuts every other long string down to its
/// first few characters, which may say what kind it is.
pub fn record(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > LONGEST_TEXT => {
            *text = text.chars().take(24).chain(['…']).collect();
        }
        Value::Array(items) => items.iter_mut().for_each(record),
        Value::Object(fields) => {
            for (name, field) in fields {
                match field {
                    Value::Array(items) if LEFT_OUT.contains(&name.as_str()) => items.clear(),
                    Value::String(text) if LEFT_OUT.contains(&name.as_str()) => text.clear(),
                    _ => record(field),
                }
            }
        }
        _ => {}
    }
}
