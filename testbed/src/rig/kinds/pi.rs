//! pi. It asks for no approvals by itself, so the tests give it an extension that does.

use serde_json::json;

use super::{Habits, Kind, Site, USUAL_HABITS, write};

pub static PI: Kind = Kind {
    profile: "pi",
    program: "pi",
    arguments: &[],
    set_up,
    records_variable: "PI_CODING_AGENT_DIR",
    ready: "(auto)",
    approval: ["Run this command?", "Yes", "No"],
    trust: Some(["Trust project folder?", "Trust"]),
    question_tool: ("", None),
    clear: "/new",
    compact: "/compact",
    subscriber: &[],
    habits: Habits {
        refusal_ends_turn_as: "completed",
        has_shell_mode: false,
        shows_limit_reset: false,
        sends_unknown_commands: true,
        ..USUAL_HABITS
    },
};

const APPROVAL_EXTENSION: &str = r#"export default (pi) => pi.on("tool_call", async (call, { ui }) => {
    const answer = await ui.select(`${call.input.command}\n\nRun this command?`, ["Yes", "No"]);
    return answer === "Yes" ? undefined : { block: true, reason: "The user refused" };
});"#;

fn set_up(site: &Site) -> Vec<(&'static str, String)> {
    let home = site.moved.clone().unwrap_or(site.home.join(".pi/agent"));
    let provider = json!({
        "baseUrl": format!("{}/v1", site.url), "api": "openai-completions", "apiKey": "dummy",
        "models": [{"id": "stand-in", "contextWindow": 1_000_000}],
    });
    write(&home.join("models.json"), json!({"providers": {"stand-in": provider}}));
    let settings = json!({"defaultProvider": "stand-in", "defaultModel": "stand-in"});
    write(&home.join("settings.json"), site.settings(settings));
    write(&home.join("extensions/approve.js"), APPROVAL_EXTENSION);
    if !site.trusted {
        // It asks only about a folder that has settings of its own.
        write(&site.folder.join(".pi/settings.json"), json!({}));
    }
    vec![("PI_OFFLINE", "1".into()), site.path_with_new_node()]
}
