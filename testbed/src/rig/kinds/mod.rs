//! How to run each real agent offline, and the words by which a test knows its screens.

mod aider;
mod copilot;
mod kimi;
mod pi;
mod qwen;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use self::aider::AIDER;
pub use self::copilot::COPILOT;
pub use self::kimi::KIMI;
pub use self::pi::PI;
pub use self::qwen::QWEN;
use super::{shortcuts, tool};

pub struct Kind {
    pub profile: &'static str,
    /// The name of its program under `.tools/`.
    pub program: &'static str,
    pub(super) arguments: &'static [&'static str],
    /// Writes its settings, and returns its environment.
    pub(super) set_up: fn(&Site) -> Vec<(&'static str, String)>,
    /// The variable that moves its records.
    pub records_variable: &'static str,
    /// Shows once its box is up.
    pub ready: &'static str,
    /// The question of an approval, and the labels that grant and refuse it.
    pub approval: [&'static str; 3],
    /// The start of its trust question, and the label that grants it.
    pub trust: Option<[&'static str; 2]>,
    /// The tool that asks the user a question, and the command that makes it available.
    pub question_tool: (&'static str, Option<&'static str>),
    /// The commands that begin a new conversation, and that shorten this one.
    pub clear: &'static str,
    pub compact: &'static str,
    /// Variables with which it meets usage limits as a subscriber does.
    pub subscriber: &'static [(&'static str, &'static str)],
    pub habits: Habits,
}

/// Where agents really differ, so that a test must expect different things of them.
#[derive(Clone, Copy)]
pub struct Habits {
    /// The outcome of a turn in which an approval was refused.
    pub refusal_ends_turn_as: &'static str,
    /// The longest text, in bytes, that reaches its model as written.
    pub longest_text: usize,
    /// A `!` in its empty box switches to a shell mode.
    pub has_shell_mode: bool,
    /// It shows a rate limit at once, and either shows when the limit ends or waits for that.
    pub shows_limit_reset: bool,
    /// It asks its terminal to report the focus.
    pub asks_for_focus_reports: bool,
    /// It gives a command that it does not have to its model, as a prompt.
    pub sends_unknown_commands: bool,
    /// Its runs in one folder write to the same transcript.
    pub shares_transcript: bool,
    /// Only quotes keep it from attaching an image whose path is pasted.
    pub needs_quotes_around_image_paths: bool,
    /// After its `clear` command, the earlier prompts are neither on the screen nor resumed.
    pub clears_its_screen_and_history: bool,
}

const USUAL_HABITS: Habits = Habits {
    refusal_ends_turn_as: "interrupted",
    longest_text: usize::MAX,
    has_shell_mode: true,
    shows_limit_reset: true,
    asks_for_focus_reports: true,
    sends_unknown_commands: false,
    shares_transcript: false,
    needs_quotes_around_image_paths: false,
    clears_its_screen_and_history: true,
};

impl Kind {
    /// The input with which its `question_tool` asks "Which colour?", with the options Red and Blue.
    pub fn question(&self) -> Value {
        let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cool"}]);
        let mut question =
            json!({"question": "Which colour?", "header": "Colour", "options": options});
        match self.profile {
            "copilot" => {
                let colour = json!({"type": "string", "title": "Colour", "enum": ["Red", "Blue"]});
                let schema = json!({"properties": {"colour": colour}, "required": ["colour"]});
                return json!({"message": "Which colour?", "requestedSchema": schema});
            }
            "codex" => question["id"] = json!("colour"),
            "gemini" => question["type"] = json!("choice"),
            _ => question["multiSelect"] = json!(false),
        }
        json!({"questions": [question]})
    }
}

pub(super) struct Site<'a> {
    /// The agent's program, under `.tools/`.
    pub program: PathBuf,
    pub home: PathBuf,
    /// The value of its `records_variable`.
    pub moved: Option<PathBuf>,
    pub folder: PathBuf,
    /// The `PATH` of everything in the rig.
    pub path: String,
    pub url: String,
    pub trusted: bool,
    pub settings: &'a Value,
}

impl Site<'_> {
    /// `base`, with the test's settings laid over it.
    fn settings(&self, mut base: Value) -> Value {
        json_patch::merge(&mut base, self.settings);
        base
    }

    /// For an agent that needs a newer Node than the system may have.
    fn path_with_new_node(&self) -> (&'static str, String) {
        ("PATH", format!("{}:{}", tool("node/bin").display(), self.path))
    }

    fn folder(&self) -> &str {
        self.folder.to_str().unwrap()
    }
}

pub(super) fn write(path: &Path, content: impl ToString) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content.to_string()).unwrap();
}

pub static CLAUDE: Kind = Kind {
    profile: "claude",
    program: "claude",
    arguments: &["--permission-mode", "manual"],
    set_up: claude,
    records_variable: "CLAUDE_CONFIG_DIR",
    ready: "❯\u{a0}",
    approval: ["Do you want to proceed?", "Yes", "No"],
    trust: Some(["Trust this folder?", "Yes, I trust this folder"]),
    question_tool: ("AskUserQuestion", None),
    clear: "/clear",
    compact: "/compact",
    subscriber: &[("ANTHROPIC_API_KEY", ""), ("CLAUDE_CODE_OAUTH_TOKEN", "dummy")],
    habits: USUAL_HABITS,
};

/// It asks for approval unless told otherwise.
pub static CLAUDE_OLD: Kind = Kind { program: "claude-old", arguments: &[], ..CLAUDE };

