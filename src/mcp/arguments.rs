//! Refuses an argument that a tool does not have.
//!
//! Ignoring a mistyped `check`, for example, would let a job complete unchecked.

use rmcp::model::{JsonObject, Tool};

/// Gemini CLI adds this argument to every tool, for its own scheduling, and passes it on.
const ADDED_BY_CLIENTS: [&str; 1] = ["wait_for_previous"];
/// The lowest Jaro-Winkler similarity at which a known name is suggested for an unknown name.
const SIMILAR: f64 = 0.7;

/// Returns an error that names the first unknown argument, and the most similar known argument.
pub fn check(tool: &Tool, arguments: &JsonObject) -> Result<(), String> {
    let properties = tool.input_schema.get("properties").and_then(|known| known.as_object());
    let known: Vec<&str> =
        properties.iter().flat_map(|known| known.keys()).map(String::as_str).collect();
    let mut given = arguments.keys().map(String::as_str);
    let Some(unknown) =
        given.find(|name| !known.contains(name) && !ADDED_BY_CLIENTS.contains(name))
    else {
        return Ok(());
    };
    let nearest = known
        .iter()
        .map(|name| (strsim::jaro_winkler(&unknown.to_lowercase(), name), name))
        .filter(|(similarity, _)| *similarity >= SIMILAR)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let guess = nearest.map(|(_, name)| format!(" Did you mean `{name}`?")).unwrap_or_default();
    let all =
        if known.is_empty() { "none".to_owned() } else { format!("`{}`", known.join("`, `")) };
    Err(format!(
        "`{}` has no argument `{unknown}`, so nothing was done.{guess} It takes {all}.",
        tool.name
    ))
}
