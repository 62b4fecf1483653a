//! The user's settings, and where ackmux keeps its files.

mod chat;
mod fleet;
mod home;
mod http;
mod mcp;
mod models;
mod ntfy;
mod prices;
mod project;
mod repo;
mod secret;
mod sessions;
mod trackers;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use chat::{ChatSettings, ImessageSettings, SlackSettings, TelegramSettings};
pub use fleet::{FleetAllow, FleetSettings};
pub use home::{Home, canonical_socket};
pub use http::HttpSettings;
pub use mcp::{McpAllow, McpSettings};
pub use models::{
    DriftSettings, JobSettings, LlmSettings, Prices, ProjectSettings, Provider, Tier,
};
pub use ntfy::{NtfySettings, PushKind};
pub use prices::{ModelPrices, prices_date};
pub use project::{PROJECT_FILE, ProjectFile, ProjectWorktree, TeamSession};
pub use repo::Repo;
pub use secret::{is_local, required_secret, secret};
pub use sessions::{
    AgentSettings, CommandLine, EnvValue, HealthSettings, NotifyOn, WatchMethod, WorktreeSettings,
    expand_tilde,
};
pub use trackers::{PLACEHOLDER, RepoSettings, TrackedRepo, Webhook, WebhookSettings};

use crate::model::{Environment, Error, ErrorKind, Result};

#[derive(Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// A program and its arguments. The program is run for each notice, and gets the details on
    /// standard input.
    pub notify: Vec<String>,
    pub notify_on: Vec<NotifyOn>,
    #[serde(with = "humantime_serde")]
    pub notify_timeout: Duration,
    /// How long the first message in a queue waits for a person before its sender gets a notice.
    #[serde(with = "humantime_serde")]
    pub stuck_after: Duration,
    /// How long after a person's last key press ackmux waits before it types into the pane.
    #[serde(with = "humantime_serde")]
    pub typing_pause: Duration,
    /// How long finished messages and events are kept.
    #[serde(with = "humantime_serde")]
    pub retention: Duration,
    pub tmux: PathBuf,
    pub watch: WatchMethod,
    /// The agent that `spawn` starts if neither `--agent` nor the project names one.
    pub agent: Option<String>,
    pub agents: BTreeMap<String, AgentSettings>,
    pub worktree: WorktreeSettings,
    pub health: HealthSettings,
    pub github: Vec<RepoSettings>,
    pub github_webhook: Option<WebhookSettings<8477>>,
    pub gitea: Vec<RepoSettings>,
    pub gitea_webhook: Option<WebhookSettings<8475>>,
    pub gitlab: Vec<RepoSettings>,
    pub gitlab_webhook: Option<WebhookSettings<8476>>,
    pub llm: Option<LlmSettings>,
    pub drift: DriftSettings,
    pub project: Vec<ProjectSettings>,
    pub jobs: JobSettings,
    /// Prices for `usage`, by the name of the model. They take the place of the built-in prices.
    pub prices: BTreeMap<String, ModelPrices>,
    pub telegram: Option<TelegramSettings>,
    pub slack: Option<SlackSettings>,
    pub imessage: Option<ImessageSettings>,
    pub chat: ChatSettings,
    pub mcp: McpSettings,
    pub http: Option<HttpSettings>,
    pub ntfy: Option<NtfySettings>,
    pub fleet: Option<FleetSettings>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            notify: Vec::new(),
            notify_on: Vec::new(),
            notify_timeout: Duration::from_secs(30),
            stuck_after: Duration::from_secs(5 * 60),
            typing_pause: Duration::from_secs(2),
            retention: Duration::from_secs(30 * 24 * 3600),
            tmux: "tmux".into(),
            watch: WatchMethod::Events,
            agent: None,
            agents: BTreeMap::new(),
            worktree: WorktreeSettings::default(),
            health: HealthSettings::default(),
            github: Vec::new(),
            github_webhook: None,
            gitea: Vec::new(),
            gitea_webhook: None,
            gitlab: Vec::new(),
            gitlab_webhook: None,
            llm: None,
            drift: DriftSettings::default(),
            project: Vec::new(),
            jobs: JobSettings::default(),
            prices: BTreeMap::new(),
            telegram: None,
            slack: None,
            imessage: None,
            chat: ChatSettings::default(),
            mcp: McpSettings::default(),
            http: None,
            ntfy: None,
            fleet: None,
        }
    }
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let file = home.config_file();
        Self::parse(&file, &read_text(&file)?.unwrap_or_default())
    }

    /// Parses and validates the settings in `text`. `file` is only used to name the file in errors.
    pub fn parse(file: &Path, text: &str) -> Result<Self> {
        let mut config: Self = parse_toml(file, text)?;
        config.shorten_github_repos();
        let fault = config.health.fault().map(str::to_owned);
        let fault = fault.or_else(|| config.trackers_fault());
        let fault = fault.or_else(|| models::fault(&config)).or_else(|| config.chat_fault());
        let fault = fault.or_else(|| config.prices_fault());
        let fault = fault.or_else(|| config.http.as_ref()?.fault().map(str::to_owned));
        let fault = fault.or_else(|| config.fleet.as_ref()?.fault().map(str::to_owned));
        let fault = fault.or_else(|| config.ntfy.as_ref()?.fault());
        fault.map_or(Ok(config), |fault| Err(invalid_file(file, fault)))
    }

    /// The variables that hold the daemon's secrets. An agent does not inherit these from the
    /// daemon.
    fn secret_variables(&self) -> Vec<String> {
        self.tracker_variables().chain(self.private_variables().map(str::to_owned)).collect()
    }

    /// The variables whose secrets only ackmux needs. An agent never gets these, even from a
    /// caller's environment.
    pub fn private_variables(&self) -> impl Iterator<Item = &str> {
        let hook = [
            self.github_webhook.as_ref().map(|hook| &hook.secret_env),
            self.gitea_webhook.as_ref().map(|hook| &hook.secret_env),
            self.gitlab_webhook.as_ref().map(|hook| &hook.secret_env),
        ];
        let hook = hook.into_iter().flatten().filter_map(Option::as_deref);
        let http = self.http.iter().flat_map(|http| [&http.token_env, &http.read_token_env]);
        let http = http.filter_map(Option::as_deref);
        let fleet = self.fleet.iter().filter_map(|fleet| fleet.password_env.as_deref());
        let ntfy = self.ntfy.iter().filter_map(|ntfy| ntfy.token_env.as_deref());
        hook.chain(http).chain(fleet).chain(ntfy).chain(self.chat_variables())
    }

    /// The daemon's environment without its secrets, for an agent that is started with no caller.
    pub fn environment(&self) -> Environment {
        let (mut env, secrets) = (Environment::current(), self.secret_variables());
        env.remove(|name| secrets.iter().any(|secret| secret == name));
        env
    }

    /// The profile for `agent`, which is the name of a table `[agents.NAME]` or of a profile.
    pub fn profile_name(&self, agent: &str) -> String {
        self.agent(agent).and_then(|own| own.profile.as_deref()).unwrap_or(agent).to_lowercase()
    }

    /// The table `[agents.NAME]`, in any letter case.
    pub fn agent(&self, name: &str) -> Option<&AgentSettings> {
        self.agents
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .map(|(_, agent)| agent)
    }
}

