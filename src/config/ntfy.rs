//! The settings for pushes through an ntfy server. `docs/web.md` explains each.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::secret::{is_variable, url_fault};
use crate::model::string_enum;

string_enum! {
    /// What a push can be about.
    pub enum PushKind { NeedsPerson, Finished, Lost }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct NtfySettings {
    pub server: Url,
    /// On a public server, whoever knows the topic can read the pushes. So it is never printed.
    #[serde(serialize_with = "hidden")]
    pub topic: String,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    pub on: Vec<PushKind>,
    /// Whether a push may hold the agent's question, command or answer.
    pub details: bool,
    /// How long a person has to notice something before it is pushed.
    #[serde(with = "humantime_serde")]
    pub delay: Duration,
}

fn hidden<S: serde::Serializer>(_: &str, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str("(hidden)")
}

impl Default for NtfySettings {
    fn default() -> Self {
        Self {
            server: "https://ntfy.sh".parse().expect("it is a URL"),
            topic: String::new(),
            token_env: None,
            token_file: None,
            on: vec![PushKind::NeedsPerson, PushKind::Finished, PushKind::Lost],
            details: false,
            delay: Duration::from_secs(5),
        }
    }
}

impl NtfySettings {
    pub(super) fn fault(&self) -> Option<String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let fault = if !(1..=64).contains(&self.topic.len()) || !self.topic.bytes().all(is_plain) {
            "`topic` must be 1 to 64 letters, digits, dashes and underscores".to_owned()
        } else if !self.token_env.as_deref().is_none_or(is_variable) {
            "`token_env` is the name of a variable, not the token".to_owned()
        } else if self.server.path() != "/" {
            "`server` has no path; write the topic as `topic`".to_owned()
        } else if self.delay > Duration::from_hours(1) {
            "`delay` is at most an hour".to_owned()
        } else if self.server.scheme() == "http" && !self.sends_secrets() {
            return None;
        } else {
            format!("`server` {}", url_fault(&self.server)?)
        };
        Some(format!("[ntfy]: {fault}"))
    }

    fn sends_secrets(&self) -> bool {
        self.details
            || self.token_env.is_some()
            || self.token_file.is_some()
            || self.server.password().is_some()
    }
}
