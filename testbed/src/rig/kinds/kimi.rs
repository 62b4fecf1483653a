//! Kimi Code, which has no built-in profile. A test adds one as `docs/agents.md` describes.

use serde_json::json;

use super::{Kind, Site, USUAL_HABITS, write};

pub static KIMI: Kind = Kind {
    profile: "kimi",
    program: "kimi",
    arguments: &[],
    set_up,
    records_variable: "KIMI_CODE_HOME",
    ready: "context:",
    approval: ["Run this command?", "Approve once", "Reject"],
    trust: Some(["Trust this folder?", "Trust this folder"]),
    question_tool: ("", None),
    clear: "/new",
    compact: "/compact",
    subscriber: &[],
    habits: USUAL_HABITS,
};

/// Kimi Code asks its trust question in every test, because this writes no answer to it.
fn set_up(site: &Site) -> Vec<(&'static str, String)> {
    let provider =
        json!({"type": "openai", "base_url": format!("{}/v1", site.url), "api_key": "dummy"});
    let config = site.settings(json!({
        "default_model": "stand-in",
        "providers": {"stand-in": provider},
        "models": {"stand-in": {"provider": "stand-in", "model": "stand-in", "max_context_size": 1_000_000}},
    }));
    write(&site.home.join(".kimi-code/config.toml"), toml::to_string(&config).unwrap());
    vec![site.path_with_new_node()]
}
