//! The settings for Telegram, Slack and iMessage. `docs/chat.md` and `docs/imessage.md` explain
//! each setting.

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
pub struct ImessageSettings {
    /// Phone numbers with their country codes, and email addresses.
    pub users: Vec<String>,
    /// `None` means the database of the user's own Messages app.
    pub database: Option<PathBuf>,
    /// How long Messages may take to write a message to its database.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
}

impl Default for ImessageSettings {
    fn default() -> Self {
        Self { users: Vec::new(), database: None, timeout: Duration::from_secs(10) }
    }
}

impl ImessageSettings {
    /// Gives a phone number or an email address the one form in which handles are compared. Only
    /// ASCII letters change their case, so that no other letter can pass for one of them.
    pub fn normalize(handle: &str) -> String {
        // A number that is copied from Contacts has invisible marks for the direction of writing.
        let is_invisible = |c: char| c.is_whitespace() || ('\u{202a}'..='\u{202e}').contains(&c);
        let handle = handle.trim_matches(is_invisible).to_ascii_lowercase();
        let mut prefixes = ["mailto:", "tel:", "e:", "p:"].into_iter();
        let handle = prefixes.find_map(|prefix| handle.strip_prefix(prefix)).unwrap_or(&handle);
        if handle.contains('@') {
            return handle.to_owned();
        }
        handle.replace(|c: char| is_invisible(c) || "-\u{2011}().".contains(c), "")
    }

    fn fault(&self) -> Option<String> {
        let is_handle = |user: &&String| {
            let handle = Self::normalize(user);
            let digits = handle.strip_prefix('+').filter(|digits| (7..=15).contains(&digits.len()));
            digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
                || handle
                    .split_once('@')
                    .is_some_and(|(name, host)| !name.is_empty() && host.contains('.'))
        };
        if self.users.is_empty() {
            Some(needs_users("imessage"))
        } else if let Some(user) = self.users.iter().find(|user| !is_handle(user)) {
            Some(format!(
                "[imessage]: {user:?} in `users` must be an email address, or a phone number with its country code, such as \"+15555550123\""
            ))
        } else {
            (self.timeout.is_zero() || self.timeout > Duration::from_mins(5)).then(|| {
                "[imessage]: `timeout` must be more than 0 and at most 5 minutes".to_owned()
            })
        }
    }
}

fn needs_users(service: &str) -> String {
    format!(
        "[{service}] needs `users`, the people who may use the bot; to find your id, remove this table and run `ackmux {service} setup`"
    )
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
            true => Some(needs_users(name)),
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
        let imessage = || self.imessage.as_ref()?.fault();
        telegram.chain(slack).find_map(fault).or_else(imessage).or_else(token).or_else(slow)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_has_one_form_however_it_is_written() {
        for (written, handle) in [
            ("+1 (555) 555-0123", "+15555550123"),
            ("\u{202a}+1\u{a0}555\u{2011}555.0123\u{202c}", "+15555550123"),
            ("tel:+15555550123", "+15555550123"),
            ("E:Pat.Lee-1@Example.com ", "pat.lee-1@example.com"),
            ("\u{212a}im@example.com", "\u{212a}im@example.com"),
        ] {
            assert_eq!(ImessageSettings::normalize(written), handle);
        }
    }
}
