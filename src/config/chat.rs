//! The settings for Telegram and Slack. `docs/chat.md` explains each setting.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::Config;
use super::secret::{is_variable, url_fault};

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelegramSettings {
    pub token_env: String,
    pub token_file: Option<PathBuf>,
    pub users: Vec<i64>,
    pub api_url: Url,
}

impl Default for TelegramSettings {
    fn default() -> Self {
        let api_url = "https://api.telegram.org".parse().expect("it is a URL");
        Self {
            token_env: "TELEGRAM_BOT_TOKEN".to_owned(),
            token_file: None,
            users: Vec::new(),
            api_url,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlackSettings {
    pub app_token_env: String,
    pub app_token_file: Option<PathBuf>,
    pub bot_token_env: String,
    pub bot_token_file: Option<PathBuf>,
    pub users: Vec<String>,
    pub api_url: Url,
}

impl Default for SlackSettings {
    fn default() -> Self {
        Self {
            app_token_env: "SLACK_APP_TOKEN".to_owned(),
            app_token_file: None,
            bot_token_env: "SLACK_BOT_TOKEN".to_owned(),
            bot_token_file: None,
            users: Vec::new(),
            api_url: "https://slack.com/api".parse().expect("it is a URL"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChatSettings {
    /// The folders in which `/new` may start an agent.
    pub folders: Vec<PathBuf>,
    pub agent: String,
    pub trust: bool,
    pub socket: Option<PathBuf>,
    pub max_file_bytes: u64,
    /// The shortest time between two messages to one chat.
    #[serde(with = "humantime_serde")]
    pub pace: Duration,
}

impl Default for ChatSettings {
    fn default() -> Self {
        Self {
            folders: Vec::new(),
            agent: "claude".to_owned(),
            trust: false,
            socket: None,
            max_file_bytes: 20_000_000,
            pace: Duration::from_secs(1),
        }
    }
}

impl Config {
    /// The variables that hold the bridges' tokens.
    pub(super) fn chat_variables(&self) -> impl Iterator<Item = &str> {
        let slack =
            self.slack.iter().flat_map(|slack| [&*slack.app_token_env, &*slack.bot_token_env]);
        self.telegram.iter().map(|telegram| &*telegram.token_env).chain(slack)
    }

    pub(super) fn chat_fault(&self) -> Option<String> {
        let telegram =
            self.telegram.iter().map(|own| ("telegram", own.users.is_empty(), &own.api_url));
        let slack = self.slack.iter().map(|own| ("slack", own.users.is_empty(), &own.api_url));
        let fault = |(name, nobody, url): (&str, bool, &Url)| match nobody {
            true => Some(format!(
                "[{name}] needs `users`, the people who may use the bot; to find your id, remove this table and run `ackmux {name} setup`"
            )),
            false => url_fault(url).map(|fault| format!("[{name}]: `api_url` {fault}")),
        };
        let token = || {
            (!self.chat_variables().all(is_variable)).then(|| {
                "each `…token_env` setting must be the name of a variable, not the token".to_owned()
            })
        };
        let slow = || {
            (self.chat.pace > Duration::from_mins(1))
                .then(|| "`chat.pace` must be a minute or less".to_owned())
        };
        telegram.chain(slack).find_map(fault).or_else(token).or_else(slow)
    }
}
