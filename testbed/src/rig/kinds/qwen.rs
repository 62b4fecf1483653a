//! Qwen Code.

use serde_json::json;

use super::{Habits, Kind, Site, USUAL_HABITS, write};

pub static QWEN: Kind = Kind {
    profile: "qwen",
    program: "qwen",
    arguments: &["--approval-mode", "default"],
    set_up,
    records_variable: "QWEN_HOME",
    ready: "Type your message",
    approval: ["Allow execution of: 'touch'?", "Yes, allow once", "No, suggest changes"],
    trust: Some(["Do you trust this folder?", "Trust folder (app)"]),
    question_tool: ("ask_user_question", None),
    clear: "/clear",
    compact: "/compress",
    subscriber: &[],
    habits: Habits { shows_limit_reset: false, ..USUAL_HABITS },
};

fn set_up(site: &Site) -> Vec<(&'static str, String)> {
    let home = site.moved.clone().unwrap_or(site.home.join(".qwen"));
    let settings = site.settings(json!({
        "security": {"auth": {"selectedType": "openai"}, "folderTrust": {"enabled": !site.trusted}},
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
        "model": {"generationConfig": {"contextWindowSize": 1_000_000}},
        "tools": {"useRipgrep": false},
        // This spares a request to the model after each turn.
        "memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false},
    }));
    write(&home.join("settings.json"), settings);
    let own = [
        ("OPENAI_BASE_URL", format!("{}/v1", site.url)),
        ("OPENAI_API_KEY", "dummy".into()),
        ("OPENAI_MODEL", "stand-in".into()),
        site.path_with_new_node(),
    ];
    // Qwen Code relaunches itself at start-up, which costs a second. It needs the relaunch only after
    // its trust question.
    own.into_iter().chain(site.trusted.then(|| ("QWEN_CODE_NO_RELAUNCH", "true".into()))).collect()
}
