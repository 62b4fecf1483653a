//! aider.

use super::{Habits, Kind, Site, USUAL_HABITS};

pub static AIDER: Kind = Kind {
    profile: "aider",
    program: "aider",
    arguments: &["--model", "openai/stand-in", "--edit-format", "diff"],
    set_up,
    records_variable: "AIDER_CHAT_HISTORY_FILE",
    ready: "diff>",
    approval: ["Run shell command?", "Yes", "No"],
    trust: None,
    question_tool: ("", None),
    clear: "/clear",
    compact: "/tokens",
    subscriber: &[],
    habits: Habits {
        refusal_ends_turn_as: "completed",
        has_shell_mode: false,
        shows_limit_reset: false,
        asks_for_focus_reports: false,
        shares_transcript: true,
        clears_its_screen_and_history: false,
        ..USUAL_HABITS
    },
};

fn set_up(site: &Site) -> Vec<(&'static str, String)> {
    let off = [
        "AIDER_CHECK_UPDATE",
        "AIDER_SHOW_MODEL_WARNINGS",
        "AIDER_SHOW_RELEASE_NOTES",
        "AIDER_ANALYTICS",
        "AIDER_GITIGNORE",
        // Outside a repository, it would offer to create one.
        "AIDER_GIT",
    ];
    let own = [
        ("OPENAI_API_BASE", format!("{}/v1", site.url)),
        ("OPENAI_API_KEY", "dummy".into()),
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True".into()),
        // Otherwise it replaces older prompts with a summary.
        ("AIDER_MAX_CHAT_HISTORY_TOKENS", "1000000".into()),
    ];
    off.map(|name| (name, "false".to_owned())).into_iter().chain(own).collect()
}
