//! GitHub Copilot CLI, with its own provider setting in place of a GitHub account.

use serde_json::json;

use super::{Habits, Kind, Site, USUAL_HABITS, write};

pub static COPILOT: Kind = Kind {
    profile: "copilot",
    program: "copilot",
    arguments: &[],
    set_up,
    records_variable: "COPILOT_HOME",
    ready: "Interactive ·",
    // Its option for "no" is a text field, which does nothing while it is empty.
    approval: ["Do you want to run this command?", "Yes", "--dismiss"],
    trust: Some(["Do you trust the files in this folder?", "Yes"]),
    question_tool: ("ask_user", None),
    clear: "/clear",
    compact: "/compact",
    subscriber: &[],
    habits: Habits {
        longest_text: 20_479,
        shows_limit_reset: false,
        needs_quotes_around_image_paths: true,
        ..USUAL_HABITS
    },
};

fn set_up(site: &Site) -> Vec<(&'static str, String)> {
    let home = site.moved.clone().unwrap_or(site.home.join(".copilot"));
    let trusted = Vec::from_iter(site.trusted.then(|| site.folder()));
    write(&home.join("config.json"), site.settings(json!({"trustedFolders": trusted})));
    // Each new home would otherwise get its own 200 MB copy of the program's files.
    let cache = site.program.with_file_name("unpacked");
    vec![
        ("COPILOT_OFFLINE", "true".into()),
        ("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", site.url)),
        ("COPILOT_MODEL", "stand-in".into()),
        ("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "1000000".into()),
        ("COPILOT_AUTO_UPDATE", "false".into()),
        ("COPILOT_CACHE_HOME", cache.to_str().unwrap().into()),
    ]
}