fn claude(site: &Site) -> Vec<(&'static str, String)> {
    const KEY_END: &str = "00000000000000000000";
    let state = json!({
        "hasCompletedOnboarding": true,
        "theme": "dark",
        "customApiKeyResponses": {"approved": [KEY_END]},
        "projects": {site.folder(): {"hasTrustDialogAccepted": site.trusted}},
    });
    write(&site.moved.as_ref().unwrap_or(&site.home).join(".claude.json"), state);
    let config = site.moved.clone().unwrap_or(site.home.join(".claude"));
    write(&config.join("settings.json"), site.settings);
    let own = [
        ("ANTHROPIC_BASE_URL", site.url.clone()),
        ("ANTHROPIC_API_KEY", format!("sk-ant-dummy-{KEY_END}")),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
    ];
    own.into_iter().chain(shortcuts::bun_variables()).collect()
}

/// With its background server.
pub static CODEX: Kind = Kind {
    profile: "codex",
    program: "codex",
    arguments: &[],
    set_up: codex,
    records_variable: "CODEX_HOME",
    ready: "stand-in default",
    approval: [
        "Would you like to run the following command?",
        "Yes, proceed",
        "No, and tell Codex what to do differently",
    ],
    trust: Some(["Trust this folder?", "Trust and continue"]),
    question_tool: ("request_user_input", Some("/plan")),
    clear: "/clear",
    compact: "/compact",
    subscriber: &[],
    habits: USUAL_HABITS,
};

pub static CODEX_ALONE: Kind = Kind { arguments: &["--no-daemon"], ..CODEX };

pub static CODEX_OLD: Kind = Kind { program: "codex-old", ..CODEX };

fn codex(site: &Site) -> Vec<(&'static str, String)> {
    let provider = json!({
        "name": "stand-in", "base_url": format!("{}/v1", site.url), "wire_api": "responses",
        "env_key": "DUMMY_KEY",
    });
    let mut config = site.settings(json!({
        "model": "stand-in",
        "model_provider": "stand-in",
        "model_providers": {"stand-in": provider},
        "check_for_update_on_startup": false,
        "analytics": {"enabled": false},
    }));
    let home = site.moved.clone().unwrap_or(site.home.join(".codex"));
    if site.trusted {
        config["projects"] = json!({site.folder(): {"trust_level": "trusted"}});
        // A test of the trust question is a first run, in which Codex installs its server by itself.
        shortcuts::install_codex_server(&site.program, &home);
    } else {
        // It asks only about a repository.
        write(&site.folder.join(".git/HEAD"), "ref: refs/heads/main\n");
    }
    write(&home.join("config.toml"), toml::to_string(&config).unwrap());
    vec![("DUMMY_KEY", "dummy".into())]
}

pub static GEMINI: Kind = Kind {
    profile: "gemini",
    program: "gemini",
    arguments: &[],
    set_up: gemini,
    records_variable: "GEMINI_CLI_HOME",
    ready: "Type your message",
    approval: ["Allow execution of [Shell]?", "Allow once", "No, suggest changes"],
    trust: Some(["Do you trust the files in this folder?", "Trust folder (app)"]),
    question_tool: ("ask_user", None),
    clear: "/clear",
    compact: "/compress",
    subscriber: &[],
    habits: USUAL_HABITS,
};

pub static GEMINI_OLD: Kind = Kind { program: "gemini-old", ..GEMINI };

fn gemini(site: &Site) -> Vec<(&'static str, String)> {
    let home = site.moved.as_ref().unwrap_or(&site.home).join(".gemini");
    let settings = site.settings(json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "model": {"name": "gemini-2.5-flash", "disableLoopDetection": true},
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
    }));
    write(&home.join("settings.json"), settings);
    if site.trusted {
        write(&home.join("trustedFolders.json"), json!({site.folder(): "TRUST_FOLDER"}));
    }
    vec![("GEMINI_API_KEY", "dummy".into()), ("GOOGLE_GEMINI_BASE_URL", site.url.clone())]
}

pub static OPENCODE: Kind = Kind {
    profile: "opencode",
    program: "opencode",
    arguments: &[],
    set_up: opencode,
    records_variable: "XDG_DATA_HOME",
    ready: "Build · model",
    approval: ["Permission required", "Allow once", "Reject"],
    trust: None,
    question_tool: ("question", None),
    clear: "/new",
    compact: "/compact",
    subscriber: &[],
    habits: USUAL_HABITS,
};

pub static OPENCODE_OLD: Kind = Kind { program: "opencode-old", ..OPENCODE };

/// With its background server. It takes the same settings as OpenCode 1.
pub static OPENCODE2: Kind = Kind { program: "opencode2", ready: " model", ..OPENCODE };

pub static OPENCODE2_OLD: Kind = Kind { program: "opencode2-old", ..OPENCODE2 };

fn opencode(site: &Site) -> Vec<(&'static str, String)> {
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": format!("{}/v1", site.url), "apiKey": "dummy"},
        "models": {"model": {}},
    });
    let config = site.settings(json!({
        "provider": {"stand-in": provider}, "model": "stand-in/model", "permission": {"bash": "ask"},
    }));
    write(&site.home.join(".config/opencode/opencode.json"), config);
    let off = [
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_LSP_DOWNLOAD",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    ];
    let off = off.into_iter().map(|name| (name, "1".into()));
    off.chain(shortcuts::prepare_opencode(&site.home)).chain(shortcuts::bun_variables()).collect()
}