/// Reads a TOML file. Returns `None` if the file does not exist.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_text(path)?.map(|text| parse_toml(path, &text)).transpose()
}

pub fn read_text(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(|error| invalid_file(path, error)),
    }
}

pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        // Do not use the parser's own `Display`: it quotes the line, which may hold a secret.
        let line = line_of(text, error.span().map_or(0, |span| span.start));
        // The parser has no error kinds, only text. If that text changes, only the example is lost.
        let example = match error.message() {
            words if words.ends_with("expected a duration") => {
                ", such as \"30s\" or \"2h\", in quotes"
            }
            words if words.ends_with("map, expected a sequence") => {
                "; write this table with double brackets"
            }
            words if words.ends_with("expected f64") => ", a number such as 1.5, with no quotes",
            words if words.starts_with("unknown field") && words.contains("`cache_read`") => {
                "; a model's name with a dot needs quotes, as in [prices.\"gpt-5.1\"]"
            }
            _ => "",
        };
        invalid_file(path, format!("line {line}: {}{example}", error.message()))
    })
}

/// The number of the line that holds the byte at `offset`.
fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&b| b == b'\n').count() + 1
}

/// The error for a settings or profile file that cannot be used.
pub fn invalid_file(path: &Path, cause: impl std::fmt::Display) -> Error {
    ErrorKind::Config
        .because(format!("{}: {cause}", path.display()))
        .hint("fix the file")
        .hint(Error::DOCTOR_HINT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Config> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_toml(file.path()).map(Option::unwrap)
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let config = read(b"\xef\xbb\xbfstuck_after = \"1m\"\r\nnotify = [\"x\"]\r\n").unwrap();
        assert_eq!(config.stuck_after, Duration::from_secs(60));
        assert_eq!(config.notify, ["x"]);
    }

    #[test]
    fn an_unknown_key_is_named_with_its_line_but_not_its_value() {
        let error = read(b"\nNotify = [\"hunter2\"]\n").err().unwrap().message;
        assert!(error.contains("line 2: unknown field `Notify`"), "{error}");
        assert!(!error.contains("hunter2"));
    }

    #[test]
    fn a_variable_that_is_no_string_is_not_quoted() {
        let error = read(b"[agents.claude.env]\nPIN = 4711\n").err().unwrap().message;
        assert!(error.contains("line 2") && !error.contains("4711"), "{error}");
    }

    #[test]
    fn other_encodings_are_named() {
        assert!(read(b"\xff\xfen\0").err().unwrap().message.contains("UTF-8"));
    }
}
